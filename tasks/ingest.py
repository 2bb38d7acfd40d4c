"""Read the user's files, and compare the result with the previous reviews."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import require_seeds
from facetsum.config.settings import Settings
from facetsum.errors import InputError
from facetsum.ingest.datasets import parse_partitions
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import write_shards
from facetsum.ingest.reuse import IngestCache
from facetsum.ingest.sources import compute_file_labels
from facetsum.io.files import compute_file_digest
from facetsum.progress import create_progress
from facetsum.tasks.base import iter_review_tables, stage_task
from facetsum.workspace.diff import COMPARED_COLUMNS, ReviewChanges, count_changes
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.store import Workspace

_SEED_SEARCH_BATCH_ROWS = 2048


@stage_task
def ingest(
    *,
    workspace_url: str,
    files: list[str],
    columns: Columns,
    settings: Settings,
    required_domain: Domain | None,
    previous_id: str | None = None,
) -> str:
    """Raises InputError, and stores nothing, if no review contains a seed word of `required_domain`.

    A file with the same content as in the artifact `previous_id` is not parsed again.
    """
    workspace = Workspace(workspace_url)
    labels = compute_file_labels(files)  # a file's label or partition may become an entity's id
    digests = {file: compute_file_digest(file) for file in files}
    inputs = {
        "files": [[labels[file], Path(file).name, digests[file], parse_partitions(file)] for file in files],
        "columns": asdict(columns),
        "settings": settings.select_invalidating("reviews"),
    }

    def build(output_directory: Path) -> dict[str, Any]:
        progress, row_count = create_progress("ingest"), 0

        def add_rows(count: int) -> None:
            nonlocal row_count
            row_count += count
            progress(row_count, 0)

        # Only the algorithm version must be equal. The cache compares the other inputs for each file.
        is_reusable = previous_id and workspace.find_compatible_artifacts([previous_id], inputs, *inputs)
        cache = IngestCache(workspace, previous_id if is_reusable else None, digests)
        result = write_shards(files, columns, output_directory, settings.reviews_per_shard, add_rows, cache)
        for file in sorted(cache.parsed_files):
            if compute_file_digest(file) != digests[file]:  # its rows would be stored under the wrong digest
                raise InputError(f"{file} changed while it was being read. Run again when it is complete.")
        progress(row_count, row_count)
        paths = {name: output_directory / name for name in result.shards}
        if required_domain:
            batches = itertools.chain.from_iterable(
                pq.ParquetFile(path).iter_batches(_SEED_SEARCH_BATCH_ROWS, columns=["text"]) for path in paths.values()
            )
            require_seeds((batch["text"] for batch in batches), required_domain)
        return asdict(result) | {"sizes": {name: pq.read_metadata(path).num_rows for name, path in paths.items()}}

    return workspace.get_or_build_artifact("reviews", inputs, build)


@stage_task
def have_common_entities(*, workspace_url: str, old_reviews_id: str, new_reviews_id: str) -> bool:
    """Also True if the old reviews are damaged."""
    workspace = Workspace(workspace_url)

    def read_entity_ids(reviews_id: str) -> set[str]:
        tables = iter_review_tables(workspace, reviews_id, ["entity_id"])
        return {entity_id for table in tables for entity_id in table["entity_id"].unique().to_pylist()}

    if not workspace.is_intact(old_reviews_id):
        return True
    return not read_entity_ids(old_reviews_id).isdisjoint(read_entity_ids(new_reviews_id))


@stage_task
def compare_reviews(
    *, workspace_url: str, old_reviews_id: str, old_score_ids: list[str], new_reviews_id: str
) -> ReviewChanges | None:
    """If the old reviews are damaged, their ids are read from their scores. None if those are damaged too."""
    workspace = Workspace(workspace_url)

    def iter_differing_shards(reviews_id: str, other_id: str) -> Iterator[pa.Table]:
        other_digests = set(ReviewsMetadata.read(workspace, other_id).shards.values())
        for shard, digest in ReviewsMetadata.read(workspace, reviews_id).shards.items():
            if digest not in other_digests:
                yield workspace.read_table(f"{reviews_id}/{shard}", COMPARED_COLUMNS)

    if workspace.is_intact(old_reviews_id):
        return count_changes(
            iter_differing_shards(old_reviews_id, new_reviews_id), iter_differing_shards(new_reviews_id, old_reviews_id)
        )
    if old_score_ids and all(map(workspace.is_intact, old_score_ids)):
        old_tables = (workspace.read_table(f"{scores_id}/documents.parquet", REVIEW_KEY) for scores_id in old_score_ids)
        return count_changes(old_tables, iter_review_tables(workspace, new_reviews_id, REVIEW_KEY))
    return None
