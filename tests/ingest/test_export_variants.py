"""Model-written variants of the exports in files/: other names, nesting, markers and spellings."""

from datetime import date

import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest import pipeline
from facetsum.ingest.boilerplate import remove_boilerplate
from facetsum.ingest.pipeline import read_reviews
from facetsum.ingest.ratings import parse_ratings

RUDE, BREAKFAST, DIRTY = "The staff were rude.", "The breakfast was delicious.", "The room was dirty."
FRENCH = "La chambre était très sale et bruyante."
MILL, QUAY = [{"text": RUDE}, {"text": BREAKFAST}], [{"text": DIRTY}]
ENTITY_TEXTS = [("Mill", BREAKFAST), ("Mill", RUDE), ("Quay", DIRTY)]


def build_grouped_csv(column):
    return f"{column},text\n" + "".join(f"g{index % 2},Room {index} was clean.\n" for index in range(12))


@pytest.mark.parametrize(
    "document",
    [
        {"Mill": MILL, "Quay": QUAY, "Dune": [], "Pier": None, "exported_at": "2024-01-01"},
        [{"Mill": MILL}, {"Quay": QUAY}],
        {"Mill": [RUDE, BREAKFAST], "Quay": [DIRTY]},
        {"status": "ok", "hotels": {"Mill": MILL, "Quay": QUAY}},
        {"Mill": {"rating": 4.5, "reviews": MILL}, "Quay": {"rating": 4, "reviews": QUAY}},
        {"columns": ["hotel", "text"], "data": ENTITY_TEXTS},
        {"range": "A1:B4", "values": [("hotel", "text"), *ENTITY_TEXTS]},
        [{"node": {"id": "Mill", "reviews": {"nodes": MILL}}}, {"node": {"id": "Quay", "reviews": {"nodes": QUAY}}}],
    ],
)
def test_json_layouts_with_several_entities(read_fields, document):
    assert read_fields("a.json", document, "entity_id text") == ENTITY_TEXTS


@pytest.mark.parametrize(
    "document",
    [
        {"page1": MILL, "page2": QUAY},
        {"name": "Inn", "positive_reviews": MILL, "critical_reviews": QUAY},
        {"name": "Inn", "reviews": {"google": MILL, "yelp": QUAY}},
        [{"reviews": MILL, "nextPageToken": "x"}, {"reviews": QUAY}],
    ],
)
def test_json_partitions_are_one_entity(read_fields, document):
    entity_ids = read_fields("a.json", document, "entity_id")
    assert (len(entity_ids), len(set(entity_ids))) == (3, 1)


def test_parquet_list_of_texts_is_a_list_of_reviews(tmp_path):
    pl.DataFrame({"hotel": ["Mill"], "reviews": [[RUDE, DIRTY]]}).write_parquet(tmp_path / "a.parquet")
    assert sorted(read_reviews(tmp_path / "a.parquet")["text"].to_pylist()) == [DIRTY, RUDE]


def test_feed_entry_of_the_app_is_not_a_review(read_fields):
    app = {"im:name": {"label": "Alder"}, "title": {"label": "Alder - Alder Ltd"}, "id": {"label": "5"}}
    entries = [app, {"title": {"label": "Hm"}, "content": {"label": RUDE}}, {"name": "Al", "title": "Too slow"}]
    assert read_fields("a.json", {"feed": {"entry": entries}}, "text") == [RUDE, "Too slow"]


@pytest.mark.parametrize("column", ["comment_post_ID", "Name of hotel", "ItemNumber", "Which hotel did you stay at?"])
def test_entity_column_names(read_fields, column):
    assert set(read_fields("a.csv", build_grouped_csv(column), "entity_id")) == {"g0", "g1"}


@pytest.mark.parametrize("column", ["Site", "wine_id"])
def test_unknown_grouping_column_is_ambiguous(read_fields, column):
    with pytest.raises(InputError, match=f"'{column}'.*--entity-column"):
        read_fields("a.csv", build_grouped_csv(column), "entity_id")
    assert set(read_fields("a.csv", build_grouped_csv(column), "entity_id", entity_id="")) == {"a"}


@pytest.mark.parametrize("header", ["text,textTranslated", "Review,English Translation", "review_original,review_en"])
def test_english_version_is_taken_from_either_column(read_fields, header):
    content = f"{header}\n{RUDE},\n{FRENCH},{DIRTY}\n{BREAKFAST},{FRENCH}\n"
    assert read_fields("a.csv", content, "text") == [BREAKFAST, DIRTY, RUDE]


def test_translation_flag_is_not_text(read_fields):
    assert read_fields("a.csv", f"text,review_translated\n{RUDE},false\n{FRENCH},true\n", "text") == [RUDE]


