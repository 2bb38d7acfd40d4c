"""The words and two-word phrases of a sample that may be seeds."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.text.frequency import MIN_REVIEW_COUNT
from facetsum.text.function_words import FUNCTION_WORDS
from facetsum.text.ragged import offsets_to_group_ids
from facetsum.text.stems import stem_words
from facetsum.text.words import split_words

MAX_TERMS = 3000
MIN_PHRASE_SHARE = 0.25  # of the occurrences of the phrase's less frequent word
MIN_SPELLING_SHARE = 0.02  # of the occurrences of the term
_WORD_PATTERN = r"^\p{Latin}{2,30}$"  # the clause model's output is arbitrary for other scripts


def stem_phrases(texts: Iterable[str]) -> list[str]:
    """Each word or phrase with its words stemmed: two seeds match the same text when these are equal."""
    words, offsets = split_words(list(texts))
    ids, stems = stem_words(words)
    return [" ".join(stems[i] for i in phrase_ids) for phrase_ids in np.split(ids, offsets[1:-1])]


def find_terms(texts: pa.Array, review_ids: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The spellings of the terms of `texts`, and the `text_index` and `term` of each text that contains a term.

    A term is a stem or two, numbered by descending review count. A spelling has its `term`, `word` and `reviews`, and
    each term's most frequent comes first. Seeds are stored with the controller, so rare words and names are omitted.
    """
    words, offsets = split_words(texts)
    stem_ids, stems = stem_words(words)
    text_indices, word, stem = offsets_to_group_ids(offsets), pl.col("word"), pl.col("stem")
    tokens = pl.DataFrame(
        {
            "text_index": text_indices,
            "review": review_ids[text_indices],
            "word": pl.Series(words),
            "stem": pl.Series(stems, dtype=pl.String).gather(stem_ids),
        }
    ).with_columns(
        is_content=word.str.contains(_WORD_PATTERN) & ~word.is_in([*FUNCTION_WORDS, *_find_proper_names(texts)]),
        stem_count=pl.len().over("stem"),
    )
    phrases = (
        tokens.with_columns(
            word=word + " " + word.shift(-1),
            stem=stem + " " + stem.shift(-1),
            is_content=pl.col("is_content") & pl.col("is_content").shift(-1) & (pl.col("text_index").diff(-1) == 0),
            stem_count=pl.min_horizontal("stem_count", pl.col("stem_count").shift(-1)),
        )
        .filter("is_content")
        .filter(pl.len().over("stem") >= MIN_PHRASE_SHARE * pl.col("stem_count"))
    )
    occurrences = pl.concat([tokens.filter("is_content"), phrases])
    spellings = (
        occurrences.group_by("stem", "word")
        .agg(reviews=pl.col("review").n_unique())
        .with_columns(term_reviews=pl.col("reviews").sum().over("stem"))
        .filter(pl.col("reviews") >= (MIN_SPELLING_SHARE * pl.col("term_reviews")).clip(MIN_REVIEW_COUNT))
        .sort(-pl.col("term_reviews").cast(pl.Int64), "stem", -pl.col("reviews").cast(pl.Int64), "word")
        .with_columns(term=stem.rle_id())
        .filter(pl.col("term") < MAX_TERMS)
    )
    occurrences = occurrences.join(spellings.select("stem", "term").unique(), on="stem")
    return spellings.select("term", "word", "reviews"), occurrences.select("text_index", "term").unique()


def _find_proper_names(texts: pa.Array) -> list[str]:
    """Words that mostly start with a capital in the middle of a sentence."""
    words = pl.Series(texts).str.extract_all(r" \p{Lu}?\p{Ll}+").explode().drop_nulls().str.slice(1).to_frame("word")
    lower_case = pl.col("word").str.to_lowercase()
    shares = words.group_by(lower=lower_case).agg(capital=(lower_case != pl.col("word")).mean())
    return shares.filter(pl.col("capital") > 0.5)["lower"].to_list()
