"""The commands, the Pipeline methods and the events of a refresh, with the real clause model."""

import json
import shutil
from datetime import date, timedelta

import httpx
import polars as pl
import pytest
from click.testing import CliRunner
from prefect.events.worker import EventsWorker

from facetsum import flows
from facetsum.cli import cli
from facetsum.errors import InputError
from facetsum.flows import run_context
from facetsum.flows.maintenance import COMPLAINTS_RISING, COMPLAINTS_SEVERE
from facetsum.ingest.export_detection import TABLE_COLUMNS, is_export
from facetsum.ingest.filters import ReviewFilter
from facetsum.workspace.store import Workspace

START_DATE = date(2024, 1, 1)
SINCE = START_DATE + timedelta(80)
PRAISE = ["The staff were friendly.", "The bed was comfortable.", "The location is excellent."]
COMPLAINT, SEVERE_COMPLAINT = "The wifi was very slow.", "We found bed bugs in the room."


def create_reviews(entity_id, count, complaint_indices=(), complaint=COMPLAINT):
    """One review a day. Those with the complaint have two stars, and the others four or five."""
    return [
        {
            "entity_id": entity_id,
            "review_id": f"r{index}",
            "text": f"We stayed in room {index}. {complaint if index in complaint_indices else PRAISE[index % 3]}",
            "rating": 2 if index in complaint_indices else 4 + index % 2,
            "date": str(START_DATE + timedelta(index)),
        }
        for index in range(count)
    ]


BEFORE = create_reviews("Mill", 80) + create_reviews("Quay", 80)
AFTER = create_reviews("Mill", 120, range(80, 120, 2)) + create_reviews("Quay", 120, [118, 119], SEVERE_COMPLAINT)


@pytest.fixture(scope="module")
def pipeline(tiny_pipeline, tmp_path_factory):
    """A workspace that was refreshed from BEFORE to AFTER."""
    directory = tmp_path_factory.mktemp("analysis")
    tiny_pipeline.save(directory)
    flows.refresh(directory, BEFORE)
    return flows.refresh(directory, AFTER)


@pytest.fixture(scope="module")
def complaint(pipeline):
    """The key point of COMPLAINT."""
    key_point = pipeline.key_points(entities=["Mill"], sentiment="negative")[0]
    assert (
        len(set(key_point["review_ids"]) & {f"r{index}" for index in range(80, 120, 2)}) == key_point["support"] >= 15
    )
    return key_point


@pytest.fixture
def run_command(pipeline):
    def run(*arguments):
        arguments = [*map(str, arguments), "--workspace", pipeline.workspace.url]
        return CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout

    return run


def read_events(api_url, workspace_url):
    EventsWorker.drain_all()
    query = {"filter": {"event": {"prefix": ["facetsum.complaints."]}}}
    events = httpx.post(f"{api_url}/events/filter", json=query, timeout=60).raise_for_status().json()["events"]
    return [event for event in events if event["resource"]["prefect.resource.name"] == workspace_url]


def test_changes_prints_the_planted_complaint(complaint, run_command):
    (row,) = map(json.loads, run_command("changes", "--since", SINCE, "--format", "jsonl").splitlines())
    expected = {name: complaint[name] for name in ("entity_id", "key_point_id", "text")}
    expected |= {"direction": "new", "since": str(SINCE), "before_support": 0, "before_review_count": 80}
    expected |= {"after_support": complaint["support"], "after_review_count": 40}
    assert {name: row[name] for name in expected} == expected
    assert row["after_review_ids"] == complaint["review_ids"]
    assert f"{complaint['support'] / 40:.1%}  {row['text']}" in run_command("changes", "--entity", "Mill")
    assert run_command("changes", "--entity", "Quay") == ""


def test_given_reviews_are_analysed_without_changing_the_workspace(pipeline, run_command, list_file_versions, tmp_path):
    versions = list_file_versions(pipeline.workspace.root)
    pl.DataFrame(create_reviews("Inn", 120, range(0, 80, 2))).write_csv(tmp_path / "inn.csv")
    rows = map(json.loads, run_command("changes", tmp_path / "inn.csv", "--format", "jsonl").splitlines())
    assert [(row["entity_id"], row["direction"], row["after_support"]) for row in rows][:1] == [("Inn", "falling", 0)]
    assert "Inn (mean rating 3.83 in 120 reviews)" in run_command("effects", tmp_path / "inn.csv")
    assert list_file_versions(pipeline.workspace.root) == versions


