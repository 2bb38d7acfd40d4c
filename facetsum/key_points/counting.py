"""Recompute the counts, evidence and rank of key points after their matches have changed."""

import polars as pl
import pyarrow as pa

from facetsum.key_points.spans import collect_evidence
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.key_points.wording import rank_matches
from facetsum.workspace import schemas
from facetsum.workspace.schemas import REVIEW_KEY

SENTENCE_KEY = [*REVIEW_KEY, "position"]


def list_rank_keys() -> list[pl.Expr]:
    """Ascending sort keys of key points: by entity and support, with bare verdicts and neutral facts last."""
    return [pl.col("entity_id"), pl.col("kind") == "fact", pl.col("is_verdict"), -pl.col("support").cast(pl.Int64)]


def restrict_key_points(tables: KeyPointTables, reviews: pa.Table) -> KeyPointTables:
    """Count only the REVIEWS `reviews`. A key point keeps its id and text, and is dropped if none supports it."""
    selected = pl.DataFrame(reviews.select([*REVIEW_KEY, "is_copy", "sentences"])).filter(~pl.col("is_copy"))
    review_counts = selected.group_by("entity_id").agg(review_count=pl.len())
    key_points = pl.DataFrame(tables.key_points.drop_columns("review_count"))
    sentences = selected.select(
        *REVIEW_KEY, position=pl.int_ranges(pl.col("sentences").list.len(), dtype=pl.Int32), sentence="sentences"
    ).explode("position", "sentence", empty_as_null=False)
    return recount_key_points(
        key_points.join(review_counts, on="entity_id", maintain_order="left"),
        pl.DataFrame(tables.matches).join(sentences, on=SENTENCE_KEY, maintain_order="left"),
    )


def recount_key_points(key_points: pl.DataFrame, matches: pl.DataFrame) -> KeyPointTables:
    """Set `support`, `evidence` and the order. Key points with no match are dropped, and ties keep their order.

    `matches` has the columns of MATCHES and the `sentence` of each.
    """
    matches = rank_matches(matches, KEY_POINT_KEY)
    counts = matches.group_by(KEY_POINT_KEY).agg(collect_evidence(), support=pl.col("review_id").n_unique())
    ranked = (
        key_points.drop("support", "evidence", strict=False)
        .join(counts, on=KEY_POINT_KEY, maintain_order="left")
        .sort(list_rank_keys(), maintain_order=True)
    )
    matches = ranked.select(KEY_POINT_KEY).join(matches, on=KEY_POINT_KEY, maintain_order="left_right")
    return KeyPointTables(to_table(ranked, schemas.KEY_POINTS), to_table(matches, schemas.MATCHES))


def to_table(frame: pl.DataFrame, schema: pa.Schema) -> pa.Table:
    return frame.select(schema.names).to_arrow().cast(schema)
