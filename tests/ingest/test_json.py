import io
import json

import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest import rows
from facetsum.ingest.readers import json as json_reader

REVIEWS = [{"asin": "A", "text": "The lid broke.", "stars": 1}, {"asin": "B", "text": "It works.", "stars": 5}]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(REVIEWS, indent=2),
        "\n".join(json.dumps(review, indent=2) for review in REVIEWS),
        json.dumps({"page": 1, "reviews": REVIEWS}),
        json.dumps({"result": {"items": REVIEWS}}),
        json.dumps({key: [review[key] for review in REVIEWS] for key in REVIEWS[0]}),
        json.dumps({key: dict(enumerate(review[key] for review in REVIEWS)) for key in REVIEWS[0]}),
        json.dumps(
            [{"product": {"id": r["asin"]}, "review": {"text": r["text"], "stars": r["stars"]}} for r in REVIEWS]
        ),
        json.dumps(
            {"shops": [{"id": r["asin"], "reviews": [{"text": r["text"], "stars": r["stars"]}]} for r in REVIEWS]}
        ),
    ],
)
@pytest.mark.parametrize("block", [7, 1 << 20])
def test_every_layout_gives_the_same_reviews(write_file, run_ingest, monkeypatch, content, block):
    expected = run_ingest(write_file("a.jsonl", "\n".join(map(json.dumps, REVIEWS))))[1]
    monkeypatch.setattr(json_reader, "_BLOCK_CHARACTERS", block)
    assert run_ingest(write_file("a.json", content))[1] == expected


@pytest.mark.parametrize("name", ["dev.json", "dev.jsonl"])
def test_entities_keep_their_sentences_and_omit_their_summaries(write_file, run_ingest, name):
    entity = {
        "reviews": [{"rating": -1, "sentences": ["it is ok. a good bag .", " it fits "]}],
        "summaries": {"a": ["x"]},
    }
    entities = [entity, entity | {"entity_id": "0042"}, entity]
    _, reviews, _ = run_ingest(
        write_file(name, json.dumps(entities) if name == "dev.json" else "\n".join(map(json.dumps, entities)))
    )
    assert [review["entity_id"] for review in reviews] == ["0042", "dev-0", "dev-2"]
    assert reviews[0]["sentences"] == ["it is ok. a good bag .", "it fits"]
    assert (reviews[0]["text"], reviews[0]["rating"]) == ("it is ok. a good bag . it fits", None)


def test_bad_lines_are_rejected_with_their_position(write_file, run_ingest):
    lines = ['{"id": 1}', "", '{"id": 2, "te', "12.5e", "true", r'{"id": 123456789012345678901, "text": "Good \ud83d"}']
    _, reviews, rejected = run_ingest(write_file("a.json", "\n".join(lines)))
    assert [(review["review_id"], review["text"]) for review in reviews] == [("123456789012345678901", "Good")]
    assert rejected == [(1, "no text"), (3, "not valid JSON"), (4, "not valid JSON"), (5, "not a review")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "Good"},\n{"text": oops}]', "line 3"),
        ('[{"text": "Good"},', "not valid"),
        ("[" * 999_999, "deeply"),
    ],
)
def test_a_broken_document_is_refused(write_file, run_ingest, content, message):
    with pytest.raises(InputError, match=message):
        run_ingest(write_file("a.json", content))


TEXT = "The bed was soft."


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"hits": {"hits": [{"_source": {"hotel": "Mill", "body": TEXT, "stars": 4}}]}}, ("Mill", None)),
        (
            {
                "data": {
                    "product": {"id": "P", "reviews": {"edges": [{"node": {"id": "r", "text": TEXT, "rating": 4}}]}}
                }
            },
            ("P", "r"),
        ),
        ({"result": {"name": "Mill", "rating": 4.4, "reviews": [{"text": TEXT, "rating": 4}]}}, ("Mill", None)),
        ({"id": "P", "reviews": [{"name": "x", "text": {"text": TEXT}, "rating": 4}]}, ("P", None)),
        ({"Items": [{"hotel": {"S": "Mill"}, "text": {"S": TEXT}, "rating": {"N": "4"}}]}, ("Mill", None)),
        ({"comment": "Exported on Monday", "output": [{"hotel": "Mill", "text": TEXT, "rating": 4}]}, ("Mill", None)),
        ([{"text": TEXT, "rating": 4, "device": {"productName": "Phone"}}], ("a", None)),
        ({"r1": {"hotel": "Mill", "text": TEXT, "rating": 4}}, ("Mill", None)),
        ({"message": "All is well here", "payload": [{"hotel": "Mill", "text": TEXT, "rating": 4}]}, ("Mill", None)),
        ([{"id": "u1", "name": "Pat", "reviews": [{"hotel": "Mill", "text": TEXT, "rating": 4}]}], ("Mill", None)),
        (
            [
                {"id": "2", "name": "Sam", "rating": 1, "comments": [{"text": "We are sorry about that."}]},
                {"id": "1", "name": "Pat", "rating": 4, "text": TEXT},
            ],
            ("a", "1"),
        ),
        ([{"id": "1", "name": "Pat", "rating": 4, "text": TEXT, "response": {"text": "Thanks a lot."}}], ("a", "1")),
    ],
)
def test_nested_layouts(read_fields, content, expected):
    ((entity_id, name, review_id, text, rating),) = read_fields(
        "a.json", content, "entity_id entity_name review_id text rating"
    )
    assert (entity_id, text, rating) == (expected[0], TEXT, 4)
    assert expected[1] in (None, review_id)
    assert name in (None, "Mill")


def test_pages_are_one_entity(read_fields):
    pages = [{"cursor": index, "reviews": [{"text": f"Room {index} was clean."}]} for index in range(2)]
    assert read_fields("a.json", pages, "entity_id") == ["a-0", "a-0"]


def test_a_key_may_first_appear_in_a_later_batch(read_fields, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_ROWS", 1)
    reviews = [{"text": TEXT}, {"review": "The bar was loud.", "stars": 2}]
    assert read_fields("a.json", reviews, "text rating") == [("The bar was loud.", 2), (TEXT, None)]


def test_parquet_rows_may_hold_lists_of_reviews(read_fields):
    content = io.BytesIO()
    pl.DataFrame([{"hotel": "Mill", "rating": 4.4, "reviews": [{"text": TEXT, "rating": 2}]}]).write_parquet(content)
    assert read_fields("a.parquet", content.getvalue(), "entity_id text rating") == [("Mill", TEXT, 2)]


def test_each_record_may_use_other_keys(read_fields):
    reviews = [{"hotel": "Mill", "text": TEXT, "rating": 4}, {"hotel_id": "H2", "comment": "Too loud", "stars": 2}]
    assert read_fields("a.json", reviews, "entity_id text rating") == [("H2", "Too loud", 2), ("Mill", TEXT, 4)]
