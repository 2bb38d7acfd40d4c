"""The rating points that go with each complaint, adjusted for the other complaints in the same reviews."""

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.analysis.frames import DESCRIPTION_COLUMNS, read_descriptions, read_reviews, read_supports
from facetsum.analysis.regression import fit_losses
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.workspace.schemas import REVIEW_KEY

MIN_RATED_SUPPORT = 3  # rated reviews with a complaint, and without it
ASSOCIATION_NOTICE = "These are associations, not proof that fixing a complaint would raise the rating by as much."
_ESTIMATE_COLUMNS = ["points_lost", "points_lost_low", "points_lost_high"]


def estimate_effects(tables: KeyPointTables, reviews: pa.Table) -> pl.DataFrame:
    """A row for each complaint or request, with each entity's rows in descending order of `total_effect`.

    `points_lost` is for one review, within a 95% interval. `total_effect` is for the entity's `mean_rating`. Entities
    are independent, and one whose ratings are absent or all equal has no rows. Bare verdicts ("terrible app") restate
    the rating, so they are not listed, and adjusting for them would hide the effects of their causes.
    """
    all_reviews = read_reviews(reviews).with_columns(review_count=pl.len().over("entity_id"))
    rating = pl.col("rating")
    rated = (
        all_reviews.drop_nulls("rating")
        .filter((rating.min() < rating.max()).over("entity_id"))
        .sort(REVIEW_KEY)
        .with_columns(rating.cast(pl.Float64), row=pl.int_range(pl.len()).over("entity_id"))
    )
    entities = rated.group_by("entity_id", maintain_order=True).agg(
        pl.first("review_count"), rated_review_count=pl.len(), mean_rating=rating.mean()
    )
    complaints = read_descriptions(tables).filter(pl.col("polarity") == "negative", ~pl.col("is_verdict"))
    supports = (
        read_supports(tables)
        .join(complaints, on=KEY_POINT_KEY, how="semi")
        .join(all_reviews, on=REVIEW_KEY, how="semi")
        .join(rated.select(*REVIEW_KEY, "row"), on=REVIEW_KEY, how="left")
    )
    rated_support = pl.col("rated_support")
    listed = (
        complaints.join(
            supports.group_by(KEY_POINT_KEY).agg(support=pl.len(), rated_support=pl.count("row")), on=KEY_POINT_KEY
        )
        .join(entities, on="entity_id")
        .filter(rated_support >= MIN_RATED_SUPPORT, pl.col("rated_review_count") - rated_support >= MIN_RATED_SUPPORT)
        .sort(KEY_POINT_KEY)
        .with_columns(column=pl.int_range(pl.len()).over("entity_id"))
    )
    estimates = _fit_entities(rated, supports.drop_nulls("row"), listed)
    return (
        listed.hstack(pl.DataFrame(estimates, schema=_ESTIMATE_COLUMNS, orient="row"))
        .with_columns(pl.col(*_ESTIMATE_COLUMNS, "mean_rating").round(3))
        .with_columns(total_effect=(pl.col("points_lost") * rated_support / pl.col("rated_review_count")).round(6))
        .sort("entity_id", -pl.col("total_effect"), "key_point_id")
        .select(
            *KEY_POINT_KEY,
            *DESCRIPTION_COLUMNS,
            "support",
            "review_count",
            "rated_support",
            "rated_review_count",
            "mean_rating",
            *_ESTIMATE_COLUMNS,
            "total_effect",
            "evidence",
        )
    )


def _fit_entities(rated: pl.DataFrame, supports: pl.DataFrame, listed: pl.DataFrame) -> np.ndarray:
    """The _ESTIMATE_COLUMNS of each row of `listed`. An entity's rarer complaints share one more column."""
    column_counts = listed.group_by("entity_id", maintain_order=True).len("column_count")
    cells = (
        supports.join(listed.select(*KEY_POINT_KEY, "column"), on=KEY_POINT_KEY, how="left")
        .join(column_counts, on="entity_id")
        .select("entity_id", "row", pl.col("column").fill_null(pl.col("column_count")))
        .unique()
        .sort("row", "column")
    )
    entities = column_counts.join(
        cells.group_by("entity_id").agg("row", "column"), on="entity_id", maintain_order="left"
    ).join(rated.group_by("entity_id").agg("rating"), on="entity_id", maintain_order="left")
    parts = [np.empty((0, len(_ESTIMATE_COLUMNS)))]
    for _, column_count, rows, columns, ratings in entities.iter_rows():
        parts.append(fit_losses(np.array(ratings), np.array(rows), np.array(columns), column_count + 1)[:-1])
    return np.concatenate(parts)
