"""Key points and matches of given reviews, through the Python interface."""

import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest.pipeline import read_reviews
from facetsum.key_points import grouping, lookup, spans
from facetsum.sample import HOTELS

RUDE, CLEAN = "The staff were rude.", "The room was clean."


def get_supports(rows):
    return {row["text"]: row["support"] for row in rows}


def test_the_batch_sizes_do_not_change_the_result(saved_pipeline, monkeypatch):
    reviews = read_reviews(pl.read_csv(HOTELS, infer_schema=False).head(80))
    (expected,) = lookup.iter_key_points(saved_pipeline.snapshot, reviews)
    monkeypatch.setattr(grouping, "_MATCHES_PER_BATCH", 40)
    monkeypatch.setattr(spans, "_ROWS_PER_SLICE", 25)
    assert len(expected.matches) > 120 and list(lookup.iter_key_points(saved_pipeline.snapshot, reviews)) == [expected]


def test_support_is_the_number_of_distinct_matched_reviews_and_spans_index_their_sentence(saved_pipeline):
    reviews = read_reviews(pl.read_csv(HOTELS, infer_schema=False).head(80))
    (tables,) = lookup.iter_key_points(saved_pipeline.snapshot, reviews)
    sentences = {(row["entity_id"], row["review_id"]): row["sentences"] for row in reviews.to_pylist()}
    matched = {}
    for match in tables.matches.to_pylist():
        sentence = sentences[match["entity_id"], match["review_id"]][match["position"]]
        assert sentence[match["start"] : match["end"]] == match["text"] != ""
        matched.setdefault((match["entity_id"], match["key_point_id"]), set()).add(match["review_id"])
    rows = tables.to_rows()
    assert len(rows) == len(matched) == len(tables.key_points) > 20
    for row in rows:
        assert set(row["review_ids"]) == matched[row["entity_id"], row["key_point_id"]]
        assert row["support"] == len(row["review_ids"]) <= row["review_count"]
        quoted_ids = [quote["review_id"] for quote in row["evidence"]]
        assert len(set(quoted_ids) & set(row["review_ids"])) == len(quoted_ids) > 0
        assert all(quote["text"] in sentences[row["entity_id"], quote["review_id"]] for quote in row["evidence"])


def test_paraphrases_are_grouped_and_an_opposite_is_not(saved_pipeline, create_reviews):
    texts = [RUDE, "Very rude staff.", f"{RUDE} The staff were so rude.", "The staff were polite."]
    reviews = create_reviews("Inn", texts)
    rows = saved_pipeline.key_points(reviews)
    assert [(row["polarity"], row["review_ids"]) for row in rows] == [("negative", list("012")), ("positive", ["3"])]
    assert saved_pipeline.match([RUDE], reviews)[0]["review_ids"] == list("012")


def test_copies_count_once(saved_pipeline, create_reviews):
    pasted = f"{RUDE} We arrived on Monday and we left on Friday after lunch."
    reviews = create_reviews("Inn", [pasted, pasted, pasted, RUDE])
    for row in (saved_pipeline.key_points(reviews)[0], *saved_pipeline.match([RUDE], reviews)):
        assert (row["support"], row["review_count"], row["review_ids"]) == (2, 2, ["0", "3"])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(["We arrived on Monday."], {}), ([RUDE], {RUDE: 1}), ([RUDE, CLEAN, f"{CLEAN} {RUDE}"], {RUDE: 2, CLEAN: 2})],
)
def test_a_small_entity_is_the_same_alone_and_among_others(saved_pipeline, create_reviews, texts, expected):
    reviews = create_reviews("Inn", texts)
    assert get_supports(saved_pipeline.key_points(reviews)) == expected
    rows = saved_pipeline.key_points(pl.concat([create_reviews("Alpha"), reviews, create_reviews("Zeta")]))
    assert get_supports(row for row in rows if row["entity_id"] == "Inn") == expected
    (row,) = saved_pipeline.match([RUDE], reviews)
    assert (row["support"], row["review_count"]) == (expected.get(RUDE, 0), len(texts))


def test_no_reviews_give_no_key_points(saved_pipeline):
    reviews = read_reviews([RUDE]).slice(0, 0)
    (tables,) = lookup.iter_key_points(saved_pipeline.snapshot, reviews)
    assert tables.to_rows() == [] and len(tables.matches) == 0


def test_a_specific_claim_ranks_above_a_more_common_verdict(saved_pipeline, create_reviews):
    rows = saved_pipeline.key_points(create_reviews("Inn", ["Great hotel."] * 5 + [CLEAN] * 2))
    assert [(row["text"], row["is_verdict"]) for row in rows] == [(CLEAN, False), ("The hotel is great.", True)]


def test_a_complaint_outside_every_aspect_is_a_key_point(saved_pipeline, create_reviews):
    (row,) = saved_pipeline.key_points(create_reviews("Inn", ["The app crashes constantly."] * 2))
    assert (row["kind"], row["support"]) == ("complaint", 2)


@pytest.mark.parametrize(
    ("statements", "message"),
    [([], "from 1 to"), (["..."], "has no word"), (["word " * 500], "The limit is"), (["a"] * 10_001, "not 10,001")],
)
def test_bad_statements_are_refused(saved_pipeline, statements, message):
    with pytest.raises(InputError, match=message):
        saved_pipeline.match(statements, [RUDE])


@pytest.mark.parametrize(("options", "message"), [({"top": 0}, "at least 1"), ({"sentiment": "bad"}, "one of")])
def test_bad_options_are_refused(saved_pipeline, options, message):
    with pytest.raises(InputError, match=message):
        saved_pipeline.key_points([RUDE], **options)


def test_punctuation_alone_is_no_key_point(saved_pipeline, create_reviews):
    reviews = create_reviews("Inn", [f"... {RUDE}", f"{RUDE} ... ???", f"{RUDE}\n...\n"])
    assert all(any(map(str.isalpha, row["text"])) for row in saved_pipeline.key_points(reviews))
    assert saved_pipeline.key_points(reviews)[0]["support"] == 3