@pytest.mark.parametrize(
    ("column", "review_value", "reply_value"),
    [("type", "review", "reply"), ("is_owner_response", "false", "true"), ("comment_parent", "0", "7")],
)
def test_reply_rows_are_rejected(write_file, run_ingest, column, review_value, reply_value):
    content = f"id,{column},text\n7,{review_value},{RUDE}\n8,{reply_value},Our staff are kind.\n"
    assert run_ingest(write_file("a.csv", content))[2] == [(3, "a reply")]


def test_rated_rows_are_not_replies(read_fields):
    content = f"type,rating,text\nreview,1,{RUDE}\nsurvey response,2,{DIRTY}\n"
    assert read_fields("a.csv", content, "rating") == [1, 2]


def test_repeated_mean_is_not_a_rating(read_fields):
    assert read_fields("a.csv", f"hotel,rating,text\nMill,4.3,{RUDE}\nMill,4.3,{DIRTY}\n", "rating") == [None, None]


@pytest.mark.parametrize(
    "header",
    [
        "Q1,Q2\nHow was your stay?,Please tell us more",
        "rating,comment\nint,string",
        "How would you rate your stay?,Any other comments?",
    ],
)
def test_survey_headers(read_fields, header):
    assert read_fields("a.csv", f"{header}\n1,{RUDE}\n2,{DIRTY}\n", "text") == [DIRTY, RUDE]


def test_question_as_a_title_is_not_a_header(read_fields):
    assert read_fields("a.csv", f"title,text\nWhy so rude?,{RUDE}\n5,{DIRTY}\n", "text") == [DIRTY, RUDE]


def test_backslash_escaped_quotes(read_fields):
    assert read_fields("a.csv", 'text,rating\n"I said \\"no\\", and left.",2\n', "text") == ['I said "no", and left.']


def test_continuation_of_an_unquoted_line_is_not_an_entity(read_fields):
    content = "hotel,rating,text\nMill,2,The bed was hard\nand the bar, well, was loud\n"
    assert read_fields("a.csv", content, "entity_id") == ["Mill"]


def test_platform_text_is_removed():
    templates = [
        "{}\nTranslated from French\nShow original",
        "{}\n\nTranslated with DeepL.com (free version)",
        "[Translated] {}",
        "Reviewed in Canada on March 3, 2024\nVerified Purchase\n{}\n3 people found this helpful\nHelpful\nReport",
        "{}\n\nDate of experience: March 3, 2024",
        "{} Read more",
        "{}\n\nHotel's reply - Dear guest, sorry.",
        "{}\nManagement response: Our rooms are always spotless.",
        "{}\nResponse from Jane D, Manager at Mill\nResponded 3 Jan 2024\nDear guest, sorry.",
        "{}\n\n>>Acme replied: Sorry about that.",
    ]
    texts = pl.Series([template.format(DIRTY) for template in templates])
    assert remove_boilerplate(texts).to_list() == [DIRTY] * len(templates)


def test_text_by_the_reviewer_is_kept():
    texts = [
        "We complained.\nManagement response: nothing at all.\nThe bed was hard too.",
        "Pros: cheap\nSeller response: Fast\nCons: flimsy",
        "I asked for a refund. Seller replied: Thanks, but no. Awful service.",
        "The manual (translated from Chinese) is useless.",
        "Verified: it does not fit the 2019 model.",
        "Early Access Reviews were wrong.",
        "See more",
    ]
    assert remove_boilerplate(pl.Series(texts)).to_list() == texts


def test_rating_spellings():
    ratings = {"ui bubble_40": 4, "a-star-4-5": 4.5, "star-4": 4, "STAR_RATING_TWO": 2, "Rated one star": 1, "***": 3}
    assert parse_ratings(pl.Series(list(ratings))).to_list() == list(ratings.values())


def test_date_spellings(read_fields):
    cells = ["/Date(1710500000000)/", "2024年3月15日", "Posted 15/03/2024", "0001-01-01T00:00:00Z", "1970-01-01"]
    content = "Date Added,text\n" + "".join(f"{cell},{RUDE}\n" for cell in cells)
    assert read_fields("a.csv", content, "date") == [date(2024, 3, 15)] * 3 + [None] * 2


def test_small_files_are_cleaned_together(write_file, run_ingest, monkeypatch):
    row_counts, clean_reviews = [], pipeline.clean_reviews
    monkeypatch.setattr(pipeline, "clean_reviews", lambda rows: row_counts.append(len(rows)) or clean_reviews(rows))
    result, _, _ = run_ingest(*(write_file(f"h{index}.csv", f"text\n{RUDE}\n") for index in range(30)))
    assert (result.entities, row_counts) == (30, [1, 29])
