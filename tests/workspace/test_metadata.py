import pytest

from facetsum.workspace.metadata import ComparisonMetadata


@pytest.mark.parametrize(
    ("loss", "accepted", "expected"),
    [(0.9, 90, True), (0.9, 89, False), (1.0, 99, False)],
)
def test_a_better_summarizer_has_a_lower_loss_and_no_fewer_accepted_sentences(loss, accepted, expected):
    comparison = ComparisonMetadata(pairs=10, losses={"new": loss, "old": 1.0}, accepted={"new": accepted, "old": 90})
    assert comparison.is_better("new", "old") is expected
