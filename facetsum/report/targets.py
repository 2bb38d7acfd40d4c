"""Each entity's most praised and most criticised targets, from its extracted opinions."""

from itertools import pairwise

import polars as pl
import Stemmer

from facetsum.report.topics import SPAN_COLUMNS
from facetsum.text.words import PUNCTUATION_TOKEN, split_words

MAX_TARGETS = 8  # for each entity and polarity


def collect_targets(opinions: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each entity with any, its `targets` by descending review count, and their spans. Inflections are merged."""
    explicit = opinions.filter(
        ~pl.col("is_copy"),
        pl.col("target").is_not_null(),
        pl.col("polarity").is_in(["positive", "negative"]),
    )
    words, offsets = split_words(explicit["target"].to_arrow())
    stems = Stemmer.Stemmer("english").stemWords(words.to_pylist())
    keys = [
        " ".join(stem for stem in stems[start:end] if stem != PUNCTUATION_TOKEN) for start, end in pairwise(offsets)
    ]
    explicit = explicit.with_columns(
        key="target:" + pl.col("polarity") + ":" + pl.Series(keys, dtype=pl.String),
        start="target_start",
        end="target_end",
    )
    targets = (
        explicit.group_by("entity_id", "key", "polarity")
        .agg(text=pl.col("target").str.to_lowercase().mode().min(), support=pl.col("review_id").n_unique())
        .sort("support", "text", "polarity", descending=[True, False, False])
        .filter(pl.int_range(pl.len()).over("entity_id", "polarity") < MAX_TARGETS)
    )
    return (
        targets.group_by("entity_id").agg(targets=pl.struct("text", "polarity", "key")),
        explicit.join(targets, on=["entity_id", "key"], how="semi")[SPAN_COLUMNS],
    )
