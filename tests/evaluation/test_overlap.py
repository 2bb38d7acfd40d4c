from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from facetsum.errors import InputError
from facetsum.evaluation.overlap import human_scores, paired_bootstrap, score_summaries

SCORER = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
WORDS = ["The", "the", "room", "rooms", "was", "cleaning", "clean,", "café", "it's", "24/7", "!", "\n", "İyi"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)


def compute_expected_rouge(summary, texts, name):
    return 100 * fmean(SCORER.score(text, summary)[name].fmeasure for text in texts)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, min_size=1, max_size=3)), min_size=2, max_size=4))
def test_scores_equal_rouge_score(entities):
    summaries = {(str(index), "rooms"): summary for index, (summary, _) in enumerate(entities)}
    references = {(str(index), "rooms"): texts for index, (_, texts) in enumerate(entities)}
    items = score_summaries(summaries, references | {("0", "food"): ["The room was clean"]})["aspect"].items
    for key, summary in summaries.items():
        expected = [compute_expected_rouge(summary, references[key], name) for name in SCORER.rouge_types]
        other_entities = fmean(
            compute_expected_rouge(summary, texts, "rouge1") for other, texts in references.items() if other != key
        )
        assert items[key] == pytest.approx([*expected, expected[0] - other_entities], abs=1e-9)


def test_a_missing_summary_scores_zero_and_a_single_entity_has_no_lift():
    references = {("a", "food"): ["hot food"], ("b", "food"): ["cold meal"], ("a", "general"): ["a good stay"]}
    scores = score_summaries({("a", "food"): "hot food", ("c", "food"): "not asked for"}, references)
    assert (scores["aspect"].r1, scores["aspect"].lift) == (50, 50)
    assert (scores["general"].r1, scores["general"].lift) == (0, None)


def test_human_scores_exclude_the_scored_reference():
    scores = human_scores({("a", "food"): ["hot food", "hot food", "bad meal"], ("b", "food"): ["only one"]})["aspect"]
    assert list(scores.items) == [("a", "food")]
    assert scores.r1 == pytest.approx(100 / 3)


def test_bootstrap_distinguishes_a_consistent_gain_from_an_outlier():
    references = {(str(index), "general"): ["good food"] for index in range(20)}
    consistent, outlier, baseline = (
        score_summaries(dict.fromkeys(list(references)[:count], "good food"), references)["general"]
        for count in (20, 1, 0)
    )
    assert paired_bootstrap(consistent, baseline, samples=200) == 0
    assert paired_bootstrap(baseline, baseline, samples=200) == 1
    assert paired_bootstrap(outlier, baseline) == pytest.approx(0.95**20, abs=0.02)
    with pytest.raises(InputError, match="same references"):
        paired_bootstrap(consistent, score_summaries({}, {("x", "general"): ["y"]})["general"])