def test_effects_gives_the_points_lost_and_calls_them_an_association(pipeline, complaint, run_command):
    (row,) = pipeline.effects()
    assert (row["entity_id"], row["support"]) == ("Mill", complaint["support"])
    assert row["points_lost"] == pytest.approx(2.6, abs=0.2)
    assert row["points_lost_low"] < row["points_lost"] < row["points_lost_high"]
    output = run_command("effects")
    assert row["text"] in output and "association" in output


def test_compare_gives_the_supports_of_both_entities(pipeline, complaint, run_command):
    rows = list(map(json.loads, run_command("compare", "Mill", "Quay", "--format", "jsonl").splitlines()))
    differences = [row for row in rows if row["relation"] != "shared"]
    assert [(row["relation"], row["first_review_ids"], row["second_support"]) for row in differences] == [
        ("first", complaint["review_ids"], 0)
    ]
    supports = {row["key_point_id"]: row["support"] for row in pipeline.key_points(entities=["Mill"])}
    assert len(rows) > 1 and all(row["first_support"] == supports[row["key_point_id"]] for row in rows)
    assert "More often in all other entities" in run_command("compare", "Quay")


def test_every_analysis_counts_only_the_filtered_reviews(pipeline, run_command):
    start = ["--from-date", START_DATE + timedelta(20), "--format", "jsonl"]
    (change,) = map(json.loads, run_command("changes", "--since", SINCE, *start).splitlines())
    (effect,) = map(json.loads, run_command("effects", *start).splitlines())
    assert (change["before_review_count"], effect["review_count"]) == (60, 100)
    for entities in (["Mill", "Quay"], ["Mill"]):
        rows = map(json.loads, run_command("compare", *entities, *start).splitlines())
        assert {(row["first_review_count"], row["second_review_count"]) for row in rows} == {(100, 100)}


def test_compare_finds_the_complaint_of_one_segment(pipeline, complaint, run_command):
    def list_differences(rows):
        fields = ("first_entity_id", "key_point_id", "first_support", "first_review_count", "second_review_count")
        return [tuple(map(row.get, fields)) for row in rows if row["relation"] == "first"]

    expected = complaint["key_point_id"], complaint["support"]
    assert list_differences(pipeline.compare_segments(f"date>={SINCE}")) == [("Mill", *expected, 40, 80)]
    pooled = pipeline.compare_segments(f"date>={SINCE}", "date=2024-01", pooled=True)
    assert list_differences(pooled) == [(None, *expected, 80, 62)]
    output = run_command("compare", "Mill", "--segment", "rating<=2", "--against", "rating=5")
    assert "Mill: rating<=2 (20 reviews) against rating=5 (60 reviews)" in output and complaint["text"] in output


