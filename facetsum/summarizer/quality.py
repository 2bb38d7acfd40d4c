"""Estimate whether a sentence that passes the checks also reads as a useful statement of its key point."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from scipy.special import expit

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.model import Clauses, load_clause_model
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.summarizer.checks import collect_content_stems
from facetsum.text.grammar import has_definite_subject, is_plain_statement
from facetsum.text.words import split_words

WEIGHTS_PATH = Path(__file__).with_name("weights") / "quality.json"  # benchmarks/pretraining/quality.py fits them


@dataclass(frozen=True)
class JudgedTexts:
    """`clauses` and `claim_stems` have a row for each of `texts` that is not null or empty."""

    texts: pl.Series
    clauses: Clauses
    claim_stems: list[frozenset[str]]


def judge_texts(texts: pl.Series) -> JudgedTexts:
    clauses = load_clause_model().judge(texts.fill_null("").to_arrow(), split=False)
    return JudgedTexts(texts, clauses, _collect_claim_stems(texts[clauses.sentence_indices].to_list()))


def estimate_quality(judged: JudgedTexts, key_points: pa.Table, is_generated: np.ndarray | bool = False) -> np.ndarray:
    """The probability that each text, quoted or generated, is useful for its row of KEY_POINTS. That of a null is 0."""
    features, rows, count = compute_features(judged, key_points), judged.clauses.sentence_indices, len(judged.texts)
    logits = {
        origin: features.select(list(weights)).to_numpy() @ list(weights.values())
        for origin, weights in _load_weights().items()
    }
    quality, is_generated = np.zeros(count), np.broadcast_to(is_generated, count)
    quality[rows] = expit(np.where(is_generated[rows], logits["generated"], logits["quoted"]))
    return quality.round(3)  # so that the last bits, which depend on the batch, do not decide a comparison


def compute_features(judged: JudgedTexts, key_points: pa.Table) -> pl.DataFrame:
    """A row for each of `judged.clauses`."""
    clauses, text = judged.clauses, pl.col("text")
    rows, texts = clauses.sentence_indices, judged.texts[clauses.sentence_indices]
    centroids = decode_vectors(view_vectors(key_points["vector"]))[rows]
    singleton_counts = _count_singleton_words(texts.to_list(), judged.claim_stems, key_points["evidence"].take(rows))
    features = pl.DataFrame({"text": texts}).with_columns(
        intercept=1,
        clarity=clauses.clarity,
        verdict=clauses.verdict,
        sentiment_strength=np.abs(clauses.sentiment),
        narrowness=clauses.thresholds,
        similarity=np.einsum("ij,ij->i", clauses.vectors, centroids),
        is_single_review=key_points["support"].to_numpy()[rows] == 1,
        word_count=text.str.count_matches(r"\S+"),
        unshared_word_count=singleton_counts[:, 0],
        unknown_word_count=singleton_counts[:, 1],
        has_definite_subject=has_definite_subject(text),
        is_plain_statement=is_plain_statement(text),
    )
    vectors = pl.DataFrame(clauses.vectors, [f"vector_{index}" for index in range(VECTOR_WIDTH)], orient="row")
    return features.drop("text").hstack(vectors).cast(pl.Float64)


@cache
def _load_weights() -> dict[str, dict[str, float]]:
    weights: dict[str, dict[str, float]] = json.loads(WEIGHTS_PATH.read_text())
    return weights


def _collect_claim_stems(texts: list[str]) -> list[frozenset[str]]:
    """The stems of each text's content words, except those that are a bare verdict by themselves, such as "great"."""
    words = split_words(texts)[0].unique()
    judged = load_clause_model().judge(words, split=False)
    verdicts = words.take(judged.sentence_indices[judged.verdict > 0.5]).to_pylist()
    verdict_stems = {word: collect_content_stems(word) for word in verdicts}
    return [
        collect_content_stems(text).difference(*(verdict_stems.get(word, ()) for word in _list_words(text)))
        for text in texts
    ]


def _count_singleton_words(
    texts: list[str], claim_stems: list[frozenset[str]], evidence: pa.ChunkedArray
) -> np.ndarray:
    """Two counts for each text, of words that only one of its quotes has: unshared ones and unknown ones."""
    tokenizer, counts = load_clause_model().tokenizer, np.zeros((len(texts), 2))
    rows = zip(texts, claim_stems, evidence.to_pylist(), strict=True)
    for index, (text, stems, quotes) in enumerate(rows):
        quote_counts = Counter(stem for quote in quotes for stem in collect_content_stems(quote["text"]))
        singleton_stems = {stem for stem in stems if quote_counts[stem] == 1}
        unknown_words = [word for word in _list_words(text) if tokenizer.token_to_id(word) is None]
        unknown_stems = collect_content_stems(" ".join(filter(str.isalpha, unknown_words)))
        counts[index] = len(singleton_stems) * (len(quotes) > 1), sum(quote_counts[stem] == 1 for stem in unknown_stems)
    return counts


def _list_words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())
