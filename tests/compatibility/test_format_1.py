"""format-1.tar.xz was written by create_fixture.py under release 0.4.0, commit 63e5743."""

import json
import os
from pathlib import Path

import polars as pl
import pytest

import facetsum
from facetsum import flows
from facetsum.config.settings import Settings
from facetsum.controller.bags import Bags
from facetsum.controller.loading import load_controller
from facetsum.errors import DamagedArtifactError
from facetsum.workspace import schemas
from facetsum.workspace.inventory import list_stored_items, remove_superseded
from facetsum.workspace.metadata import OpinionModelMetadata

VIEWS = ("reviews", "rejected", "documents", "sentences", "pairs", "summaries", "highlights", "opinions")


@pytest.fixture
def release(extract_release_fixture):
    return extract_release_fixture()


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def read_view(pipeline, view):
    return json.loads(json.dumps(pipeline.sql(f"FROM {view}").to_pylist(), default=str))


def list_requests(summaries):
    return sorted((row["entity_id"], row["aspects"], row["method"], row["review_count"]) for row in summaries)


def list_triples(opinions):
    return [(opinion["target"], opinion["category"], opinion["polarity"]) for opinion in opinions]


@pytest.mark.parametrize("name", ["workspace", "saved"])
def test_every_model_gives_the_recorded_results_and_nothing_is_rewritten(release, expected, list_file_versions, name):
    before = list_file_versions(release)
    pipeline = facetsum.load(release / name)
    assert pipeline.settings.training.steps == 4 and pipeline.state.settings.keys() <= Settings().to_flat_dict().keys()
    # `tag` now combines the recorded scores with the clause model's, so they are compared before that step.
    texts, controller = (
        [row["text"] for row in expected["tags"]],
        load_controller(pipeline.workspace, pipeline.state.controller),
    )
    assert controller.settings.sample_sentences == pipeline.settings.controller.sample_sentences == 48_000
    for scores, row, recorded in zip(
        controller.score(Bags.from_sentences(texts)).sentences, pipeline.tag(texts), expected["tags"], strict=True
    ):
        assert scores.tolist() == pytest.approx([recorded["scores"][name] for name in pipeline.domain.names], abs=1e-3)
        assert row["sentiment"].keys() == row["scores"].keys() == recorded["scores"].keys()
    (recorded,) = expected["extracted"]
    assert (
        list_triples(pipeline.opinions([recorded["text"]])[0]["opinions"]) == list_triples(recorded["opinions"]) != []
    )
    assert OpinionModelMetadata.read(pipeline.workspace, pipeline.state.opinion_model).task == "TASD"
    summaries = pipeline.summarize(release / "reviews.csv", method="abstractive")
    assert list_requests(summaries) == list_requests(expected["summaries"])
    assert all(row["sentences"][0]["key_point_id"] for row in summaries if not row["aspects"])
    assert list_file_versions(release) == before


def test_every_view_has_the_recorded_rows(release, expected):
    pipeline = facetsum.load(release / "workspace")
    for summary in expected["summaries"] + expected["highlights"]:
        summary["sentences"] = [sentence | {"key_point_id": None} for sentence in summary["sentences"]]
    assert pipeline.summarize() == expected["summaries"]
    for view in VIEWS:
        added_columns = {"attributes": []} if view == "reviews" else {}
        assert read_view(pipeline, view) == [row | added_columns for row in expected[view]] != []
    for entities in ([], [expected["reviews"][0]["entity_id"]]):
        assert all(table.schema.equals(schemas.REVIEWS) for table in pipeline.reviews(entities))
    assert Path(pipeline.report).is_file()
    assert all(item.manifest for item in list_stored_items(pipeline.workspace))


def test_truncation_is_detected_without_checksums(release):
    os.truncate(path := min(release.glob("workspace/summaries/*/summaries.parquet")), path.stat().st_size - 1)
    with pytest.raises(DamagedArtifactError, match=path.parent.name):
        facetsum.load(release / "workspace").summarize()


@pytest.mark.parametrize("name", ["workspace", "saved"])
def test_a_refresh_keeps_the_models_and_writes_the_current_format(prefect_server, release, expected, caplog, name):
    before = facetsum.load(release / name).state
    added = pl.DataFrame({"entity_id": ["New Inn"], "review_id": ["1"], "text": ["The room was clean."]})
    added.write_csv(release / "added.csv")
    flows.refresh(release / name, [release / "reviews.csv", release / "added.csv"])
    assert "release 0.4.0 or earlier" in caplog.text and "the shipped writer is used instead" in caplog.text
    after = flows.run(None, workspace=release / name, preset=None, keep_models=True)
    assert not remove_superseded(after.workspace).errors
    assert json.loads((release / name / "facetsum.json").read_text())["format"] == 2
    for field in ("controller", "summarizer", "opinion_model", "aspects"):
        assert getattr(after.state, field) == getattr(before, field)
    summaries = read_view(after, "summaries")
    old_summaries = [row for row in summaries if row["entity_id"] != "New Inn"]
    assert list_requests(old_summaries) == list_requests(expected["summaries"]) != list_requests(summaries)
    # A quotation of one review may have no key point.
    assert all(item["key_point_id"] or item["support"] == 1 for row in summaries for item in row["sentences"])
    assert all(row["sentences"][0]["key_point_id"] for row in summaries if not row["aspects"])
    assert bool(after.state.opinions) == (name == "workspace")
    assert 'http-equiv="refresh"' not in Path(after.report).read_text()
    assert len(list((release / name / "report").iterdir())) == 2
    assert after.opinions(["the soup was good."])[0]["opinions"]
