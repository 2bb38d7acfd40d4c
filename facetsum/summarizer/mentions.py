"""Count the reviews that mention each aspect, by polarity. All reported counts come from here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.config.composition import RULES
from facetsum.workspace.schemas import REVIEW_KEY

SENTENCE_COLUMNS = [*REVIEW_KEY, "is_copy", "scores", "sentiment"]  # those of SENTENCES that the counts need
NEUTRAL_THRESHOLD = 0.4  # neutral facts get a small sentiment, and must not count as praise or complaints


@dataclass(frozen=True)
class MentionCount:
    """The number of reviews that mention an aspect, and of those that are positive and negative on it."""

    reviews: int = 0
    positive: int = 0
    negative: int = 0

    @property
    def majority_polarity(self) -> str:
        return "positive" if self.positive >= self.negative else "negative"

    @property
    def is_split(self) -> bool:
        return 0 < min(self.positive, self.negative) >= RULES.min_split_share * (self.positive + self.negative)

    @property
    def minority_polarity(self) -> str | None:
        """None where opinions are split, or where every review is neutral."""
        if self.is_split or self.positive == self.negative:
            return None
        return "negative" if self.positive > self.negative else "positive"


@dataclass(frozen=True)
class EntityMentions:
    entity_id: str
    review_count: int  # copies count once
    counts: dict[str, MentionCount]  # every aspect, in the domain's order


def count_aspect_mentions(sentences: pa.Table, aspects: Sequence[str]) -> list[EntityMentions]:
    """One for each entity of the SENTENCES, in their order."""
    frame = pl.DataFrame(sentences.select(SENTENCE_COLUMNS))
    return _sum_by_entity(frame, find_review_mentions(frame, aspects), aspects)


def count_topic_mentions(clauses: pa.Table, is_on_topic: np.ndarray, topic: str) -> list[EntityMentions]:
    """As `count_aspect_mentions`, for the CLAUSES with `is_on_topic`. Those on another entity do not count."""
    frame = pl.DataFrame(clauses.select([*REVIEW_KEY, "is_copy", "kind", "sentiment"]))
    on_topic = frame.filter(is_on_topic).lazy().filter(~pl.col("is_copy"), pl.col("kind") != "other")
    return _sum_by_entity(frame, _sum_by_review(on_topic, pl.col("sentiment"), topic).collect(), [topic])


def find_review_mentions(sentences: pl.DataFrame, aspects: Sequence[str]) -> pl.DataFrame:
    """One row for each (entity_id, review_id, aspect) mentioned, with `positive` and `negative` flags.

    A review's polarity on an aspect is the sign of its summed sentiment, or neutral within NEUTRAL_THRESHOLD of 0.
    Copies are excluded.
    """
    originals = sentences.lazy().filter(~pl.col("is_copy"))
    return pl.concat(
        _sum_by_review(
            originals.filter(pl.col("scores").list.get(index) > 0), pl.col("sentiment").list.get(index), name
        )
        for index, name in enumerate(aspects)
    ).collect()


def _sum_by_review(rows: pl.LazyFrame, sentiment: pl.Expr, aspect: str) -> pl.LazyFrame:
    total = pl.col("total_sentiment")
    return (
        rows.group_by(REVIEW_KEY, maintain_order=True)
        .agg(total_sentiment=sentiment.sum())
        .select(
            *REVIEW_KEY, aspect=pl.lit(aspect), positive=total > NEUTRAL_THRESHOLD, negative=total < -NEUTRAL_THRESHOLD
        )
    )


def _sum_by_entity(rows: pl.DataFrame, review_mentions: pl.DataFrame, aspects: Sequence[str]) -> list[EntityMentions]:
    """`rows` has the REVIEW_KEY and `is_copy` of every review."""
    totals = review_mentions.group_by("entity_id", "aspect").agg(pl.len(), pl.sum("positive", "negative"))
    counts = {(entity_id, aspect): MentionCount(*numbers) for entity_id, aspect, *numbers in totals.rows()}
    originals = rows.select(*REVIEW_KEY, "is_copy").filter(~pl.col("is_copy"))
    review_counts = originals.group_by("entity_id", maintain_order=True).agg(pl.col("review_id").n_unique())
    return [
        EntityMentions(entity_id, count, {name: counts.get((entity_id, name), MentionCount()) for name in aspects})
        for entity_id, count in review_counts.rows()
    ]
