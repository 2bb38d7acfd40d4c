"""Summaries of reviews, with the shipped clause model and the rule-based controller of conftest.py."""

from types import SimpleNamespace

import polars as pl
import pyarrow.compute as pc
import pytest

import facetsum
from facetsum.config.corpus import CorpusSettings
from facetsum.config.key_points import KeyPointSettings
from facetsum.errors import InputError
from facetsum.ingest.pipeline import read_reviews
from facetsum.key_points.counting import to_table
from facetsum.key_points.lookup import iter_key_points
from facetsum.key_points.tables import KeyPointTables
from facetsum.sample import HOTELS
from facetsum.summarizer.drafts import create_wordings
from facetsum.summarizer.queries import Query, create_standard_queries
from facetsum.summarizer.summaries import Summarizer
from facetsum.tasks.summaries import summarize_shard
from facetsum.workspace import schemas
from facetsum.workspace.kinds import ALGORITHM_VERSIONS
from facetsum.workspace.snapshot import KEY_POINTS_FILE, Snapshot


def create_reviews(positive_count, negative_count):
    texts = ["The staff were friendly."] * positive_count + ["The staff were rude."] * negative_count
    return [f"{text} We arrived on day {n}." for n, text in enumerate(texts)]


@pytest.fixture
def summarize_one(create_controller, create_summarizer):
    """The summary of one entity. The options are those of `Pipeline.summarize`."""

    def summarize(reviews, aspects, method="abstractive", **options):
        controller = create_controller(reviews)
        queries = [Query(tuple(controller.domain.indices(aspects)), **options)]
        summarizer = create_summarizer(controller, method)
        (summary,) = summarizer.summarize_reviews(read_reviews(reviews), queries, KeyPointSettings()).to_pylist()
        return summary

    return summarize


@pytest.fixture(scope="module")
def released_pipeline(extract_release_fixture):
    """A workspace with no stored key points."""
    return facetsum.load(extract_release_fixture() / "workspace")


def test_copies_count_once(summarize_one):
    copies = ["The staff were rude to all of us when we checked in on the first evening of our stay."] * 50
    summary = summarize_one(create_reviews(6, 0) + copies, aspects=["service"])
    assert summary["review_count"] == 7
    assert (summary["counts"][0]["positive"], summary["counts"][0]["negative"]) == (6, 1)
    assert "rude" not in summary["summary"]


@pytest.mark.parametrize("aspects", [[], ["service"]])
def test_ten_complaints_in_fifty_are_stated(summarize_one, aspects):
    sentences = summarize_one(create_reviews(40, 10), aspects)["sentences"]
    assert [(item["polarity"], item["support"], item["minority"]) for item in sentences[:1] + sentences[-1:]] == [
        ("positive", 40, False),
        ("negative", 10, True),
    ]


def test_support_does_not_count_a_negated_sentence(summarize_one):
    reviews = [f"The room was clean. We arrived on day {n}." for n in range(5)] + ["The room was not clean."]
    assert [item["support"] for item in summarize_one(reviews, [], sentiment="positive")["sentences"]] == [5]


def test_an_entitys_summary_does_not_depend_on_other_entities(create_controller, create_summarizer):
    reviews, is_entity = read_reviews(HOTELS), pc.field("entity_id") == "The Marigold Terrace"
    summarizer = create_summarizer(create_controller(reviews["text"]), "extractive")
    arguments = create_standard_queries(len(summarizer.controller.domain.names)), KeyPointSettings()
    expected = summarizer.summarize_reviews(reviews, *arguments).filter(is_entity).to_pylist()
    assert summarizer.summarize_reviews(reviews.filter(is_entity), *arguments).to_pylist() == expected != []


def test_every_review_of_a_large_entity_is_counted(summarize_one):
    summary = summarize_one(
        [*create_reviews(4_999, 0), "The breakfast was terrible."], aspects=["service", "food"], length="short"
    )
    assert [count["reviews"] for count in summary["counts"]] == [4_999, 1]
    assert [sentence["support"] for sentence in summary["sentences"]] == [4_999, 1]


def test_a_statement_has_the_support_and_evidence_of_its_key_point(released_pipeline):
    key_points = {(row["entity_id"], row["key_point_id"]): row for row in released_pipeline.key_points()}
    summaries = released_pipeline.summarize(length="long", method="extractive")
    pairs = [
        (sentence, key_points[summary["entity_id"], sentence["key_point_id"]])
        for summary in summaries
        for sentence in summary["sentences"]
        if sentence["key_point_id"] or (sentence["support"], len(sentence["evidence"])) != (1, 1)  # not a quotation
    ]
    assert pairs
    for sentence, key_point in pairs:
        assert sentence["support"] == key_point["support"] and sentence["text"] == sentence["evidence"][0]["text"]
        assert {item["review_id"] for item in sentence["evidence"]} == {
            item["review_id"] for item in key_point["evidence"]
        }


