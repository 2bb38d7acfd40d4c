"""A read-only view of the workspaces that runs have published, so that links open while the bucket stays private."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import jinja2
import pyarrow.parquet as pq
from prefect.client.orchestration import get_client
from prefect.variables import Variable
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from facetsum.errors import FacetsumError
from facetsum.flows.artifacts import SAMPLES_PAGE, WORKSPACE_VARIABLE_PREFIX
from facetsum.flows.request_guard import RequestGuard
from facetsum.io.files import translate_storage_errors
from facetsum.report.plain_text import format_summaries
from facetsum.report.publishing import ENTRY_PAGE
from facetsum.workspace.inventory import list_stored_items
from facetsum.workspace.kinds import ARTIFACT_ID, get_kind
from facetsum.workspace.metadata import ReportMetadata
from facetsum.workspace.store import MANIFEST_FILE, Workspace

_SAMPLE_PAIR_COUNT, _SAMPLE_SUMMARY_COUNT = 5, 14
_REPORT_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LISTING = jinja2.Template(
    """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>{{ title }}</title>
<style>body { font: 15px system-ui; margin: 2em } td, th { padding: .2em 1.5em .2em 0; text-align: left }</style>
<h1>{{ title }}</h1>
{% if rows %}<table><tr><th>name{% for heading in rows[0].cells %}<th>{{ heading }}{% endfor %}
{% for row in rows %}<tr><td><a href="{{ row.link }}">{{ row.name }}</a>
{% for cell in row.cells.values() %}<td>{{ cell }}{% endfor %}{% endfor %}</table>
{% else %}<p>Nothing is here yet.{% endif %}</html>""",
    autoescape=True,
)


@dataclass(frozen=True)
class _ListingRow:
    link: str
    name: str
    cells: dict[str, Any] = field(default_factory=dict)


def create_browser_app(auth_string: str | None) -> Starlette:
    """`auth_string` is the required user:password. With None, only requests for a loopback host name are answered."""

    def create_endpoint(render: Callable[..., Response]) -> Callable[[Request], Response]:
        def handle_request(request: Request) -> Response:
            try:
                with translate_storage_errors():
                    response = render(**request.path_params)
            except (FacetsumError, OSError) as error:
                raise HTTPException(503, str(error)) from error
            response.headers.update(_HEADERS)
            return response

        return handle_request

    pages: dict[str, Callable[..., Response]] = {
        "/": _render_workspaces,
        "/{key}/": _render_artifacts,
        "/{key}/" + ENTRY_PAGE: _render_report,
        "/{key}/" + SAMPLES_PAGE: _render_samples,
        "/{key}/{name:path}": _render_stored_file,
    }
    return Starlette(
        routes=[Route(path, create_endpoint(render)) for path, render in pages.items()],
        middleware=[Middleware(RequestGuard, auth_string=auth_string, allow_any_host=bool(auth_string))],
    )


def _render_workspaces() -> Response:
    with get_client(sync_client=True) as client:
        rows = [
            _ListingRow(f"{variable.name.removeprefix(WORKSPACE_VARIABLE_PREFIX)}/", str(variable.value))
            for variable in client.read_variables()
            if variable.name.startswith(WORKSPACE_VARIABLE_PREFIX)
        ]
    return _render_listing("Workspaces", rows)


def _render_artifacts(key: str) -> Response:
    workspace = _open_workspace(key)
    rows = [
        _ListingRow(
            ENTRY_PAGE if item.is_current and get_kind(item.name) == "report" else f"{item.name}/",
            item.name,
            {
                "current": "yes" * item.is_current,
                "size": _format_size(item.size),
                "age": item.to_row()["age"],
                "inputs": item.describe_inputs(),
            },
        )
        for item in reversed(list_stored_items(workspace))
        if item.manifest
    ]
    return _render_listing(workspace.url, rows)


def _render_report(key: str) -> Response:
    workspace = _open_workspace(key)
    if not (report_id := workspace.read_state().report):
        raise HTTPException(404, "The workspace has no current report.")
    return HTMLResponse(ReportMetadata.read(workspace, report_id).entry_page)


def _render_samples(key: str) -> Response:
    workspace = _open_workspace(key)
    state = workspace.read_state()
    pairs = _read_first_rows(workspace, state.pairs, "pairs.parquet", _SAMPLE_PAIR_COUNT)
    summaries = _read_first_rows(workspace, state.summaries, "summaries.parquet", _SAMPLE_SUMMARY_COUNT)
    sections = [f"input:  {pair['input']}\ntarget: {pair['target']}" for pair in pairs]
    return PlainTextResponse("\n\n".join([*sections, format_summaries(summaries, quote_count=0)]))


def _read_first_rows(workspace: Workspace, shards: dict[str, str], file_name: str, count: int) -> list[dict[str, Any]]:
    for artifact_id in shards.values():
        with workspace.open_file(f"{artifact_id}/{file_name}") as file:
            for batch in pq.ParquetFile(file, pre_buffer=False).iter_batches(count, use_threads=False):
                return list(batch.to_pylist())
    return []


def _render_stored_file(key: str, name: str) -> Response:
    """Only a manifest and the files that it lists are served."""
    workspace, match = _open_workspace(key), ARTIFACT_ID.match(name)
    if not match or not (manifest := workspace.find_manifest(match[0])):
        raise HTTPException(404, "There is no such artifact. Superseded ones may have been deleted.")
    file_name = name.removeprefix(f"{match[0]}/")
    if not file_name:
        rows = [
            _ListingRow(quote(file), file, {"size": _format_size(record.size)})
            for file, record in manifest.files.items()
        ]
        return _render_listing(workspace.get_url(match[0]), [*rows, _ListingRow(MANIFEST_FILE, MANIFEST_FILE)])
    if file_name == MANIFEST_FILE:
        return PlainTextResponse(workspace.read_bytes(name))
    if file_name not in manifest.files:
        raise HTTPException(404)

    def iter_content() -> Iterator[bytes]:
        with workspace.open_file(name, manifest.files[file_name]) as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    suffix = PurePosixPath(file_name).suffix
    media_type = _REPORT_MEDIA_TYPES.get(suffix) if get_kind(name) == "report" else None
    default_type = "text/plain" if suffix in (".json", ".txt", ".md", ".toml") else "application/octet-stream"
    return StreamingResponse(iter_content(), media_type=media_type or default_type)


def _open_workspace(key: str) -> Workspace:
    if not key.isalnum() or not (url := Variable.get(WORKSPACE_VARIABLE_PREFIX + key)):
        raise HTTPException(404, "No run on this Prefect server has published that workspace.")
    return Workspace(str(url))


def _render_listing(title: str, rows: list[_ListingRow]) -> Response:
    return HTMLResponse(_LISTING.render(title=title, rows=rows))


def _format_size(size: int) -> str:
    return jinja2.filters.do_filesizeformat(size)
