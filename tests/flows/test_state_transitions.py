"""What stays current and stored after a stage. These tests call the functions of flows and tasks without a server."""

import httpx
import pytest

from facetsum.config.settings import STAGES, Settings
from facetsum.errors import WorkspaceError
from facetsum.flows import run_context, stages, training
from facetsum.flows.maintenance import _should_promote
from facetsum.flows.pipeline import _skip_stages
from facetsum.flows.run_context import RunContext
from facetsum.modeling.seq2seq import processes
from facetsum.tasks.summaries import query_summaries
from facetsum.tasks.summarizer import train_summarizer
from facetsum.workspace.kinds import ALGORITHM_VERSIONS
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.storage import Storage
from facetsum.workspace.store import Workspace


def create_id(kind, digit=0):
    return f"{kind}/{str(digit) * 20}"


@pytest.fixture
def workspace(tmp_path):
    state = WorkspaceState(
        settings=Settings().to_flat_dict(),
        reviews=create_id("reviews"),
        summaries={"shard": create_id("summaries")},
    )
    (workspace := Workspace(tmp_path)).publish_state(state)
    return workspace


@pytest.mark.parametrize(
    ("stage", "field", "value", "keeps_summaries"),
    [
        ("build-corpus", "pairs", {"shard": create_id("pairs")}, True),
        ("train-controller", "controller_settings", {"seed": 0}, True),
        ("train-summarizer", "summarizer_settings", {"seed": 0}, True),  # the trained model was rejected
        ("train-summarizer", "summarizer", create_id("summarizer"), False),
    ],
)
def test_skipped_stages_lose_their_results_only_if_an_input_changed(workspace, stage, field, value, keeps_summaries):
    run = RunContext.resume(workspace)
    setattr(run.state, field, value)
    _skip_stages(run, STAGES[STAGES.index(stage) + 1 :])
    assert bool(run.state.summaries) == keeps_summaries and getattr(run.state, field) == value


def test_the_previous_summarizer_may_be_the_shipped_writer(workspace, monkeypatch):
    def publish_summarizer(summarizer_id):
        run = RunContext.resume(workspace)
        run.state.summarizer = summarizer_id
        return run.publish().previous_summarizer

    monkeypatch.setattr(run_context, "show_results", lambda snapshot: None)
    first, second = create_id("summarizer", 1), create_id("summarizer", 2)
    assert list(map(publish_summarizer, [first, None, None, second, first])) == [None, first, first, None, second]


def test_a_failure_to_show_published_results_does_not_fail_the_run(workspace, monkeypatch, caplog):
    def refuse_connection(snapshot):
        raise httpx.ConnectError("refused")

    monkeypatch.setattr(run_context, "show_results", refuse_connection)
    assert RunContext.resume(workspace).publish() == workspace.read_state()
    assert "does not show them" in caplog.text


@pytest.mark.parametrize(("controller_digit", "expected_training_count"), [(0, 0), (1, 1)])
def test_a_preliminary_report_does_not_change_whether_a_retry_trains(
    workspace, monkeypatch, controller_digit, expected_training_count
):
    settings, trained_runs = Settings().to_flat_dict(), []
    # `summarizer_settings` without a summarizer: the trained model was rejected.
    state = WorkspaceState(settings=settings, controller=create_id("controller"), summarizer_settings=settings)
    workspace.publish_state(state)
    monkeypatch.setattr(run_context, "show_results", lambda snapshot: None)
    monkeypatch.setattr(stages, "build_report", lambda run: None)
    monkeypatch.setattr(training, "train_on_pairs", trained_runs.append)
    run = RunContext.resume(workspace)
    run.state.controller = create_id("controller", controller_digit)
    stages.publish_preliminary_report(run)
    for attempt in (run, RunContext.resume(workspace)):
        trained_runs.clear()
        training.train_summarizer(attempt, training.TrainingPolicy.ON_SETTINGS_CHANGE)
        assert len(trained_runs) == expected_training_count


def test_a_candidate_is_neither_promoted_nor_dropped_without_pairs(workspace):
    with pytest.raises(WorkspaceError, match="facetsum build-corpus"):
        _should_promote(RunContext.resume(workspace), create_id("summarizer"))


def test_checkpoints_stay_until_the_summarizer_is_stored(workspace, monkeypatch):
    move_in, had_checkpoint = Storage.move_in, []

    def run_training(job, progress):
        *_, checkpoints, output_directory = job.args
        had_checkpoint.append(checkpoints.fetch("latest") is not None)
        checkpoints.store("latest", lambda path: path.write_text("last step"))
        (output_directory / "model.safetensors").write_text("weights")
        return {}

    def fail_first_upload(storage, local_file, name):
        if name.endswith("model.safetensors") and len(had_checkpoint) == 1:
            raise ConnectionResetError
        move_in(storage, local_file, name)

    monkeypatch.setattr(processes, "run_training", run_training)
    monkeypatch.setattr(Storage, "move_in", fail_first_upload)
    arguments = {"workspace_url": workspace.url, "shards": [], "settings": Settings()}
    with pytest.raises(ConnectionResetError):
        train_summarizer.fn(**arguments)
    assert workspace.is_intact(train_summarizer.fn(**arguments))
    assert had_checkpoint == [False, True] and workspace.list_directory("checkpoints") == {}


def test_a_query_is_answered_again_after_a_change_of_state_or_release(extract_release_fixture, monkeypatch):
    workspace = Workspace(extract_release_fixture() / "workspace")
    state = workspace.read_state()
    entity_id = workspace.read_table(f"{min(state.scores.values())}/documents.parquet")["entity_id"][0].as_py()

    def run_query():
        return query_summaries.fn(
            workspace_url=workspace.url, entity_id=entity_id, aspects=[], sentiment=None, length="medium"
        )

    query_ids = [run_query()]
    assert run_query() == query_ids[0]
    monkeypatch.setitem(ALGORITHM_VERSIONS, "summaries", ALGORITHM_VERSIONS["summaries"] + 1)
    query_ids.append(run_query())
    state.settings["key_points.min_similarity"] = 0.7
    workspace.publish_state(state)
    assert len({*query_ids, run_query()}) == 3
