"""What a run shows in Prefect's UI: statistics, metrics and links.

Prefect copies each artifact into events that outlive it, and may be a cloud service. Review text is therefore never put
in one: artifacts link to the workspace browser instead.
"""

import os
from urllib.parse import quote

from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.variables import Variable

from facetsum.evaluation.formatting import format_results
from facetsum.flows.server import has_server
from facetsum.io.markdown import escape_markdown
from facetsum.report.publishing import ENTRY_PAGE
from facetsum.report.statistics import format_corpus_statistics, format_model_metrics
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.store import Workspace

BROWSER_VARIABLE = "facetsum-browser"  # the address of the workspace browser, where one runs
BROWSER_ENVIRONMENT_VARIABLE = "FACETSUM_BROWSER_URL"  # takes precedence. `facetsum serve` sets it for its own runs
WORKSPACE_VARIABLE_PREFIX = "facetsum-workspace-"  # followed by a key: the URL of a workspace that the browser may open
SAMPLES_PAGE = "samples"
_MAX_LINKS_PER_STAGE = 16


def compute_workspace_key(workspace: Workspace) -> str:
    return compute_fingerprint(workspace.url)[:10]


def show_results(snapshot: Snapshot) -> None:
    if not has_server():
        return
    workspace, state = snapshot.workspace, snapshot.state
    if state.reviews:
        show_markdown(workspace, "corpus", format_corpus_statistics(snapshot))
    if metrics := format_model_metrics(snapshot):
        evaluation = format_results(workspace.read_metadata(state.evaluation)) if state.evaluation else ""
        show_markdown(workspace, "metrics", f"{metrics}\n\n{evaluation}")
    browser_url = _register_with_browser(workspace)
    lines = [
        f"- {field}: "
        + ", ".join(_format_link(workspace, browser_url, f"{name}/") for name in ids[:_MAX_LINKS_PER_STAGE])
        for field, ids in state.list_artifacts().items()
    ]
    show_markdown(workspace, "stored", "\n".join(lines))
    key = compute_workspace_key(workspace)
    if browser_url and (state.pairs or state.summaries):
        create_link_artifact(f"{browser_url}/{SAMPLES_PAGE}", "Open a few pairs and summaries", f"samples-{key}")
    if browser_url and state.report:
        create_link_artifact(f"{browser_url}/{ENTRY_PAGE}", "Open the report", f"report-{key}")


def show_markdown(workspace: Workspace, name: str, markdown: str) -> None:
    if has_server():
        description = f"{name} of {escape_markdown(workspace.url)}"
        create_markdown_artifact(markdown, f"{name}-{compute_workspace_key(workspace)}", description)


def show_file_links(workspace: Workspace, name: str, file_names: list[str]) -> None:
    """Show links to files of the workspace's artifacts."""
    if has_server():
        browser_url = _register_with_browser(workspace)
        show_markdown(
            workspace, name, "\n".join(f"- {_format_link(workspace, browser_url, file)}" for file in file_names)
        )


def _register_with_browser(workspace: Workspace) -> str | None:
    """The workspace's URL in the browser. None if no browser has been started."""
    key = compute_workspace_key(workspace)
    address = os.environ.get(BROWSER_ENVIRONMENT_VARIABLE) or Variable.get(BROWSER_VARIABLE)
    Variable.set(WORKSPACE_VARIABLE_PREFIX + key, workspace.url, overwrite=True)
    return f"{address}/{key}" if address else None


def _format_link(workspace: Workspace, browser_url: str | None, name: str) -> str:
    if browser_url is None:
        return escape_markdown(workspace.get_url(name))
    return f"[{name.rstrip('/')}]({browser_url}/{quote(name)})"
