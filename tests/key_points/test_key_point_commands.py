"""`facetsum key-points` and `facetsum match`. Most run in this process, which has already imported PyTorch."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from facetsum.cli import cli
from facetsum.errors import FacetsumError
from facetsum.key_points.lookup import resolve_reviews, should_verify
from facetsum.key_points.statements import StatementMatcher
from facetsum.workspace.snapshot import Snapshot

RUDE, CLEAN = "The staff were rude.", "The room was clean."


@pytest.fixture
def run_text(inn_pipeline):
    def run(*arguments):
        arguments = [*map(str, arguments), "--workspace", inn_pipeline.workspace.url]
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False, color=True)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def run_jsonl(run_text):
    return lambda *arguments: list(map(json.loads, run_text(*arguments, "--format", "jsonl").splitlines()))


def test_key_points_prints_the_fields_of_the_contract(run_jsonl, inn_pipeline):
    rows = run_jsonl("key-points", "--entity", "Inn 1")
    assert rows == inn_pipeline.key_points(entities=["Inn 1"]) and [row["support"] for row in rows] == [4, 3, 2]
    expected = {"entity_id": "Inn 1", "text": RUDE, "polarity": "negative", "review_count": 9, "review_ids": [*"0123"]}
    assert expected.items() <= rows[0].items() and {"key_point_id", "aspect"} <= rows[0].keys()
    assert rows[0]["evidence"][0]["text"] == RUDE
    assert run_jsonl("key-points", "--entity", "Silent") == []


@pytest.mark.parametrize(
    ("options", "supports"),
    [(["--sentiment", "positive"], [3, 2]), (["--top", 1], [4, 3]), (["--about", "breakfast"], [2])],
)
def test_options_select_key_points(run_jsonl, options, supports):
    assert [row["support"] for row in run_jsonl("key-points", "--entity", "Inn 1", *options)] == supports


def test_aspect_selects_the_key_points_of_that_aspect(run_jsonl):
    rows = run_jsonl("key-points")
    aspect = next(row["aspect"] for row in rows if row["aspect"])
    assert run_jsonl("key-points", "--aspect", aspect) == [row for row in rows if row["aspect"] == aspect] != rows


def test_match_prints_a_line_for_each_entity_and_statement(run_jsonl, tmp_path):
    (tmp_path / "statements.txt").write_text(f"{CLEAN}\n\nThe battery drains quickly.\n")
    rows = run_jsonl("match", "--statement", RUDE, "--statements", tmp_path / "statements.txt")
    assert len(rows) == 4 * 3 and not any(row["support"] for row in rows if row["entity_id"] == "Silent")
    assert [
        (row["statement"], row["support"], row["review_ids"], len(row["evidence"]))
        for row in rows
        if row["entity_id"] == "Inn 1"
    ] == [(RUDE, 4, [*"0123"], 4), (CLEAN, 3, [*"456"], 3), ("The battery drains quickly.", 0, [], 0)]


@pytest.mark.parametrize("command", [["key-points"], ["match", "--statement", RUDE]])
def test_text_has_the_entity_the_count_the_share_and_a_quote(run_text, command):
    text = run_text(*command, "--entity", "Inn 1")
    assert "Inn 1 (9 reviews)" in text and f"4  44%  {RUDE}" in text and f'"{RUDE}" (' in text
    assert '"' not in run_text(*command, "--entity", "Inn 1", "--quotes", 0)


def test_given_reviews_take_the_workspaces_ids_and_change_nothing(
    run_jsonl, inn_pipeline, list_file_versions, tmp_path
):
    (path := tmp_path / "reviews.csv").write_text(f"hotel,text\nOther Inn,{RUDE}\n")
    before = list_file_versions(inn_pipeline.workspace.root)
    (key_point,), (match,) = run_jsonl("key-points", path), run_jsonl("match", path, "--statement", RUDE)
    assert key_point["key_point_id"] == inn_pipeline.key_points(entities=["Inn 0"])[0]["key_point_id"]
    assert [(row["entity_id"], row["support"]) for row in (key_point, match)] == [("Other Inn", 1)] * 2
    assert list_file_versions(inn_pipeline.workspace.root) == before


@pytest.mark.parametrize("output_format", ["text", "jsonl"])
def test_control_characters_never_reach_the_terminal(run_text, tmp_path, output_format):
    control, path = "\x1b]0;\x07\x9b", tmp_path / "reviews.jsonl"
    path.write_text(json.dumps({"entity_id": f"Inn{control}", "review_id": f"1{control}", "text": RUDE + control}))
    for command in (["key-points"], ["match", "--statement", RUDE + control]):
        output = run_text(*command, path, "--format", output_format)
        assert "rude" in output and not any(sequence in output for sequence in ("\x1b]", "\x07", "\x9b"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["key-points", "--entity", "Inn 9"], 'Unknown entity "Inn 9"'),
        (["key-points", "--aspect", "spa"], 'Unknown aspect "spa"'),
        (["key-points", "--about", " "], "has no word"),
        (["key-points", "missing.csv"], "does not exist"),
        (["match"], "--statement TEXT or --statements FILE"),
        (["match", "--statement", ""], "has no word"),
        (["match", "--statements", "missing.txt"], "does not exist"),
        (["match", "--statement", RUDE, "--entity", "Inn 9"], 'Unknown entity "Inn 9"'),
    ],
)
def test_bad_input_gets_one_message(run_text, arguments, message):
    with pytest.raises(FacetsumError, match=message):
        run_text(*arguments)


def test_a_workspace_without_reviews_asks_for_them(saved_pipeline):
    for command in (["key-points"], ["match", "--statement", RUDE]):
        with pytest.raises(FacetsumError, match="pass reviews"):
            CliRunner().invoke(cli, [*command, "-w", saved_pipeline.workspace.url], catch_exceptions=False)


def test_stored_key_points_load_neither_prefect_nor_torch(inn_pipeline):
    code = "import sys; from facetsum.cli import cli; cli(standalone_mode=False)\n"
    code += "print({'prefect', 'torch'} & {*sys.modules})"
    command = [sys.executable, "-c", code, "key-points", "--entity", "Inn 1", "-w", inn_pipeline.workspace.url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert RUDE in output and output.endswith("set()\n")


def test_the_review_count_decides_whether_matches_are_verified(inn_pipeline, run_jsonl, monkeypatch):
    decisions, match_clauses = [], StatementMatcher.match_clauses

    def record_decision(matcher, clauses):
        decisions.append(matcher.verify)
        return match_clauses(matcher, clauses)

    monkeypatch.setattr(StatementMatcher, "match_clauses", record_decision)
    run_jsonl("match", "--statement", RUDE, "--entity", "Inn 0")
    run_jsonl("match", "--statement", RUDE, "--entity", "Inn 0", "--no-verify")
    state = inn_pipeline.state.model_copy(update={"settings": {"key_points.max_verified_reviews": 2}})
    snapshot = Snapshot(inn_pipeline.workspace, state)
    given_reviews = [{"entity_id": entity_id, "text": RUDE} for entity_id in "abc"]
    for reviews in (None, given_reviews[:2], given_reviews):
        decisions.append(should_verify(snapshot, resolve_reviews(snapshot, reviews, ["a"], None)))
    assert decisions == [True, False, False, True, False]
