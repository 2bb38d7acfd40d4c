from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.errors import ModelError
from facetsum.opinions.extractor import Extractor
from facetsum.opinions.readers import read_labelled_sentences


@pytest.fixture(scope="module")
def extractor(opinion_model):
    return Extractor(opinion_model)


def test_training_labels_are_extracted_with_offsets_and_confidence(extractor, labelled_file):
    sentences = read_labelled_sentences(labelled_file)
    predicted = extractor.extract([sentence.text for sentence in sentences])
    assert [tuple(replace(o, confidence=None) for o in row) for row in predicted] == [s.opinions for s in sentences]
    assert all(0.5 < opinion.confidence <= 1 for row in predicted for opinion in row)


def test_opinions_below_least_confidence_are_dropped(extractor):
    ((opinion,),) = extractor.extract(["the soup was good."])
    assert extractor.extract(["the soup was good."], least_confidence=opinion.confidence) == [[opinion]]
    assert extractor.extract(["the soup was good."], least_confidence=opinion.confidence + 1e-3) == [[]]


def test_a_long_review_is_not_truncated(extractor):
    review = "the soup was good.\n\n" + "we left.\n\n" * 500 + "the soup was bad."
    (predicted,) = extractor.extract([review])
    assert [(o.polarity, o.start, o.end) for o in predicted] == [("positive", 4, 8), ("negative", 5024, 5028)]


def test_a_sentence_over_the_input_limit_is_not_truncated(extractor):
    text = "-" * 300 + " " * 400 + "the wine was bad."
    assert [(o.target, o.start) for o in extractor.extract([text], split=False)[0]] == [("wine", 704)]


def test_a_text_without_words_has_no_opinion(extractor):
    assert extractor.extract(["", " \n", "?!"]) == [[], [], []]
    assert extractor.extract([]) == []


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(["the soup ", "WINE", " was bad", ". ", "</s>"]) | st.text(max_size=30), max_size=12))
def test_opinions_are_valid_for_any_text(extractor, parts):
    text = "".join(parts)
    for opinion in extractor.extract([text], least_confidence=0)[0]:
        assert opinion.category in ("FOOD", "DRINKS", "SERVICE")
        assert opinion.polarity in ("positive", "negative")
        assert opinion.target is None or text[opinion.start : opinion.end] == opinion.target


def test_a_directory_without_a_codec_is_rejected(tiny_t5):
    with pytest.raises(ModelError, match="is not an opinion model"):
        Extractor(tiny_t5)
