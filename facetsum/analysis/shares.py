"""Count each key point in two sets of reviews, and test whether its shares differ."""

import numpy as np
import polars as pl

from facetsum.analysis.frames import read_descriptions, read_supports
from facetsum.analysis.significance import ShareCounts
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.workspace.schemas import REVIEW_KEY

COUNT_COLUMNS = ["first_support", "first_review_count", "second_support", "second_review_count"]


def count_sets(reviews: pl.DataFrame) -> pl.DataFrame:
    """The sizes of both sets, for each entity that has reviews in both. `reviews` has the boolean `is_second`."""
    is_second, length = pl.col("is_second"), pl.col("length")
    return (
        reviews.group_by("entity_id")
        .agg(
            first_review_count=(~is_second).sum().cast(pl.Int64),
            second_review_count=is_second.sum().cast(pl.Int64),
            second_length_share=length.filter(is_second).sum() / length.sum(),
        )
        .filter(pl.col("first_review_count") > 0, pl.col("second_review_count") > 0)
    )


def count_supports(tables: KeyPointTables, reviews: pl.DataFrame) -> pl.DataFrame:
    """Each key point of the entities of `count_sets`, with COUNT_COLUMNS and the review ids of both sets."""
    is_second, review_id = pl.col("is_second"), pl.col("review_id")
    review_ids = (
        read_supports(tables)
        .join(reviews.select(*REVIEW_KEY, is_second), on=REVIEW_KEY)
        .sort(review_id)
        .group_by(KEY_POINT_KEY)
        .agg(first_review_ids=review_id.filter(~is_second), second_review_ids=review_id.filter(is_second))
    )
    return (
        read_descriptions(tables)
        .join(review_ids, on=KEY_POINT_KEY, maintain_order="left")
        .join(count_sets(reviews), on="entity_id", maintain_order="left")
        .with_columns(
            first_support=pl.col("first_review_ids").list.len().cast(pl.Int64),
            second_support=pl.col("second_review_ids").list.len().cast(pl.Int64),
        )
    )


def to_share_counts(frame: pl.DataFrame) -> ShareCounts:
    counts = {name: frame[name].to_numpy().astype(np.int64) for name in COUNT_COLUMNS}
    return ShareCounts(**counts, second_length_share=frame["second_length_share"].to_numpy())
