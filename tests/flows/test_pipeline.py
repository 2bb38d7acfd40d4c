import html
import json
import logging
import shutil
from pathlib import Path

import polars as pl
import pytest

import facetsum
from facetsum.config.training import DEFAULT_MODEL
from facetsum.corpus.pair_counts import count_available_pairs
from facetsum.errors import FacetsumError, ModelError
from facetsum.flows import retrain, run
from facetsum.sample import HOTELS
from facetsum.summarizer.model import resolve_writer_directory

REFERENCE_ENTITIES = ["The Marigold Terrace", "Larchfield Mountain Lodge"]
STAGES = (
    "reviews",
    "controller",
    "clauses",
    "scores",
    "groups",
    "key_points",
    "pairs",
    "summarizer",
    "summaries",
    "pages",
    "report",
)


@pytest.fixture
def workspace_copy(demo_pipeline, tmp_path):
    return shutil.copytree(demo_pipeline.workspace.root, tmp_path / "workspace_copy")


def list_changed_stages(before, after):
    return [stage for stage in STAGES if before.state.model_dump()[stage] != after.state.model_dump()[stage]]


def test_a_second_run_does_no_work(demo_pipeline, workspace_copy, list_file_versions):
    before = list_file_versions(workspace_copy)
    run(HOTELS, "hotels", workspace_copy, preset=None)
    run(None, workspace=workspace_copy, preset=None, until="score")
    assert list_file_versions(workspace_copy) == before


def test_a_changed_setting_rebuilds_what_depends_on_it(demo_pipeline, workspace_copy):
    after = run(None, workspace=workspace_copy, preset=None, settings={"summaries.minority_share": 0.5})
    assert list_changed_stages(demo_pipeline, after) == ["summaries", "pages", "report"]


def test_another_revision_of_a_pretrained_model_retrains(tiny_pipeline, tiny_t5, tmp_path):
    workspace = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")
    options = {"settings": {"training.model": str(shutil.copytree(tiny_t5, tmp_path / "t5"))}, "preset": None}
    before = run(None, workspace=workspace, until="train-summarizer", **options)
    with (tmp_path / "t5/config.json").open("a") as file:
        file.write("\n")
    after = run(None, workspace=workspace, until="train-summarizer", **options)
    assert list_changed_stages(before, after) == ["summarizer"]


def test_the_same_reviews_in_another_file_rebuild_nothing_but_ingest(demo_pipeline, workspace_copy):
    after = run(pl.read_csv(HOTELS, infer_schema=False).reverse(), "hotels", workspace_copy, preset=None)
    assert list_changed_stages(demo_pipeline, after) == ["reviews", "report"]  # the report's title is the file's name


def test_a_changed_review_rescores_its_shard_alone(demo_pipeline, workspace_copy):
    frame = pl.read_csv(HOTELS, infer_schema=False)
    edited = frame.with_columns(rating=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("2.5")).otherwise("rating"))
    after = run(edited, "hotels", workspace_copy, preset=None, until="score")
    assert after.state.controller == demo_pipeline.state.controller
    assert (
        len(set(after.state.scores.values()) - set(demo_pipeline.state.scores.values()))
        == 1
        < len(demo_pipeline.state.scores)
    )
    assert not after.state.summaries and not (workspace_copy / "report/index.html").exists()


@pytest.mark.parametrize(
    ("content", "aspects", "message"),
    [
        (None, "hotels", "does not exist"),
        ("", "hotels", "empty"),
        ("a,b\n1,2\n", "hotels", "--text-column"),
        ("text\nThe printer jams all the time.\n", "hotels", "No seed word"),
        ("text\nThe room was clean.\n", "hostels", "built-in domain"),
    ],
)
def test_bad_input_leaves_a_workspace_as_it_was(
    workspace_copy, list_file_versions, tmp_path, content, aspects, message
):
    if content is not None:
        (tmp_path / "bad.csv").write_text(content)
    before = list_file_versions(workspace_copy)
    for workspace in (workspace_copy, tmp_path / "new"):
        with pytest.raises(FacetsumError, match=message):
            run(tmp_path / "bad.csv", aspects, workspace)
    assert list_file_versions(workspace_copy) == before and not (tmp_path / "new").exists()


