"""Evaluate the summaries against references."""

import json
from pathlib import Path
from typing import Any

from facetsum.evaluation import NLI_MODEL
from facetsum.io.files import compute_file_digest
from facetsum.modeling.revisions import resolve_revision
from facetsum.tasks.base import stage_task
from facetsum.workspace.snapshot import Snapshot
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace


@stage_task
def evaluate_summaries(*, workspace_url: str, state: WorkspaceState, references: str) -> str:
    """`state` need not be published yet."""
    workspace = Workspace(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.evaluation.workspace import evaluate_systems

        results = evaluate_systems(references, Snapshot(workspace, state), nli_model=NLI_MODEL)
        (output_directory / "metrics.json").write_text(json.dumps(results, indent=1))
        return results

    inputs = {
        "references": [Path(references).name, compute_file_digest(references)],
        "summaries": state.summaries,
        "revision": resolve_revision(NLI_MODEL),
    }
    return workspace.get_or_build_artifact("evaluation", inputs, build)
