import pyarrow as pa
import pytest

from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import encode_vectors
from facetsum.summarizer.checks import find_faults, find_wording_fault


def create_quotes(opinions):
    return [{"review_id": "r", "text": text, "start": 0, "end": len(text)} for text in opinions.split(" | ")]


@pytest.mark.parametrize(
    ("opinions", "sentence", "expected"),
    [
        ("our room was really clean | very clean rooms", "The room is clean.", None),
        ("the room wasn't very clean", "The room is not clean.", None),
        ("No irons in the room", "The room has no iron.", None),
        ("there was no storage", "It lacks storage.", None),
        ("the room was not clean", "The room is clean.", "negation"),
        ("the room was not big, but clean", "The room is not clean.", "negation"),
        ("some rooms are dirty", "All rooms are dirty.", "quantifier"),
        ("some of the rooms are dirty", "The rooms are dirty.", "quantifier"),
        ("some rooms are dirty | dirty room", "The rooms are dirty.", None),
        ("it crashes", "It always crashes.", "quantifier"),
        ("it is near the beach", "It is on the beach.", "preposition"),
        ("close to the beach", "It is on the beach.", "preposition"),
        ("close to the beach", "It is near the beach.", None),
        ("lunch was under $20", "Lunch is over $20.", "preposition"),
        ("lunch was under $20", "Lunch is $20.", "preposition"),
        ("lunch was less than $20", "Lunch is more than $20.", "preposition"),
        ("lunch was under $20", "Lunch is under $20.", None),
        ("it was −5 degrees inside", "It is 5 degrees inside.", "number"),
        ("it was -5 degrees inside", "It is 5 degrees inside.", "number"),
        ("they charge ₹500 extra", "It costs 500 extra.", "number"),
        ("they charge ₹500 extra", "It costs $500 extra.", "number"),
        ("setup took <5 minutes", "Setup takes (5 minutes.", "number"),
        ("setup took < 5 minutes", "Setup takes 5 minutes.", "number"),
        ("setup took 5 minutes", "Setup takes 15 minutes.", "number"),
        ("setup took 5 minutes", "Setup takes 5 hours.", "number"),
        ("a 5 minute walk | 5 minutes on foot", "It is a 5-minute walk.", None),
        ("parking is $45 | parking is expensive", "Parking is $45.", "number"),
        ("close to pike place", "It is close to Pike Place.", None),
        ("close to the market", "It is close to Pike Place.", "name"),
    ],
)
def test_a_sentence_keeps_the_words_on_which_its_claim_depends(opinions, sentence, expected):
    assert find_wording_fault(sentence, create_quotes(opinions)) == expected


def test_a_sentence_must_be_well_formed_and_have_its_key_points_meaning():
    expected = {
        "The room is dirty.": None,
        "": "form",
        "The room is": "form",
        "the room is dirty.": "form",
        "Our room is dirty.": "form",
        "The room is dirty and dirty.": "form",
        "The room is dirty. It is bad.": "form",
        "The room is spotless.": "polarity",
        "The shuttle is late.": "meaning",
    }
    opinion, count = "The room was dirty", len(expected)
    vectors = encode_vectors(load_clause_model().judge([opinion] * count, split=False).vectors)
    table = pa.table({"kind": ["complaint"] * count, "evidence": [create_quotes(opinion)] * count, "vector": vectors})
    assert dict(zip(expected, find_faults(list(expected), table), strict=True)) == expected
    assert find_faults([""], table[:1]) == ["form"]