def test_three_reviews_use_the_shipped_writer_or_an_imported_one(fast_settings, tiny_pipeline, tmp_path, caplog):
    reviews = ["The room was big.", "Our room was very quiet.", "The bed was hard but the room was big."]
    aspects, settings = (
        {"rooms": ["room", "bed"], "spa": ["sauna"]},
        fast_settings | {"summaries.method": "abstractive"},
    )
    with caplog.at_level(logging.INFO, "facetsum"):
        small = run(reviews, aspects, tmp_path / "w", settings=settings)
    assert "too few to train T5" in caplog.text and '"spa": it is matched by meaning alone' in caplog.text
    _, rooms, spa = small.summarize()
    assert (rooms["method"], rooms["counts"][0]["reviews"], spa["counts"][0]["reviews"]) == ("abstractive", 3, 0)
    assert small.state.summarizer is None and {row["origin"] for row in small.key_points()} >= {"generated"}
    assert small.tag(["The sauna was hot."])[0]["scores"]["spa"] > 0

    directory = tiny_pipeline.workspace.get_path(tiny_pipeline.state.summarizer)
    imported = run(reviews, aspects, tmp_path / "w", settings=settings | {"summaries.model": directory})
    assert imported.state.summarizer and imported.state.scores == small.state.scores


def test_pairs_are_built_only_if_they_are_enough_or_requested(tiny_pipeline, tmp_path):
    workspace = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")
    pair_count = count_available_pairs(tiny_pipeline.snapshot)
    assert len(tiny_pipeline.sql("FROM pairs")) <= pair_count < 2 * len(tiny_pipeline.sql("FROM pairs"))

    def run_until(stage, least_pairs):
        settings = {"summaries.least_pairs": least_pairs}
        return run(None, workspace=workspace, preset=None, settings=settings, until=stage).state

    assert run_until("train-summarizer", pair_count).pairs == tiny_pipeline.state.pairs
    assert run_until("train-summarizer", pair_count + 1).pairs == {}
    assert retrain(workspace).state.summarizer == tiny_pipeline.state.summarizer
    assert run_until("build-corpus", pair_count + 1).pairs == tiny_pipeline.state.pairs


def test_a_first_run_publishes_key_points_and_a_report_before_training(tiny_pipeline, tiny_settings, tmp_path):
    workspace = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")
    for path in workspace.glob("facetsum*.json"):  # the artifacts stay, so that the run reuses them
        path.unlink()
    (tmp_path / "no-model").mkdir()
    with pytest.raises(ModelError):
        run(HOTELS, "hotels", workspace, settings=tiny_settings | {"training.model": str(tmp_path / "no-model")})
    preliminary = facetsum.load(workspace)
    assert preliminary.key_points() and not preliminary.state.summaries
    assert '"has_summaries": false' in html.unescape(Path(preliminary.report).read_text())

    final = run(HOTELS, "hotels", workspace, settings=tiny_settings)
    assert final.state.summaries == tiny_pipeline.state.summaries
    assert '"has_summaries": true' in html.unescape(Path(final.report).read_text())


@pytest.mark.slow
def test_a_fine_tuned_writer_replaces_the_shipped_one_only_if_it_validates_better(tiny_pipeline, tmp_path, caplog):
    workspace = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")
    settings = {"training.model": DEFAULT_MODEL, "training.steps": 1, "training.learning_rate": 0}
    with caplog.at_level(logging.INFO, "facetsum"):
        after = run(None, workspace=workspace, preset=None, settings=settings, until="train-summarizer")
    assert after.state.summarizer is None and "for the shipped writer, which stays" in caplog.text
    assert "Their sentences pass the checks for" in caplog.text
    shutil.rmtree(workspace / "summarizer")
    assert run(None, workspace=workspace, preset=None, keep_models=True).state.summarizer is None
    assert not (workspace / "summarizer").exists()  # the rejected model is not trained again


def test_discovered_aspects_can_be_edited(prefect_server, fast_settings, tmp_path):
    discovered = run(HOTELS, workspace=tmp_path, settings=fast_settings, until="train-controller")
    assert (tmp_path / "aspects.toml").read_text() == discovered.domain.to_toml() and len(discovered.domain.names) >= 5
    (tmp_path / "facetsum.json").unlink()  # as if the run had been interrupted after discovery
    run(HOTELS, workspace=tmp_path, settings=fast_settings, until="train-controller")
    printers = [
        f"The {part} is {verdict}." for part in ("ink", "tray", "cable") for verdict in ("bad", "great", "cheap")
    ]
    other = run(
        [f"{a} {b}" for a in printers for b in printers],
        workspace=tmp_path,
        settings=fast_settings,
        until="train-controller",
    )
    assert "ink" in other.domain.to_toml()
    (tmp_path / "aspects.toml").write_text('[aspects]\nbreakfast = ["breakfast", "buffet"]\n')
    assert run(HOTELS, workspace=tmp_path, settings=fast_settings, until="train-controller").domain.names == [
        "breakfast"
    ]


