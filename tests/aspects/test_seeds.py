import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_texts, mask_seed_words
from facetsum.text.words import split_words

DOMAIN = Domain({"rooms": ["bed"], "service": ["front desk", "check-in"]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The BEDS were soft.", [True, False]),
        ("A bedbug!", [False, False]),
        ("Both front desks had a bed.", [True, True]),
        ("A desk at the front.", [False, False]),
        ("At the front, desk lamps.", [False, False]),
        ("We checked in late.", [False, True]),
        ("", [False, False]),
    ],
)
def test_seeds_match_whole_words_phrases_and_inflections(text, expected):
    assert mask_seed_texts([text], DOMAIN).tolist() == [expected]


def test_inflections_can_be_disabled():
    assert mask_seed_texts(["beds", "bed"], DOMAIN, inflections=False)[:, 0].tolist() == [False, True]


def test_every_word_of_a_phrase_is_marked():
    assert mask_seed_words(*split_words(["the front desk clerk"]), DOMAIN)[:, 1].tolist() == [False, True, True, False]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["front", "desk", "bed", "the"]), max_size=4).map(" ".join), max_size=6))
def test_matching_agrees_with_a_search_of_each_text_alone(texts):
    assert mask_seed_texts(texts, DOMAIN).tolist() == [["bed" in text, "front desk" in text] for text in texts]
