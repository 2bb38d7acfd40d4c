"""The report's data that depends on every shard: the key points of all entities together, and the changes."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.analysis.changes import find_changes
from facetsum.analysis.effects import estimate_effects
from facetsum.analysis.frames import DESCRIPTION_COLUMNS, REVIEW_COLUMNS, Shard, read_supports
from facetsum.aspects.domain import Domain
from facetsum.config.key_points import KeyPointSettings
from facetsum.key_points.clustering import Thresholds
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.report.chunks import encode_array
from facetsum.report.fields import EFFECT, KEY_POINT_FIELDS, index_aspect
from facetsum.report.pooling import pool_claims, select_wordings
from facetsum.report.review_columns import index_reviews
from facetsum.workspace.schemas import REVIEW_KEY

MAX_KEY_POINTS = 60  # of each kind. The page loads their reviews at the start.
_MAX_CANDIDATES = 3 * MAX_KEY_POINTS  # ids of each kind, before those that read the same are merged

# Takes columns of REVIEWS, and yields at least one shard, in the order of the site's parts.
type ShardReader = Callable[[list[str]], Iterator[Shard]]


def collect_overview(read_shards: ShardReader, domain: Domain, settings: KeyPointSettings) -> dict[str, Any]:
    candidate_ids = _find_candidate_ids(read_shards)
    is_candidate = pc.field("key_point_id").isin(pa.array(candidate_ids, pa.string()))
    wording_parts, support_parts = [], []
    review_parts: list[pl.DataFrame] = []
    for tables, review_table in read_shards([name for name in REVIEW_COLUMNS if name != "text"]):
        reviews = index_reviews(review_table)
        reviews = reviews.with_columns(pl.col("review") + sum(part.height for part in review_parts))
        review_parts.append(reviews.select("review", "rating", "date"))
        # Arrow's filter copies the strings that it keeps, whereas that of Polars would retain those of every row.
        wordings = tables.key_points.select([*KEY_POINT_KEY, *DESCRIPTION_COLUMNS, "support", "origin"])
        candidates = KeyPointTables(wordings.filter(is_candidate), tables.matches.filter(is_candidate))
        wording_parts.append(select_wordings(pl.DataFrame(candidates.key_points)).to_arrow())
        supports = read_supports(candidates).join(reviews.select(*REVIEW_KEY, "review"), on=REVIEW_KEY)
        support_parts.append(supports.group_by("key_point_id").agg("review").to_arrow())  # four bytes for each review
    reviews, min_similarity = pl.concat(review_parts), Thresholds.from_min_similarity(settings.min_similarity).duplicate
    claims = pool_claims(candidate_ids, select_wordings(pl.DataFrame(pa.concat_tables(wording_parts))), min_similarity)
    members = claims.select("keys", claim_id="key_point_id").explode("keys", empty_as_null=False)
    supports = (
        pl.DataFrame(pa.concat_tables(support_parts))
        .join(members, left_on="key_point_id", right_on="keys")
        .group_by(key_point_id="claim_id")
        .agg(pl.col("review").explode(empty_as_null=False).unique().sort())
        .with_columns(total_support=pl.col("review").list.len().cast(pl.Int64))
    )
    key_points = _rank_key_points(claims.join(supports, on="key_point_id"), MAX_KEY_POINTS)
    effects = _estimate_pooled_effects(key_points, reviews)
    rows = (
        key_points.join(effects, "key_point_id", "left", maintain_order="left")
        .with_columns(index_aspect(pl.col("aspect"), domain), key="key_point_id")
        .select(*KEY_POINT_FIELDS, "keys", "effect")
    )
    return {
        "key_points": [
            row | {"reviews": encode_array(indices)}
            for row, indices in zip(rows.to_dicts(), key_points["review"], strict=True)
        ],
        "changes": _collect_changes(read_shards(REVIEW_COLUMNS), domain) if reviews["date"].count() else [],
    }


def _find_candidate_ids(read_shards: ShardReader) -> pl.Series:
    """The ids with the most support overall, in order. An id has the kind of its row with the most `support`."""

    def sum_supports(rows: pl.DataFrame) -> pl.DataFrame:
        ordered = rows.sort(-pl.col("support"), "kind", "is_verdict")
        return ordered.group_by("key_point_id").agg(pl.first("support", "kind", "is_verdict"), pl.sum("total_support"))

    columns = ["key_point_id", "support", "kind", "is_verdict"]
    frames = (pl.DataFrame(tables.key_points.select(columns)) for tables, _ in read_shards(["entity_id"]))
    parts = [sum_supports(frame.with_columns(total_support="support")).to_arrow() for frame in frames]
    return _rank_key_points(sum_supports(pl.DataFrame(pa.concat_tables(parts))), _MAX_CANDIDATES)["key_point_id"]


def _rank_key_points(key_points: pl.DataFrame, count: int) -> pl.DataFrame:
    """The first `count` of each kind that the overview shows, by `total_support`, with bare verdicts last."""
    return key_points.sort("is_verdict", -pl.col("total_support"), "key_point_id").filter(
        pl.col("kind") != "fact", pl.int_range(pl.len()).over("kind") < count
    )


def _estimate_pooled_effects(key_points: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """The effects of `key_points`, which have a `review` list, with the reviews of all entities as those of one."""

    def pool_rows(frame: pl.DataFrame, **columns: pl.Expr) -> pa.Table:
        return frame.with_columns(entity_id=pl.lit(""), **columns).to_arrow()

    complaints = key_points.filter(pl.col("polarity") == "negative", ~pl.col("is_verdict"))
    supports = complaints.select("key_point_id", "review").explode("review", empty_as_null=False)
    review_id, no_text = pl.col("review"), pl.lit(None, pl.String)
    tables = KeyPointTables(pool_rows(complaints, evidence=no_text), pool_rows(supports, review_id=review_id))
    review_table = pool_rows(reviews, review_id=review_id, text=no_text, is_copy=pl.lit(False))
    return estimate_effects(tables, review_table).select("key_point_id", EFFECT)


def _collect_changes(shards: Iterator[Shard], domain: Domain) -> list[dict[str, Any]]:
    """Each entity's changes beyond chance, the strongest first. `since` is in days from 1970."""
    changes = find_changes(shards).significant
    aspect, since = index_aspect(pl.col("aspect"), domain), pl.col("since").cast(pl.Int32)
    return changes.select("entity_id", "direction", aspect, since, key="key_point_id").to_dicts()
