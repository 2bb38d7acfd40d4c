"""Combine a controller's word scores with the clause model's judgements, into each sentence's aspects and sentiment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from facetsum.controller.aspect_sentiment import compute_aspect_sentiment
from facetsum.controller.bags import Bags
from facetsum.controller.scorer import Controller
from facetsum.judgement.tables import judge_sentences
from facetsum.text.ragged import reduce_groups
from facetsum.text.words import split_words


@dataclass(frozen=True)
class SentenceScores:
    """Each array of scores has a column for each aspect, and values from -1 to 1."""

    bags: Bags
    words: np.ndarray
    clauses: np.ndarray
    sentences: np.ndarray
    reviews: np.ndarray
    sentiment: np.ndarray  # of each sentence, assuming that it is about the aspect; 0 is neutral


def score_clauses(
    controller: Controller, clauses: pa.Table, clause_offsets: np.ndarray, sentence_offsets: np.ndarray
) -> SentenceScores:
    """`clause_offsets` groups the CLAUSES `clauses` into sentences, and `sentence_offsets` those into reviews."""
    tokens, word_offsets = split_words(clauses["text"])
    bags = Bags(tokens, word_offsets[clause_offsets], sentence_offsets)
    words, sentences, reviews = controller.score(bags)
    clause_scores = reduce_groups(np.maximum, words, word_offsets, -1)
    if not controller.is_published_model:
        clause_scores = controller.topics.score_clauses(clauses, clause_scores)
        has_aspect = np.repeat(clause_scores > 0, np.diff(word_offsets), axis=0)
        words[(words > 0) & ~has_aspect] = -1
        sentences = reduce_groups(np.maximum, clause_scores, clause_offsets, -1)
        reviews = reduce_groups(np.maximum, sentences, sentence_offsets, -1)
    sentiment = compute_aspect_sentiment(clauses, clause_scores > 0, clause_offsets)
    return SentenceScores(bags, words, clause_scores, sentences, reviews, sentiment)


def score_sentences(controller: Controller, sentences: list[str]) -> tuple[SentenceScores, pa.Table]:
    """The scores and the CLAUSES of each sentence, as a review of its own."""
    clauses, offsets = judge_sentences(sentences), np.arange(len(sentences) + 1)
    sentence_ids = clauses["review_id"].cast(pa.int64()).to_numpy()
    return score_clauses(controller, clauses, np.searchsorted(sentence_ids, offsets), offsets), clauses
