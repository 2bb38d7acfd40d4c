import json

import pytest

import facetsum
from facetsum import flows
from facetsum.errors import InputError, WorkspaceError
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews
from facetsum.opinions.examples import MAX_NO_OPINION_SHARE, create_examples
from facetsum.opinions.triples import Opinion
from facetsum.sample import HOTELS
from facetsum.workspace.metadata import OpinionModelMetadata

REVIEWS = [
    {"entity_id": "a", "review_id": "1", "text": "the soup was good.\n\nwe left.\n\nit was bad."},
    {"entity_id": "a", "review_id": "2", "text": "we left."},
    {"entity_id": "b", "review_id": "3", "text": "the wine was bad."},
]
OPINIONS_QUERY = "SELECT review_id, position, text[target_start + 1 : target_end], polarity FROM opinions ORDER BY ALL"


@pytest.fixture(scope="module")
def trained_pipeline(prefect_server, labelled_file, tiny_settings, tmp_path_factory):
    return flows.train_opinions(labelled_file, tmp_path_factory.mktemp("opinions"), settings=tiny_settings)


def read_stored_opinions(pipeline):
    return [tuple(row.values()) for row in pipeline.sql(OPINIONS_QUERY).to_pylist()]


def count_new_sentences(pipeline):
    return sum(pipeline.workspace.read_metadata(shard)["new_sentences"] for shard in pipeline.state.opinions.values())


def test_retraining_on_the_same_inputs_writes_nothing(
    trained_pipeline, labelled_file, tiny_settings, list_file_versions
):
    before = list_file_versions(trained_pipeline.workspace.url)
    flows.train_opinions([labelled_file], trained_pipeline.workspace.url, settings=tiny_settings)
    assert list_file_versions(trained_pipeline.workspace.url) == before


def test_a_saved_model_extracts_from_python(trained_pipeline, tmp_path):
    trained_pipeline.save(tmp_path)
    (row,) = facetsum.load(tmp_path).opinions("the waiter was bad.")
    expected = {"target": "waiter", "category": "SERVICE", "polarity": "negative", "start": 4, "end": 10}
    assert row == {"text": "the waiter was bad.", "opinions": [expected | {"confidence": pytest.approx(0.8, abs=0.2)}]}


def test_evaluation_aligns_category_spellings_and_counts_seen_sentences(trained_pipeline, tmp_path, caplog):
    labels_file = tmp_path / "labels.txt"
    labels_file.write_text("the soup was good.####[('soup', 'food', 'positive'), ('NULL', 'drinks', 'negative')]")
    rows = {(row["task"], row["implicit"]): row for row in trained_pipeline.evaluate_opinions(labels_file)}
    assert len(rows) == 10
    assert (rows["TASD", True]["recall"], rows["TASD", False]["f1"], rows["AD", True]["seen"]) == (50, 100, 1)
    assert "trained on 1 of these 1" in caplog.text
    labels_file.write_text("the bed was good.####[('bed', 'rooms', 'positive')]")
    with pytest.raises(InputError, match="none of these categories"):
        trained_pipeline.evaluate_opinions(labels_file)


def test_stored_opinions_track_the_reviews_and_only_missing_shards_are_rebuilt(
    trained_pipeline, tmp_path, list_file_versions
):
    assert (
        read_stored_opinions(flows.run(REVIEWS, workspace=tmp_path, until="ingest", settings={"reviews_per_shard": 1}))
        == []
    )
    pipeline = flows.extract_opinions(tmp_path, model=trained_pipeline.workspace.url)
    expected = [("1", 0, "soup", "positive"), ("1", 2, None, "negative"), ("3", 0, "wine", "negative")]
    assert read_stored_opinions(pipeline) == expected

    deleted_id, kept_id = pipeline.state.opinions.values()
    pipeline.workspace.delete_artifact(deleted_id)
    before = list_file_versions(tmp_path / kept_id)
    assert read_stored_opinions(flows.extract_opinions(tmp_path)) == expected
    assert list_file_versions(tmp_path / kept_id) == before

    assert read_stored_opinions(flows.run(None, workspace=tmp_path, until="ingest", preset=None)) == expected
    assert read_stored_opinions(flows.run(REVIEWS[:1], workspace=tmp_path, until="ingest")) == []
    assert read_stored_opinions(flows.extract_opinions(tmp_path)) == expected[:2]


