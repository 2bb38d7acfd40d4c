import pytest

from facetsum.evaluation.faithfulness import detect_quoted_sentences, has_stutter


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Clean and clean.", True),
        ("It is quiet and very quiet.", True),
        ("The unclean and clean rooms.", False),
        ("The bed and bedding.", False),
    ],
)
def test_stutter_is_a_word_repeated_after_and(text, expected):
    assert has_stutter(text) is expected


def test_quote_detection_ignores_case_and_punctuation_and_other_entities():
    sources = {"a": ["Well, the pool on the roof was warm all year round!"], "b": ["Noisy bar."]}
    sentences = ["the pool on the roof was warm all year round .", "The pool was warm.", "Noisy bar."]
    assert detect_quoted_sentences({("a", "general"): sentences}, sources) == {("a", "general"): [True, False, False]}
