"""Summarize a topic that is not one of the trained aspects."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.config.key_points import KeyPointSettings
from facetsum.key_points.grouping import group_clauses
from facetsum.key_points.statements import mask_topic
from facetsum.summarizer.mentions import count_topic_mentions
from facetsum.summarizer.queries import Query
from facetsum.summarizer.summaries import Summarizer


def summarize_topic(
    summarizer: Summarizer,
    topic: str,
    query: Query,
    key_points: pa.Table,
    clauses: pa.Table,
    settings: KeyPointSettings,
) -> pa.Table:
    """SUMMARIES in which `topic` is the only aspect, from the KEY_POINTS and CLAUSES of the same entities."""
    is_on_topic = mask_topic(topic, clauses["vector"]) | _mask_phrase(topic, clauses["text"])
    key_points = key_points.filter(mask_topic(topic, key_points["vector"]))
    # Most claims of a single review are not key points. They are grouped here for an entity that has no other.
    has_key_point = pc.is_in(clauses["entity_id"], key_points["entity_id"].unique()).to_numpy()
    rows = np.flatnonzero(is_on_topic & ~has_key_point)
    fallback = group_clauses(clauses, summarizer.controller, settings, rows).key_points
    key_points = pa.concat_tables([key_points.cast(fallback.schema), _fill_column(fallback, "key_point_id", None)])
    mentions = count_topic_mentions(clauses, is_on_topic, topic)
    return summarizer.compose_summaries(_fill_column(key_points, "aspect", topic), mentions, [query])[0]


def _mask_phrase(phrase: str, texts: pa.ChunkedArray) -> np.ndarray:
    """Whether each text has `phrase` as whole words. A clause can name the topic and be mainly about another."""
    return pl.Series(texts).str.contains(rf"(?i)(?:^|\W){pl.escape_regex(phrase)}(?:$|\W)").to_numpy()


def _fill_column(table: pa.Table, name: str, value: str | None) -> pa.Table:
    return table.set_column(
        table.schema.get_field_index(name), name, pa.repeat(pa.scalar(value, pa.string()), len(table))
    )
