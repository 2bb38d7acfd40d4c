"""ROUGE and lift, from 0 to 100. ROUGE equals that of rouge-score with stemming, averaged over the references."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from rouge_score.tokenize import tokenize
from rouge_score.tokenizers import DefaultTokenizer

from facetsum.errors import InputError
from facetsum.evaluation.references import References, Summaries, SummaryKey, group_by_summary_kind
from facetsum.text.copying import compute_lcs_length

_STEMMING_TOKENIZER = DefaultTokenizer(use_stemmer=True)


class SummaryScores(NamedTuple):
    """`lift` is None if no other entity has a reference for the aspect."""

    r1: float
    r2: float
    rl: float
    lift: float | None


@dataclass(frozen=True, repr=False)
class Scores:
    """The means over `items`, which has one entry for each (entity_id, aspect) that has references."""

    r1: float
    r2: float
    rl: float
    lift: float | None
    items: dict[SummaryKey, SummaryScores]

    def to_dict(self) -> dict[str, float | None]:
        """The means, by metric name."""
        return {"r1": self.r1, "r2": self.r2, "rl": self.rl, "lift": self.lift}

    def __repr__(self) -> str:
        lift = None if self.lift is None else round(self.lift, 2)
        return f"Scores(r1={self.r1:.2f}, r2={self.r2:.2f}, rl={self.rl:.2f}, lift={lift}, {len(self.items)} items)"


class _TokenizedText(NamedTuple):
    """Each n-gram is paired with its occurrence index, so that a set intersection gives ROUGE's clipped overlap."""

    tokens: list[str]
    unigrams: frozenset[tuple[Hashable, int]]
    bigrams: frozenset[tuple[Hashable, int]]


def score_summaries(summaries: Summaries, references: References) -> dict[str, Scores]:
    """The scores of each summary kind that `references` has: "aspect" or "general". A missing summary scores 0."""
    return _aggregate_by_kind(_score_each_summary({key: summaries.get(key, "") for key in references}, references))


def human_scores(references: References) -> dict[str, Scores]:
    """Leave-one-out scores of the references, for the keys that have at least two."""
    scores_by_key = defaultdict(list)
    for index in range(max(map(len, references.values()), default=0)):
        held_out = {key: texts[index] for key, texts in references.items() if len(texts) > max(index, 1)}
        remaining = {key: references[key][:index] + references[key][index + 1 :] for key in held_out}
        for key, scores in _score_each_summary(held_out, references | remaining).items():
            scores_by_key[key].append(scores)
    return _aggregate_by_kind({key: _average_scores(scores) for key, scores in scores_by_key.items()})


def compute_rouge(summary: str, references: Sequence[str]) -> tuple[float, float, float]:
    """ROUGE-1, ROUGE-2 and ROUGE-L F1."""
    predicted, expected_texts = _tokenize_text(summary), list(map(_tokenize_text, references))
    rouge_2 = fmean(
        _compute_f1(len(predicted.bigrams & expected.bigrams), len(predicted.bigrams) + len(expected.bigrams))
        for expected in expected_texts
    )
    rouge_l = fmean(
        _compute_f1(compute_lcs_length(predicted.tokens, expected.tokens), len(predicted.tokens) + len(expected.tokens))
        for expected in expected_texts
    )
    return _compute_rouge_1(predicted, expected_texts), rouge_2, rouge_l


def extract_ngrams(text: str) -> frozenset[Hashable]:
    """The stemmed unigrams and bigrams that ROUGE matches."""
    tokenized = _tokenize_text(text)
    return tokenized.unigrams | tokenized.bigrams


def paired_bootstrap(a: Scores, b: Scores, measure: str = "rl", samples: int = 10_000, seed: int = 0) -> float:
    """The p-value for "`a` is better than `b`": the share of resamples in which it is not.

    Whole entities are resampled, because the summaries of one entity are not independent.
    """
    if measure not in SummaryScores._fields:
        raise InputError(f'Unknown measure "{measure}". The measures are: {", ".join(SummaryScores._fields)}.')
    if a.items.keys() != b.items.keys():
        raise InputError("Score both systems against the same references before comparing them.")
    difference_by_entity: dict[str, float] = defaultdict(float)
    for key, scores in a.items.items():
        difference_by_entity[key[0]] += (getattr(scores, measure) or 0.0) - (getattr(b.items[key], measure) or 0.0)
    differences, rng = np.array(list(difference_by_entity.values())), np.random.default_rng(seed)
    entity_count = len(differences)
    return fmean(differences[rng.integers(entity_count, size=entity_count)].sum() <= 0 for _ in range(samples))


