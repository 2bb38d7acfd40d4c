"""Keep the current report at one address, and no superseded report at any other."""

import logging
from pathlib import Path

from facetsum.errors import StorageError, WorkspaceError
from facetsum.workspace.inventory import list_artifact_ids
from facetsum.workspace.metadata import ReportMetadata
from facetsum.workspace.migrations import is_format_1_entry_page
from facetsum.workspace.store import Workspace

ENTRY_PAGE = "report/index.html"
_TEMPLATE = Path(__file__).parent / "assets/index.html"
_GENERATOR_TAG = '<meta name="generator" content="facetsum">'  # in _TEMPLATE, before its first variable

log = logging.getLogger("facetsum")


def check_entry_page(workspace: Workspace) -> None:
    """Raise WorkspaceError if publishing a report would overwrite a file of the user's."""
    if _is_user_file(workspace.read_bytes(ENTRY_PAGE)):
        raise WorkspaceError(
            f"{workspace.get_url(ENTRY_PAGE)} was not written by facetsum, and the report would replace it. "
            "Move it, or name another --workspace."
        )


def publish_report(workspace: Workspace, report_id: str | None) -> None:
    """Write the entry page of `report_id`, or with None delete facetsum's entry page. Then delete all other reports."""
    stored_page = workspace.read_bytes(ENTRY_PAGE)
    if report_id:
        check_entry_page(workspace)
        if (page := ReportMetadata.read(workspace, report_id).entry_page.encode()) != stored_page:
            workspace.write_bytes(ENTRY_PAGE, page)
    try:
        if not report_id and stored_page is not None and not _is_user_file(stored_page):
            workspace.delete_files([ENTRY_PAGE])
        for artifact_id in set(list_artifact_ids(workspace, "report")) - {report_id}:
            workspace.delete_artifact(artifact_id)
    except StorageError as error:
        log.warning("A superseded report remains. %s", error)


def _is_user_file(page: bytes | None) -> bool:
    if page is None:
        return False
    text = page.decode(errors="replace")
    is_truncated = _TEMPLATE.read_text(encoding="utf-8").startswith(text)
    return not (_GENERATOR_TAG in text or is_truncated or is_format_1_entry_page(text))
