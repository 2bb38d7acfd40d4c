import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.text.sentences import MAX_CHARACTERS, MAX_WORDS, split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "The room was clean. |The bed was soft!",
        "We met Dr. Lee near St. Mark's at 5.30 in the morning.",
        "Nothing was cleaned.|they did not care.",
        "I booked on example.com and paid there.",
        "Pros\n|quiet room\n|good coffee",
        "The room that they gave us on the second night faced the\nstreet and was loud.\n|We moved.",
        "The room that they gave us on the second night was loud\n\n|no one cared",
        "Great value |We stayed for a week.",
        "Lovely old building |I came for a wedding.",
        "We ate at The Ivy and loved it.",
        "Last year I stayed here twice.",
        "The best hotel I have seen.",
        "Lovely garden and kind staff |Breakfast was cold |We walked to Central Station in ten minutes",
    ],
)
def test_sentence_boundaries(marked):
    assert split_sentences([marked.replace("|", "")]) == [[part.strip() for part in marked.split("|")]]


def test_text_without_words_has_no_sentences():
    assert split_sentences(["", " \n", "----"]) == [[], [], []]


def test_a_run_on_is_split_between_clauses():
    first = "the room was large and bright with a view over " + "the old town and " * 7 + "the harbour,"
    second = "but the lift was broken for " + "one day after another and " * 6 + "nobody came"
    assert split_sentences([f"{first} {second}"]) == [[first, second]]


@pytest.mark.parametrize("unit", ["word ", "a\n", '"no. ', "(so ", "Ab ", "go The ", "x\t"])
def test_long_texts_give_short_sentences_and_keep_every_word(unit):
    text = unit * 10_000
    (sentences,) = split_sentences([text])
    assert max(len(sentence.split()) for sentence in sentences) <= MAX_WORDS
    assert " ".join(sentences).split() == text.split()


FRAGMENTS = [
    "The ",
    "room ",
    "I ",
    "was ",
    "nice",
    ". ",
    ".",
    "!",
    "\n",
    "\r\n",
    '"',
    "(",
    ")",
    "é",
    "😀",
    " ",
    "so " * 40,
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=60).map("".join))
def test_sentences_are_ordered_substrings_that_lose_no_word(text):
    (sentences,) = split_sentences([text])
    end = 0
    for sentence in sentences:
        assert sentence == sentence.strip()
        assert 0 < len(sentence.split()) <= MAX_WORDS
        end = text.index(sentence, end) + len(sentence)
    assert re.findall(r"[^\W_]", "".join(sentences)) == re.findall(r"[^\W_]", text)


@pytest.mark.parametrize("text", ["The room was " + "bed-" * 25_000, ("x" * 900 + " ") * 50], ids=["word", "words"])
def test_sentences_have_a_character_limit(text):
    (sentences,) = split_sentences([text])
    assert max(map(len, sentences)) <= MAX_CHARACTERS
    assert "".join(sentences).replace(" ", "") == text.replace(" ", "")
