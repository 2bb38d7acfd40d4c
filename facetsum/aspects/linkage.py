"""Average-linkage clustering of unit vectors, which both aspects and key points use."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform


def cluster_vectors(vectors: np.ndarray, min_similarity: float) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the size of each cluster. Two clusters join if the mean cosine between them is `min_similarity`.

    Time and memory are quadratic in the number of `vectors`.
    """
    if len(vectors) < 2:
        return vectors, np.ones(len(vectors), np.int64)
    distances = squareform(1 - vectors @ vectors.T, checks=False).clip(0)
    labels = fcluster(linkage(distances, "average"), 1 - min_similarity, "distance") - 1
    return sum_rows(vectors, labels, labels.max() + 1), np.bincount(labels)


def sum_rows(vectors: np.ndarray, labels: np.ndarray, label_count: int) -> np.ndarray:
    """For each label, the sum of its `vectors`. `np.add.at` is many times slower."""
    indices = labels, np.arange(len(labels))
    return np.asarray(csr_array((np.ones(len(labels), np.float32), indices), (label_count, len(labels))) @ vectors)
