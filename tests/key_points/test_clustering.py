import numpy as np
import pytest

from facetsum.config.key_points import KeyPointSettings
from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import encode_vectors, normalize_rows, view_vectors
from facetsum.key_points import clustering
from facetsum.key_points.clustering import Thresholds, assign_opinions, find_centroids

THRESHOLDS = Thresholds.from_min_similarity(KeyPointSettings().min_similarity)


@pytest.fixture(params=[2_000, 60], ids=["one block", "several blocks"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(clustering, "_BLOCK_SIZE", request.param)


def quantize_vectors(vectors):
    return view_vectors(encode_vectors(normalize_rows(vectors)))


def test_separate_claims_are_recovered_whatever_their_size(block_size):
    generator, sizes = np.random.default_rng(0), [300, 100, 30, 4, 3, 2, 1, 1]
    labels = generator.permutation(np.repeat(np.arange(len(sizes)), sizes))
    claims = generator.normal(size=(len(sizes), VECTOR_WIDTH))
    vectors = quantize_vectors(claims[labels] + 0.25 * generator.normal(size=(len(labels), VECTOR_WIDTH)))
    centroids = find_centroids(vectors, THRESHOLDS)
    found = assign_opinions(vectors, centroids, THRESHOLDS)
    assert found.opinions.tolist() == list(range(len(labels)))
    assert len(set(zip(found.clusters, labels, strict=True))) == len(centroids) == len(sizes)


@pytest.mark.parametrize("seed", range(3))
def test_no_two_centroids_are_duplicates_in_overlapping_data(block_size, seed):
    generator = np.random.default_rng(seed)
    vectors = quantize_vectors(generator.normal(size=(400, 6)) @ generator.normal(size=(6, VECTOR_WIDTH)))
    centroids = find_centroids(vectors, THRESHOLDS)
    assert len(centroids) > 1 and np.linalg.norm(centroids, axis=1) == pytest.approx(1, abs=1e-4)
    assert np.tril(centroids @ centroids.T, -1).max() < THRESHOLDS.duplicate
    assert assign_opinions(vectors, centroids, THRESHOLDS).similarities.min() >= THRESHOLDS.closest


@pytest.mark.parametrize("count", [0, 1, 2, 200])
def test_identical_opinions_form_one_cluster(block_size, count):
    vectors = quantize_vectors(np.ones((count, VECTOR_WIDTH)))
    centroids = find_centroids(vectors, THRESHOLDS)
    assert len(centroids) == min(count, 1)
    assert assign_opinions(vectors, centroids, THRESHOLDS).clusters.tolist() == [0] * count
