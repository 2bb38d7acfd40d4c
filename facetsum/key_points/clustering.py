"""Cluster one entity's opinions of one polarity, and match opinions to the clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from facetsum.aspects.linkage import cluster_vectors, sum_rows
from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import decode_vectors, normalize_rows

MAX_CLUSTER_COUNT = 2_000  # the smallest are dropped beyond it, which takes tens of thousands of opinions
MAX_RELATIVE_DISTANCE = 0.44  # of a match from its centroid, relative to the mean distance of the other opinions
_PRIOR_COUNT = 10  # shrinks that mean similarity toward 0 where the other opinions are few
_BLOCK_SIZE = 2_000  # opinions clustered at once; the cost is quadratic in it


@dataclass(frozen=True)
class Thresholds:
    """Minimum cosines."""

    linkage: float  # between the opinions of two clusters, on average, to join them
    closest: float  # between an opinion and its closest centroid
    further: float  # between an opinion and any other centroid: it makes two claims
    duplicate: float  # between the centroids of two large clusters that say the same
    doubtful: float  # between a centroid and a fact, or an opinion whose polarity is in doubt

    @classmethod
    def from_min_similarity(cls, similarity: float) -> Self:
        """The ratios were chosen on the dev splits of benchmarks/key_points."""
        distance = 1 - similarity
        return cls(1 - 0.95 * distance, similarity, 1 - 0.3 * distance, 1 - 0.375 * distance, 1 - distance / 2)

    def find_minimums(self, similarities: np.ndarray) -> np.ndarray:
        """For `similarities` of the shape [opinions, centroids], the cosine from which each opinion matches."""
        return np.asarray(similarities.max(1, keepdims=True).clip(self.closest, self.further))


@dataclass(frozen=True)
class Assignments:
    """One row for each match of an opinion with a cluster."""

    opinions: np.ndarray
    clusters: np.ndarray
    similarities: np.ndarray


def find_centroids(vectors: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Unit centroids for int8 `vectors`. The time is linear in their number."""
    if len(vectors) <= _BLOCK_SIZE:
        return _merge_duplicates(*cluster_vectors(decode_vectors(vectors), thresholds.linkage), thresholds)
    sample = np.linspace(0, len(vectors) - 1, _BLOCK_SIZE).astype(np.int64)
    sums, sizes = cluster_vectors(decode_vectors(vectors[sample]), thresholds.linkage)
    sums = sums[(sizes > 1) | (sizes == sizes.max())]
    closest, similarities = _find_closest(vectors, normalize_rows(sums))
    is_matched = similarities >= thresholds.closest
    parts = [_sum_clusters(vectors, np.where(is_matched, closest, -1), len(sums))]
    # Opinions on a claim that the sample lacks have the same closest centroid, so this order keeps them in one block.
    remaining = np.flatnonzero(~is_matched)
    remaining = remaining[np.argsort(closest[remaining], kind="stable")]
    for start in range(0, len(remaining), _BLOCK_SIZE):
        block = decode_vectors(vectors[remaining[start : start + _BLOCK_SIZE]])
        parts.append(cluster_vectors(block, thresholds.linkage))
    sums, sizes = map(np.concatenate, zip(*parts, strict=True))
    largest = np.argsort(-sizes, kind="stable")[:MAX_CLUSTER_COUNT]
    return _merge_duplicates(sums[largest], sizes[largest], thresholds)


def assign_opinions(vectors: np.ndarray, centroids: np.ndarray, thresholds: Thresholds) -> Assignments:
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
    for start in range(0, len(vectors) if len(centroids) else 0, _BLOCK_SIZE):
        similarities = decode_vectors(vectors[start : start + _BLOCK_SIZE]) @ centroids.T
        opinions, clusters = np.nonzero(similarities >= thresholds.find_minimums(similarities))
        parts.append((opinions + start, clusters, similarities[opinions, clusters]))
    return Assignments(*map(np.concatenate, zip(*parts, strict=True)))


def compute_contrast_minimums(vectors: np.ndarray, centroids: np.ndarray, assignments: Assignments) -> np.ndarray:
    """For each centroid, the cosine from which a match is clearly closer to it than the unmatched `vectors` are.

    All opinions on a mouse are similar, since they name it. A cluster that shares only that loses most of its matches.
    """
    total = _sum_clusters(vectors, np.zeros(len(vectors), np.int64), 1)[0][0]
    matched_sums = np.bincount(assignments.clusters, assignments.similarities, len(centroids))
    unmatched_counts = len(vectors) - np.bincount(assignments.clusters, minlength=len(centroids))
    means = (centroids @ total - matched_sums) / (unmatched_counts + _PRIOR_COUNT)
    return np.asarray(1 - MAX_RELATIVE_DISTANCE * (1 - means))


def _find_closest(vectors: np.ndarray, centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    closest, best = np.empty(len(vectors), np.int64), np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        similarities = decode_vectors(vectors[block]) @ centroids.T
        closest[block], best[block] = similarities.argmax(1), similarities.max(1)
    return closest, best


def _sum_clusters(vectors: np.ndarray, labels: np.ndarray, cluster_count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `cluster_vectors`, for known `labels`. A label of -1 is in no cluster."""
    sums = np.zeros((cluster_count + 1, VECTOR_WIDTH), np.float32)
    for start in range(0, len(vectors), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        sums += sum_rows(decode_vectors(vectors[block]), labels[block] % len(sums), len(sums))
    return sums[:-1], np.bincount(labels[labels >= 0], minlength=cluster_count)


def _merge_duplicates(sums: np.ndarray, sizes: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Each cluster joins the closest larger one that says the same, until no two do.

    The centroid of a few opinions is noisy, so the threshold falls from `duplicate` to `closest` for a single one.
    """
    while True:
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        sums, sizes = sums[order], sizes[order]
        centroids = normalize_rows(sums)
        required = thresholds.duplicate - (thresholds.duplicate - thresholds.closest) / np.sqrt(sizes)
        # Linkage has already kept single opinions apart from each other.
        similarities = np.tril(centroids @ centroids.T, -1) * (sizes > 1)
        duplicates = np.flatnonzero(similarities.max(1, initial=0) >= required)
        if not len(duplicates):
            return centroids
        for index in duplicates:
            target = (similarities[index] * (sizes > 0)).argmax()
            if similarities[index, target] >= required[index] and sizes[target]:
                sums[target] += sums[index]
                sizes[target], sizes[index] = sizes[target] + sizes[index], 0
