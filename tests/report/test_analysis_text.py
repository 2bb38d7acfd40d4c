"""The plain text of analyses."""

from facetsum.report.analysis_text import iter_change_lines, iter_effect_lines


def test_effect_that_rounds_to_zero_has_no_minus_sign():
    row = {"entity_id": "inn", "mean_rating": 4.0, "rated_review_count": 40, "rated_support": 4}
    row |= {"text": "The room is small.", "kind": "complaint", "alert": None}
    row |= {"total_effect": -0.0001, "points_lost": -0.001, "points_lost_low": -0.004, "points_lost_high": 0.5}
    _, _, (_, line), _ = iter_effect_lines([row])
    assert "-" not in line
    assert "0.00 (0.00 to 0.50)" in line


def test_a_period_of_one_review_is_singular():
    row = {"entity_id": "inn", "since": "2024-01-01", "before_review_count": 1, "after_review_count": 1_000}
    assert next(iter_change_lines([row])) == ("heading", "inn (1 review before 2024-01-01, 1,000 from then on)")
