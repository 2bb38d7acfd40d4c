import json
import subprocess
import sys

import pytest

from facetsum.sample import HOTELS


@pytest.fixture
def run_jsonl(run_cli, demo_pipeline):
    def run(*arguments):
        process = run_cli(*arguments, "--workspace", demo_pipeline.workspace.url, "--format", "jsonl")
        return [json.loads(line) for line in process.stdout.splitlines()]

    return run


def test_the_demo_prints_summaries_and_its_report(demo_pipeline):
    assert (
        "Printworks Station Studios (40 reviews)" in demo_pipeline.stdout
        and "food: not mentioned" in demo_pipeline.stdout
    )
    assert demo_pipeline.stdout.endswith(f"Report: {demo_pipeline.report}\n")


def test_summarize_gives_the_general_summary_and_each_aspects(run_jsonl, demo_pipeline):
    rows = run_jsonl("summarize", "--entity", "The Marigold Terrace")
    assert [row["aspects"] for row in rows] == [[], *([name] for name in demo_pipeline.domain.names)]
    assert {"entity_id", "aspects", "summary", "method", "sentences"} <= rows[0].keys()
    assert rows[0]["sentences"][0]["evidence"][0].keys() == {"review_id", "text"}
    assert run_jsonl("summarize", "--entity", "The Marigold Terrace", "--aspect", "rooms") == [rows[3]]


def test_summarize_with_files_changes_nothing(run_jsonl, demo_pipeline, list_file_versions):
    before = list_file_versions(demo_pipeline.workspace.root)
    rows = run_jsonl("summarize", HOTELS, "--aspect", "food", "--aspect", "rooms", "--method", "extractive")
    assert [row["aspects"] for row in rows] == [["rooms", "food"]] * 6
    assert list_file_versions(demo_pipeline.workspace.root) == before


def test_tag_answers_each_line(run_jsonl, tmp_path):
    (tmp_path / "s.txt").write_text("The staff were rude. Very rude.\n\nThe staff were rude. Very rude.\n")
    first, blank, duplicate = run_jsonl("tag", tmp_path / "s.txt")
    assert first == duplicate and first["scores"]["service"] > 0 and first["sentiment"]["service"] == "negative"
    assert max(blank["scores"].values()) < 0


def test_sql_sees_the_views(run_jsonl):
    (row,) = run_jsonl(
        "sql",
        "SELECT (SELECT count(*) FROM reviews) AS reviews, (SELECT count(*) FROM summaries) AS summaries, "
        "(SELECT count(*) > 0 FROM pairs) AS pairs, (SELECT min(date) FROM reviews) AS first, scores "
        "FROM sentences WHERE scores['food'] > 0 LIMIT 1",
    )
    assert (row["reviews"], row["summaries"], row["pairs"], row["first"][:4]) == (240, 42, False, "2025")
    assert row["scores"]["food"] > 0


def test_evaluate_scores_the_workspace_beside_another_system(run_jsonl, demo_pipeline, tmp_path):
    rows = demo_pipeline.summarize()
    (tmp_path / "same.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "other.jsonl").write_text("".join(json.dumps(row | {"summary": "zebra"}) + "\n" for row in rows))
    results = run_jsonl("evaluate", tmp_path / "same.jsonl", "--outputs", tmp_path / "other.jsonl")
    assert {(row["system"], round(row["r1"])) for row in results} == {("facetsum", 100), ("other", 0)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summarize", "--aspect", "spa"], 'Unknown aspect "spa"'),
        (["summarize", "--entity", "x' OR 1=1"], "Unknown entity"),
        (["sql", "SELECT nothing FROM reviews"], "nothing"),
        (["tag", "missing.txt"], "does not exist"),
        (["run", HOTELS, "--set", "corpus.pair=1"], "corpus.pairs"),
        (["train-controller", "--set", "controller.encoder=/no/such/model"], "Cannot load the model"),
    ],
)
def test_bad_input_gets_one_message(run_cli, demo_pipeline, arguments, message):
    process = run_cli(*arguments, "--workspace", demo_pipeline.workspace.url, ok=False)
    assert process.stdout == "" and process.stderr.startswith("Error: ") and message in process.stderr


def test_control_characters_never_reach_the_terminal(run_cli, extract_release_fixture, tmp_path):
    control, workspace = "\x1b]0;title\x07\x9b2J", extract_release_fixture() / "saved"
    path = tmp_path / "reviews.jsonl"
    path.write_text(json.dumps({"entity_id": f"Inn{control}", "text": f"The room {control} was clean."}))
    query = f"SELECT '{control}' AS value"
    processes = [
        run_cli("summarize", path, "-w", workspace, "--method", "extractive"),
        run_cli("summarize", "-w", workspace, "--aspect", control, ok=False),
        run_cli("sql", query, "-w", workspace, "--format", "jsonl"),
    ]
    assert not {"\x1b", "\x07", "\x9b"} & {*"".join(process.stdout + process.stderr for process in processes)}
    assert json.loads(processes[-1].stdout) == {"value": control}


@pytest.mark.parametrize("arguments", [["--help"], ["summarize"], ["sql", "SELECT 1"]])
def test_reading_loads_neither_prefect_nor_torch(demo_pipeline, arguments):
    code = "import sys; from facetsum.cli import cli; cli(standalone_mode=False)\n"
    code += "print({'prefect', 'torch'} & {*sys.modules})"
    command = [sys.executable, "-c", code, *arguments, *["-w", demo_pipeline.workspace.url] * (arguments != ["--help"])]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("set()\n")
