import numpy as np
import pytest

from facetsum.opinions.calibration import Calibration, Candidate, create_candidates
from facetsum.opinions.triples import Opinion


def test_calibration_recovers_the_accuracy_of_overstated_confidences():
    rng = np.random.default_rng(0)
    scores = rng.uniform(size=4000)
    calibration = Calibration.fit(list(map(Candidate, scores)), (rng.uniform(size=4000) < scores**2).tolist())
    probabilities = calibration.compute_probabilities([Candidate(0.3), Candidate(0.6), Candidate(0.9)])
    assert probabilities == pytest.approx([0.09, 0.36, 0.81], abs=0.03)


def test_calibration_without_data_is_the_identity():
    assert Calibration.fit([], []).compute_probabilities([Candidate(0.7, "negative", 1, 1)]) == pytest.approx([0.7])


def test_calibration_never_reverses_the_ranking():
    candidates = [Candidate(0.1), Candidate(0.9)]
    low, high = Calibration.fit(candidates * 100, [True, False] * 100).compute_probabilities(candidates)
    assert low <= high


def test_calibration_learns_the_sentiment_of_polarities_with_any_names():
    candidates = [Candidate(0.5, polarity, 1, sentiment) for polarity in ("up", "down") for sentiment in (1, -1)]
    calibration = Calibration.fit(candidates * 50, [True, False, False, True] * 50)
    assert calibration.compute_probabilities(candidates) == pytest.approx([1, 0, 0, 1], abs=0.1)


def test_a_candidate_has_the_sentiment_of_its_targets_clause():
    text = "The soup was delicious, but the waiter was very rude."
    soup, waiter = (Opinion(target, start=text.index(target), confidence=0.8) for target in ("soup", "waiter"))
    praised, criticized = create_candidates(["We left.", text], [[], [soup, waiter]])
    assert praised.sentiment > 0.5 and criticized.sentiment < -0.5


def test_an_opinion_in_narration_is_dropped_at_a_score_that_keeps_a_complaint():
    texts = ["We went there on Friday with two friends.", "...", "The soup was cold and tasteless."]
    opinions = [[Opinion(polarity="negative", confidence=0.5)], [], [Opinion(polarity="negative", confidence=0.5)]]
    assert list(map(len, Calibration(strength_slope=1).select_opinions(texts, opinions, 0.4))) == [0, 0, 1]
    assert Calibration().select_opinions(texts, opinions, 0.4) == opinions
    assert Calibration().select_opinions([], [], 0.4) == []
