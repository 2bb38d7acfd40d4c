"""What two segments or entities share, and where they differ beyond chance.

Every function returns COMPARISON_COLUMNS. `relation` is "first" or "second" for the side with the larger share, or
else "shared" if both sides have support. Differences come first, from the strongest.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.analysis.claims import ClaimSet, Matches, compute_similarities, match_claims, pair_claims
from facetsum.analysis.frames import DESCRIPTION_COLUMNS, read_descriptions, read_reviews, read_supports
from facetsum.analysis.shares import COUNT_COLUMNS, count_supports, to_share_counts
from facetsum.analysis.significance import (
    MAX_FALSE_DISCOVERY_RATE,
    MIN_SURPRISAL,
    compute_q_values,
    create_null_histogram,
)
from facetsum.config.key_points import KeyPointSettings
from facetsum.errors import InputError
from facetsum.judgement.vectors import decode_vectors, encode_vectors, view_vectors
from facetsum.key_points.clustering import Thresholds
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.workspace import schemas
from facetsum.workspace.schemas import REVIEW_KEY

COMPARISON_COLUMNS = [
    "first_entity_id",
    "second_entity_id",  # null for all the other entities
    "key_point_id",
    *DESCRIPTION_COLUMNS,
    "relation",
    *COUNT_COLUMNS,
    "q_value",
    "first_review_ids",
    "second_review_ids",  # null for all the other entities
    "evidence",
]
MAX_COMMON_CLAIM_COUNT = 300  # of the other entities, when one entity is compared with them all
_MAX_TRACKED_CLAIM_COUNT = 30_000  # between shards, while the common claims are found
# Cosine distances from a claim, relative to that of `Thresholds.closest`. They are smaller because no claims compete.
_CLOSE_DISTANCE_RATIO, _RELATED_DISTANCE_RATIO = 0.6, 0.75

type SegmentedShard = tuple[KeyPointTables, pa.Table, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class EntityTables:
    """One entity's key points, REVIEWS and CLAUSES. Only the reviews in `reviews` are counted."""

    tables: KeyPointTables
    reviews: pa.Table
    clauses: pa.Table


def compare_segments(shards: Iterable[SegmentedShard]) -> pl.DataFrame:
    """Compare two sets of reviews within each entity that has both.

    A shard, of which there is at least one, is its key points, its REVIEWS, and a boolean mask of those for each set.
    A review that is in both sets counts in neither.
    """
    parts, null_histogram = [], create_null_histogram()
    for tables, review_table, first_mask, second_mask in shards:
        supports = count_supports(tables, _read_segments(review_table, first_mask, second_mask))
        counts = to_share_counts(supports)
        null_histogram += counts.compute_null_histogram()
        parts.append(supports.with_columns(surprisal=counts.compute_surprisals()))
    rows = pl.concat(parts).with_columns(first_entity_id="entity_id", second_entity_id="entity_id")
    return _assign_relations(rows, null_histogram).drop_nulls("relation")


def compare_pooled_segments(shards: Iterable[SegmentedShard]) -> pl.DataFrame:
    """As `compare_segments`, over the reviews of all entities, by shared id. Entity ids and review ids are null.

    A key point is described as in the entity that supports it most.
    """
    is_second, sides = pl.col("is_second"), ("first", "second")
    parts, totals = [], np.zeros(4, np.int64)
    for tables, review_table, first_mask, second_mask in shards:
        reviews = _read_segments(review_table, first_mask, second_mask)
        sizes = reviews.select((~is_second).sum().alias("first"), is_second.sum(), pl.sum("length"))
        totals += np.array([*sizes.row(0), reviews.filter(is_second)["length"].sum()])
        supports = (
            read_supports(tables)
            .join(reviews, on=REVIEW_KEY)
            .group_by(KEY_POINT_KEY)
            .agg(first_support=(~is_second).sum().cast(pl.Int64), second_support=is_second.sum().cast(pl.Int64))
            .join(read_descriptions(tables), on=KEY_POINT_KEY)
            .with_columns(entity_support=pl.col("first_support") + pl.col("second_support"))
        )
        parts.append(_sum_by_id(supports))
    first_count, second_count, length, second_length = totals.tolist()
    _require_reviews(first_count, second_count)
    rows = _sum_by_id(pl.concat(parts)).with_columns(
        *(pl.lit(None, pl.String).alias(f"{side}_entity_id") for side in sides),
        *(pl.lit(None, pl.List(pl.String)).alias(f"{side}_review_ids") for side in sides),
        first_review_count=pl.lit(first_count, pl.Int64),
        second_review_count=pl.lit(second_count, pl.Int64),
        second_length_share=second_length / length,
    )
    counts = to_share_counts(rows)
    rows = rows.with_columns(surprisal=counts.compute_surprisals())
    return _assign_relations(rows, counts.compute_null_histogram()).drop_nulls("relation")


def _read_segments(reviews: pa.Table, first_mask: np.ndarray, second_mask: np.ndarray) -> pl.DataFrame:
    frame = read_reviews(reviews, is_first=pl.Series(first_mask), is_second=pl.Series(second_mask))
    return frame.filter(pl.col("is_first") != pl.col("is_second"))


