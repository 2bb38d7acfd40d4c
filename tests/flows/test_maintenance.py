import shutil

import polars as pl
import pytest

import facetsum
from facetsum import flows
from facetsum.errors import FacetsumError, InputError, WorkspaceError
from facetsum.ingest.options import Columns
from facetsum.sample import HOTELS
from facetsum.workspace.inventory import remove_superseded

SAMPLE = pl.read_csv(HOTELS, infer_schema=False)
MODELS = ("controller", "summarizer")


def sum_new_metadata(pipeline, stage, field, before):
    new_ids = set(pipeline.state.model_dump()[stage].values()) - set(before.state.model_dump()[stage].values())
    return sum(pipeline.workspace.read_metadata(artifact)[field] for artifact in new_ids)


def contains_text(directory, text):
    """Whether any file has the text, in a table or as it stands."""
    files = [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".safetensors"]
    read = {".parquet": lambda path: pl.read_parquet(path).select(pl.exclude(pl.Binary)).write_ndjson()}
    return any(text in read.get(path.suffix, lambda p: p.read_text(errors="ignore"))(path) for path in files)


def save_with_key_point_ids(pipeline, directory):
    """The models and the ids alone. A key point's id depends on earlier runs, and the report's files contain it."""
    pipeline.save(directory)
    saved, ids = facetsum.load(directory), pipeline.state.key_point_ids
    for artifact_id in ids.values():
        pipeline.workspace.copy_artifact(artifact_id, saved.workspace)
    saved.workspace.publish_state(saved.state.model_copy(update={"key_point_ids": ids}))


def reset_source(directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    SAMPLE.write_csv(directory / "all.csv")
    return directory


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("source") / "reviews"


@pytest.fixture
def source(source_directory):
    return reset_source(source_directory)


@pytest.fixture(scope="module")
def refreshed_directory(tiny_pipeline, source_directory, tmp_path_factory):
    directory = shutil.copytree(tiny_pipeline.workspace.root, tmp_path_factory.mktemp("refreshed") / "workspace")
    flows.refresh(directory, reset_source(source_directory))
    return directory


@pytest.fixture
def workspace(refreshed_directory, source, tmp_path):
    """A workspace whose source is a directory that the test may change."""
    return shutil.copytree(refreshed_directory, tmp_path / "workspace")


def test_a_refresh_does_only_new_work_and_equals_a_run_from_nothing(demo_pipeline, source, read_all_rows, tmp_path):
    directory, first, second = (
        shutil.copytree(demo_pipeline.workspace.root, tmp_path / "w"),
        *SAMPLE["entity_id"].unique().sort()[:2],
    )
    removed_quote = next(
        quote
        for sentence in demo_pipeline.summarize(entities=[first])[0]["sentences"]
        for quote in sentence["evidence"]
        if len(quote["text"]) > 40 and SAMPLE["text"].str.contains(quote["text"], literal=True).sum() == 1
    )
    kept = SAMPLE.filter(~((pl.col("entity_id") == first) & (pl.col("review_id") == removed_quote["review_id"])))
    edited = (pl.col("entity_id") == second) & (pl.int_range(pl.len()).over("entity_id") == 0)
    kept.with_columns(text=pl.when(edited).then(pl.lit("The bed was lumpy.")).otherwise("text")).write_csv(
        source / "all.csv"
    )
    (source / "new.csv").write_text("entity_id,review_id,text\nNew Inn,1,The staff were kind. The pool was cold.\n")
    assert contains_text(directory, removed_quote["text"])

    after = flows.refresh(directory, source)
    assert [after.state.model_dump()[model] for model in MODELS] == [
        demo_pipeline.state.model_dump()[model] for model in MODELS
    ]
    assert (
        sum_new_metadata(after, "scores", "scored", demo_pipeline),
        sum_new_metadata(after, "summaries", "summarized", demo_pipeline),
    ) == (3, 3)
    assert after.state.changed_review_count == 3
    save_with_key_point_ids(demo_pipeline, tmp_path / "fresh")
    assert read_all_rows(directory) == read_all_rows(flows.refresh(tmp_path / "fresh", source).workspace.url)

    assert not remove_superseded(after.workspace).errors
    assert (
        not contains_text(directory, removed_quote["text"])
        and facetsum.load(directory).summarize() == after.summarize()
    )


def test_scores_are_kept_when_the_corpus_outgrows_its_shards(workspace, source, read_all_rows, tmp_path):
    before = facetsum.load(workspace)
    more = pl.DataFrame(
        {"entity_id": [f"inn {n % 20}" for n in range(200)], "text": [f"Room {n}." for n in range(200)]}
    )
    more.write_csv(source / "more.csv")
    after = flows.refresh(workspace)
    assert len(after.state.scores) > len(before.state.scores)
    assert (
        sum_new_metadata(after, "scores", "scored", before),
        sum_new_metadata(after, "summaries", "summarized", before),
    ) == (200, 20)
    save_with_key_point_ids(before, tmp_path / "fresh")
    assert read_all_rows(workspace) == read_all_rows(flows.refresh(tmp_path / "fresh", source).workspace.url)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda directory: (directory / "all.csv").unlink(), "No review files"),
        (lambda directory: SAMPLE.head(0).write_csv(directory / "all.csv"), "empty"),
        (lambda directory: (directory / "more.parquet").write_text("cut off"), "more.parquet"),
        (lambda directory: SAMPLE.head(100).write_csv(directory / "all.csv"), "lack 140 of the workspace's 240"),
    ],
)
def test_a_bad_source_never_reads_as_a_deletion(workspace, source, damage, message):
    before = facetsum.load(workspace).state
    damage(source)
    with pytest.raises(InputError, match=message):
        flows.refresh(workspace)
    assert facetsum.load(workspace).state == before


