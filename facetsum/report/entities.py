"""The report's data for one shard: each entity's page, the reviews' texts, and an index of both."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa

from facetsum.analysis.effects import estimate_effects
from facetsum.analysis.frames import REVIEW_COLUMNS
from facetsum.aspects.domain import Domain
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables
from facetsum.report import topics
from facetsum.report.chunks import assign_chunks, write_chunk, write_object_chunk
from facetsum.report.fields import EFFECT, KEY_POINT_FIELDS, index_aspect
from facetsum.report.review_columns import LATEST_ENTITY_NAME, encode_mentions, encode_review_columns, index_reviews
from facetsum.report.review_texts import find_sentence_offsets, write_review_texts
from facetsum.report.targets import collect_targets
from facetsum.workspace.schemas import REVIEW_KEY

INDEX_NAME_FILE = "index.txt"  # holds the name of the shard's index chunk
MATCH_COLUMNS = [*KEY_POINT_KEY, "review_id", "position", "start", "end"]


@dataclass(frozen=True)
class ReviewBatch:
    """The tables of the same reviews. Both kinds of clauses need only `topics.CLAUSE_COLUMNS`."""

    reviews: pa.Table
    clauses: pa.Table
    title_clauses: pa.Table
    sentences: pa.Table


@dataclass(frozen=True)
class ShardTables:
    """The tables of the same entities. There is at least one of `batches`, which may be loaded one at a time."""

    batches: Iterable[ReviewBatch]
    key_points: KeyPointTables  # its matches need only MATCH_COLUMNS
    summaries: pa.Table
    opinions: pa.Table


def write_entities(tables: ShardTables, domain: Domain, alerts: Domain | None, output_directory: Path) -> None:
    """Write one shard's part of the report into `output_directory`, as files that `write_site` assembles."""
    summaries, statements = _collect_summaries(pl.DataFrame(tables.summaries), domain)
    targets, target_spans = collect_targets(pl.DataFrame(tables.opinions))
    all_reviews, source_spans, alert_spans, aspect_spans = _reduce_batches(tables.batches, statements, domain, alerts)
    key_points = _collect_key_points(tables.key_points, all_reviews, domain)
    reviews = index_reviews(all_reviews)

    def index_spans(spans: pl.DataFrame) -> pl.DataFrame:
        """Replace the `row` of each span's review with its `review` index."""
        return spans.join(reviews.select("row", "review"), on="row").drop("row")

    matches = pl.DataFrame(tables.key_points.matches.select(MATCH_COLUMNS)).rename({"key_point_id": "key"})
    page_spans = index_spans(
        pl.concat([_compact_spans(matches, reviews), _compact_spans(target_spans, reviews), source_spans])
    )
    alert_spans = index_spans(alert_spans)
    all_spans = pl.concat([page_spans, alert_spans, index_spans(aspect_spans)])

    entities = reviews.group_by("entity_id", maintain_order=True).agg(name=LATEST_ENTITY_NAME, review_count=pl.len())
    pages = entities.select("entity_id")
    for details in (key_points, summaries, targets, _collect_topics(page_spans, reviews)):
        pages = pages.join(details, on="entity_id", how="left", maintain_order="left")
    pages = pages.select(page=pl.struct(pl.all()).struct.json_encode())
    pages = pages.with_columns(chunk=assign_chunks(pl.col("page").str.len_bytes()))
    chunks = pages.group_by("chunk", maintain_order=True).agg(pl.col("page").str.join(","))

    alert_reviews = alert_spans.group_by(kind=pl.col("key").str.strip_prefix(topics.ALERT_PREFIX))
    index = {
        **entities.hstack(pages.select("chunk")).to_dict(as_series=False),
        **encode_review_columns(reviews),
        "page_files": [write_chunk(f"[{text}]", output_directory) for text in chunks["page"]],
        "alerts": alert_reviews.agg(reviews=pl.col("review").unique().sort()).sort("kind").to_dicts(),
        "texts": write_review_texts(reviews, all_spans, output_directory),
    }
    (output_directory / INDEX_NAME_FILE).write_text(write_object_chunk(index, output_directory), "utf-8")


