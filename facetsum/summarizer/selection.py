"""Select the key points of one entity's summary."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from facetsum.config.composition import LENGTH_LIMITS, RULES, LengthLimits
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.key_points.background import estimate_background_shares
from facetsum.summarizer.mentions import MentionCount
from facetsum.summarizer.queries import SENTIMENTS, Query

_CANDIDATE_COLUMNS = ["aspect", "polarity", "support", "is_verdict", "alert"]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A key point. `index` is its row among those of its entity."""

    index: int
    aspect: str | None
    polarity: str
    support: int
    is_verdict: bool
    alert: str | None
    importance: float


class Selector:
    """`key_points` are the KEY_POINTS of one entity, and `counts` has each aspect in the domain's order."""

    def __init__(
        self,
        key_points: pa.Table,
        counts: Mapping[str, MentionCount],
        review_count: int,
        background: pa.Table,
        minority_share: float,
    ) -> None:
        self.counts, self.review_count, self.minority_share = counts, review_count, minority_share
        self.vectors = decode_vectors(view_vectors(key_points["vector"]))
        shares = estimate_background_shares(self.vectors, background)
        # A claim that only one review makes anywhere is more often an anecdote than a distinction.
        shares[key_points["support"].to_numpy() == 1] = shares.max(initial=0)
        # Rounded, so that the last bits of a matrix product cannot reorder equal key points.
        discounts = ((shares + RULES.background_offset) ** -RULES.background_exponent).round(3).tolist()
        candidates = []
        rows = zip(*key_points.select(_CANDIDATE_COLUMNS).to_pydict().values(), strict=True)
        for index, (aspect, polarity, support, is_verdict, alert) in enumerate(rows):
            weight = RULES.verdict_weight**is_verdict * RULES.fact_weight ** (polarity == "neutral")
            importance = support * discounts[index] * (RULES.severe_weight if alert else weight)
            candidates.append(Candidate(index, aspect, polarity, support, is_verdict, alert, importance))
        self.candidates = sorted(candidates, key=lambda candidate: -candidate.importance)
        self.min_support = 1 if review_count <= RULES.max_reviews_for_singletons else 2

    def select_key_points(self, query: Query, excluded: Collection[int] = ()) -> list[Candidate]:
        """In order of priority: `max_words` drops the last ones first. `excluded` has indices of candidates."""
        limits, names = LENGTH_LIMITS[query.length], list(self.counts)
        pool = [
            item for item in self.candidates if query.sentiment in (None, item.polarity) and item.index not in excluded
        ]
        if not query.aspects:
            return self._select_general(pool, limits)
        limit = limits.single_aspect if len(query.aspects) == 1 else limits.each_aspect
        selections: list[list[Candidate]] = []
        for name in (names[aspect] for aspect in query.aspects):
            earlier = [candidate for selection in selections for candidate in selection]
            aspect_pool = [candidate for candidate in pool if candidate.aspect == name]
            selections.append(self._select_aspect(aspect_pool, self.counts[name], limit, limits, earlier))
        return _interleave(selections)

    def _select_aspect(
        self, pool: list[Candidate], count: MentionCount, limit: int, limits: LengthLimits, earlier: list[Candidate]
    ) -> list[Candidate]:
        majority = [candidate for candidate in pool if candidate.polarity == count.majority_polarity]
        opposing = [candidate for candidate in pool if candidate.polarity not in (count.majority_polarity, "neutral")]
        # A fact would weaken a summary that is mostly criticism.
        main = [candidate for candidate in pool if candidate.polarity != "negative"]
        if count.majority_polarity == "negative":
            main = majority
        if not (main := main if majority else pool):
            return []
        # The most important key point is stated even if one of `earlier` is similar.
        selected = self._extend([(majority or main)[0]], main, limit, limits, earlier)
        if not majority:
            return selected
        most_supported = max(opposing, key=lambda item: (not item.is_verdict, item.support), default=None)
        # Among many reviews, one review's anecdote does not represent the minority.
        is_shared = most_supported is not None and most_supported.support >= self.min_support
        is_reportable = is_shared and self._has_reportable_minority(count)
        required = [item for item in opposing if self.is_required(item) or (is_reportable and item is most_supported)]
        if not required:
            return selected
        opposing_limit = max(limits.opposing, min(len(required), limit))
        return _interleave([selected, self._extend(required[:1], required + opposing, opposing_limit, limits, earlier)])

    def _select_general(self, pool: list[Candidate], limits: LengthLimits) -> list[Candidate]:
        selected: list[Candidate] = []
        complaint_limit = self._compute_complaint_limit(pool, limits.general)

        def is_admissible(candidate: Candidate) -> bool:
            # Severe complaints count toward the limit only against one that is not frequent.
            counted = [other for other in selected if not (other.alert and self.is_required(candidate))]
            is_full = sum(other.polarity == "negative" for other in counted) >= complaint_limit
            is_excess = is_full and candidate.polarity == "negative" and not candidate.alert
            return not is_excess and not self._is_repetition(candidate, selected)

        for candidate in self._iter_required(pool):
            if len(selected) < limits.general and is_admissible(candidate):
                selected.append(candidate)
        remaining = self._filter_optional(pool, limits)
        # Severe complaints are rare, so they must not displace what most reviews say.
        limit = limits.general + sum(candidate.alert is not None for candidate in selected) // 2
        while len(selected) < limit and remaining:
            covered = [candidate.aspect for candidate in selected]  # those with no aspect count as one
            weights = {aspect: RULES.covered_aspect_weight ** covered.count(aspect) for aspect in covered}
            scores = [candidate.importance * weights.get(candidate.aspect, 1) for candidate in remaining]
            if is_admissible(best := remaining.pop(scores.index(max(scores)))):
                selected.append(best)
        return selected

    def _compute_complaint_limit(self, pool: list[Candidate], limit: int) -> int:
        """Of `limit` statements, the complaints' share of all support, so that a summary keeps the reviews' balance."""
        complaint_support = sum(candidate.support for candidate in pool if candidate.polarity == "negative")
        total_support = sum(candidate.support for candidate in pool if candidate.polarity != "neutral")
        return math.ceil(limit * complaint_support / max(total_support, 1))

    def _iter_required(self, pool: list[Candidate]) -> Iterable[Candidate]:
        """The key points that the general summary states before any other."""
        frequent_count = RULES.frequent_share * self.review_count
        shared = [candidate for candidate in pool if candidate.support >= self.min_support]
        yield from (shared or pool)[:1]
        for polarity in SENTIMENTS:
            agreeing = [candidate for candidate in shared if candidate.polarity == polarity]
            if sum(candidate.support for candidate in agreeing) >= frequent_count:
                yield from agreeing[:1]
        yield from filter(self.is_required, pool)
        for name, count in self.counts.items():
            if count.negative >= frequent_count:
                yield from [item for item in shared if (item.aspect, item.polarity) == (name, "negative")][:1]

    def _extend(
        self, first: list[Candidate], pool: list[Candidate], limit: int, limits: LengthLimits, earlier: list[Candidate]
    ) -> list[Candidate]:
        """`first`, then key points of `pool` that repeat neither those nor `earlier`, up to `limit` in all."""
        selected = list(first)
        for candidate in self._filter_optional(pool, limits):
            if len(selected) >= limit:
                break
            if not self._is_repetition(candidate, earlier + selected):
                selected.append(candidate)
        return selected

    def _filter_optional(self, pool: list[Candidate], limits: LengthLimits) -> list[Candidate]:
        threshold = limits.min_relative_importance * max((candidate.importance for candidate in pool), default=0)
        if self.min_support == 1:  # a few reviews have little else to fill a summary with
            threshold = 0
        return [
            candidate
            for candidate in pool
            if (candidate.importance >= threshold and candidate.support >= self.min_support)
            or self.is_required(candidate)
        ]

    def is_required(self, candidate: Candidate) -> bool:
        """Whether it is a frequent or a severe complaint."""
        share = candidate.support / self.review_count
        if candidate.alert:
            return share >= RULES.min_severe_share
        is_complaint = candidate.polarity == "negative" and not candidate.is_verdict
        return is_complaint and candidate.support > 1 and share >= RULES.frequent_share

    def is_minor(self, candidate: Candidate) -> bool:
        """Whether so few reviews make it that a summary can do without it."""
        min_count = max(RULES.min_major_count, RULES.frequent_share * self.review_count)
        return candidate.support < min_count and not self.is_required(candidate)

    def _has_reportable_minority(self, count: MentionCount) -> bool:
        minority_count = min(count.positive, count.negative)
        if minority_count <= (self.review_count > RULES.max_reviews_for_single_opponent):
            return False
        is_frequent = minority_count >= RULES.frequent_share * self.review_count
        return is_frequent or minority_count >= self.minority_share * (count.positive + count.negative)

    def _is_repetition(self, candidate: Candidate, selected: Sequence[Candidate]) -> bool:
        """A bare verdict repeats any other with its polarity, and one review's severe event any other of its kind."""
        if candidate.alert and candidate.support == 1 and any(other.alert == candidate.alert for other in selected):
            return True
        agreeing = [other for other in selected if {other.polarity, candidate.polarity} != set(SENTIMENTS)]
        if candidate.is_verdict and any(other.is_verdict for other in agreeing):
            return True
        similarities = self.vectors[[other.index for other in agreeing]] @ self.vectors[candidate.index]
        return bool(np.any(similarities > RULES.max_repeated_similarity))


def _interleave(sequences: list[list[Candidate]]) -> list[Candidate]:
    return [candidate for group in itertools.zip_longest(*sequences) for candidate in group if candidate]
