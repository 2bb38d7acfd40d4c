import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest import rows


@pytest.fixture
def map_roles(write_file, run_ingest):
    """Returns the roles of a CSV file with 40 rows. Each column is a list of values that is repeated to fill it."""

    def map_roles(columns, **options):
        texts = [f"The room on floor {index} was clean." for index in range(40)]
        values = {name: texts if cells is TEXTS else (cells * 40)[:40] for name, cells in columns.items()}
        (roles,) = run_ingest(write_file("a.csv", pl.DataFrame(values).write_csv()), **options)[0].columns.values()
        return roles

    return map_roles


TEXTS = object()
STARS = [1, 5, 2, 4, 3]
NAMES = ["Alder Inn", "Birch Lodge"]
PEOPLE = [f"Guest {index}" for index in range(40)]
DATES = ["2024-01-05", "2024-02-07", "2024-03-09"]


@pytest.mark.parametrize(
    ("columns", "role", "expected"),
    [
        ({"hotel": NAMES, "rating": [4, 5], "stars_given": STARS}, "rating", "stars_given"),
        ({"hotel": NAMES, "stars_x": [4, 5], "stars_y": STARS}, "rating", "stars_y"),
        ({"hotel": NAMES, "rating": [4.3, 3.9]}, "rating", None),
        ({"rating": [5], "service_rating": STARS, "score": [0, 12, 140]}, "rating", "rating"),
        ({"rating": ["Positive", "Negative"], "stars": STARS}, "rating", "stars"),
        ({"product_id": [0], "product_slug": ["mug", "towel"]}, "entity_id", "product_slug"),
        ({"store_id": [7], "product_name": ["Mug", "Towel"]}, "entity_id", "product_name"),
        ({"store_id": [7], "product_name": ["Mug", "Towel"]}, "entity_name", "product_name"),
        ({"hotel_name": NAMES, "hotel_url": ["a.example", "b.example"]}, "entity_id", "hotel_name"),
        ({"businessUnitId": ["a1", "b2"]}, "entity_id", "businessUnitId"),
        ({"domain": ["travel", "food"]}, "entity_id", None),
        ({"title": ["Moss Harbour", "Iron Orchard", "Dead by Dawn"]}, "entity_id", "title"),
        ({"title": ["Five Stars", "Four Stars", "Great Hotel"]}, "title", "title"),
        ({"place_id": ["P1", "P2"], "title": ["Five Stars"]}, "title", "title"),
        ({"place_id": ["P1", "P2"], "title": NAMES}, "entity_name", "title"),
        ({"place_id": list(range(40)), "title": [f"Inn {index}" for index in range(40)]}, "entity_name", "title"),
        ({"airline": ["Air A"], "title": ["Air A customer review"]}, "title", None),
        ({"name": NAMES, "author": PEOPLE}, "entity_id", "name"),
        ({"place_id": ["P1", "P2"], "name": PEOPLE}, "entity_name", None),
        ({"place_id": [f"P{index}" for index in range(40)], "name": PEOPLE}, "entity_name", None),
        ({"user.location.name": NAMES}, "entity_id", None),
        ({"hotel": NAMES, "id": [1, 2]}, "review_id", None),
        ({"date": [None], "createTime": DATES, "replyTime": DATES}, "date", "createTime"),
        ({"timestamp": ["2024-05-01"], "published_at": DATES}, "date", "published_at"),
        ({"scraped_at": DATES, "date_of_stay": DATES}, "date", None),
        ({"text": [None]}, "text", "review"),
        ({"content": ["text", "photo"]}, "text", "review"),
        ({"body": ["medium to full bodied", "light and very dry"]}, "text", "review"),
        ({"text": [f"Dear guest, thank you for visit {index}." for index in range(40)]}, "text", "review"),
    ],
)
def test_values_decide_roles(map_roles, columns, role, expected):
    assert map_roles({"review": TEXTS} | columns).get(role) == expected


def test_rows_after_the_first_batch_decide_roles(map_roles, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_ROWS", 10)
    titles = [name for name in NAMES for _ in range(20)]
    roles = map_roles({"review": TEXTS, "title": titles, "stars": [None] * 30 + STARS * 2})
    assert (roles["entity_id"], roles["rating"]) == ("title", "stars")


@pytest.mark.parametrize(
    ("columns", "message", "options"),
    [
        ({"review": TEXTS, "name": NAMES}, "could be 'name'.*--entity-column", {"entity_id": "name"}),
        ({"review": TEXTS, "id": [1, 2]}, "could be 'id'.*--entity-column", {"entity_id": ""}),
        (
            {"Submitted": DATES, "Q1": TEXTS, "Q2": [f"I did not like dish {index}." for index in range(40)]},
            "'Q1' or 'Q2'.*--text-column",
            {"text": "Q2"},
        ),
        (
            {"review": TEXTS, "hotel": PEOPLE, "stars": STARS, "rating_value": [2, 3]},
            "'stars' or 'rating_value'.*--rating-column",
            {"rating": "stars"},
        ),
    ],
)
def test_ambiguity_names_the_candidates_and_the_option(map_roles, columns, message, options):
    with pytest.raises(InputError, match=message):
        map_roles(columns)
    assert map_roles(columns, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Mill,The staff were rude.,1\nQuay,The bed was soft.,5\n"),
        ("a.csv", "Mill,rude staff\nQuay,soft bed\n"),
        ("a.csv", "Hotel,The staff were rude!\n"),
        ("a.csv", "Why were they so rude?\nThe bed was soft\n"),
        ("a.csv", "text,date\nGood,01/02/2024 rude staff\n"),
        ("a.json", '{"The staff were rude.": 1}'),
    ],
)
@pytest.mark.parametrize("text_column", [None, "blurb"])
def test_errors_quote_no_review_text(write_file, run_ingest, name, content, text_column):
    with pytest.raises(InputError) as error:
        run_ingest(write_file(name, content), text=text_column)
    assert "rude" not in str(error.value)


def test_a_survey_question_is_the_text_column(read_fields):
    content = "Respondent ID,Tell us about your stay,Room\n,Open-Ended Response,Response\n1,The bed was soft.,Twin\n"
    assert read_fields("a.csv", content, "text") == ["The bed was soft."]


def test_ids_are_case_sensitive_and_the_most_frequent_spelling_of_a_name_wins(write_file, run_ingest, read_fields):
    assert read_fields("a.csv", "hotel_id,text\naB,Good\nAb,Bad\n", "entity_id") == ["Ab", "aB"]
    files = [write_file("a.csv", "hotel,text\nJoe's,Good\n"), write_file("b.csv", "hotel,text\nJOE’S,Bad\nJOE’S,Ok\n")]
    assert {review["entity_id"] for review in run_ingest(*files, reviews_per_shard=1)[1]} == {"JOE’S"}


def test_partitions_fill_only_missing_roles(read_fields):
    assert read_fields("hotel=Mill%20House/a.csv", "text\nGood\n", "entity_id") == ["Mill House"]
    assert read_fields("store_id=7/a.csv", "product,text\nMug,Good\n", "entity_id") == ["Mug"]
    assert read_fields("site=S1/a.csv", "text\nGood\n", "entity_id", entity_id="site") == ["S1"]
