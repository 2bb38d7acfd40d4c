"""The flat tables of an export. None has a column named `text`, which ingest would read as reviews."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

import polars as pl
import pyarrow as pa

from facetsum.analysis.changes import find_changes
from facetsum.analysis.effects import estimate_effects
from facetsum.analysis.frames import Shard
from facetsum.analysis.lookup import iter_shards
from facetsum.ingest.filters import ReviewFilter
from facetsum.ingest.kept_columns import select_attribute
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.report.review_columns import LATEST_ENTITY_NAME, index_reviews
from facetsum.summarizer.lookup import iter_summary_tables
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.snapshot import Snapshot


def build_export_tables(
    snapshot: Snapshot, entities: Sequence[str], since: date | None, filters: ReviewFilter
) -> dict[str, pl.DataFrame]:
    """Every table, by name."""
    tables = flatten_summaries(pa.concat_tables(iter_summary_tables(snapshot, entities=entities, filters=filters)))
    tables |= flatten_key_points(iter_shards(snapshot, None, entities, filters), snapshot.kept_columns, since)
    return add_entity_names(tables, snapshot.iter_reviews(entities, [*REVIEW_KEY, "entity_name", "date", "is_copy"]))


def add_entity_names(tables: dict[str, pl.DataFrame], review_tables: Iterable[pa.Table]) -> dict[str, pl.DataFrame]:
    """`entity_name` follows `entity_id` if any review has one. It is the name that the report shows."""
    names = pl.concat(
        index_reviews(reviews).group_by("entity_id").agg(LATEST_ENTITY_NAME) for reviews in review_tables
    ).drop_nulls()
    if names.is_empty():
        return tables
    name = pl.col("entity_id").replace_strict(names["entity_id"], names["entity_name"], default=None)
    return {
        key: table.select("entity_id", name.alias("entity_name"), pl.exclude("entity_id"))
        for key, table in tables.items()
    }


def flatten_summaries(summaries: pa.Table) -> dict[str, pl.DataFrame]:
    """The tables summaries, statements and counts, from SUMMARIES."""
    key = ["entity_id", "aspects", "sentiment"]
    rows = pl.DataFrame(summaries).with_columns(
        aspects=pl.when(pl.col("aspects").list.len() > 0).then(pl.col("aspects").list.join(", "))
    )
    statements = (
        rows.filter(pl.col("sentences").list.len() > 0)
        .select(*key, "sentences", position=pl.int_ranges(1, pl.col("sentences").list.len() + 1))
        .explode("sentences", "position")
        .unnest("sentences")
        .rename({"text": "statement"})
        .explode("evidence", empty_as_null=True)
        .unnest("evidence")
        .rename({"text": "quote"})
        .select(*key, "position", pl.exclude(*key, "position"))
    )
    opinion_count = pl.col("positive") + pl.col("negative")
    counts = (
        rows.filter(pl.col("counts").list.len() > 0)
        .select("entity_id", "review_count", "counts")
        .explode("counts")
        .unnest("counts")
        .unique(["entity_id", "aspect"], keep="first", maintain_order=True)
        .select(
            "entity_id",
            "aspect",
            "review_count",
            mentions="reviews",
            positive="positive",
            negative="negative",
            neutral=pl.col("reviews") - opinion_count,
            positive_share=pl.when(opinion_count > 0).then((pl.col("positive") / opinion_count).round(4)),
        )
    )
    texts = rows.select(*key, "summary", "method", "review_count")
    return {"summaries": texts, "statements": statements, "counts": counts}


def flatten_key_points(
    shards: Iterable[Shard], kept_columns: Sequence[str], since: date | None
) -> dict[str, pl.DataFrame]:
    """The tables key_points, matches, changes and effects. The last two are empty without dates and ratings."""
    key_points, matches, effects = [], [], []

    def collect_shards() -> Iterator[Shard]:
        """Each shard is read once, while `find_changes` consumes them."""
        for tables, reviews in shards:
            key_points.append(_flatten_key_point_rows(_rank_key_points(tables.key_points)))
            matches.append(_flatten_matches(tables, reviews, kept_columns))
            effects.append(_flatten_key_point_rows(estimate_effects(tables, reviews)))
            yield tables, reviews

    changes = _flatten_key_point_rows(find_changes(collect_shards(), since).significant)
    return {
        "key_points": pl.concat(key_points),
        "matches": pl.concat(matches),
        "changes": changes,
        "effects": pl.concat(effects),
    }


def _rank_key_points(key_points: pa.Table) -> pl.DataFrame:
    return pl.DataFrame(key_points.drop_columns("vector")).with_columns(
        share=(pl.col("support") / pl.col("review_count")).round(4),
        rank=pl.int_range(1, pl.len() + 1).over("entity_id", "kind"),
    )


def _flatten_key_point_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """The lists of evidence and review ids are omitted, since the matches have them."""
    return rows.drop(pl.selectors.list()).rename({"text": "key_point"})


def _flatten_matches(tables: KeyPointTables, reviews: pa.Table, kept_columns: Sequence[str]) -> pl.DataFrame:
    texts = pl.DataFrame(tables.key_points.select([*KEY_POINT_KEY, "text"])).rename({"text": "key_point"})
    review_fields = pl.DataFrame(reviews.select([*REVIEW_KEY, "date", "rating", "attributes"])).select(
        *REVIEW_KEY,
        "date",
        pl.col("rating").cast(pl.Float64).round(4),
        *(select_attribute(name).alias(f"attributes.{name}") for name in kept_columns),
    )
    return (
        pl.DataFrame(tables.matches)
        .join(texts, on=KEY_POINT_KEY, maintain_order="left")
        .select(*KEY_POINT_KEY, "key_point", "review_id", pl.col("text").alias("quote"), "position", "start", "end")
        .join(review_fields, on=REVIEW_KEY, maintain_order="left")
    )
