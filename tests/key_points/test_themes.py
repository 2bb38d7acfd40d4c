"""Themes and filters, which both recount key points, on the sample's reviews and the shipped clause model."""

import pyarrow.compute as pc
import pytest

from facetsum.controller.loading import load_controller
from facetsum.ingest.filters import ReviewFilter
from facetsum.ingest.pipeline import read_reviews
from facetsum.judgement.tables import judge_reviews
from facetsum.key_points.counting import restrict_key_points
from facetsum.key_points.grouping import group_clauses
from facetsum.key_points.statements import StatementMatcher
from facetsum.key_points.themes import apply_themes
from facetsum.sample import HOTELS
from facetsum.workspace.state import Themes

DIRTY = "The room was dirty."


@pytest.fixture(scope="module")
def reviews():
    return read_reviews(HOTELS)


@pytest.fixture(scope="module")
def clauses(reviews):
    return judge_reviews(reviews)


@pytest.fixture(scope="module")
def controller(saved_pipeline):
    return load_controller(saved_pipeline.workspace, saved_pipeline.state.controller)


@pytest.fixture(scope="module")
def tables(clauses, controller, saved_pipeline):
    return group_clauses(clauses, controller, saved_pipeline.settings.key_points)


@pytest.fixture
def apply(tables, clauses, controller):
    return lambda **fields: check_counts(apply_themes(tables, clauses, controller, Themes(**fields), verify=True))


def check_counts(tables):
    rows = tables.to_rows()
    ranks = [(row["entity_id"], row["kind"] == "fact", row["is_verdict"], -row["support"]) for row in rows]
    assert ranks == sorted(ranks) and len(rows) == len(tables.key_points)
    assert len(tables.matches.group_by(["entity_id", "key_point_id"]).aggregate([])) == len(rows)
    for row in rows:
        assert row["support"] == len(row["review_ids"]) <= row["review_count"]
        assert len({quote["review_id"] for quote in row["evidence"]} & set(row["review_ids"])) == min(row["support"], 5)
    return rows


def list_by_id(rows, key_point_id):
    return [row for row in rows if row["key_point_id"] == key_point_id]


def test_recounting_all_reviews_changes_nothing(tables, reviews, apply):
    assert restrict_key_points(tables, reviews) == tables
    assert apply() == tables.to_rows()


def test_a_filter_keeps_ids_and_texts_and_counts_only_its_reviews(tables, reviews):
    selected = ReviewFilter(max_rating=3, from_date="2025-04-01").select_reviews(reviews)
    texts = {row["review_id"]: row["text"] for row in selected.to_pylist()}
    rows = check_counts(restrict_key_points(tables, selected))
    expected = {
        row["key_point_id"]: (row["text"], review_ids)
        for row in tables.to_rows()
        if (review_ids := [review_id for review_id in row["review_ids"] if review_id in texts])
    }
    assert {row["key_point_id"]: (row["text"], row["review_ids"]) for row in rows} == expected != {}
    for row in rows:
        assert row["review_count"] == len(selected.filter(pc.field("entity_id") == row["entity_id"]))
        assert all(quote["text"] in texts[quote["review_id"]] for quote in row["evidence"])
    assert restrict_key_points(tables, reviews[:0]).to_rows() == []


def test_a_tracked_statement_has_the_reviews_that_match_finds(apply, clauses):
    wordings = [DIRTY, "The walls are thin."]
    rows = list_by_id(apply(track={"rooms": wordings, "other": ["The battery drains in an hour."]}), "rooms")
    expected = {}
    for row in StatementMatcher(wordings, verify=True).count_reviews(clauses):
        if row["support"]:
            expected.setdefault(row["entity_id"], set()).update(row["review_ids"])
    assert {row["entity_id"]: set(row["review_ids"]) for row in rows} == expected != {}
    assert {(row["text"], row["origin"], row["kind"]) for row in rows} == {(DIRTY, "user", "complaint")}


def test_a_tracked_statement_with_no_match_adds_nothing(tables, clauses, controller):
    empty = tables.filter(pc.scalar(False))
    assert apply_themes(empty, clauses[:0], controller, Themes(track={"dirty": [DIRTY]}), verify=True).to_rows() == []


def test_a_tracked_statement_replaces_a_key_point_that_repeats_it(apply, tables):
    thin = max(
        (row for row in tables.to_rows() if "thin" in row["text"].split(" ")[-1]), key=lambda row: row["support"]
    )
    assert not list_by_id(apply(track={"walls": [thin["text"]]}), thin["key_point_id"])
    rows = list_by_id(apply(track={"walls": [thin["text"]]}, merge={"walls": [thin["key_point_id"]]}), "walls")
    assert set(thin["review_ids"]) <= {review_id for row in rows for review_id in row["review_ids"]}


def test_merged_key_points_count_distinct_reviews(apply, tables):
    first, *others = tables.to_rows()
    second = next(row for row in others if set(row["review_ids"]) & set(first["review_ids"]))
    target, source, hidden = (row["key_point_id"] for row in (second, first, others[-1]))
    rows = apply(merge={target: [source]}, rename={target: "Our wording."}, hide=[hidden])
    (merged,) = list_by_id(rows, target)
    assert merged["review_ids"] == sorted({*first["review_ids"], *second["review_ids"]})
    assert (merged["text"], merged["origin"], merged["aspect"]) == ("Our wording.", "user", second["aspect"])
    assert [row for row in rows if row is not merged] == [row for row in others[:-1] if row is not second]
