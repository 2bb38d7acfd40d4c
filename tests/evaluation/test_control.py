import numpy as np
import pytest

from facetsum.aspects.domain import Domain, load_domain
from facetsum.aspects.seeds import mask_seed_texts
from facetsum.evaluation.control import AspectJudge, classify_coverage, control_shares
from facetsum.evaluation.labels import SentenceLabels


def test_coverage_is_classified_per_summary():
    nouns = ["staff", "breakfast", "bed"]
    texts = [f"The {noun} was {word}." for word in ("good", "bad", "fine", "awful") for noun in nouns]
    expected = np.tile(np.eye(3, dtype=bool), (4, 1))
    domain = Domain({"service": ["unused"], "food": ["unused"], "rooms": ["unused"]})
    judge = AspectJudge(SentenceLabels(domain, texts, expected, np.zeros(expected.shape)), epochs=15)
    summaries = {
        ("a", "food"): "The breakfast was great.",
        ("b", "food"): "The breakfast was great. The bed was soft.",
        ("c", "food"): "The bed was soft.",
        ("d", "food"): "",
        ("e", "food + rooms"): "The bed was soft.",
        ("f", "food + rooms"): "The bed was soft. The breakfast was great.",
        ("a", "general"): "The bed was soft.",
    }
    assert list(classify_coverage(summaries, judge).values()) == ["exact", "extra", "none", "none", "missing", "exact"]
    assert control_shares(summaries, judge) == pytest.approx(
        {"exact": 100 / 3, "extra": 100 / 6, "missing": 100 / 6, "none": 100 / 3}
    )


def test_lenient_ignores_only_aspects_implied_in_the_same_sentence():
    class SeedJudge:
        domain = load_domain("hotels")

        def predict(self, sentences):
            return mask_seed_texts(sentences, self.domain)

    summaries = {
        ("a", "cleanliness"): "The room was clean.",
        ("b", "cleanliness"): "It was clean. The room was big.",
        ("c", "rooms"): "The room was clean.",
        ("d", "cleanliness + rooms"): "The room was clean.",
    }
    assert list(classify_coverage(summaries, SeedJudge()).values()) == ["extra", "extra", "extra", "exact"]
    assert list(classify_coverage(summaries, SeedJudge(), lenient=True).values()) == [
        "exact",
        "extra",
        "extra",
        "exact",
    ]
