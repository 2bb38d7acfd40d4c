"""Time a refresh with new reviews of 2% of the entities, against the same command on a workspace with only models.

python -m benchmarks.refresh WORKSPACE NEW_REVIEWS

The new reviews have the texts of the file NEW_REVIEWS. WORKSPACE is not changed.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

import facetsum
from facetsum.api import Pipeline
from facetsum.ingest.pipeline import read_reviews
from facetsum.workspace.inventory import remove_superseded

_ENTITY_STRIDE, _NEW_REVIEWS_PER_ENTITY = 50, 5
_SENTENCES = "list_transform(sentences, lambda s: struct_update(s, key_point_id := ''))"
# The compared columns of each view. A key point's id depends on the workspace's earlier runs.
_VIEWS = (
    dict.fromkeys(("reviews", "clauses", "documents", "sentences", "pairs"), "*")
    | dict.fromkeys(("key_points", "matches"), "* EXCLUDE (key_point_id)")
    | dict.fromkeys(("summaries", "highlights"), f"* REPLACE ({_SENTENCES} AS sentences)")
)


class RefreshComparison(NamedTuple):
    incremental_seconds: float
    full_seconds: float
    differing_row_count: int


def time_command(*arguments: str | Path) -> float:
    """The seconds that the command line takes, including start-up."""
    start_time = time.perf_counter()
    subprocess.run([sys.executable, "-m", "facetsum", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start_time


def compare_refreshes(pipeline: Pipeline, new_texts: list[str], directory: Path) -> RefreshComparison:
    all_entity_ids = pipeline.sql("SELECT DISTINCT entity_id FROM reviews ORDER BY ALL")["entity_id"].to_pylist()
    entity_ids = all_entity_ids[::_ENTITY_STRIDE] * _NEW_REVIEWS_PER_ENTITY
    review_ids = [f"new-{index}" for index in range(len(entity_ids))]
    new_reviews = pl.DataFrame({"entity_id": entity_ids, "review_id": review_ids, "text": new_texts[: len(entity_ids)]})
    new_reviews.write_parquet(new_source := directory / "new.parquet")

    sources, incremental, full = pipeline.state.sources, directory / "incremental", directory / "full"
    pipeline.save(full)
    full_seconds = time_command("refresh", *sources, new_source, "-w", full)
    # Removing the new reviews recreates the earlier state without a second full run.
    shutil.copytree(full, incremental)
    time_command("refresh", *sources, "-w", incremental)
    remove_superseded(facetsum.load(incremental).workspace)
    incremental_seconds = time_command("refresh", *sources, new_source, "-w", incremental)

    differing_row_count = sum(len(_hash_rows(incremental, view) ^ _hash_rows(full, view)) for view in _VIEWS)
    return RefreshComparison(incremental_seconds, full_seconds, differing_row_count)


def _hash_rows(workspace: Path, view: str) -> set[int]:
    query = f"SELECT hash(v) FROM (SELECT {_VIEWS[view]} FROM {view}) v"
    return set(facetsum.load(workspace).sql(query)[0].to_pylist())


def main(workspace: str, new_reviews: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        texts = read_reviews(new_reviews)["text"].to_pylist()
        comparison = compare_refreshes(facetsum.load(workspace), texts, Path(directory))
    print(comparison, f"ratio: {comparison.full_seconds / comparison.incremental_seconds:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
