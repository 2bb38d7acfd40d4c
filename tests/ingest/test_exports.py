"""The exports in files/, read with no options unless a test names one."""

from datetime import date
from operator import itemgetter
from pathlib import Path

import pytest

from facetsum.errors import InputError
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews

FILES = Path(__file__).parent / "files"
DAY = date(2026, 3, 1)
RUDE, BREAKFAST, DIRTY = "The staff were rude.", "The breakfast was delicious.", "The room was dirty."
CLEAN, LOUD, SOFT = "The room was clean.", "The bar was loud.", "The bed was soft."
CRASH, EASY = "It crashes on every launch.", "Booking a room is very easy."

EXPECTED = {
    "outscraper.csv": ("entity_name rating date", [("Example Inn", rating, DAY) for rating in (1, 5, 2)]),
    "trustpilot-company-stars.json": ("text rating", [(RUDE, 1), (BREAKFAST, 5), (DIRTY, 2)]),
    "apify-maps.json": ("entity_name title rating", [("Dirty Duck Rooms", None, 5), ("Dirty Duck Rooms", None, 1)]),
    "judgeme-handle.csv": ("entity_id rating", [("bath-towel", 5), ("tall-mug", 1)]),
    "steam-title-is-game.csv": ("entity_id title", [("Moss Harbour", None), ("Iron Orchard", None)]),
    "trustpilot-domain.csv": ("entity_id", ["alder.example", "birch.example"]),
    "hive": ("entity_id text", [("Mill", CLEAN), ("Mill", SOFT), ("Quay", LOUD)]),
    "mongo-ids.jsonl": ("entity_id date", [("a1", date(2024, 3, 5)), ("b2", None)]),
    "struct-entity.parquet": ("entity_id entity_name", [("a", "A"), ("b", "B")]),
    "name-spellings.csv": ("entity_id entity_name", [("Mill House",) * 2] * 4 + [("Café Inn",) * 2] * 2),
    "pages-with-ids.jsonl": ("entity_id", ["Mill", "Mill"]),
    "replies-list.json": ("entity_id entity_name text", [("replies-list", None, RUDE)]),
    "wrapper-message.json": ("entity_id text", [("Mill", CLEAN), ("Quay", LOUD)]),
    "body-column.csv": ("text", ["The wine was rich and smooth.", "It was thin and sour."]),
    "mixed-keys.jsonl": ("text", [CLEAN, SOFT, LOUD]),
    "translated-by-google.csv": (
        "text",
        ["Great location", "Rude waiter, cold soup.", "Delicious breakfast, friendly staff."],
    ),
    "verified-prefix.csv": ("text", [BREAKFAST, "The staff were friendly."]),
    "owner-reply-in-text.csv": ("text", [DIRTY]),
    "steam-api.json": ("sentences date", [(["Verdict", "The music is great.", "good puzzles", "bad menus"], DAY)]),
    "qualtrics.csv": ("text date", [(DIRTY, DAY)]),
    "surveymonkey.csv": ("text date", [(DIRTY, date(2026, 3, 21))]),
    "appstore-rss.json": ("review_id text rating date", [("100", CRASH, 1, DAY), ("500", EASY, 5, DAY)]),
    "appstore-connect.json": ("title text rating date", [("Broken", CRASH, 1, DAY)]),
    "takeout-maps.json": ("entity_id rating date", [("Alder Inn", 1, DAY), ("Birch Lodge", 5, DAY)]),
    "outscraper-nested.json": ("entity_name rating date", [("Alder Inn", 1, DAY), ("Birch Lodge", 5, DAY)]),
    "play-api.json": ("entity_name text rating", [(None, CRASH, 1)]),
    "business-profile.json": ("text rating date", [(RUDE, 1, DAY), (BREAKFAST, 5, DAY)]),
    "stray-quotes.csv": ("entity_id rating", [("Mill", 2), ("Quay", 5), ("Quay", 4), ("Dune", 3), ("Dune", 5)]),
    "mojibake.csv": ("text", ["The room wasn’t clean.", "The café served a delicious breakfast 😊"]),
    "half-rating.csv": ("rating", [4.5]),
    "short-copies.csv": ("is_copy", [False] * 23),
    "export.zip": ("text", [DIRTY]),
    "wide-header.csv.gz": ("text", [CLEAN]),
}


def read_sorted(name, fields, **options):
    reviews = read_reviews(FILES / name, Columns(**options)).to_pylist()
    return sorted(map(itemgetter(*fields.split()), reviews))


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_values(name):
    fields, expected = EXPECTED[name]
    assert read_sorted(name, fields) == sorted(expected)


def test_only_the_translation_is_stored():
    texts = read_sorted("translated-statements.csv", "text")
    assert len(texts) == 6
    assert not any(word in text for text in texts for word in ("Google", "Original", "Accueil"))


def test_play_console_has_dated_apps():
    expected = [("com.example.alder", CRASH, DAY), ("com.example.birch", EASY, DAY)]
    assert read_sorted("play-console-utf16.csv", "entity_id text date", encoding="utf-16") == expected


@pytest.mark.parametrize(("name", "rating"), [("nan-cell", None), ("empty-fill", 4.5), ("bad-colour", 4.5)])
def test_invalid_cells_and_styles_do_not_stop_a_workbook(name, rating):
    reviews = read_sorted(f"{name}.xlsx", "review_id rating date")
    assert (len(reviews), reviews[0]) == (20, ("r000", rating, date(2024, 1, 3)))


@pytest.mark.parametrize(
    ("name", "rejection"),
    [
        ("unquoted-comma.csv", (2, "more fields than the header")),
        ("cut-in-quote.csv", (3, "unclosed quote")),
        ("long-word.csv.gz", (3, "a word over 1,000 characters")),
        ("long-statement.csv.gz", (4, "a word over 1,000 characters")),
    ],
)
def test_the_malformed_row_is_rejected(run_ingest, name, rejection):
    result, _, rejected = run_ingest(FILES / name)
    assert (rejected, result.entities) == ([rejection], 1)


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [
        ("long-ids.xlsx", None, "rounded the id"),
        ("year-first-dates.csv", None, "--date-order ymd"),
        ("utf16-no-bom.csv", None, "--encoding utf-16"),
        ("utf8-bom.csv", "cp1252", "Remove --encoding cp1252"),
        ("binary-text.parquet", None, "Column 'text'.*--encoding"),
    ],
)
def test_the_error_names_the_file_and_the_cause(name, encoding, message):
    with pytest.raises(InputError, match=message) as error:
        read_reviews(FILES / name, Columns(encoding=encoding))
    assert name in str(error.value)


def test_the_options_that_errors_suggest_work():
    assert read_sorted("year-first-dates.csv", "date", date_order="ymd")[-1] == date(2024, 3, 28)
    assert read_sorted("utf16-no-bom.csv", "entity_id", encoding="utf-16-le") == ["Mill", "Quay"]
    assert read_sorted("binary-text.parquet", "text", encoding="cp1252") == ["The café was loud.", CLEAN]


@pytest.mark.slow
def test_real_apps_have_entities_ratings_and_dates(shared_data):
    reviews = read_reviews(shared_data / "apps/reviews.parquet")
    assert len(reviews["entity_id"].unique()) == 395
    assert reviews["rating"].null_count == reviews["date"].null_count == 0
