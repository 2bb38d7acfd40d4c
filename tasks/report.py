"""Build the report: the pages of each shard, then the site."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from facetsum.analysis.frames import iter_counted_shards
from facetsum.aspects.domain import Domain
from facetsum.key_points.lookup import CLAUSES_FILE
from facetsum.key_points.tables import KeyPointTables
from facetsum.opinions.shards import OPINIONS_FILE
from facetsum.tasks.base import stage_task
from facetsum.workspace import schemas
from facetsum.workspace.incremental import PreviousRows, SortedReader
from facetsum.workspace.kinds import ALGORITHM_VERSIONS
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.snapshot import KeyPointFiles, Snapshot
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

_TITLES_FILE = "titles.parquet"


@stage_task
def build_pages(
    *,
    workspace_url: str,
    reviews_id: str,
    shard: str,
    clauses_id: str,
    scores_id: str,
    key_point_files: KeyPointFiles,
    summaries_id: str | None,
    opinions_id: str | None,
    domain: Domain,
    alerts: Domain | None,
    previous_ids: list[str],
) -> str:
    """Titles that one of the artifacts `previous_ids` has are not judged again."""
    workspace = Workspace(workspace_url)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.report.alerts import judge_titles
        from facetsum.report.entities import MATCH_COLUMNS, ReviewBatch, ShardTables, write_entities
        from facetsum.report.topics import CLAUSE_COLUMNS

        def iter_batches() -> Iterator[ReviewBatch]:
            reusable_ids = workspace.find_compatible_artifacts(previous_ids, inputs, *inputs.keys() - {"clause_model"})
            cached_titles = PreviousRows(workspace, reusable_ids, _TITLES_FILE, schemas.CLAUSES)
            clauses = SortedReader(workspace.iter_row_groups(f"{clauses_id}/{CLAUSES_FILE}", CLAUSE_COLUMNS))
            sentences = SortedReader(
                workspace.iter_row_groups(f"{scores_id}/sentences.parquet", schemas.SENTENCES.names[:-1])
            )
            with pq.ParquetWriter(output_directory / _TITLES_FILE, schemas.CLAUSES) as writer:
                for reviews in workspace.iter_row_groups(f"{reviews_id}/{shard}"):
                    writer.write_table(titles := judge_titles(reviews, cached_titles.read_through(reviews)))
                    yield ReviewBatch(reviews, clauses.read_through(reviews), titles, sentences.read_through(reviews))

        opinions = workspace.read_table(f"{opinions_id}/{OPINIONS_FILE}") if opinions_id else None
        summaries = workspace.read_table(f"{summaries_id}/summaries.parquet") if summaries_id else None
        tables = ShardTables(
            batches=iter_batches(),
            key_points=KeyPointTables(
                workspace.read_table(key_point_files.key_points),
                workspace.read_table(key_point_files.matches, MATCH_COLUMNS),
            ),
            summaries=schemas.SUMMARIES.empty_table() if summaries is None else summaries,
            opinions=schemas.OPINIONS.empty_table() if opinions is None else opinions,
        )
        write_entities(tables, domain, alerts, output_directory)
        return {}

    # The id of the summaries determines the key points. Either determines the scores and the clauses.
    inputs = {
        "reviews": ReviewsMetadata.read(workspace, reviews_id).shards[shard],
        "summaries": summaries_id or key_point_files.matches,
        "alerts": alerts and alerts.seeds,
        "opinions": opinions_id,
        "clause_model": ALGORITHM_VERSIONS["clauses"],  # named because reuse ignores the other inputs
    }
    return workspace.get_or_build_artifact("pages", inputs, build)


@stage_task
def assemble_report(*, workspace_url: str, state: WorkspaceState) -> str:
    """The site of `state.pages`."""
    workspace, inputs = Workspace(workspace_url), {"pages": list(state.pages.values()), "title": state.title}
    snapshot = Snapshot(workspace, state)
    reviews_id, key_point_files = snapshot.require_reviews(), snapshot.list_key_point_files()

    def download_parts() -> Iterator[Path]:
        for artifact_id in state.pages.values():
            with tempfile.TemporaryDirectory(prefix="facetsum-") as directory:
                workspace.download_artifact(artifact_id, Path(directory))
                yield Path(directory)

    def build(output_directory: Path) -> dict[str, Any]:
        from facetsum.report.comparisons import ComparedShard, can_compare_all
        from facetsum.report.site import SiteInputs, write_site

        def read_compared_shard(shard: str) -> ComparedShard:
            return (
                KeyPointTables.read(workspace, key_point_files[shard]),
                workspace.read_table(f"{reviews_id}/{shard}"),
                workspace.read_table(f"{state.clauses[shard]}/{CLAUSES_FILE}"),
            )

        domain, reviews = Domain(snapshot.require_aspects()), ReviewsMetadata.read(workspace, reviews_id)
        site_inputs = SiteInputs(
            download_parts(),
            partial(iter_counted_shards, snapshot),
            map(read_compared_shard, state.pages) if can_compare_all(reviews.entities, reviews.rows_kept) else (),
            domain,
            snapshot.settings.key_points,
            has_summaries=bool(state.summaries),
        )
        prefix = workspace.compute_artifact_id("report", inputs).removeprefix("report/") + "/"
        return {"entry_page": write_site(site_inputs, output_directory, state.title, prefix)}

    return workspace.get_or_build_artifact("report", inputs, build)
