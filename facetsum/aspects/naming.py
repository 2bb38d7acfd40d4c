"""The seeds and the name of a cluster of clauses."""

from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from facetsum.aspects.opinions import OpinionSample
from facetsum.aspects.terms import stem_phrases
from facetsum.judgement.model import load_clause_model
from facetsum.text.frequency import MIN_REVIEW_COUNT

MAX_SEEDS = 8
MIN_SEED_SIMILARITY = 0.6  # between the topic vector of the word alone and the cluster's centroid
MIN_SEED_PRECISION = 0.3  # the share of the clauses with the word that are in the cluster
# A word that occurs in bare verdicts, and in clauses on several topics, refers to the entity as a whole.
MIN_GENERIC_VERDICT_SHARE = 0.015  # of the clauses with the word
MAX_GENERIC_PRECISION = 0.65
_SIMILARITY_EXPONENT = 4
# A name's score is its similarity to the centroid, plus these terms.
_FREQUENCY_WEIGHT = 0.15  # times the square root of its review count, relative to the most frequent seed's
_TOPIC_NAME_WEIGHT = 0.04  # times the logarithm of how often the training labels use it as a topic
_SENTIMENT_WEIGHT = -0.3  # times its absolute sentiment: "noise" is a better name than "noisy"


def rank_seeds(sample: OpinionSample, is_member: np.ndarray, centroid: np.ndarray) -> np.ndarray:
    """The indices in `sample.words` of the possible seeds for the clauses `is_member`, the best first."""
    counts, similarities = sample.count_clauses(is_member), sample.word_topics @ centroid
    total_counts = sample.count_clauses(np.ones_like(is_member))
    precisions = counts / (total_counts + 1)
    min_verdict_counts = (MIN_GENERIC_VERDICT_SHARE * total_counts).clip(MIN_REVIEW_COUNT)
    is_generic = (sample.count_clauses(sample.is_verdict) >= min_verdict_counts) & (precisions <= MAX_GENERIC_PRECISION)
    generic_words = set(compress(sample.words, is_generic))
    is_generic |= [not generic_words.isdisjoint(phrase.split()) for phrase in sample.words]
    scores = np.sqrt(sample.word_review_counts) * precisions * similarities**_SIMILARITY_EXPONENT
    indices = np.flatnonzero((similarities >= MIN_SEED_SIMILARITY) & (precisions >= MIN_SEED_PRECISION) & ~is_generic)
    return np.asarray(indices[np.argsort(-scores[indices], kind="stable")])


def deduplicate_seeds(words: list[str]) -> list[str]:
    """The first MAX_SEEDS of `words` that each match some text that the earlier ones do not."""
    seed_by_stem: dict[str, str] = {}
    for word, stem in zip(words, stem_phrases(words), strict=True):
        if len(seed_by_stem) < MAX_SEEDS and not any(f" {other} " in f" {stem} " for other in seed_by_stem):
            seed_by_stem[stem] = word
    return list(seed_by_stem.values())


def choose_name(sample: OpinionSample, seed_indices: np.ndarray, centroid: np.ndarray) -> str:
    """One of the seeds, or one of the clause model's topic names: reviews say "clean", and seldom "cleanliness"."""
    topic_names, topics, label_counts = _load_topic_names()
    scores = dict(
        zip(topic_names, (topics @ centroid + _TOPIC_NAME_WEIGHT * np.log(label_counts)).tolist(), strict=True)
    )
    counts = sample.word_review_counts[seed_indices]
    for index, frequency in zip(seed_indices, np.sqrt(counts / counts.max()), strict=True):
        word = sample.words[index]
        own_score = sample.word_topics[index] @ centroid + _SENTIMENT_WEIGHT * abs(sample.word_sentiments[index])
        scores[word] = scores.get(word, own_score) + _FREQUENCY_WEIGHT * frequency
    return max(scores, key=scores.__getitem__)


@cache
def _load_topic_names() -> tuple[list[str], np.ndarray, np.ndarray]:
    """benchmarks/pretraining/topic_names.py writes the file."""
    rows = [line.split("\t") for line in Path(__file__).with_name("topic_names.txt").read_text("utf-8").splitlines()]
    names = [name for name, _ in rows]
    return names, load_clause_model().embed_topics(names), np.array([int(count) for _, count in rows])
