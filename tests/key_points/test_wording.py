import polars as pl
import pytest

from facetsum.config.composition import WORDING_RULES
from facetsum.key_points.wording import rank_matches
from facetsum.text.grammar import is_plain_statement


def rank_texts(*groups):
    rows = [
        {"group": index, "text": text, "sentence": text, "similarity": 0.9, "clarity": 0.5}
        for index, texts in enumerate(groups)
        for text in texts
    ]
    schema = {"group": int, "text": str, "sentence": str, "similarity": float, "clarity": float}
    return rank_matches(pl.DataFrame(rows, schema), ["group"])["text"].to_list()


def test_the_best_wording_has_the_details_that_other_matches_share():
    expected = "The hotel is a short walk to Pike Place Market"
    texts = ["The location is good", "short walk to Pike Place Market", "We had a short walk to Pike Place", expected]
    assert rank_texts(texts)[0] == expected


def test_a_name_that_a_minority_of_the_matches_share_outranks_the_typical_wording():
    expected = "The food at Tulio was great"
    texts = ["The food was great"] * 8 + [
        expected,
        "great food at Tulio",
        "loved Tulio",
        "we enjoyed Tulio",
        "Tulio is a gem",
    ]
    assert rank_texts(texts)[0] == expected


def test_a_detail_of_one_review_lowers_the_rank_whatever_other_key_points_say():
    detailed = "The shuttle was free and had bottled water"
    assert rank_texts([detailed, "The shuttle was free", "free shuttle"], [detailed] * 3)[0] == "The shuttle was free"


@pytest.mark.parametrize("count", [0, 1, 2 * WORDING_RULES.max_compared_count])
def test_ranking_keeps_every_match(count):
    texts = [f"room {index}" if index else "👍" for index in range(count)]
    assert sorted(rank_texts(texts)) == sorted(texts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The staff were friendly and helpful.", True),
        ("there is no fridge in the room", True),
        ("The airport shuttle runs every 15 minutes", True),
        ("The app doesn’t sync!", True),
        ("friendly staff", False),
        ("Our room was quiet.", False),
        ("It was too small.", False),
        ("Always had clean towels", False),
        ("see if you can get upgraded", False),
        ("The location is not", False),
        ("The bed was soft (too soft", False),
        ("The bed was AWFUL", False),
        ("The bed was " + "very " * 20 + "soft", False),
        ("Parking is expensive", True),
        ("The view of the bay was incredible", True),
        ("yummy the tea was good", False),
        ("far does what it says", False),
        ("The only drawback is the noise", False),
        ("You have to wait", False),
        ("", False),
    ],
)
def test_a_plain_statement_is_a_complete_clause_in_the_third_person(text, expected):
    assert pl.select(is_plain_statement(pl.lit(text))).item() == expected


def test_a_detail_of_a_small_share_of_the_matches_does_not_take_their_count():
    texts = ["The app crashes"] * 40 + ["The app crashes on the Redmi Note"] * 5
    assert rank_texts(texts)[0] == "The app crashes"
