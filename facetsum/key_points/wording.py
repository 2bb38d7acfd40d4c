"""Rank the matches of a key point as its wording: by consensus with its other matches, and by form."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from facetsum.config.composition import WORDING_RULES
from facetsum.text.function_words import DEGREE_WORDS, FUNCTION_WORDS
from facetsum.text.grammar import MAX_STATEMENT_WORDS, has_definite_subject, is_plain_statement
from facetsum.text.ragged import offsets_to_group_ids
from facetsum.text.words import PUNCTUATION_TOKEN, split_words


class Comparison(NamedTuple):
    """One value for each text, against the other texts of its key point."""

    consensus: np.ndarray  # the expected count of stems and bigrams shared with one of them, discounted by length
    detail: np.ndarray  # the count of content words that they share, weighted by how many do
    unshared_counts: np.ndarray  # of content words that few of them have


def rank_matches(matches: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Sort `matches` by the columns `key`, which identify a key point, and then from the best wording.

    `matches` has each span's `text`, `sentence`, `similarity` and `clarity`. The sort is stable.
    """
    rules, text = WORDING_RULES, pl.col("text")
    similarity = pl.col("similarity")
    excess_distance = (similarity.max().over(key) - similarity - rules.max_free_distance).clip(0)
    typicality = similarity + rules.clarity_weight * pl.col("clarity") - rules.distance_penalty * excess_distance
    ranked = matches.select(*key, typicality=typicality).with_row_index("index")
    ranked = ranked.sort(*key, -pl.col("typicality"), maintain_order=True)
    ranked = ranked.with_columns(
        key_point_index=pl.struct(key).rle_id(), is_compared=pl.int_range(pl.len()).over(key) < rules.max_compared_count
    )
    compared = ranked.filter("is_compared")
    compared = compared.with_columns(*matches.select("text", "sentence")[compared["index"]])
    comparison = compare_texts(compared["text"], compared["key_point_index"].to_numpy())
    score = (
        pl.col("typicality")
        + pl.Series(
            rules.consensus_weight * comparison.consensus - rules.unshared_word_penalty * comparison.unshared_counts
        )
        # A long span has more details only because it makes several claims.
        + pl.Series(rules.detail_weight * comparison.detail) * (text.str.count_matches(r"\S+") <= MAX_STATEMENT_WORDS)
        + is_plain_statement(text)
        * (rules.plain_statement_weight + rules.definite_subject_weight * has_definite_subject(text))
        + rules.sentence_share_weight * text.str.len_chars() / pl.col("sentence").str.len_chars()
    )
    best = compared.sort(-score.round(4), maintain_order=True).select(ranked.columns)
    order = pl.concat([best, ranked.filter(~pl.col("is_compared"))]).sort("key_point_index", maintain_order=True)
    return matches[order["index"]]


def compare_texts(texts: pl.Series, groups: np.ndarray) -> Comparison:
    """`groups` has the index of each text's key point. Other key points have no effect, so a recount is stable.

    All values follow from the frequencies of n-grams, so the time is linear in the number of words.
    """
    words, offsets = split_words(texts.to_arrow())
    encoded = words.dictionary_encode()
    vocabulary = encoded.dictionary.to_pylist()
    is_word = pc.not_equal(words, PUNCTUATION_TOKEN).to_numpy(zero_copy_only=False)
    rows, word_ids = offsets_to_group_ids(offsets)[is_word], encoded.indices.to_numpy()[is_word]
    stem_ids = pa.array(Stemmer.Stemmer("english", 0).stemWords(vocabulary), pa.string()).dictionary_encode().indices
    stems = stem_ids.to_numpy().astype(np.int64)[word_ids]
    unigrams = groups[rows].astype(np.int64) * len(vocabulary) + stems  # an id for each stem in each group
    starts = np.flatnonzero(rows[:-1] == rows[1:])
    unigram_counts, is_first = _count_other_rows(unigrams, rows)
    bigram_counts, _ = _count_other_rows(unigrams[starts] * len(vocabulary) + stems[starts + 1], rows[starts])
    overlaps = np.bincount(rows, unigram_counts, len(texts)) + np.bincount(rows[starts], bigram_counts, len(texts))
    divisors = (np.bincount(groups)[groups] - 1).clip(1) * (np.diff(offsets) + WORDING_RULES.length_offset)
    is_content = np.array([word not in FUNCTION_WORDS and word not in DEGREE_WORDS for word in vocabulary], bool)
    # The support is printed beside the text, so a detail of a few matches would claim the count of all.
    is_shared = unigram_counts > WORDING_RULES.min_detail_share * (np.bincount(groups)[groups[rows]] - 1)
    is_unshared = is_content[word_ids] & is_first & ~is_shared
    agreement = np.emath.logn(WORDING_RULES.full_detail_count, unigram_counts.clip(1)).clip(max=1)
    return Comparison(
        consensus=overlaps / divisors,
        detail=np.bincount(rows, is_content[word_ids] * is_shared * agreement, len(texts)),
        unshared_counts=np.bincount(rows[is_unshared], minlength=len(texts)),
    )


def _count_other_rows(ngrams: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `ngrams`, how many other `rows` have it, and whether it is its first occurrence in its own row.

    `rows` is sorted. The count of any later occurrence is 0.
    """
    order = np.argsort(ngrams, kind="stable")
    is_new_ngram = np.diff(ngrams[order], prepend=-1) != 0
    is_new_row = is_new_ngram | (np.diff(rows[order], prepend=-1) != 0)
    ngram_ids = is_new_ngram.cumsum() - 1
    counts, is_first = np.empty(len(order)), np.empty(len(order), bool)
    counts[order], is_first[order] = (np.bincount(ngram_ids, is_new_row)[ngram_ids] - 1) * is_new_row, is_new_row
    return counts, is_first
