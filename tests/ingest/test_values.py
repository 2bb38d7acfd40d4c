from datetime import date

import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest import rows
from facetsum.ingest.dates import parse_date
from facetsum.ingest.pipeline import read_reviews
from facetsum.ingest.ratings import parse_ratings


def build_csv(*cells):
    return "id;text;date\n" + "".join(f"{i};Good;{cell}\n" for i, cell in enumerate(cells))


def test_rating_formats():
    cells = {"4,5": 4.5, "4.0 out of 5 stars": 4, "9/10": 9, "★★★☆☆": 3, "FIVE": 5, "４": 4, "-1": None, "good": None}
    assert parse_ratings(pl.Series(list(cells))).to_list() == list(cells.values())


def test_spellings_of_a_date(write_file, run_ingest):
    cells = [
        "2024-03-05T23:30:00-08:00",
        "2024/3/5",
        "20240305",
        "05.03.2024",
        "5 Mar 2024",
        "Reviewed on March 5, 2024",
    ]
    _, reviews, _ = run_ingest(write_file("a.csv", build_csv(*cells, "1709640000", "1709640000000", "45356")))
    assert [review["date"] for review in reviews] == [date(2024, 3, 5)] * 9


def test_a_cell_that_is_no_date_is_reported_and_the_review_kept(write_file, caplog):
    table = read_reviews(write_file("a.csv", build_csv("3 days ago", "March 5", "2024-02-31", "7", "", "n/a")))
    assert table["date"].null_count == 6
    assert "4 cells hold no readable date" in caplog.text


@pytest.mark.parametrize(
    ("unambiguous_date", "first"), [("25/12/2024", date(2024, 2, 1)), ("12/25/24", date(2024, 1, 2))]
)
def test_a_later_date_determines_the_order(write_file, run_ingest, monkeypatch, unambiguous_date, first):
    monkeypatch.setattr(rows, "BATCH_ROWS", 1)
    assert run_ingest(write_file("a.csv", build_csv("01/02/2024", "", unambiguous_date)))[1][0]["date"] == first


@pytest.mark.parametrize("cells", [["01/02/2024"], ["01/02/2024", "25/12/2024", "12/25/2024"]])
def test_the_order_is_never_guessed(write_file, run_ingest, cells):
    path = write_file("a.csv", build_csv(*cells))
    with pytest.raises(InputError, match="--date-order"):
        run_ingest(path)
    assert run_ingest(path, date_order="mdy")[1][0]["date"] == date(2024, 1, 2)


def test_fractional_ratings():
    cells = {"4½": 4.5, "3 ½ stars": 3.5, "3 1/2": 3.5, "★★★½": 3.5, "½": 0.5, "1/2": 1, "four and a half": 4.5}
    assert parse_ratings(pl.Series(list(cells))).to_list() == list(cells.values())


def test_two_digit_years_are_last_if_that_field_varies_least(read_fields):
    assert read_fields("a.csv", build_csv("25/12/24", "13/01/24"), "date") == [date(2024, 1, 13), date(2024, 12, 25)]
    with pytest.raises(InputError, match="--date-order ymd"):
        read_fields("a.csv", build_csv("24.03.05", "24.03.28"), "date")


@pytest.mark.parametrize(
    "cell",
    [
        *("5. März 2024", "05. Mrz 24", "5 mars 2024 10:30", "5 de marzo de 2024", "5-mrt-2024", "5 marca 2024"),
        *("Di. 05.03.2024", "10:30 05/03/2024", "'05/03/2024", "5.3.2024.", "05/03/2024-10:30", "10:30 2024/03/05"),
        *("05 / 03 / 2024", "05_03_2024"),
    ],
)
def test_day_and_month_are_not_swapped(cell):
    assert parse_date(cell, "dmy") == date(2024, 3, 5)


@pytest.mark.parametrize("cell", ["Q1 2024", "Q3/2024", "Week 12 2024", "240305", "5-7 March 2024", "5 ožujka 2024"])
def test_a_partly_recognized_date_is_none(cell):
    assert parse_date(cell, "dmy") is None


@pytest.mark.parametrize("cell", ["10.30 05/03/2024", "Tue Mar 5 10.30.15 2024"])
def test_a_time_with_dots_is_not_taken_for_the_date(cell):
    assert parse_date(cell, "mdy") is None


def test_a_date_is_not_a_rating():
    cells = dict.fromkeys(["5-Jan", "04. Mai", "2024-05-04 00:00:00", "04/05/2024", "45416"])
    cells |= {
        "4.5/5": 4.5,
        "1-Bad": 1,
        "01. Bad": 1,
        "Poor-2": 2,
        "-1 stars": None,
        "https://example.com/4.1.0/stars-5.svg": 5,
    }
    assert parse_ratings(pl.Series(list(cells))).to_list() == list(cells.values())


@pytest.mark.parametrize(
    "cell",
    [
        *("March 5-7, 2024", "March 5/6, 2024", "March 10-12 2024 10:30", "24-26 March 2024", "March 15-17"),
        *("15 to 17 March", "March 15 to 17", "5.-7. März 2024", "du 5 au 7 mars 2024", "2 nights in March 2024"),
    ],
)
def test_a_range_or_an_unrelated_number_gives_no_date(cell):
    assert parse_date(cell, "dmy") is parse_date(cell, "mdy") is None


@pytest.mark.parametrize(
    "cell",
    [
        "Mar-05-24",
        "05MAR24",
        "5th of March 2024",
        "mar. 05/03/2024",
        "den 5/3 2024",
        "Denmark 2024/03/05",
        "Mar 5 - 10:30 2024",
    ],
)
def test_a_single_date_is_not_taken_for_a_range(cell):
    assert parse_date(cell, "dmy") == date(2024, 3, 5)


def test_a_range_is_reported_and_does_not_determine_the_order(write_file, caplog):
    table = read_reviews(write_file("a.csv", build_csv("March 5-17, 2024", "25/12/2024", "01/02/2024", "NaT")))
    assert table["date"].to_pylist() == [None, date(2024, 12, 25), date(2024, 2, 1), None]
    assert "1 cells hold no readable date" in caplog.text
