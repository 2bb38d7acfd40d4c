"""The key points, matches and reviews of a shard, as the frames that every analysis starts from."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from facetsum.errors import InputError
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.snapshot import Snapshot

REVIEW_COLUMNS = [*REVIEW_KEY, "text", "rating", "date", "is_copy"]  # those of REVIEWS that an analysis reads
DESCRIPTION_COLUMNS = ["text", "aspect", "polarity", "kind", "alert", "is_verdict"]
MAX_REVIEW_LENGTH = 4_000  # in bytes; a pasted document must not outweigh the other reviews

type Shard = tuple[KeyPointTables, pa.Table]  # key points of whole entities, and their REVIEWS


def iter_counted_shards(snapshot: Snapshot, review_columns: list[str] = REVIEW_COLUMNS) -> Iterator[Shard]:
    """The stored shards, with only the columns that counts need. The `evidence` of the key points is null."""
    workspace, reviews_id = snapshot.workspace, snapshot.require_reviews()
    for shard, files in snapshot.list_key_point_files().items():
        key_points = workspace.read_table(files.key_points, [*KEY_POINT_KEY, *DESCRIPTION_COLUMNS, "support", "origin"])
        tables = KeyPointTables(
            key_points.append_column("evidence", pa.nulls(len(key_points), pa.string())),
            workspace.read_table(files.matches, [*KEY_POINT_KEY, "review_id"]),
        )
        yield tables, workspace.read_table(f"{reviews_id}/{shard}", review_columns)


def read_reviews(reviews: pa.Table, **columns: pl.Series) -> pl.DataFrame:
    """The reviews that are not copies, with a `length` in place of the text. `columns` have a value for every row."""
    length = pl.col("text").str.len_bytes().fill_null(0).clip(1, MAX_REVIEW_LENGTH).cast(pl.Int64)
    return (
        pl.DataFrame(reviews.select(REVIEW_COLUMNS))
        .with_columns(length=length, **columns)
        .filter(~pl.col("is_copy"))
        .drop("text", "is_copy")
    )


def read_supports(tables: KeyPointTables) -> pl.DataFrame:
    """One row for each key point and review that supports it."""
    return pl.DataFrame(tables.matches.select([*KEY_POINT_KEY, "review_id"])).unique()


def read_descriptions(tables: KeyPointTables) -> pl.DataFrame:
    return pl.DataFrame(tables.key_points.select([*KEY_POINT_KEY, *DESCRIPTION_COLUMNS, "evidence"]))


def select_top(rows: pl.DataFrame, top: int | None, group_columns: list[str]) -> pl.DataFrame:
    """The first `top` rows of each group, or with None, all."""
    if top is not None and top < 1:
        raise InputError(f"top must be at least 1, not {top}.")
    return rows.filter(pl.int_range(pl.len()).over(group_columns) < top) if top else rows