class _ReferenceIndex:
    """The unigrams of all entities' references for one aspect.

    F1 is linear in the overlap once both lengths are fixed, so references of equal length are summed in advance.
    That makes the cost of lift linear in the number of entities.
    """

    def __init__(self, references_by_entity: Sequence[Sequence[str]]) -> None:
        self.entity_count = len(references_by_entity)
        self.lengths = np.unique([len(_tokenize_text(text).tokens) for texts in references_by_entity for text in texts])
        self.weights: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(len(self.lengths)))
        for texts in references_by_entity:
            for reference in map(_tokenize_text, texts):
                length_index = int(np.searchsorted(self.lengths, len(reference.tokens)))
                for unigram in reference.unigrams:
                    self.weights[unigram][length_index] += 1 / len(texts)

    def score_against_other_entities(self, summary: str, entity_references: Sequence[str]) -> float:
        """The mean ROUGE-1 of `summary` over all entities except the one with `entity_references`."""
        predicted = _tokenize_text(summary)
        matches = [self.weights[unigram] for unigram in sorted(predicted.unigrams) if unigram in self.weights]
        total_lengths = self.lengths + len(predicted.tokens)
        total = float((200 * np.sum(matches, axis=0) / total_lengths).sum()) if matches else 0.0
        return (total - _compute_rouge_1(predicted, map(_tokenize_text, entity_references))) / (self.entity_count - 1)


def _score_each_summary(summaries: Summaries, references: References) -> dict[SummaryKey, SummaryScores]:
    references_by_aspect = defaultdict(list)
    for (_, aspect), texts in references.items():
        references_by_aspect[aspect].append(texts)
    indexes = {aspect: _ReferenceIndex(group) for aspect, group in references_by_aspect.items() if len(group) > 1}

    scores = {}
    for key, summary in summaries.items():
        r1, r2, rl = compute_rouge(summary, references[key])
        index = indexes.get(key[1])
        lift = r1 - index.score_against_other_entities(summary, references[key]) if index else None
        scores[key] = SummaryScores(r1, r2, rl, lift)
    return scores


def _aggregate_by_kind(scores: dict[SummaryKey, SummaryScores]) -> dict[str, Scores]:
    return {
        kind: Scores(*_average_scores(items.values()), items) for kind, items in group_by_summary_kind(scores).items()
    }


def _average_scores(scores: Iterable[SummaryScores]) -> SummaryScores:
    r1, r2, rl, lifts = zip(*scores, strict=True)
    defined_lifts = [lift for lift in lifts if lift is not None]
    return SummaryScores(fmean(r1), fmean(r2), fmean(rl), fmean(defined_lifts) if defined_lifts else None)


def _compute_rouge_1(predicted: _TokenizedText, expected_texts: Iterable[_TokenizedText]) -> float:
    return fmean(
        _compute_f1(len(predicted.unigrams & expected.unigrams), len(predicted.tokens) + len(expected.tokens))
        for expected in expected_texts
    )


def _compute_f1(overlap_count: int, total_length: int) -> float:
    return 200 * overlap_count / total_length if overlap_count else 0.0


@lru_cache(maxsize=1 << 16)
def _stem_word(word: str) -> tuple[str, ...]:
    return tuple(_STEMMING_TOKENIZER.tokenize(word))


@lru_cache(maxsize=1 << 12)
def _tokenize_text(text: str) -> _TokenizedText:
    tokens = [stem for word in tokenize(text, None) for stem in _stem_word(word)]
    return _TokenizedText(tokens, _index_occurrences(tokens), _index_occurrences(pairwise(tokens)))


def _index_occurrences(ngrams: Iterable[Hashable]) -> frozenset[tuple[Hashable, int]]:
    return frozenset((ngram, index) for ngram, count in Counter(ngrams).items() for index in range(count))