def test_errors_name_the_missing_artifact(trained_pipeline, tmp_path):
    with pytest.raises(InputError, match="holds no reviews"):
        flows.extract_opinions(trained_pipeline.workspace.url)
    flows.run(REVIEWS, workspace=tmp_path, until="ingest")
    with pytest.raises(InputError, match="no key points to learn from"):
        flows.train_opinions(workspace=tmp_path)
    with pytest.raises(WorkspaceError, match="facetsum opinions train"):
        flows.extract_opinions(tmp_path)


@pytest.mark.slow
def test_the_report_lists_targets_and_a_refresh_processes_only_new_sentences(trained_pipeline, fast_settings, tmp_path):
    reviews = read_reviews(HOTELS, Columns()).select(["entity_id", "review_id", "text"]).to_pylist()[:60] + REVIEWS

    def report_lists_wine(pipeline):
        chunks = (tmp_path / pipeline.state.report).rglob("chunk-*.js")
        return any('{"text":"wine","polarity":"negative"' in chunk.read_text() for chunk in chunks)

    assert not report_lists_wine(flows.run(reviews, "hotels", tmp_path, settings=fast_settings))
    assert report_lists_wine(flows.extract_opinions(tmp_path, trained_pipeline.workspace.url))
    added = {"entity_id": "b", "review_id": "4", "text": "the waiter was good.\n\nthe soup was good."}
    refreshed = flows.run([*reviews, added], "hotels", tmp_path, settings=fast_settings)
    assert report_lists_wine(refreshed)
    assert count_new_sentences(refreshed) == 1
    assert read_stored_opinions(refreshed).count(("4", 1, "soup", "positive")) == 1


@pytest.mark.slow
def test_key_points_train_a_model_without_labelled_files(prefect_server, fast_settings, tiny_settings, tmp_path):
    texts = ["The staff were friendly and helpful.", "The room was small, but the breakfast was delicious."]
    reviews = read_reviews(HOTELS, Columns()).select(["entity_id", "review_id", "text"]).to_pylist()[:60]
    reviews += [
        {"entity_id": "a", "review_id": str(index), "text": " ".join([*texts, f"We stayed for {index} nights."])}
        for index in range(2, 12)
    ]
    snapshot = flows.run(reviews, "hotels", tmp_path, until="key-points", settings=fast_settings).snapshot
    examples = create_examples(snapshot, 2000, seed=0)
    assert examples == create_examples(snapshot, 2000, seed=0)
    assert 0 < sum(not example.opinions for example in examples) <= MAX_NO_OPINION_SHARE * len(examples)
    assert all(e.text[o.start : o.end] == o.target for e in examples for o in e.opinions if o.target)
    opinions = {example.text: example.opinions for example in examples}
    assert opinions[texts[0]] == (Opinion("staff", "service", "positive", 4, 9),)
    assert [(o.target, o.polarity) for o in opinions[texts[1]]] == [("room", "negative"), ("breakfast", "positive")]

    pipeline = flows.train_opinions(workspace=tmp_path, settings=tiny_settings | {"training.steps": 2, "examples": 12})
    metadata = OpinionModelMetadata.read(pipeline.workspace, pipeline.state.opinion_model)
    assert (metadata.task, metadata.sentences + metadata.validation_sentences) == ("TASD", 12)
    assert pipeline.state.key_points == snapshot.state.key_points


@pytest.mark.slow
def test_the_commands_train_extract_and_evaluate(prefect_server, run_cli, labelled_file, tiny_settings, tmp_path):
    workspace = ("--workspace", tmp_path / "workspace")
    run_cli("opinions", "train", labelled_file, *workspace, *(f"--set={k}={v}" for k, v in tiny_settings.items()))
    (tmp_path / "lines.txt").write_text("it was bad.\n\nwe left.\n")
    stdout = run_cli("opinions", "extract", tmp_path / "lines.txt", *workspace, "--format", "jsonl").stdout
    rows = list(map(json.loads, stdout.splitlines()))
    assert [[(o["target"], o["category"]) for o in row["opinions"]] for row in rows] == [[(None, "FOOD")], [], []]
    assert "TASD\tTrue\tall\t8\t8\t100.0" in run_cli("opinions", "evaluate", labelled_file, *workspace).stdout
    assert "Unknown setting" in run_cli("opinions", "train", labelled_file, *workspace, "--set=frm=x", ok=False).stderr
