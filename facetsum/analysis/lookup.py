"""Run each analysis on a workspace, or with its models on given reviews."""

import logging
from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.analysis.changes import Changes, find_changes
from facetsum.analysis.claims import CLAUSE_COLUMNS
from facetsum.analysis.comparison import (
    EntityTables,
    SegmentedShard,
    compare_entities,
    compare_pooled_segments,
    compare_segments,
    compare_with_others,
)
from facetsum.analysis.effects import estimate_effects
from facetsum.analysis.frames import REVIEW_COLUMNS, Shard
from facetsum.errors import InputError
from facetsum.ingest.filters import NO_FILTER, ReviewFilter
from facetsum.key_points.counting import restrict_key_points
from facetsum.key_points.lookup import iter_clauses, iter_reviews, resolve_reviews
from facetsum.summarizer.lookup import iter_written_key_points
from facetsum.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)


def iter_shards(
    snapshot: Snapshot, reviews: pa.Table | None = None, entities: Sequence[str] = (), filters: ReviewFilter = NO_FILTER
) -> Iterator[Shard]:
    """The key points and REVIEWS of `reviews`, or with None, of the workspace's `entities`, that pass `filters`."""
    review_tables = iter_reviews(snapshot, reviews, entities, filters)
    for review_table, tables in zip(review_tables, iter_written_key_points(snapshot, reviews, entities), strict=True):
        yield restrict_key_points(tables, review_table) if filters else tables, review_table


def read_changes(
    snapshot: Snapshot, reviews: pa.Table | None, entities: Sequence[str], since: date | None, filters: ReviewFilter
) -> Changes:
    """Log the periods. Raises InputError if no entity has reviews in both."""
    changes = find_changes(iter_shards(snapshot, reviews, entities, filters), since)
    periods = changes.periods
    if periods.is_empty():
        raise InputError(
            "No review has a date, so there are no periods to compare. Name its column with --date-column."
        )
    compared = periods.filter(pl.col("before_review_count") > 0, pl.col("after_review_count") > 0)
    if compared.is_empty():
        first_date, last_date = periods.select(pl.min("first_date"), pl.max("last_date")).row(0)
        raise InputError(
            f"No entity has reviews {f'both before {since} and from then on' if since else 'on two dates'}. "
            f"The dates run from {first_date} to {last_date}."
        )
    start = compared["since"][0] if compared["since"].n_unique() == 1 else "a date that varies by entity"
    counts = (f"{compared[name].sum():,}" for name in ("after_review_count", "before_review_count"))
    log.info("Compared %s later reviews with %s earlier ones, divided at %s.", *counts, start)
    if changes.undated_count:
        log.info("Reviews with no date, which are in neither period: %s.", f"{changes.undated_count:,}")
    if skipped_count := len(periods) - len(compared):
        log.info("Entities with reviews in only one period: %s.", f"{skipped_count:,}")
    return changes


def iter_effects(
    snapshot: Snapshot, reviews: pa.Table | None, entities: Sequence[str], filters: ReviewFilter
) -> Iterator[pl.DataFrame]:
    """The effects of each shard. Raises InputError if no review has a rating."""
    has_ratings = False
    for tables, review_table in iter_shards(snapshot, reviews, entities, filters):
        has_ratings |= review_table["rating"].null_count < len(review_table)
        yield estimate_effects(tables, review_table)
    if not has_ratings:
        raise InputError("No review has a rating, so no effect can be estimated. Name its column with --rating-column.")


def read_comparison(snapshot: Snapshot, first: str, second: str | None, filters: ReviewFilter) -> pl.DataFrame:
    """Compare two entities or, if `second` is None, `first` with all the others."""
    if first == second:
        raise InputError(f'Both entities are "{first}". Name two, or one to compare it with all the others.')
    resolve_reviews(snapshot, None, () if second is None else [first, second], None, filters)
    snapshot = snapshot.without_outdated_vectors
    entity, settings = _read_entity(snapshot, first, filters), snapshot.settings.key_points
    if second is not None:
        return compare_entities(entity, _read_entity(snapshot, second, filters), settings)
    is_other = pc.field("entity_id") != first
    other_key_points = (
        tables.key_points.filter(is_other) for tables in iter_written_key_points(snapshot, None, (), filters)
    )
    other_reviews = (table.filter(is_other) for table in iter_reviews(snapshot, None, (), filters, REVIEW_COLUMNS))
    others = zip(other_reviews, iter_clauses(snapshot, None, columns=CLAUSE_COLUMNS), strict=True)
    return compare_with_others(entity, other_key_points, others, settings)


def read_segment_comparison(
    snapshot: Snapshot,
    entities: Sequence[str],
    segments: tuple[ReviewFilter, ReviewFilter | None],
    filters: ReviewFilter,
    is_pooled: bool,
) -> pl.DataFrame:
    """Compare two segments of the reviews that pass `filters`. With None, the second is all the other reviews."""
    first, second = segments
    if first == second:
        raise InputError("The two segments have the same conditions.")
    resolve_reviews(snapshot, None, entities, None, filters, first, second or NO_FILTER)
    overlap_count, has_both = 0, False

    def iter_segmented_shards() -> Iterator[SegmentedShard]:
        nonlocal overlap_count, has_both
        for tables, reviews in iter_shards(snapshot, None, entities, filters):
            is_original, first_mask = ~reviews["is_copy"].to_numpy(), first.mask_reviews(reviews).to_numpy()
            second_mask = second.mask_reviews(reviews).to_numpy() if second else ~first_mask
            overlap_count += int((first_mask & second_mask & is_original).sum())
            is_compared = (first_mask != second_mask) & is_original
            entity_ids = (
                pl.Series(reviews["entity_id"]).filter(is_compared & mask) for mask in (first_mask, second_mask)
            )
            has_both |= not set(next(entity_ids).unique()).isdisjoint(next(entity_ids).unique())
            yield restrict_key_points(tables, reviews.filter(is_compared)), reviews, first_mask, second_mask

    rows = (compare_pooled_segments if is_pooled else compare_segments)(iter_segmented_shards())
    if overlap_count:
        log.warning("%s reviews are in both segments, and count in neither.", f"{overlap_count:,}")
    if not (has_both or is_pooled):
        raise InputError("No entity has reviews in both segments. To compare across entities, add --pooled.")
    return rows


def _read_entity(snapshot: Snapshot, entity_id: str, filters: ReviewFilter) -> EntityTables:
    ((tables, reviews),) = iter_shards(snapshot, None, [entity_id], filters)
    (clauses,) = iter_clauses(snapshot, None, [entity_id])
    return EntityTables(tables, reviews, clauses)
