"""Discover the aspects that the reviews discuss. Models are imported only if the artifact must be built."""

from pathlib import Path
from typing import Any

from facetsum.progress import create_progress
from facetsum.tasks.base import iter_review_tables, stage_task
from facetsum.workspace.kinds import ALGORITHM_VERSIONS
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.store import Workspace


@stage_task
def discover_aspects(*, workspace_url: str, reviews_id: str) -> str:
    workspace = Workspace(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.aspects import discovery
        from facetsum.aspects.sampling import sample_discovery_sentences

        progress = create_progress("find aspects")
        progress(0, 1)
        sample = sample_discovery_sentences(iter_review_tables(workspace, reviews_id))
        domain = discovery.discover_aspects(sample)
        (output_directory / "aspects.toml").write_text(domain.to_toml(), encoding="utf-8")
        progress(1, 1)
        return {"aspects": domain.seeds}

    inputs = {
        "shards": ReviewsMetadata.read(workspace, reviews_id).shards,
        "clause_model": ALGORITHM_VERSIONS["clauses"],
    }
    return workspace.get_or_build_artifact("aspects", inputs, build)
