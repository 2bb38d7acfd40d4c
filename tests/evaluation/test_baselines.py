import numpy as np
import pytest

from facetsum.aspects.domain import Domain
from facetsum.evaluation import baselines

DOMAIN = Domain({"service": ["staff"], "food": ["breakfast"], "building": ["pool"]})


def test_centrality_equals_pagerank_on_the_dense_graph():
    embeddings = np.random.default_rng(0).normal(size=(30, 5))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    edges = (1 + embeddings @ embeddings.T) / 2
    expected = np.linalg.solve(np.eye(30) - 0.85 * edges / edges.sum(axis=0), np.full(30, 0.15))
    assert baselines.compute_centrality(embeddings) == pytest.approx(expected)


def test_centroid_selects_a_typical_review_and_oracle_the_closest_to_the_references(reviews, encoder):
    assert "staff" in baselines.centroid(reviews, encoder)["inn", "general"]
    references = {("inn", "general"): ["A kite in Peru."], ("lodge", "food"): ["Stale."]}
    assert baselines.oracle(reviews, references) == {("inn", "general"): "My cousin once flew a kite in Peru."}


def test_lexrank_filters_by_seed_similarity(reviews, encoder, monkeypatch):
    monkeypatch.setattr(baselines, "MAX_INPUT_TOKENS", 8)
    summaries = baselines.lexrank(reviews, DOMAIN, encoder)
    assert len(summaries) == 8
    assert "breakfast" in summaries["lodge", "food"]
    assert "breakfast" not in summaries["lodge", "service"]
    assert summaries["inn", "general"].endswith("Peru.")


def test_acesum_ext_respects_its_word_budget_and_omits_the_outlier(encoder):
    sentences = [f"The staff at the desk were {word} to us all week." for word in ("kind", "nice", "polite")]
    summaries = baselines.acesum_ext({("a", "service"): ["I like kites.", *sentences], ("a", "food"): []}, encoder)
    assert summaries["a", "service"].count("staff") == 2
    assert "kites" not in summaries["a", "service"]
    assert summaries["a", "food"] == ""


def test_fixed_text_is_the_same_for_every_entity(reviews):
    summaries = baselines.fixed_text(reviews, DOMAIN)
    assert all(summaries["inn", aspect] == summaries["lodge", aspect] for aspect in [*DOMAIN.names, "general"])
    assert "staff" in summaries["inn", "service"]
    assert summaries["inn", "building"] == ""
