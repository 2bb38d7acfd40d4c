"""Find what a refresh reports in its events."""

from facetsum.analysis.findings import Findings, collect_findings
from facetsum.tasks.base import stage_task
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace


@stage_task
def find_new_complaints(*, workspace_url: str, state: WorkspaceState, previous_state: WorkspaceState) -> Findings:
    workspace = Workspace(workspace_url)
    return collect_findings(Snapshot(workspace, state), Snapshot(workspace, previous_state))