def test_a_saved_pipeline_works_without_its_reviews(demo_pipeline, drop_key_point_ids, tmp_path):
    demo_pipeline.save(tmp_path / "saved")
    assert [path.name for path in tmp_path.rglob("*.parquet")] == ["background.parquet"]
    reviews = pl.read_csv(HOTELS).head(40)
    expected = drop_key_point_ids(demo_pipeline.summarize(reviews))
    for form in (reviews, reviews.to_arrow(), reviews.to_pandas(), reviews.to_dicts()):
        assert drop_key_point_ids(facetsum.load(tmp_path / "saved").summarize(form)) == expected


def test_the_summarizer_loads_with_plain_transformers(tiny_pipeline):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    def generate_text(directory):
        tokenizer, model = AutoTokenizer.from_pretrained(directory), AutoModelForSeq2SeqLM.from_pretrained(directory)
        inputs = tokenizer("praise: friendly staff | the staff were friendly", return_tensors="pt")
        return tokenizer.decode(model.generate(**inputs, max_new_tokens=12)[0])

    assert generate_text(tiny_pipeline.workspace.get_path(tiny_pipeline.state.summarizer))
    assert "staff are friendly" in generate_text(resolve_writer_directory(None))


@pytest.fixture
def references(tiny_pipeline, tmp_path):
    """Entities with reviews and summaries, as SPACE has them. Each summary is one of the entity's review sentences."""
    entities = []
    for entity in REFERENCE_ENTITIES:
        reviews = [
            {"sentences": r} for table in tiny_pipeline.reviews([entity]) for r in table["sentences"].to_pylist()
        ]
        rows = tiny_pipeline.summarize(entities=[entity], method="extractive")
        summaries = {(row["aspects"] or ["general"])[0]: [s["text"] for s in row["sentences"]] * 2 for row in rows}
        entities.append({"entity_id": entity, "reviews": reviews, "summaries": summaries})
    (tmp_path / "references.json").write_text(json.dumps(entities))
    return tmp_path / "references.json"


@pytest.mark.slow
def test_the_paper_preset_runs_through_every_stage(prefect_server, references, tiny_t5, tmp_path):
    steps = {"controller.steps": 60, "controller.learning_rate": 3e-3, "training.steps": 2, "training.batch_size": 2}
    small = {"corpus.min_words": 10, "summaries.least_pairs": 1}
    settings = steps | small | {"training.model": str(tiny_t5), "summaries.max_tokens": 16}
    reviews = pl.read_csv(HOTELS).filter(pl.col("entity_id").is_in(REFERENCE_ENTITIES))
    paper = run(reviews, "hotels", tmp_path / "w", preset="paper", settings=settings, references=references)
    assert all(getattr(paper.state, stage) for stage in (*STAGES, "evaluation"))
    assert paper.sql("SELECT min(len(input_review_ids)) AS n FROM pairs")["n"][0].as_py() > 5
    assert all(row["method"] == "abstractive" for row in paper.summarize())
    assert paper.workspace.read_metadata(paper.state.evaluation)["facetsum"]["general"]["count"] == 2


@pytest.mark.slow
def test_the_experiments_write_every_table(tiny_pipeline, run_cli, references, tmp_path):
    workspace_copy = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")
    (tmp_path / "seeds").mkdir()
    for name, seeds in facetsum.load(workspace_copy).domain.seeds.items():
        (tmp_path / "seeds" / f"{name}.txt").write_text(f"0.5 {seeds[0]}\n")
    budget = "steps=1 batch_size=2 input_tokens=20 sample_reviews=60 shared_steps=1"
    options = [word for setting in budget.split() for word in ("--set", setting)]
    more = ["--auto-seeds", tmp_path / "seeds", "--domain", "hotels", references]
    tables = run_cli("experiments", references, "-w", workspace_copy, *options, *more).stdout
    assert (workspace_copy / "domains/0/facetsum.json").exists()
    run_cli("clean", "-w", workspace_copy)
    assert not [
        path for path in (workspace_copy / "domains").rglob("*") if path.is_file() and ".locks" not in path.parts
    ]
    for row in ("facetsum", "Centroid", "AceSumExt", "T5-similar", "no keywords", "automatic seeds", "Human", "mip"):
        assert f"| {row} " in tables
    assert "Several domains" in tables


@pytest.mark.slow
def test_a_workspace_on_s3_gives_the_same_rows(demo_pipeline, bucket, fast_settings, run_cli, tmp_path):
    settings = fast_settings | {"summaries.method": "abstractive", "summaries.model": demo_pipeline.workspace.url}
    remote, local = (run(HOTELS, "hotels", url, settings=settings) for url in (f"{bucket}/w", tmp_path))
    assert remote.summarize() == local.summarize()
    assert remote.summarize(aspects=["rooms", "food"]) == local.summarize(aspects=["rooms", "food"])
    assert run_cli("sql", "SELECT count(*) AS n FROM reviews", "-w", f"{bucket}/w").stdout == "n\n240\n"
