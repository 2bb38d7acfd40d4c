import pytest

from facetsum.config.opinions import TASKS
from facetsum.opinions.readers import read_labelled_sentences
from facetsum.opinions.scoring import score_task, score_tasks
from facetsum.opinions.triples import LabelledSentence, Opinion

SOUP, STEW = Opinion("soup", "food", "positive"), Opinion("stew", "food", "positive")
SLOW = Opinion(None, "service", "negative")
EXPECTED = [LabelledSentence("a", (SOUP, STEW)), LabelledSentence("b", (SLOW,)), LabelledSentence("c")]
PREDICTED = [[SOUP, Opinion("soup", "food", "positive", 3, 7, 0.5)], [SLOW], [STEW]]


def test_each_sentence_is_scored_as_a_set_of_the_task_elements():
    triples = score_task(EXPECTED, PREDICTED, "TASD")
    assert (triples.gold, triples.predicted, triples.precision, triples.f1, triples.accuracy) == (3, 2, 100, 80, 50)
    categories = score_task(EXPECTED, PREDICTED, "AD")
    assert (categories.gold, categories.f1, categories.accuracy) == (2, 100, 100)


def test_implicit_targets_can_be_excluded():
    assert score_task(EXPECTED, PREDICTED, "TASD", include_implicit=False).f1 == pytest.approx(200 / 3)


def test_a_prediction_for_an_opinionless_sentence_lowers_precision():
    result = score_task(EXPECTED, PREDICTED, "AD", subset="all")
    assert (result.precision, result.recall) == pytest.approx((200 / 3, 100))
    assert result.macro_f1 == pytest.approx((200 / 3 + 100) / 2)


def test_no_predictions_score_zero():
    assert {result.f1 for result in score_tasks(EXPECTED, [[], [], []], TASKS)} == {0}


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("semeval15_rest/ABSA15_Restaurants_Test.xml", [775, 542, 842, 789, 782, 559, 845]),
        ("semeval16_rest/EN_REST_SB1_TEST.xml.gold", [743, 612, 856, 751, 826, 623, 859]),
        ("tasd_rest16/test.txt", [743, 612, 856, 751, 826, 623, 859]),
    ],
)
def test_opinion_counts_match_the_published_ones(shared_data, name, counts):
    sentences = read_labelled_sentences(shared_data / "absa" / name)
    columns = zip(["AD", "TD", "TAD", "ASD", "TSD", "TSD", "TASD"], [1, 0, 1, 1, 1, 0, 1], strict=True)
    results = [score_task(sentences, [sentence.opinions for sentence in sentences], *column) for column in columns]
    assert [result.gold for result in results] == counts
    assert {result.f1 for result in results} == {100}