def _reduce_batches(
    batches: Iterable[ReviewBatch], statements: pl.DataFrame, domain: Domain, alerts: Domain | None
) -> list[pl.DataFrame]:
    """The reviews, and the spans of sources, alerts and aspects. Sentences and clauses are not retained."""
    parts, row_count = [], 0
    for batch in batches:
        reviews, sentences = pl.DataFrame(batch.reviews).with_row_index("row", row_count), pl.DataFrame(batch.sentences)
        row_count += len(reviews)
        spans = (
            topics.find_source_spans(statements, sentences),
            topics.find_alert_spans([batch.clauses, batch.title_clauses], alerts),
            topics.find_aspect_spans(sentences, domain),
        )
        reviews = reviews.drop("sentences").with_columns(
            offsets=find_sentence_offsets(reviews), mentions=encode_mentions(reviews, sentences, domain)
        )
        parts.append([reviews, *(_compact_spans(frame, reviews) for frame in spans)])
    return [pl.concat(frames) for frames in zip(*parts, strict=True)]


def _compact_spans(spans: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """Identify each span's review by its `row` in `reviews`."""
    joined = spans.select(topics.SPAN_COLUMNS).join(reviews.select(*REVIEW_KEY, "row"), on=REVIEW_KEY)
    return joined.select("row", "key", pl.col("position", "start", "end").cast(pl.Int32))


def _collect_key_points(tables: KeyPointTables, reviews: pl.DataFrame, domain: Domain) -> pl.DataFrame:
    review_table = reviews.select(REVIEW_COLUMNS).with_columns(text=pl.lit(None, pl.String)).to_arrow()
    effects = estimate_effects(tables, review_table).select(*KEY_POINT_KEY, EFFECT)
    return (
        pl.DataFrame(tables.key_points.drop_columns(["evidence", "vector"]))
        .join(effects, on=KEY_POINT_KEY, how="left", maintain_order="left")
        .with_columns(index_aspect(pl.col("aspect"), domain), key="key_point_id")
        .group_by("entity_id")
        .agg(key_points=pl.struct(*KEY_POINT_FIELDS, "effect"))
    )


def _collect_summaries(summaries: pl.DataFrame, domain: Domain) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each entity, its `summaries`; and every statement, with the `key` of its topic."""
    summaries = summaries.filter(pl.col("sentences").list.len() > 0).with_row_index("row")
    source_key = pl.format("source:{}", pl.int_range(pl.len()).over("entity_id"))
    statements = (
        summaries.select("row", "entity_id", "sentences")
        .explode("sentences")
        .unnest("sentences")
        .with_columns(key=pl.coalesce("key_point_id", source_key), is_key_point=pl.col("key_point_id").is_not_null())
    )
    by_summary = statements.group_by("row").agg(statements=pl.struct("key", "text", "minority", "is_key_point"))
    by_entity = (
        summaries.join(by_summary, on="row", maintain_order="left")
        .with_columns(aspect=index_aspect(pl.col("aspects").list.first(), domain), text="summary")
        .group_by("entity_id")
        .agg(summaries=pl.struct("aspect", "text", "statements"))
    )
    return by_entity, statements


def _collect_topics(spans: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """For each entity, its `topics`: a `key`, and the `reviews`, counted from the entity's first."""
    first_reviews = reviews.select(pl.min("review").over("entity_id")).to_series()
    return (
        spans.select("key", "review", first_review=first_reviews.gather(spans["review"]))
        .group_by("first_review", "key")
        .agg(reviews=(pl.col("review") - pl.col("first_review")).unique().sort())
        .with_columns(entity_id=pl.lit(reviews["entity_id"]).gather(pl.col("first_review")))
        .sort("key")
        .group_by("entity_id")
        .agg(topics=pl.struct("key", "reviews"))
    )