def test_a_topic_is_summarized_and_counted_from_clauses(released_pipeline):
    texts = ["The parking was expensive."] * 3 + ["Valet parking costs too much."] + ["The bed was soft."] * 4
    reviews = [f"{text} We arrived on day {n}." for n, text in enumerate(texts)]
    (summary,) = released_pipeline.summarize(reviews, about="parking", method="extractive")
    assert summary["counts"] == [{"aspect": "parking", "reviews": 4, "positive": 0, "negative": 4}]
    assert summary["review_count"] == 8 and "park" in summary["summary"] and "bed" not in summary["summary"]
    (summary,) = released_pipeline.summarize(reviews, about="breakfast", method="extractive")
    assert (summary["summary"], summary["counts"][0]["reviews"]) == ("", 0)


def test_a_topic_with_no_key_point_quotes_a_whole_sentence(released_pipeline):
    reviews = ["The bed was soft, but the staff were rude at breakfast.", "The pool was warm."]
    (summary,) = released_pipeline.summarize(reviews, about="breakfast", method="extractive")
    assert summary["summary"] == reviews[0]
    assert [(item["key_point_id"], item["support"]) for item in summary["sentences"]] == [(None, 1)]


def test_a_summary_is_not_reused_if_only_its_evidence_or_the_scoring_changed(extract_release_fixture, monkeypatch):
    """The evidence changes after a merge of two key points that the same reviews make."""
    snapshot = Snapshot.read(extract_release_fixture() / "workspace")
    workspace, before = snapshot.workspace, next(iter_key_points(snapshot, None))
    is_first_entity = pl.col("entity_id") == pl.first("entity_id")
    evidence = pl.when(is_first_entity).then(pl.col("evidence").list.reverse()).otherwise("evidence")
    key_points = pl.DataFrame(before.key_points).with_columns(evidence)
    after = KeyPointTables(to_table(key_points, schemas.KEY_POINTS), before.matches)

    def summarize(name, tables, previous_ids):
        return summarize_shard.fn(
            workspace_url=workspace.url,
            scores_id=next(iter(snapshot.state.scores.values())),
            clauses_id="",  # only the published recipe reads them
            key_points_id=workspace.get_or_build_artifact("key-points", {"name": name}, tables.write),
            controller_id=snapshot.state.controller,
            background_id=None,
            summarizer_id=None,
            settings=snapshot.settings.override({"summaries.method": "extractive"}),
            previous_ids=previous_ids,
        )

    summaries_id = summarize("after", after, [summarize("before", before, [])])
    assert workspace.read_table(f"{summaries_id}/{KEY_POINTS_FILE}").to_pylist() == after.key_points.to_pylist()
    assert workspace.read_metadata(summaries_id)["summarized"] == 1
    assert workspace.read_metadata(summarize("unchanged", after, [summaries_id]))["summarized"] == 0
    monkeypatch.setitem(ALGORITHM_VERSIONS, "scores", ALGORITHM_VERSIONS["scores"] + 1)
    counts = workspace.read_metadata(summarize("rescored", after, [summaries_id]))
    assert counts["summarized"] == counts["entities"] > 0


def test_an_extractive_statement_is_judged_alike_if_its_key_point_was_written(released_pipeline):
    quoted = next(iter_key_points(Snapshot.read(released_pipeline.workspace.url), None)).key_points
    generated = to_table(pl.DataFrame(quoted).with_columns(origin=pl.lit("generated")), schemas.KEY_POINTS)
    expected = [wording.is_doubtful for wording in create_wordings(quoted, is_extractive=True)]
    assert [wording.is_doubtful for wording in create_wordings(generated, is_extractive=True)] == expected


@pytest.mark.parametrize(
    "options", [{"aspects": ["spa"]}, {"entities": ["Nowhere"]}, {"sentiment": "angry"}, {"about": "?"}]
)
def test_unknown_names_are_rejected(released_pipeline, options):
    with pytest.raises(InputError):
        released_pipeline.summarize(**options)


def test_the_published_recipe_counts_each_generated_sentence(create_controller):
    generated = "The staff were friendly. The pool was cold. !"
    writer = SimpleNamespace(
        corpus_settings=CorpusSettings(target="review"), generate=lambda inputs: [generated] * len(inputs)
    )
    reviews = create_reviews(6, 2)
    controller = create_controller(reviews)
    queries = [Query(tuple(controller.domain.indices([aspect]))) for aspect in ("service", "food")]
    summaries = Summarizer(controller, writer, 0.25).summarize_reviews(
        read_reviews(reviews), queries, KeyPointSettings()
    )
    service, food = summaries.to_pylist()
    assert service["summary"].startswith("The staff were friendly. The pool was cold.") and food["summary"] == ""
    assert [(item["support"], item["key_point_id"]) for item in service["sentences"]] == [(6, None), (0, None)]
