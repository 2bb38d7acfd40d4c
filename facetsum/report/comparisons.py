"""Compare every pair of entities ahead of time, where a workspace is small enough: the page computes no statistics."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.analysis.comparison import EntityTables, compare_all_claims
from facetsum.config.key_points import KeyPointSettings
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.key_points.spans import read_spans
from facetsum.key_points.tables import KeyPointTables
from facetsum.report.chunks import write_object_chunk
from facetsum.report.review_columns import index_reviews
from facetsum.report.review_texts import locate_sentences

MAX_ENTITY_COUNT, MAX_REVIEW_COUNT = 12, 10_000  # of a workspace; the time is quadratic in its entities
_ROW_FIELDS = ["text", "kind", "is_verdict", "relation"]

type ComparedShard = tuple[KeyPointTables, pa.Table, pa.Table]  # with its REVIEWS and CLAUSES, and every column


def can_compare_all(entity_count: int, review_count: int) -> bool:
    return 2 <= entity_count <= MAX_ENTITY_COUNT and review_count <= MAX_REVIEW_COUNT


def write_comparisons(
    shards: Iterable[ComparedShard], settings: KeyPointSettings, output_directory: Path
) -> list[dict[str, str]]:
    """Return the `first` and `second` entity ids and the `file` of each pair. Check `can_compare_all` first."""
    entities = {}
    for tables, reviews, clauses in shards:
        for entity_id in reviews["entity_id"].unique().to_pylist():
            is_own = pc.field("entity_id") == entity_id
            entities[entity_id] = _Side(
                EntityTables(tables.filter(is_own), reviews.filter(is_own), clauses.filter(is_own))
            )
    pairs = []
    for first_id, second_id in itertools.combinations(sorted(entities), 2):
        rows = _compare_sides(entities[first_id], entities[second_id], settings)
        file = write_object_chunk({"rows": rows}, output_directory)
        pairs.append({"first": first_id, "second": second_id, "file": file})
    return pairs


def _compare_sides(first: _Side, second: _Side, settings: KeyPointSettings) -> list[dict[str, Any]]:
    """The rows of `facetsum compare`, and the other claims that more than one review makes."""
    is_recurring = pl.max_horizontal("first_support", "second_support") > 1
    claims = compare_all_claims(first.tables, second.tables, settings)
    rows = claims.filter(pl.col("relation").is_not_null() | is_recurring).to_dicts()
    vectors = second.key_point_vectors | first.key_point_vectors
    return [
        {name: row[name] for name in _ROW_FIELDS}
        | {
            "sides": [
                side.find_spans(row[f"{name}_review_ids"], vectors[row["key_point_id"]])
                for name, side in (("first", first), ("second", second))
            ]
        }
        for row in rows
    ]


class _Side:
    """One entity. A comparison counts its reviews for claims that are not among its key points, and have no matches."""

    def __init__(self, tables: EntityTables) -> None:
        self.tables, key_points, reviews = tables, tables.tables.key_points, index_reviews(tables.reviews)
        vectors = decode_vectors(view_vectors(key_points["vector"]))
        self.key_point_vectors = dict(zip(key_points["key_point_id"].to_pylist(), vectors, strict=True))
        spans = (
            read_spans(tables.clauses)
            .join(reviews.select("review_id", "review"), on="review_id")
            .join(locate_sentences(reviews), on=["review", "position"])
            .sort("row")
            .with_columns(pl.col("start", "end") + pl.col("offset"))
        )
        self._spans = spans.select("review", "start", "end").to_numpy()
        self._vectors = decode_vectors(view_vectors(tables.clauses["vector"])[spans["row"].to_numpy()])
        rows = spans.with_row_index("index").group_by("review_id").agg("index")
        self._rows_by_review: dict[str, list[int]] = dict(rows.iter_rows())

    def find_spans(self, review_ids: list[str], vector: np.ndarray) -> list[Any]:
        """The [review, start, end] of the clause of each review that is closest to `vector`, in order of review."""
        row_lists = (self._rows_by_review[review_id] for review_id in review_ids)
        return sorted(self._spans[rows[(self._vectors[rows] @ vector).argmax()]].tolist() for rows in row_lists)
