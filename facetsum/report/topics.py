"""The topics that the report counts: key points, severe complaints, aspects, opinion targets and quoted sources.

Each function returns spans with SPAN_COLUMNS. The number shown for a topic is that of its distinct reviews.
"""

from collections.abc import Iterable

import polars as pl
import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.report.alerts import find_alerts
from facetsum.workspace.schemas import REVIEW_KEY

# `start` and `end` are in characters of the sentence at `position`. `key` identifies the topic within its entity.
SPAN_COLUMNS = [*REVIEW_KEY, "key", "position", "start", "end"]
CLAUSE_COLUMNS = [*REVIEW_KEY, "position", "start", "text", "kind", "alert"]
ALERT_PREFIX = "alert:"
_WHOLE_SENTENCE = {"start": pl.lit(0), "end": pl.col("text").str.len_chars()}


def find_alert_spans(clause_tables: Iterable[pa.Table], phrases: Domain | None) -> pl.DataFrame:
    """Each table has CLAUSE_COLUMNS."""
    clauses = pa.concat_tables([table.select(CLAUSE_COLUMNS) for table in clause_tables], promote_options="permissive")
    alerts = find_alerts(clauses, phrases)
    return pl.DataFrame(clauses.take(alerts["row"].to_numpy())).with_columns(
        key=ALERT_PREFIX + alerts["alert"], end=pl.col("start") + pl.col("text").str.strip_chars_end().str.len_chars()
    )[SPAN_COLUMNS]


def find_aspect_spans(sentences: pl.DataFrame, domain: Domain) -> pl.DataFrame:
    return pl.concat(
        sentences.filter(pl.col("scores").list.get(index) > 0).select(
            *REVIEW_KEY, "position", key=pl.lit(f"aspect:{index}"), **_WHOLE_SENTENCE
        )
        for index in range(len(domain.names))
    )[SPAN_COLUMNS]


def find_source_spans(statements: pl.DataFrame, sentences: pl.DataFrame) -> pl.DataFrame:
    """The quotes of the `statements` that have no key point, as those of the published recipe."""
    return (
        statements.filter(pl.col("key_point_id").is_null())
        .select("entity_id", "key", "evidence")
        .explode("evidence")
        .unnest("evidence")
        .join(sentences.select(*REVIEW_KEY, "position", "text"), on=[*REVIEW_KEY, "text"])
        .with_columns(**_WHOLE_SENTENCE)[SPAN_COLUMNS]
    )
