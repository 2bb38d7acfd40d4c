import re
from datetime import date, datetime

import pandas as pd
import pytest

from facetsum.errors import InputError
from facetsum.ingest.filters import ReviewFilter, check_filter
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews

KEPT = ("App Version", "country")
FIELDS = ("id", "date", "rating", *KEPT)
ROWS = [
    ("a", "2024-01-31", 1, "1.2", "US"),
    ("b", "2024-02-01", 4.3, "1.2.1", "us"),
    ("c", "2024-03-01", 5, "1.3", "Österreich"),
    ("d", None, None, "1x2", None),
]


@pytest.fixture(scope="module")
def reviews():
    records = [dict(zip(FIELDS, row, strict=True)) | {"text": f"It works, {row[0]}."} for row in ROWS]
    return read_reviews(records, Columns(keep=KEPT))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "abcd"),
        ({"where": None}, "abcd"),
        ({"from_date": "2024-02-01"}, "bc"),
        ({"from_date": datetime(2024, 1, 31, 12), "to_date": date(2024, 2, 1)}, "ab"),
        *(({"to_date": month}, "ab") for month in ("2024-02", "2024.2", "02/2024", "February 2024", "Feb. 2024")),
        ({"where": "date=2024"}, "abc"),
        ({"where": "date>2024-02"}, "c"),
        ({"min_rating": 4.3, "max_rating": 4.3}, "b"),
        ({"where": ["rating=1", "Rating = 5"]}, "ac"),
        ({"where": ["rating!=1", "date<2024-03-01"]}, "b"),
        ({"where": "app_version=1.2"}, "a"),
        ({"where": "appversion=1.2*"}, "ab"),
        ({"where": {"App Version": [1.2, 1.3], "COUNTRY": "us"}}, "a"),
        ({"where": "country=österreich"}, "c"),
        ({"where": "country!=US"}, "cd"),
        ({"where": {"country": None}}, "d"),
        ({"where": "country!="}, "abc"),
    ],
)
def test_conditions_select_reviews(reviews, arguments, expected):
    filters = ReviewFilter(**arguments)
    check_filter(filters, [reviews[:2], reviews[2:], reviews[:0]], KEPT)
    assert "".join(filters.select_reviews(reviews)["review_id"].to_pylist()) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"from_date": "1/2/2024"}, "YYYY-MM-DD"),
        ({"to_date": pd.NaT}, '"NaT" is not a date'),
        ({"where": {"date": pd.NaT}}, '"NaT" is not a date'),
        ({"where": 5}, "is not NAME=VALUE"),
        ({"min_rating": float("nan")}, "not a number"),
        ({"where": "country"}, "is not NAME=VALUE"),
        ({"where": "country>A"}, "takes = or !="),
        ({"where": {"country": []}}, "empty list"),
        ({"where": "device=Pixel"}, "facetsum refresh --keep-column 'device'"),
        ({"where": ["country=US", "country=UK"]}, "No review has country=UK. Its values are 'US' (1), 'us' (1), "),
        ({"min_rating": 4, "max_rating": 2}, "None of the 4 reviews passes the filter rating>=4, rating<=2."),
    ],
)
def test_an_unusable_filter_is_explained(reviews, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        check_filter(ReviewFilter(**arguments), [reviews], KEPT)


def test_reviews_without_a_date_or_a_rating_are_reported(reviews, caplog):
    check_filter(ReviewFilter(to_date="2024-12-31"), [reviews], KEPT)
    assert caplog.messages == ["1 of 4 reviews have no date, and are excluded."]
    with pytest.raises(InputError, match=r"No review has a rating.*--rating-column"):
        check_filter(ReviewFilter(max_rating=2), [reviews[3:]], KEPT)
