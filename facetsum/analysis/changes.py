"""The key points whose share of an entity's reviews differs between two periods."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import polars as pl

from facetsum.analysis.frames import DESCRIPTION_COLUMNS, Shard, read_reviews
from facetsum.analysis.shares import COUNT_COLUMNS, count_supports, to_share_counts
from facetsum.analysis.significance import (
    MAX_FALSE_DISCOVERY_RATE,
    MIN_SURPRISAL,
    compute_q_values,
    create_null_histogram,
)
from facetsum.key_points.tables import KEY_POINT_KEY

# The default later period is defined by counts, so that no stray date moves it.
RECENT_SHARE, MAX_RECENT_COUNT = 1 / 3, 1_000


@dataclass(frozen=True)
class Changes:
    """`candidates` would each be significant if tested alone, and are sorted from the strongest.

    `periods` has a row for each entity with dated reviews: `since`, `before_review_count`, `after_review_count`,
    `first_date` and `last_date`.
    """

    candidates: pl.DataFrame
    periods: pl.DataFrame
    undated_count: int

    @property
    def significant(self) -> pl.DataFrame:
        """The changes beyond chance, allowing for every key point and entity that was tested."""
        return self.candidates.filter(pl.col("q_value") <= MAX_FALSE_DISCOVERY_RATE)


def find_changes(shards: Iterable[Shard], since: date | None = None) -> Changes:
    """Compare each entity's reviews from `since` on with those before. Undated reviews are in neither period.

    With None, the later period is the entity's latest RECENT_SHARE of reviews, at most MAX_RECENT_COUNT, in whole days.
    Pass all the `shards`, at least one, in one call: the correction depends on all the tests.
    """
    candidate_parts, period_parts, null_histogram = [], [], create_null_histogram()
    undated_count = 0
    for tables, review_table in shards:
        reviews = read_reviews(review_table)
        undated_count += reviews["date"].null_count()
        reviews = _assign_periods(reviews, since)
        supports = count_supports(tables, reviews)
        counts = to_share_counts(supports)
        null_histogram += counts.compute_null_histogram()
        supports = supports.with_columns(surprisal=counts.compute_surprisals())
        candidate_parts.append(supports.filter(pl.col("surprisal").abs() >= MIN_SURPRISAL))
        period_parts.append(_describe_periods(reviews))
    candidates, periods = pl.concat(candidate_parts), pl.concat(period_parts)
    direction = (
        pl.when(pl.col("surprisal") < 0)
        .then(pl.lit("falling"))
        .when(pl.col("first_support") == 0)
        .then(pl.lit("new"))
        .otherwise(pl.lit("rising"))
    )
    candidates = (
        candidates.with_columns(q_value=compute_q_values(candidates["surprisal"].to_numpy(), null_histogram))
        .join(periods.select("entity_id", "since"), on="entity_id")
        .sort(-pl.col("surprisal").abs(), *KEY_POINT_KEY)
        .select(
            *KEY_POINT_KEY,
            *DESCRIPTION_COLUMNS,
            direction.alias("direction"),
            "since",
            *COUNT_COLUMNS,
            "q_value",
            "first_review_ids",
            "second_review_ids",
            "evidence",
        )
        .rename(lambda name: name.replace("first_", "before_").replace("second_", "after_"))
    )
    return Changes(candidates, periods, undated_count)


def _assign_periods(reviews: pl.DataFrame, since: date | None) -> pl.DataFrame:
    """The dated reviews, with `since` and `is_second`."""
    dated, day = reviews.drop_nulls("date"), pl.col("date")
    recent_count = (pl.len() * RECENT_SHARE).ceil().clip(1, MAX_RECENT_COUNT).cast(pl.Int64)
    second_day = day.filter(day > day.min()).min()  # so that the earlier period is not empty
    default = pl.max_horizontal(day.sort(descending=True).head(recent_count).min(), second_day)
    starts = dated.group_by("entity_id").agg(since=default)
    if since is not None:
        starts = starts.with_columns(since=pl.lit(since))
    return dated.join(starts, on="entity_id").with_columns(is_second=day >= pl.col("since"))


def _describe_periods(reviews: pl.DataFrame) -> pl.DataFrame:
    return (
        reviews.group_by("entity_id", "since")
        .agg(
            before_review_count=(~pl.col("is_second")).sum(),
            after_review_count=pl.col("is_second").sum(),
            first_date=pl.min("date"),
            last_date=pl.max("date"),
        )
        .sort("entity_id")
    )
