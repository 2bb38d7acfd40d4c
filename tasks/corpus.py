"""Build the summarizer's training pairs."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from facetsum.config.settings import Settings
from facetsum.config.summaries import SummarySettings
from facetsum.key_points.tables import KeyPointTables
from facetsum.tasks.base import stage_task
from facetsum.workspace.kinds import ALGORITHM_VERSIONS
from facetsum.workspace.store import Workspace

_CANDIDATES_FILE = "candidates.parquet"


@stage_task
def build_pairs(
    *, workspace_url: str, scores_id: str, aspect_names: list[str], pair_count: int, settings: Settings
) -> str:
    """Build up to `pair_count` pairs of the published recipe from one shard."""
    workspace = Workspace(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.corpus import pairs

        sentences = workspace.read_table(f"{scores_id}/sentences.parquet")
        documents = workspace.read_table(f"{scores_id}/documents.parquet")
        table = pairs.build_pairs(sentences, documents, aspect_names, settings.corpus, pair_count, settings.seed)
        return _write_pairs(table, output_directory)

    inputs = {"scores": scores_id, "pair_count": pair_count, "settings": settings.select_invalidating("pairs")}
    return workspace.get_or_build_artifact("pairs", inputs, build)


@stage_task
def build_key_point_pairs(
    *,
    workspace_url: str,
    scores_id: str,
    key_points_id: str,
    pair_count: int,
    settings: Settings,
    previous_ids: list[str],
) -> str:
    """Build up to `pair_count` pairs from one shard's key points. Equal ones of `previous_ids` are not rewritten."""
    workspace = Workspace(workspace_url)
    inputs = {
        "key_points": key_points_id,
        "pair_count": pair_count,
        "clause_model": ALGORITHM_VERSIONS["clauses"],  # named because reuse ignores `key_points`
        "settings": settings.select_invalidating("pairs"),
    }

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.corpus.pairs import select_opinion_groups
        from facetsum.summarizer.loading import load_writer
        from facetsum.summarizer.pairs import CANDIDATES, select_accepted_pairs, write_candidates

        sentences = workspace.read_table(
            f"{scores_id}/sentences.parquet", ["entity_id", "review_id", "position", "text"]
        )
        tables = KeyPointTables.read(workspace, key_points_id)
        groups = select_opinion_groups(tables, sentences, settings.corpus, pair_count, settings.seed)
        known = [
            workspace.read_table(f"{artifact_id}/{_CANDIDATES_FILE}").cast(CANDIDATES)
            for artifact_id in workspace.find_compatible_artifacts(previous_ids, inputs, "key_points", "pair_count")
        ]
        writer = load_writer(None, SummarySettings())
        candidates = write_candidates(groups, writer, pa.concat_tables(known) if known else None)
        pq.write_table(candidates, output_directory / _CANDIDATES_FILE)
        return _write_pairs(select_accepted_pairs(candidates), output_directory)

    return workspace.get_or_build_artifact("pairs", inputs, build)


def _write_pairs(table: pa.Table, output_directory: Path) -> dict[str, int]:
    from facetsum.corpus.pairs import write_pairs

    write_pairs(table, output_directory / "pairs.parquet")
    return {"pairs": len(table), "train": len(table.filter(pc.field("split") == "train"))}
