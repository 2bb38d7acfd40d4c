"""The values of each review with which the page filters and recounts: date, rating, kept columns and aspects."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.report.chunks import encode_array
from facetsum.summarizer.mentions import find_review_mentions
from facetsum.workspace.schemas import REVIEW_KEY

# data.js has the same constants.
_NO_DATE = -(2**31)
_NEUTRAL, _POSITIVE, _NEGATIVE = 1, 2, 3  # 0: the review does not mention the aspect

LATEST_ENTITY_NAME = pl.col("entity_name").drop_nulls().first()  # in one entity's rows of `index_reviews`


def index_reviews(reviews: pa.Table | pl.DataFrame) -> pl.DataFrame:
    """The REVIEWS without copies, with the `review` index by which the page knows each."""
    return (
        pl.DataFrame(reviews)
        .filter(~pl.col("is_copy"))
        .sort("entity_id", "date", "review_id", descending=[False, True, False], nulls_last=True)
        .with_row_index("review")
    )


def encode_mentions(reviews: pl.DataFrame, sentences: pl.DataFrame, domain: Domain) -> pl.Series:
    """For each review, an array with a code for each aspect."""
    mentions = find_review_mentions(sentences, domain.names).select(
        *REVIEW_KEY,
        "aspect",
        code=pl.when("positive").then(_POSITIVE).when("negative").then(_NEGATIVE).otherwise(_NEUTRAL),
    )

    def select_codes(name: str) -> pl.Series:
        rows = reviews.select(REVIEW_KEY).join(
            mentions.filter(aspect=name), on=REVIEW_KEY, how="left", maintain_order="left"
        )
        return rows["code"].fill_null(0).cast(pl.UInt8)

    return pl.Series(np.column_stack([select_codes(name) for name in domain.names]))


def encode_review_columns(reviews: pl.DataFrame) -> dict[str, Any]:
    """`reviews` is the result of `index_reviews`, with the `mentions` of `encode_mentions`."""
    return {
        "dates": encode_array(reviews["date"].cast(pl.Int32).fill_null(_NO_DATE)),
        "ratings": encode_array(reviews["rating"].fill_null(float("nan")), "<f4"),
        "aspects": [encode_array(pl.Series(codes), "u1") for codes in reviews["mentions"].to_numpy().T],
        "attributes": _encode_attributes(reviews),
    }


def _encode_attributes(reviews: pl.DataFrame) -> list[dict[str, Any]]:
    """For each kept column: its `name`, its distinct `values`, and `codes`: 0, or 1 + an index in `values`."""
    pairs = reviews.select("review", "attributes").explode("attributes").unnest("attributes").drop_nulls()
    columns = []
    for column in pairs.sort("name").partition_by("name"):
        values = pl.repeat(None, len(reviews), dtype=pl.String, eager=True).scatter(column["review"], column["value"])
        codes = encode_array(values.rank("dense").fill_null(0))
        columns.append({"name": column["name"][0], "values": column["value"].unique().sort().to_list(), "codes": codes})
    return columns
