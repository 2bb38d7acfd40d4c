"""Cluster opinions by their topic vectors."""

import numpy as np

from facetsum.aspects.linkage import cluster_vectors
from facetsum.judgement.vectors import normalize_rows

MIN_LINKAGE_SIMILARITY = 0.45  # between the opinions of two clusters, on average, to join them
MIN_MEMBER_SIMILARITY = 0.6  # between a clause and the centroid of its cluster
_MAX_CLUSTERED_OPINIONS = 3000  # the cost is quadratic in it


def find_topic_centroids(topics: np.ndarray) -> np.ndarray:
    """The unit centroids of the clusters of `topics`, by average linkage."""
    sample = topics[:: len(topics) // _MAX_CLUSTERED_OPINIONS + 1]
    return normalize_rows(cluster_vectors(sample, MIN_LINKAGE_SIMILARITY)[0])


def assign_topics(topics: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """The index of each topic's nearest centroid, or -1 if none is near."""
    similarities = topics @ centroids.T
    return np.asarray(np.where(similarities.max(1) >= MIN_MEMBER_SIMILARITY, similarities.argmax(1), -1))
