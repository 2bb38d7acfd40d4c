"""No command loses a model or a file of the user's, and none returns a result from a damaged file."""

import json
import logging
import os
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

import facetsum
from facetsum import flows
from facetsum.errors import DamagedArtifactError, InputError, WorkspaceError
from facetsum.flows import maintenance
from facetsum.sample import HOTELS
from facetsum.workspace.inventory import remove_superseded
from facetsum.workspace.store import Workspace

SAMPLE = pl.read_csv(HOTELS, infer_schema=False)


@pytest.fixture
def workspace(tiny_pipeline, tmp_path):
    return shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")


def get_models(pipeline):
    return pipeline.state.controller, pipeline.state.summarizer, pipeline.domain


def run_stage(workspace, stage, **options):
    """What a stage's command runs."""
    return flows.run(None, workspace=workspace, preset=None, until=stage, keep_models=True, **options)


def flip_bit(path, bit_index):
    data = bytearray(path.read_bytes())
    data[bit_index // 8] ^= 1 << bit_index % 8
    path.write_bytes(data)


def test_saved_models_survive_refresh_report_and_clean(tiny_pipeline, run_cli, drop_key_point_ids, tmp_path):
    tiny_pipeline.save(tmp_path)
    flows.refresh(tmp_path, SAMPLE.head(80))
    run_cli("report", "-w", tmp_path)
    remove_superseded((after := facetsum.load(tmp_path)).workspace)
    assert get_models(after) == get_models(tiny_pipeline)
    expected = drop_key_point_ids(tiny_pipeline.summarize(SAMPLE.head(40)))
    assert drop_key_point_ids(after.summarize(SAMPLE.head(40))) == expected


def test_models_survive_ingest_of_other_reviews(tiny_pipeline, workspace, drop_key_point_ids):
    other = SAMPLE.head(40).with_columns(entity_id=pl.lit("Other Inn"))
    ingested = flows.run(other, workspace=workspace, preset=None, until="ingest")
    remove_superseded(ingested.workspace)
    assert not ingested.state.summaries and not (workspace / "report").exists()
    after = run_stage(workspace, "report")
    assert get_models(after) == get_models(tiny_pipeline)
    assert drop_key_point_ids(after.summarize()) == drop_key_point_ids(tiny_pipeline.summarize(other))


@pytest.mark.parametrize(
    ("options", "command"),
    [
        ({"settings": {"controller.steps": 21}}, "train-controller"),
        ({"aspects": {"rooms": ["room"]}}, "train-controller"),
        ({"settings": {"training.steps": 5}}, "train-summarizer"),
        ({"settings": {"summaries.model": "/other"}}, "train-summarizer"),
    ],
)
def test_a_command_that_does_not_train_refuses_a_change_that_needs_it(tiny_pipeline, workspace, options, command):
    with pytest.raises(WorkspaceError, match=f"facetsum {command}"):
        run_stage(workspace, "report", **options)
    assert facetsum.load(workspace).state == tiny_pipeline.state


def test_a_change_for_a_kept_model_stays_pending(tiny_pipeline, workspace, caplog):
    run_stage(workspace, "build-corpus", settings={"training.steps": 5})
    caplog.clear()
    assert get_models(run_stage(workspace, "report")) == get_models(tiny_pipeline)
    assert "The change of training.steps takes effect with `facetsum train-summarizer`" in caplog.text
    after = flows.run(None, workspace=workspace, preset=None)
    assert after.workspace.read_metadata(after.state.summarizer)["step"] == 5


def test_the_summarizer_survives_extractive_summaries_and_too_few_pairs(tiny_pipeline, workspace):
    extractive = run_stage(workspace, "report", settings={"summaries.method": "extractive"})
    assert {row["method"] for row in extractive.summarize()} == {"extractive"}
    remove_superseded(extractive.workspace)
    settings = {"summaries.method": "abstractive", "summaries.least_pairs": 10**6}
    assert get_models(run_stage(workspace, "train-summarizer", settings=settings)) == get_models(tiny_pipeline)


def test_extracting_with_another_opinion_model_keeps_the_workspaces_own(prefect_server, extract_release_fixture):
    release = extract_release_fixture()
    own_id, other = facetsum.load(release / "workspace").state.opinion_model, Workspace(release / "saved")
    other_id = "opinion-model/" + "0" * 20
    (release / "saved" / own_id).rename(release / "saved" / other_id)
    other.publish_state(other.read_state().model_copy(update={"opinion_model": other_id}))
    after = flows.extract_opinions(release / "workspace", other.url)
    remove_superseded(after.workspace)
    assert {after.workspace.read_manifest(name).inputs["model"] for name in after.state.opinions.values()} == {other_id}
    assert after.state.opinion_model == own_id and after.workspace.is_intact(own_id)


def test_a_replaced_model_is_logged(tiny_pipeline, workspace, caplog):
    with caplog.at_level(logging.INFO, "facetsum"):
        after = run_stage(workspace, "train-summarizer", settings={"training.steps": 5})
    assert f"Replaced the summarizer {tiny_pipeline.state.summarizer}" in caplog.text
    assert after.state.previous_summarizer == tiny_pipeline.state.summarizer


def test_the_users_own_report_page_is_neither_deleted_nor_overwritten(prefect_server, fast_settings, tmp_path):
    (page := tmp_path / "report/index.html").parent.mkdir()
    page.write_text("<h1>Quarterly report</h1>")
    flows.run(HOTELS, workspace=tmp_path, until="ingest")
    with pytest.raises(WorkspaceError, match="was not written by facetsum"):
        flows.run(HOTELS, "hotels", tmp_path, settings=fast_settings)
    assert page.read_text() == "<h1>Quarterly report</h1>" and not (tmp_path / "controller").exists()


def test_export_refuses_sources_and_artifacts(workspace, tmp_path):
    (sources := tmp_path / "sources").mkdir()
    SAMPLE.write_csv(sources / "all.counts.csv")
    pipeline = flows.refresh(workspace, sources)
    SAMPLE.head(1).write_csv(sources / "next.csv")
    (tmp_path / "link").symlink_to(sources)
    stored = workspace / min(pipeline.state.summaries.values()) / "summaries.parquet"
    for target in (sources / "all.counts.csv", sources / "all.csv", tmp_path / "link/next.csv", stored):
        with pytest.raises(InputError, match="Export to another file"):
            pipeline.export(target)
    assert pl.read_csv(sources / "all.counts.csv", infer_schema=False).equals(SAMPLE)
    (tmp_path / "mine.counts.csv").write_text("month,total\n")
    with pytest.raises(InputError, match="facetsum did not write it"):
        pipeline.export(tmp_path / "mine.csv")
    assert pipeline.export(tmp_path / "out.csv") == pipeline.export(tmp_path / "out.csv")


def test_the_removal_guard_holds_when_the_stored_reviews_are_missing(workspace):
    shutil.rmtree(workspace / "reviews")
    with pytest.raises(InputError, match="lack 140 of the workspace's 240"):
        flows.refresh(workspace, SAMPLE.head(100))
    shutil.rmtree(workspace / "scores")
    with pytest.raises(InputError, match="cannot be checked"):
        flows.refresh(workspace, SAMPLE.head(100))
    assert len(flows.refresh(workspace, SAMPLE.head(100), most_removed=1).sql("FROM reviews")) == 100


def test_every_bit_flip_is_detected_and_a_refresh_repairs_it(tiny_pipeline, workspace, read_all_rows):
    pipeline, path = facetsum.load(workspace), min(workspace.glob("summaries/*/summaries.parquet"))
    for index, bit_index in enumerate(random.Random(0).sample(range(8 * path.stat().st_size), 200)):
        flip_bit(path, bit_index)
        with pytest.raises(DamagedArtifactError, match=f"{path.parent.name}/summaries.parquet"):
            pipeline.summarize() if index % 20 else pipeline.sql("FROM summaries")
        flip_bit(path, bit_index)
    for pattern in ("reviews/*/reviews-*", "scores/*/sentences.*", "summaries/*/summaries.*", "report/*/app.js"):
        flip_bit(min(workspace.glob(pattern)), 800)
    os.truncate(workspace / "report/index.html", 40)
    after = flows.refresh(workspace)
    assert all(after.workspace.is_intact(name) for names in after.state.list_artifacts().values() for name in names)
    assert read_all_rows(workspace) == read_all_rows(tiny_pipeline.workspace.url)


def test_a_damaged_model_is_named_and_only_a_training_command_rebuilds_it(workspace):
    flip_bit(next(workspace.glob("summarizer/*/model.safetensors")), 80_000)
    with pytest.raises(DamagedArtifactError, match=r"model\.safetensors"):
        flows.refresh(workspace)
    after = flows.run(HOTELS, "hotels", workspace, preset=None)
    assert after.workspace.is_intact(after.state.summarizer)


def test_retrain_without_validation_pairs_trains_nothing(workspace):
    before = run_stage(workspace, "build-corpus", settings={"corpus.validation_share": 0})
    assert before.sql("SELECT DISTINCT split FROM pairs").to_pylist() == [{"split": "train"}]
    with pytest.raises(WorkspaceError, match=r"corpus\.validation_share.*Raise the first setting"):
        flows.retrain(workspace)
    assert [path.name for path in (workspace / "summarizer").iterdir()] == [Path(before.state.summarizer).name]


def test_a_candidate_is_not_promoted_on_too_few_validation_pairs(tiny_pipeline, workspace, caplog):
    validation_count = len(tiny_pipeline.sql("FROM pairs WHERE split = 'validation'"))
    state = tiny_pipeline.state.model_copy(deep=True)
    state.settings["summaries.least_validation_pairs"] = validation_count + 1
    Workspace(workspace).publish_state(state)
    with pytest.raises(WorkspaceError, match="least_validation_pairs"):
        flows.retrain(workspace)

    state.candidate = "summarizer/" + "0" * 20
    shutil.copytree(workspace / state.summarizer, workspace / state.candidate)
    Workspace(workspace).publish_state(state)
    assert maintenance.evaluate(str(workspace)).summarizer == state.summarizer
    assert f"The candidate is not used: {validation_count} pairs are held out" in caplog.text


def test_in_memory_reviews_are_not_recorded_as_a_source(prefect_server, tmp_path):
    pipeline = flows.run(SAMPLE.head(5), workspace=tmp_path / "workspace", until="ingest")
    assert pipeline.state.sources == [] and len(pipeline.sql("FROM reviews")) == 5


def test_more_paths_than_prefects_parameter_limit_are_ingested(prefect_server, tmp_path):
    (directory := tmp_path.joinpath(*["d" * 250] * 12)).mkdir(parents=True)
    paths = [directory / f"{index}.txt" for index in range(200)]
    for path in paths:
        path.write_text("The room was clean and the staff were kind.\n")
    assert len(json.dumps(list(map(str, paths)))) > 512 * 1024
    pipeline = flows.run(paths, workspace=tmp_path / "workspace", until="ingest")
    assert pipeline.state.sources == list(map(str, paths)) and len(pipeline.sql("FROM reviews")) == 200


def test_a_renamed_partition_directory_is_ingested_again(prefect_server, tmp_path):
    (partition := tmp_path / "reviews/hotel=Mill").mkdir(parents=True)
    SAMPLE.select("text").head(3).write_parquet(partition / "part-0.parquet")
    for name in ("Mill", "Quay"):
        partition = partition.rename(partition.with_name(f"hotel={name}"))
        pipeline = flows.run(tmp_path / "reviews", workspace=tmp_path / "workspace", until="ingest")
        assert pipeline.sql("SELECT DISTINCT entity_id FROM reviews").to_pylist() == [{"entity_id": name}]
