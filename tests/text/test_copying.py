from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import _lcs_table

from facetsum.text.copying import compute_lcs_length, is_near_copy

WORDS = st.lists(st.integers(0, 4), max_size=80)


@settings(derandomize=True)
@given(WORDS, WORDS)
def test_common_length_equals_the_reference_implementation(a, b):
    assert compute_lcs_length(a, b) == _lcs_table(a, b)[-1][-1]


def test_one_word_in_ten_may_differ():
    ten = list("abcdefghij")
    assert is_near_copy(ten, [*ten[:9], "x"])
    assert not is_near_copy(ten[:9], [*ten[:8], "x"])
    assert not is_near_copy(ten, ten[::-1])
    assert not is_near_copy(ten[:5], ten)
    assert not is_near_copy([], [])
