import pytest

from facetsum.opinions.targets import TargetFinder

CORPUS = ["The bed was soft.", "The front desk is open.", "It was late.", "We spent a night there."] * 10


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("A lumpy bed for one night", "bed"),
        ("Rude Front Desk!", "Front Desk"),
        ("the bed was next to the desk", "bed"),
        ("It was a long night.", None),
        ("", None),
    ],
)
def test_the_target_is_a_frequent_subject_of_the_corpus(clause, expected):
    span = TargetFinder(CORPUS).find_target(clause)
    assert (span and clause[slice(*span)]) == expected


def test_a_corpus_without_subjects_gives_implicit_targets():
    assert TargetFinder(["Great!"]).find_target("The bed was soft.") is None
