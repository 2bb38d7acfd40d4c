"""The clauses and key points of a workspace: stored ones where they exist, or else computed with its models."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.ingest.filters import FILTER_COLUMNS, NO_FILTER, ReviewFilter, check_filter
from facetsum.ingest.options import Columns
from facetsum.key_points.counting import restrict_key_points
from facetsum.key_points.identifiers import IDENTITY_COLUMNS, IdAssigner, replace_ids
from facetsum.key_points.tables import KeyPointTables
from facetsum.workspace import schemas
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.snapshot import KEY_POINTS_FILE, Snapshot, require_entities
from facetsum.workspace.store import Workspace

CLAUSES_FILE = "clauses.parquet"


def resolve_reviews(
    snapshot: Snapshot, reviews: Any, entities: Sequence[str], columns: Columns | None, *filters: ReviewFilter
) -> pa.Table | None:
    """The REVIEWS table of paths, a list, a frame or an Arrow table. None stays None: the workspace's own reviews.

    `entities` and `filters` are validated, not applied. Given reviews keep the columns that the filters name.
    """
    table, kept_columns = None, snapshot.kept_columns
    if reviews is not None:
        from facetsum.ingest.pipeline import read_reviews

        columns = (columns or Columns()).add_kept(name for item in filters for name in item.kept_names)
        table, kept_columns = require_entities(read_reviews(reviews, columns), entities), list(columns.keep)
    for item in filter(None, filters):
        check_filter(item, iter_reviews(snapshot, table, entities, columns=FILTER_COLUMNS), kept_columns)
    return table


def iter_reviews(
    snapshot: Snapshot,
    reviews: pa.Table | None,
    entities: Sequence[str] = (),
    filters: ReviewFilter = NO_FILTER,
    columns: Sequence[str] | None = None,
) -> Iterator[pa.Table]:
    """The REVIEWS of `entities` that pass `filters`: in the table `reviews`, or with None, in the workspace.

    Each table has at least `columns`. For equal arguments, the `iter_` functions yield the same entities in each step.
    """
    names = None if columns is None else list(dict.fromkeys([*columns, *(FILTER_COLUMNS if filters else ())]))
    if reviews is None:
        return map(filters.select_reviews, snapshot.iter_reviews(entities, names))
    return map(filters.select_reviews, [reviews.filter(pc.field("entity_id").isin(entities)) if entities else reviews])


def restrict_rows(
    tables: Iterable[pa.Table],
    snapshot: Snapshot,
    reviews: pa.Table | None,
    entities: Sequence[str],
    filters: ReviewFilter,
) -> Iterator[pa.Table]:
    """The rows of the reviews of `iter_reviews`. `tables` has one for each of its steps, with REVIEW_KEY."""
    if not filters:
        yield from tables
        return
    for table, selected in zip(tables, iter_reviews(snapshot, reviews, entities, filters, REVIEW_KEY), strict=True):
        keys = pl.DataFrame(table.select(REVIEW_KEY)).with_row_index("row")
        rows = keys.join(pl.DataFrame(selected.select(REVIEW_KEY)), on=REVIEW_KEY, how="semi", maintain_order="left")
        yield table.take(rows["row"].to_numpy())


def iter_clauses(
    snapshot: Snapshot,
    reviews: pa.Table | None,
    entities: Sequence[str] = (),
    filters: ReviewFilter = NO_FILTER,
    columns: list[str] | None = None,
) -> Iterator[pa.Table]:
    """The CLAUSES of `iter_reviews`, by this release's clause model. Each table has at least `columns`."""
    if reviews is None and (artifact_ids := snapshot.without_outdated_vectors.state.clauses):
        tables = snapshot.iter_shards(artifact_ids.values(), CLAUSES_FILE, entities, columns)
        return restrict_rows(tables, snapshot, None, entities, filters)
    from facetsum.judgement.tables import judge_reviews  # imports PyTorch

    return map(judge_reviews, iter_reviews(snapshot, reviews, entities, filters))


def iter_key_points(
    snapshot: Snapshot, reviews: pa.Table | None, entities: Sequence[str] = (), filters: ReviewFilter = NO_FILTER
) -> Iterator[KeyPointTables]:
    """The key points of whole entities, counted in the reviews of `iter_reviews`."""
    shards = _iter_unfiltered_key_points(snapshot, reviews, entities)
    if not filters:
        return shards
    return map(
        restrict_key_points, shards, iter_reviews(snapshot, reviews, entities, filters, ["sentences"]), strict=True
    )


def _iter_unfiltered_key_points(
    snapshot: Snapshot, reviews: pa.Table | None, entities: Sequence[str]
) -> Iterator[KeyPointTables]:
    """Computed key points take the ids of the workspace's own, where they say the same."""
    workspace, state = snapshot.workspace, snapshot.state
    if reviews is None and state.key_points:
        tables = (KeyPointTables.read(workspace, files, entities) for files in snapshot.list_key_point_files().values())
        if entities:
            selected = KeyPointTables.concatenate(tables)
            if missing := set(entities) - set(selected.key_points["entity_id"].unique().to_pylist()):
                next(snapshot.iter_reviews(sorted(missing)))  # raises InputError unless they only lack opinions
            yield selected
        else:
            yield from tables
        return
    from facetsum.controller.loading import load_controller
    from facetsum.key_points.grouping import group_clauses
    from facetsum.key_points.themes import apply_themes

    controller = load_controller(workspace, snapshot.require_controller())
    assigner = IdAssigner(
        read_identities(workspace, list(snapshot.without_outdated_vectors.state.key_point_ids.values()))
    )
    for clauses in iter_clauses(snapshot, reviews, entities):
        groups = group_clauses(clauses, controller, snapshot.settings.key_points)
        shard = replace_ids(groups, assigner.assign_ids(groups.key_points))
        if state.themes:
            shard = apply_themes(shard, clauses, controller, state.themes, should_verify(snapshot, reviews))
        yield shard


def should_verify(snapshot: Snapshot, reviews: pa.Table | None = None) -> bool:
    """Whether the verifier judges matches. Entities and filters have no effect on that: they only remove matches."""
    if reviews is None:
        review_count = sum(ReviewsMetadata.read(snapshot.workspace, snapshot.require_reviews()).sizes.values())
    else:
        review_count = len(reviews)
    return review_count <= snapshot.settings.key_points.max_verified_reviews


def read_identities(workspace: Workspace, artifact_ids: list[str]) -> pa.Table:
    """The IDENTITY_COLUMNS of the key points of some artifacts."""
    tables = (workspace.read_table(f"{name}/{KEY_POINTS_FILE}", IDENTITY_COLUMNS) for name in artifact_ids)
    return pa.concat_tables([schemas.KEY_POINTS.empty_table().select(IDENTITY_COLUMNS), *tables])