def test_an_export_has_the_rows_of_each_command(pipeline, tmp_path):
    filters = ReviewFilter(from_date="2024-02")
    paths = pipeline.export(tmp_path / "out.parquet", since=SINCE, filters=filters)
    tables = dict(zip(TABLE_COLUMNS, map(pl.read_parquet, paths), strict=True))
    key_points = pipeline.key_points(filters=filters)
    expected_rows = {
        "key_points": key_points,
        "changes": pipeline.changes(since=SINCE, filters=filters),
        "effects": pipeline.effects(filters=filters),
    }
    for name, expected in expected_rows.items():
        rows = tables[name].rename({"key_point": "text"}).drop("share", "rank", strict=False).to_dicts()
        assert rows == [{field: row[field] for field in rows[0]} for row in expected]
    review_ids = tables["matches"].group_by("entity_id", "key_point_id", maintain_order=True).agg("review_id")
    assert [sorted(set(ids)) for ids in review_ids["review_id"]] == [row["review_ids"] for row in key_points]
    assert tables["matches"]["date"].min() == date(2024, 2, 1) and set(tables["summaries"]["review_count"]) == {89}
    paths += pipeline.export(f"file://{tmp_path}/out.xlsx") + pipeline.export(tmp_path / "out.csv", entities=["Quay"])
    assert [is_export(str(path)) for path in paths] == [True] * 15
    assert {path.parent for path in paths} == {tmp_path}


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("changes", {"reviews": PRAISE}, "No review has a date"),
        ("changes", {"since": "2030"}, "dates run from 2024-01-01 to 2024-04-29"),
        ("changes", {"entities": ["Nowhere"]}, "Unknown entity"),
        ("effects", {"reviews": PRAISE}, "No review has a rating"),
        ("effects", {"top": 0}, "at least 1"),
        ("compare", {"first": "Mill", "second": "Nowhere"}, "Unknown entity"),
        ("compare", {"first": "Mill", "second": "Mill"}, "Both entities"),
        ("compare_segments", {"segment": "version=1.2"}, "--keep-column"),
        ("compare_segments", {"segment": "rating>=4", "against": "rating>=4"}, "same conditions"),
        ("compare_segments", {"segment": "rating>=1"}, "No entity has reviews in both"),
        ("compare_segments", {"segment": "rating>=1", "pooled": True}, "second side"),
    ],
)
def test_bad_input_has_a_clear_error(pipeline, method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(pipeline, method)(**arguments)


def test_a_refresh_emits_each_finding_once_and_without_text(pipeline, complaint, prefect_server, wait_until, tmp_path):
    def wait_for_events(workspace_url, count):
        return wait_until(lambda: len(events := read_events(prefect_server, workspace_url)) >= count and events, 60)

    events = {event["event"]: event["payload"] for event in wait_for_events(pipeline.workspace.url, 2)}
    (rise,), (severe,) = (events[name]["key_points"] for name in (COMPLAINTS_RISING, COMPLAINTS_SEVERE))
    assert (rise["key_point_id"], rise["after_support"]) == (complaint["key_point_id"], complaint["support"])
    assert (severe["entity_id"], severe["alert"]) == ("Quay", "pests")
    assert "wifi" not in json.dumps(events) and "bugs" not in json.dumps(events)

    # Both complaints recur. Only the third entity's is new, and its event shows that the server has them all.
    later_reviews = [
        *create_reviews("Mill", 123, range(80, 123, 2)),
        *create_reviews("Quay", 121, [118, 119, 120], SEVERE_COMPLAINT),
        *create_reviews("Inn", 3, [1, 2], SEVERE_COMPLAINT),
    ]
    later = flows.refresh(shutil.copytree(pipeline.workspace.root, tmp_path / "copy"), later_reviews)
    (event,) = wait_for_events(later.workspace.url, 1)
    assert event["event"] == COMPLAINTS_SEVERE
    assert [row["entity_id"] for row in event["payload"]["key_points"]] == ["Inn"]


def test_a_retry_sends_the_events_of_a_refresh_that_failed_after_publishing(
    pipeline, prefect_server, wait_until, monkeypatch, tmp_path
):
    def interrupt_publishing(workspace, report_id):
        raise RuntimeError("interrupted")

    workspace = Workspace(shutil.copytree(pipeline.workspace.root, tmp_path / "copy"))
    reviews = AFTER + create_reviews("Inn", 3, [1, 2], SEVERE_COMPLAINT)
    with monkeypatch.context() as patch:
        patch.setattr(run_context, "publish_report", interrupt_publishing)
        with pytest.raises(RuntimeError, match="interrupted"):
            flows.refresh(workspace.url, reviews)
    (pending,) = workspace.read_state().pending_events

    assert flows.refresh(workspace.url, reviews).state.pending_events == []
    (event,) = wait_until(lambda: read_events(prefect_server, workspace.url), 60)
    assert (event["id"], event["event"]) == (pending.id, COMPLAINTS_SEVERE)
    assert [row["entity_id"] for row in event["payload"]["key_points"]] == ["Inn"]
    assert "flow-run" in [resource["prefect.resource.role"] for resource in event["related"]]
