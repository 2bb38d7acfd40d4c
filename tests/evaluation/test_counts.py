import json

import polars as pl
import pytest
from click.testing import CliRunner

from facetsum.cli import cli
from facetsum.errors import InputError
from facetsum.evaluation.counts import evaluate_counts, predict_matches, read_labelled_pairs, score_matches

RUDE, SMALL = "The staff were rude.", "The room was too small."
REVIEWS = {("a", 1): RUDE, ("a", 2): f"{SMALL} {RUDE}", ("a", 3): "We arrived on Monday.", ("A", 1): SMALL}
PAIRS = pl.DataFrame(
    {"entity_id": entity, "review_id": number, "review": text, "statement": statement, "label": int(statement in text)}
    for (entity, number), text in REVIEWS.items()
    for statement in (RUDE, SMALL)
)
PERFECT_SCORES = {"pairs": 8, "statements": 4, "precision": 1, "recall": 1, "f1": 1, "count_error": 0}


@pytest.fixture
def pairs_file(tmp_path):
    PAIRS.write_ndjson(tmp_path / "pairs.jsonl")
    return str(tmp_path / "pairs.jsonl")


def test_errors_cancel_within_a_statement_but_not_across_statements():
    pairs = pl.DataFrame({"entity_id": list("aaabb"), "statement": "s", "label": [True, True, False, True, True]})
    scores = score_matches(pairs, pl.Series([True, False, True, False, False]))
    expected = {"pairs": 5, "statements": 2, "precision": 1 / 2, "recall": 1 / 4, "f1": 1 / 3, "count_error": 1 / 2}
    assert scores == pytest.approx(expected)
    assert score_matches(pairs, pl.Series([False] * 5))["f1"] == 0


def test_json_lines_and_csv_give_the_same_scores(pairs_file, tmp_path):
    pl.concat([PAIRS, PAIRS.head(1)]).write_csv(tmp_path / "pairs.csv", separator=";")
    assert evaluate_counts(pairs_file) == evaluate_counts(tmp_path / "pairs.csv") == PERFECT_SCORES


def test_ids_are_optional_and_an_unlabelled_pair_is_not_scored(tmp_path):
    (path := tmp_path / "pairs.csv").write_text(
        f"Review,Statement,Label\n{RUDE},{RUDE},yes\n{SMALL} {RUDE},{SMALL},TRUE\n"
    )
    assert evaluate_counts(path) == PERFECT_SCORES | {"pairs": 2, "statements": 2}


def test_a_review_that_ingest_sets_aside_supports_nothing(tmp_path):
    (path := tmp_path / "pairs.csv").write_text(
        f"entity_id,review,statement,label\na,{RUDE},{RUDE},1\nb,Персонал был очень грубым весь день,{RUDE},1\n",
        "utf-8",
    )
    assert predict_matches(read_labelled_pairs(path)).to_list() == [True, False]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label": 2}, 'line 2 needs a "label"'),
        ({"label": None}, 'line 2 needs a "label"'),
        ({"review": " "}, 'line 2 has no text in "review"'),
        ({"statement": ["a"]}, 'line 2 has no text in "statement"'),
        ({"label": 0}, 'review "1" has two labels'),
        ({"review": SMALL}, 'review "1" has two different texts'),
        ({"statement": "?"}, "has no word"),
    ],
)
def test_a_bad_pair_is_named(tmp_path, changes, message):
    first = PAIRS.row(0, named=True)
    (tmp_path / "pairs.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(first | changes)}\n")
    with pytest.raises(InputError, match=message):
        evaluate_counts(tmp_path / "pairs.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pairs.jsonl", "", 'no pair has a "label" of 1'),
        ("pairs.jsonl", "{", "line 1 is not JSON"),
        ("pairs.jsonl", "[]", "line 1 is not an object"),
        ("pairs.jsonl", '{"review": "a \\ud800", "statement": "b", "label": 1}', "not UTF-8"),
        ("pairs.csv", "review,statement,label\na,b,0\n", 'no pair has a "label" of 1'),
        ("pairs.txt", "", "Unknown format"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        evaluate_counts(tmp_path / name)


def test_the_command_recognizes_labelled_pairs(pairs_file):
    line = CliRunner().invoke(cli, ["evaluate", pairs_file, "--format", "jsonl"], catch_exceptions=False).stdout
    assert json.loads(line) == {"system": "facetsum"} | PERFECT_SCORES
    header, _, row = CliRunner().invoke(cli, ["evaluate", pairs_file], catch_exceptions=False).stdout.splitlines()
    assert "F1 | count error" in header and row.replace(" ", "") == "|facetsum|8|4|1.00|1.00|1.00|0.00|"
    with pytest.raises(InputError, match="--supported applies to summaries"):
        CliRunner().invoke(cli, ["evaluate", pairs_file, "--supported"], catch_exceptions=False)
