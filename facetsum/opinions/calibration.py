"""Estimate the probability that a generated opinion is correct, from its score and the clause model's sentiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from facetsum.opinions.triples import Opinion

_MIN_PROBABILITY = 1e-4
_PRIOR_PRECISION = 2.0  # of a normal prior around the identity, which dominates if there are few validation opinions


class Candidate(NamedTuple):
    """The calibration's inputs for one opinion. `strength` and `sentiment` are in [-1, 1]."""

    score: float  # the generator's probability, averaged over the element orders
    polarity: str | None = None
    strength: float = 0.0  # from -1 for a sentence with no praise or complaint, to 1 for one with a certain one
    sentiment: float = 0.0  # of the clause that has the target or, for an implicit target, of the strongest clause


@dataclass(frozen=True)
class Calibration:
    """A logistic regression that extends beta calibration. For a score p, its logit is the sum of

    - `low_slope * log(p) - high_slope * log(1 - p) + intercept`
    - `strength_slope * strength`
    - `sentiment_slopes[polarity] * sentiment`, so that the polarities may have any names.

    The defaults are the identity. The field names are stored keys of opinions.json.
    """

    low_slope: float = 1.0
    high_slope: float = 1.0
    intercept: float = 0.0
    strength_slope: float = 0.0
    sentiment_slopes: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, candidates: Sequence[Candidate], is_correct: Sequence[bool]) -> Self:
        """The maximum a posteriori estimate. The result never decreases with the score."""
        from scipy.optimize import minimize

        polarities = sorted({candidate.polarity for candidate in candidates if candidate.polarity})
        features, labels = _compute_features(candidates, polarities), np.array(is_correct, float)
        identity = cls(sentiment_slopes=dict.fromkeys(polarities, 0.0))._get_weights()

        def compute_loss(weights: np.ndarray) -> float:
            logits, penalty = features @ weights, _PRIOR_PRECISION / 2 * np.square(weights - identity).sum()
            return float((np.logaddexp(0, logits) - labels * logits).sum() + penalty)

        bounds = [(0, None)] * 2 + [(None, None)] * (len(identity) - 2)
        low, high, intercept, strength, *sentiment = minimize(compute_loss, identity, bounds=bounds).x.tolist()
        return cls(low, high, intercept, strength, dict(zip(polarities, sentiment, strict=True)))

    def compute_probabilities(self, candidates: Sequence[Candidate]) -> np.ndarray:
        logits = _compute_features(candidates, list(self.sentiment_slopes)) @ self._get_weights()
        probabilities: np.ndarray = np.exp(-np.logaddexp(0, -logits))
        return probabilities

    def select_opinions(
        self, texts: Sequence[str], opinions_by_text: Sequence[Sequence[Opinion]], min_confidence: float
    ) -> list[list[Opinion]]:
        """Replace each opinion's `confidence`, a score, by its probability. Drop those below `min_confidence`."""
        if self.strength_slope or self.sentiment_slopes:
            candidates = create_candidates(texts, opinions_by_text)
        else:  # the clause model's outputs would have no weight
            candidates = [Candidate(opinion.confidence or 0) for opinions in opinions_by_text for opinion in opinions]
        probabilities = iter(self.compute_probabilities(candidates).round(4).tolist())
        return [
            [
                replace(opinion, confidence=probability)
                for opinion in opinions
                if (probability := next(probabilities)) >= min_confidence
            ]
            for opinions in opinions_by_text
        ]

    def _get_weights(self) -> np.ndarray:
        slopes = self.sentiment_slopes.values()
        return np.array([self.low_slope, self.high_slope, self.intercept, self.strength_slope, *slopes])


def create_candidates(texts: Sequence[str], opinions_by_text: Sequence[Sequence[Opinion]]) -> list[Candidate]:
    """One for each opinion, in order. An opinion's `confidence` is its score, and its offsets are into its text."""
    from facetsum.judgement.model import load_clause_model  # imports torch, which reading a codec does not need

    rows = [(text, opinions) for text, opinions in zip(texts, opinions_by_text, strict=True) if opinions]
    if not rows:
        return []
    clauses = load_clause_model().judge([text for text, _ in rows])
    boundaries = np.searchsorted(clauses.sentence_indices, np.arange(1, len(rows)))
    candidates = []
    for (_, opinions), starts, sentiments in zip(
        rows, np.split(clauses.starts, boundaries), np.split(clauses.sentiment, boundaries), strict=True
    ):
        strongest = max(sentiments.tolist(), key=abs, default=0.0)
        for opinion in opinions:
            preceding = [] if opinion.start is None else sentiments[starts <= opinion.start].tolist()
            sentiment = preceding[-1] if preceding else strongest
            candidates.append(Candidate(opinion.confidence or 0, opinion.polarity, 2 * abs(strongest) - 1, sentiment))
    return candidates


def _compute_features(candidates: Sequence[Candidate], polarities: Sequence[str]) -> np.ndarray:
    """A (candidates, weights) array."""
    scores = np.clip([candidate.score for candidate in candidates], _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.column_stack(
        [
            np.log(scores),
            -np.log1p(-scores),
            np.ones_like(scores),
            [candidate.strength for candidate in candidates],
            *([candidate.sentiment * (candidate.polarity == name) for candidate in candidates] for name in polarities),
        ]
    )
