"""Exact tests of many pairs of shares, with a false discovery rate that allows for their discreteness.

A test's statistic is its surprisal: minus the logarithm of the smaller tail of Fisher's exact test. The correction is
Benjamini and Hochberg's, with the expected number of false discoveries summed over each test's own null distribution
(Heyse's method). So a key point of three reviews, which can never be significant, costs the others no power.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

MAX_FALSE_DISCOVERY_RATE = 0.02  # also bounds the probability of any discovery when nothing differs
MIN_SURPRISAL = -float(np.log(0.025))  # a two-sided p-value of 0.05; nothing below it is a discovery
_BIN_WIDTH, _BIN_COUNT = 0.02, 2_500


@dataclass(frozen=True)
class ShareCounts:
    """One row for each test: of each set of reviews, how many support a key point and how many there are."""

    first_support: np.ndarray
    first_review_count: np.ndarray
    second_support: np.ndarray
    second_review_count: np.ndarray
    second_length_share: np.ndarray  # the second set's share of the text of both

    def compute_surprisals(self) -> np.ndarray:
        """Positive where the second set has the larger share, negative where the first has, and otherwise 0.

        Longer reviews make more claims of every kind. So the second set's expected part of the support is its share
        of the reviews or its share of the text, whichever is closer to the observed part.
        """
        total, support = self.first_review_count + self.second_review_count, self.first_support + self.second_support
        sizes = np.stack([self.second_review_count, np.rint(total * self.second_length_share).astype(np.int64)])
        is_higher = self.second_support * total > support * self.second_review_count
        size = np.where(is_higher, sizes.max(0), sizes.min(0))
        # An outcome that is impossible with the adjusted size takes the tail of the closest possible one.
        observed = self.second_support.clip(np.maximum(0, support + size - total), np.minimum(support, size))
        surprisals = np.zeros(len(total))
        for rows, _, lower_tails, upper_tails in _iter_distributions(total, size, support):
            cells = np.arange(len(rows)), observed[rows]
            surprisals[rows] = np.where(is_higher[rows], -upper_tails[cells], lower_tails[cells])
        return surprisals

    def compute_null_histogram(self) -> np.ndarray:
        """The expected number of tests in each bin of surprisal if no share differs. Those of shards can be added."""
        total, support = self.first_review_count + self.second_review_count, self.first_support + self.second_support
        histogram = create_null_histogram()
        for _, masses, lower_tails, upper_tails in _iter_distributions(total, self.second_review_count, support):
            bins = _find_bins(-np.minimum(lower_tails, upper_tails))
            histogram += np.bincount(bins.ravel(), np.exp(masses).ravel(), _BIN_COUNT)
        return histogram


def create_null_histogram() -> np.ndarray:
    return np.zeros(_BIN_COUNT)


def compute_q_values(surprisals: np.ndarray, null_histogram: np.ndarray) -> np.ndarray:
    """The lowest false discovery rate at which each test is a discovery. Tests below MIN_SURPRISAL may be left out."""
    strengths = np.abs(surprisals)
    order = np.argsort(-strengths, kind="stable")
    expected_counts = null_histogram[::-1].cumsum()[::-1][_find_bins(strengths[order])]
    rates = np.maximum(expected_counts / np.arange(1, len(order) + 1), np.exp(-strengths[order]))
    rates[strengths[order] < MIN_SURPRISAL] = 1
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(rates[::-1])[::-1].clip(max=1)
    return q_values


def _find_bins(surprisals: np.ndarray) -> np.ndarray:
    return np.asarray((surprisals / _BIN_WIDTH).clip(0, _BIN_COUNT - 1), np.int64)


def _iter_distributions(
    total: np.ndarray, size: np.ndarray, support: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Hypergeometric distributions, in batches of similar width, so that the time is linear in the sum of `support`.

    A batch is its row indices, and for each outcome from 0 the logarithms of its mass, lower tail and upper tail.
    """
    log_factorials = gammaln(np.arange(total.max(initial=0) + 1) + 1)

    def compute_log_binomial(n: np.ndarray, k: np.ndarray) -> np.ndarray:
        valid_k = k.clip(0, n)
        values = log_factorials[n] - log_factorials[valid_k] - log_factorials[n - valid_k]
        return np.asarray(np.where(k == valid_k, values, -np.inf))

    exponents = np.ceil(np.log2(support + 1)).astype(np.int64)
    for exponent in np.unique(exponents):
        rows, outcomes = np.flatnonzero(exponents == exponent), np.arange(2**exponent)
        totals, sizes, supports = total[rows, None], size[rows, None], support[rows, None]
        masses = (
            compute_log_binomial(sizes, outcomes)
            + compute_log_binomial(totals - sizes, supports - outcomes)
            - compute_log_binomial(totals, supports)
        )
        upper_tails = np.logaddexp.accumulate(masses[:, ::-1], axis=1)[:, ::-1]
        yield rows, masses, np.logaddexp.accumulate(masses, axis=1), upper_tails