def _sum_by_id(supports: pl.DataFrame) -> pl.DataFrame:
    return (
        supports.with_columns(pl.sum("first_support", "second_support").over("key_point_id"))
        .sort(-pl.col("entity_support"), "entity_id")
        .unique("key_point_id", keep="first")
    )


def _require_reviews(first_count: int, second_count: int) -> None:
    if not (first_count and second_count):
        raise InputError(f"The {'second' if first_count else 'first'} side of the comparison has no reviews.")


def compare_entities(first: EntityTables, second: EntityTables, settings: KeyPointSettings) -> pl.DataFrame:
    return compare_all_claims(first, second, settings).drop_nulls("relation")


def compare_all_claims(first: EntityTables, second: EntityTables, settings: KeyPointSettings) -> pl.DataFrame:
    """The rows of `compare_entities`, then the other claims, whose `relation` is null.

    An entity's count of a claim is its support if it has that key point, and otherwise is found in its clauses.
    """
    comparison = _Comparison(first.tables.key_points, second.tables.key_points, settings)
    return comparison.compare_sides(comparison.count_entity(first, 0), comparison.count_entity(second, 1))


def compare_with_others(
    entity: EntityTables,
    other_key_points: Iterable[pa.Table],
    others: Iterable[tuple[pa.Table, pa.Table]],
    settings: KeyPointSettings,
) -> pl.DataFrame:
    """Compare with the pooled reviews of `others`: the REVIEWS and CLAUSES of each shard, without the entity's own."""
    comparison = _Comparison(entity.tables.key_points, _find_common_claims(other_key_points, settings), settings)
    own, pool = comparison.count_entity(entity, 0), comparison.count_pool(others)
    if own.review_count and not pool.review_count:
        raise InputError(f'There is no review of another entity to compare "{own.entity_id}" with.')
    return comparison.compare_sides(own, pool).drop_nulls("relation")


@dataclass(frozen=True)
class _Side:
    entity_id: str | None
    review_count: int
    length: int
    counts: np.ndarray  # [3, claims]: the support that is shown, and the reviews with a close and a related clause
    review_ids: pl.Series


class _Comparison:
    """The claims of two KEY_POINTS tables: a key point of either, or a pair that says the same.

    Each entity's opinions are grouped separately, so one may split a claim that the other keeps whole. A difference
    must therefore also hold when one vector counts both sides, with no grouping.
    """

    def __init__(self, first: pa.Table, second: pa.Table, settings: KeyPointSettings) -> None:
        self._key_points, self._thresholds = (first, second), Thresholds.from_min_similarity(settings.min_similarity)
        pairs = pair_claims(first, second, self._thresholds.duplicate)
        rows = np.array([[-1 if row is None else row for row in pair] for pair in pairs], np.int64).reshape(-1, 2).T
        self._rows = rows  # [2, claims]: the row in each table, or -1
        both = pa.concat_tables([first, second])
        indices = np.where(rows >= 0, rows + np.array([[0], [len(first)]]), 0)
        supports = both["support"].to_numpy()[indices] * (rows >= 0)
        vectors = (decode_vectors(view_vectors(both["vector"]))[indices] * supports[..., None]).sum(0)
        claims = both.take(np.where(rows[0] >= 0, indices[0], indices[1])).drop_columns("vector")
        self._claims = claims.append_column("vector", encode_vectors(vectors))
        self._neighbourhoods = [
            ClaimSet(self._claims, 1 - ratio * (1 - self._thresholds.closest))
            for ratio in (_CLOSE_DISTANCE_RATIO, _RELATED_DISTANCE_RATIO)
        ]

    def count_entity(self, entity: EntityTables, side: int) -> _Side:
        """`side` is 0 for the entity of the first table, and 1 for that of the second."""
        reviews = read_reviews(entity.reviews)
        own_supports = read_supports(entity.tables).join(reviews.select(REVIEW_KEY).with_row_index(), on=REVIEW_KEY)
        key_point_ids = pl.DataFrame(self._key_points[side].select(["key_point_id"])).with_row_index("row")
        own = Matches(*own_supports.join(key_point_ids, on="key_point_id").select("row", "index").to_numpy().T)
        claim_sets = [ClaimSet(self._key_points[1 - side]), *self._neighbourhoods]
        other, *neighbours = match_claims(claim_sets, entity.clauses, reviews, self._thresholds)
        supports = self._merge_matches(side, own, other)
        counts = np.stack([self._count_reviews(matches) for matches in (supports, *neighbours)])
        ids = reviews["review_id"].gather(supports.reviews)
        ids = ids.gather(np.lexsort([ids.rank().to_numpy(), supports.claims]))
        review_ids = pl.Series(pa.LargeListArray.from_arrays(np.append(0, counts[0].cumsum()), ids.to_arrow()))
        entity_id = reviews["entity_id"][0] if len(reviews) else None
        return _Side(entity_id, len(reviews), int(reviews["length"].sum()), counts, review_ids)

    def count_pool(self, shards: Iterable[tuple[pa.Table, pa.Table]]) -> _Side:
        review_count, length, counts = 0, 0, np.zeros((3, len(self._claims)), np.int64)
        for review_table, clauses in shards:
            reviews = read_reviews(review_table)
            review_count, length = review_count + len(reviews), length + int(reviews["length"].sum())
            claim_sets = [*map(ClaimSet, self._key_points), *self._neighbourhoods]
            first, second, *neighbours = match_claims(claim_sets, clauses, reviews, self._thresholds)
            counts += [self._count_reviews(matches) for matches in (self._merge_matches(0, first, second), *neighbours)]
        return _Side(None, review_count, length, counts, pl.Series([None] * len(self._claims), dtype=pl.List(str)))

    def compare_sides(self, first: _Side, second: _Side) -> pl.DataFrame:
        _require_reviews(first.review_count, second.review_count)
        rows = pl.DataFrame(self._claims.drop_columns("vector")).select(
            "key_point_id", *DESCRIPTION_COLUMNS, "evidence"
        )
        constants = {
            "first_entity_id": pl.lit(first.entity_id, pl.String),
            "second_entity_id": pl.lit(second.entity_id, pl.String),
            "first_review_count": pl.lit(first.review_count, pl.Int64),
            "second_review_count": pl.lit(second.review_count, pl.Int64),
            "second_length_share": pl.lit(second.length / (first.length + second.length)),
        }
        rows = rows.with_columns(
            **constants,
            first_support=first.counts[0],
            second_support=second.counts[0],
            first_review_ids=first.review_ids,
            second_review_ids=second.review_ids,
        )
        counts = to_share_counts(rows)
        shown, close, related = (
            replace(counts, first_support=first_counts, second_support=second_counts).compute_surprisals()
            for first_counts, second_counts in zip(first.counts, second.counts, strict=True)
        )
        signs = np.sign(shown)
        strengths = np.minimum(signs * shown, signs * close).clip(0) * (signs * related >= MIN_SURPRISAL)
        return _assign_relations(rows.with_columns(surprisal=signs * strengths), counts.compute_null_histogram())

    def _merge_matches(self, side: int, own: Matches, other: Matches) -> Matches:
        """By claim: the matches of the key points of `side`, and the other table's for the claims that it lacks."""
        own_claims, other_claims = self._find_claims(side)[own.claims], self._find_claims(1 - side)[other.claims]
        is_missing = self._rows[side][other_claims] < 0
        return Matches(
            np.append(own_claims, other_claims[is_missing]), np.append(own.reviews, other.reviews[is_missing])
        )

    def _find_claims(self, side: int) -> np.ndarray:
        """The claim of each row of one table."""
        claims = np.flatnonzero(self._rows[side] >= 0)
        return np.asarray(claims[np.argsort(self._rows[side][claims])])

    def _count_reviews(self, matches: Matches) -> np.ndarray:
        return np.bincount(matches.claims, minlength=len(self._claims))