def test_a_refresh_takes_the_option_that_its_error_asks_for_and_keeps_it(workspace, source):
    (source / "new.csv").write_text("entity_id,text,date\nNew Inn,The room was clean.,03/04/2024\n")
    with pytest.raises(InputError, match="--date-order"):
        flows.refresh(workspace)
    flows.refresh(workspace, columns=Columns(date_order="dmy"))
    dates = flows.refresh(workspace).sql("SELECT date::VARCHAR FROM reviews WHERE entity_id = 'New Inn'")
    assert dates[0].to_pylist() == ["2024-04-03"]


def test_a_large_deletion_can_be_allowed_and_later_stages_keep_the_models(workspace, source, tiny_pipeline):
    SAMPLE.head(100).write_csv(source / "all.csv")
    refreshed = flows.refresh(workspace, most_removed=1)
    assert len(refreshed.sql("SELECT * FROM reviews")) == 100
    assert flows.run(None, workspace=workspace, preset=None).state == refreshed.state
    assert refreshed.state.summarizer == tiny_pipeline.state.summarizer


def test_only_a_candidate_that_is_better_is_promoted_and_that_can_be_undone(workspace, tiny_pipeline):
    with pytest.raises(WorkspaceError, match="no earlier summarizer"):
        flows.restore(workspace)
    untrained = flows.retrain(workspace, settings={"training.learning_rate": 0})
    assert untrained.state.summarizer == tiny_pipeline.state.summarizer and not untrained.state.candidate

    better = flows.retrain(workspace, settings={"training.steps": 30})
    assert (
        better.state.summarizer != tiny_pipeline.state.summarizer
        and better.state.summaries != tiny_pipeline.state.summaries
    )
    remove_superseded(better.workspace)
    restored = flows.restore(workspace)
    assert (restored.state.summarizer, restored.state.summaries) == (
        tiny_pipeline.state.summarizer,
        tiny_pipeline.state.summaries,
    )
    assert flows.restore(workspace).state.summarizer == better.state.summarizer


def test_credentials_in_a_url_are_refused_and_not_repeated(tiny_pipeline):
    for reviews, workspace in (
        ("s3://key:hunter2@b/r.csv", tiny_pipeline.workspace.url),
        (HOTELS, "s3://key:hunter2@b/w"),
    ):
        with pytest.raises(FacetsumError, match="credentials") as refusal:
            flows.run(reviews, "hotels", workspace)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.slow
def test_every_input_may_be_on_s3(tiny_pipeline, tiny_settings, bucket, run_cli, tmp_path):
    import fsspec

    fs, entity = fsspec.filesystem("s3"), SAMPLE["entity_id"][0]
    fs.put(tiny_pipeline.workspace.get_path(tiny_pipeline.state.summarizer), f"{bucket}/t5", recursive=True)
    files = {
        "reviews/all.csv": SAMPLE.write_csv(),
        "aspects.toml": tiny_pipeline.domain.to_toml(),
        "alerts.toml": '[aspects]\nleaks = ["leak"]\n',
        "references.csv": f"entity_id,aspect,summary\n{entity},rooms,The room was quiet.\n",
        "labelled.csv": "text,target,category,polarity\nThe soup was good.,soup,food,positive\n",
    }
    fs.pipe({f"{bucket}/{name}": text.encode() for name, text in files.items()})
    settings, workspace_url = tiny_settings | {"summaries.model": f"{bucket}/t5"}, f"{bucket}/w"
    remote = flows.run(
        f"{bucket}/reviews", f"{bucket}/aspects.toml", workspace_url, settings=settings, alerts=f"{bucket}/alerts.toml"
    )
    assert remote.summarize() == tiny_pipeline.summarize() == flows.refresh(workspace_url).summarize()
    training = {
        "training.model": tiny_settings["training.model"],
        "training.steps": 2,
        "training.checkpoint_seconds": 0,
    }
    assert flows.train_opinions(f"{bucket}/labelled.csv", workspace_url, settings=training).evaluate_opinions(
        f"{bucket}/labelled.csv"
    )
    assert "facetsum" in run_cli("evaluate", f"{bucket}/references.csv", "-w", workspace_url).stdout
    assert "all.csv" in run_cli("status", "-w", workspace_url).stdout
    assert [fs.size(file) > 0 for file in remote.export(f"{bucket}/out.csv")] == [True] * 7
