import numpy as np
import pytest

from facetsum.judgement.tables import judge_sentences
from facetsum.judgement.verifier import Verifier
from facetsum.key_points import statements
from facetsum.key_points.spans import read_spans
from facetsum.key_points.statements import StatementMatcher

REVIEWS = [
    "Our waiter ignored us and was rude.",
    "The staff were very kind, but the soup was bland.",
    "The service was terrible.",
    "The pasta had no flavour at all.",
    "We parked behind the building.",
]


@pytest.fixture(params=[False, True], ids=["unverified", "verified"])
def get_review_ids(request):
    def get_review_ids(statement, sentences=REVIEWS):
        (row,) = StatementMatcher([statement], request.param).count_reviews(judge_sentences(sentences))
        return row["review_ids"]

    return get_review_ids


def test_a_broad_statement_counts_a_case_that_shares_no_word(get_review_ids):
    assert get_review_ids("Poor service.", ["Nobody came to take our order.", "The parking is poor."]) == ["0"]


def test_a_broad_statement_counts_all_its_specific_cases(get_review_ids):
    assert get_review_ids("Poor service.") == ["0", "2"]
    assert get_review_ids("The food is bad.") == ["1", "3"]


def test_a_specific_statement_does_not_count_the_broad_claim(get_review_ids):
    assert get_review_ids("The soup is too salty.", ["The soup was far too salty.", "The food was bad."]) == ["0"]


def test_an_opposite_is_not_counted(get_review_ids):
    assert get_review_ids("The staff are friendly.") == ["1"]


@pytest.mark.parametrize("clause_count", [1, 2, 4])
def test_the_block_size_does_not_change_the_counts(monkeypatch, clause_count):
    matcher, clauses = StatementMatcher(["Poor service.", "Kind staff, but bland food."]), judge_sentences(REVIEWS)
    expected = matcher.count_reviews(clauses)
    monkeypatch.setattr(statements, "_CLAUSES_PER_BLOCK", clause_count)
    assert matcher.count_reviews(clauses) == expected


def test_selected_spans_equal_those_of_the_whole_table():
    clauses = judge_sentences(REVIEWS)
    spans = read_spans(clauses)
    assert read_spans(clauses, spans["row"].to_numpy()[1::2]).equals(spans[1::2])


@pytest.mark.parametrize(("verifier_logit", "expected"), [(20, ["0", "1", "2", "3"]), (-20, [])])
def test_the_verifier_decides_the_uncertain_reviews_from_whole_sentences(monkeypatch, verifier_logit, expected):
    read_pairs = []

    def score_pairs(_, pairs):
        read_pairs.extend(pairs)
        return np.full(len(pairs), verifier_logit, np.float32)

    monkeypatch.setattr(Verifier, "score_pairs", score_pairs)
    monkeypatch.setattr(statements, "UNCERTAIN_LOGITS", (statements.MIN_LOGIT, statements.MAX_LOGIT + 1))
    (row,) = StatementMatcher(["Poor service."], verify=True).count_reviews(judge_sentences(REVIEWS[:4]))
    assert row["review_ids"] == expected
    assert read_pairs == [("Poor service.", text) for text in REVIEWS[:4]]