def _find_common_claims(key_point_tables: Iterable[pa.Table], settings: KeyPointSettings) -> pa.Table:
    """The ids with the most support over all entities, without those that repeat a more common one.

    Each is the key point of the entity that supports it most.
    """
    support = pl.col("support")
    claims = pl.DataFrame(schemas.KEY_POINTS.empty_table()).with_columns(total_support=support)
    for table in key_point_tables:
        claims = pl.concat([claims, pl.DataFrame(table).with_columns(total_support=support)])
        ranked = (
            claims.select("key_point_id", support, pl.sum("total_support").over("key_point_id"))
            .with_row_index()
            .sort("total_support", support, descending=True, maintain_order=True)
            .unique("key_point_id", keep="first", maintain_order=True)
            .head(_MAX_TRACKED_CLAIM_COUNT)
        )
        claims = claims[ranked["index"]].with_columns(ranked["total_support"])
    table = claims.head(MAX_COMMON_CLAIM_COUNT).drop("total_support").to_arrow().cast(schemas.KEY_POINTS)
    min_similarity = Thresholds.from_min_similarity(settings.min_similarity).duplicate
    return table.filter(~np.tril(compute_similarities(table, table) >= min_similarity, -1).any(1))


def _assign_relations(rows: pl.DataFrame, null_histogram: np.ndarray) -> pl.DataFrame:
    """`rows` has the `surprisal` of each test. `relation` is null for a claim that is neither shared nor different."""
    is_different, surprisal = pl.col("q_value") <= MAX_FALSE_DISCOVERY_RATE, pl.col("surprisal")
    smaller_share = pl.min_horizontal(
        pl.col(f"{side}_support") / pl.col(f"{side}_review_count") for side in ("first", "second")
    )
    relation = (
        pl.when(is_different & (surprisal < 0))
        .then(pl.lit("first"))
        .when(is_different)
        .then(pl.lit("second"))
        .when(smaller_share > 0)
        .then(pl.lit("shared"))
    )
    return (
        rows.with_columns(q_value=compute_q_values(rows["surprisal"].to_numpy(), null_histogram))
        .with_columns(relation=relation)
        .sort("first_entity_id", -surprisal.abs() * is_different, -smaller_share, "key_point_id")
        .select(COMPARISON_COLUMNS)
    )
