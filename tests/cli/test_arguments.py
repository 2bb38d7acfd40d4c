"""Arguments of the read-only commands and of `Pipeline`, on the small workspace of release 0.4.0."""

import json
import logging
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import facetsum
from facetsum.cli import cli
from facetsum.errors import InputError
from facetsum.ingest.filters import ReviewFilter
from facetsum.ingest.options import Columns

ENTITY = "Coral Steps Beach Resort"


@pytest.fixture(scope="module")
def pipeline(extract_release_fixture):
    return facetsum.load(extract_release_fixture() / "workspace")


@pytest.fixture
def invoke_jsonl(pipeline):
    def invoke(*arguments, has_workspace=True):
        options = ["--format", "jsonl", *["-w", pipeline.workspace.url] * has_workspace]
        result = CliRunner().invoke(cli, [*map(str, arguments), *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    return invoke


@pytest.mark.parametrize("entities", [ENTITY.upper(), [ENTITY.lower()], pd.Series([ENTITY]), pa.array([ENTITY])])
def test_entities_are_one_value_a_list_or_a_column_in_any_letter_case(pipeline, entities):
    assert pipeline.summarize(entities=entities) == pipeline.summarize(entities=[ENTITY])


def test_none_selects_everything(pipeline):
    assert pipeline.summarize(entities=None, aspects=None, filters=None) == pipeline.summarize()


def test_a_string_is_a_filter_condition(pipeline):
    rows = pipeline.match("The staff were rude.", filters="rating<=2", verify=False)
    assert rows == pipeline.match("The staff were rude.", filters=ReviewFilter(max_rating=2), verify=False)
    assert 0 < sum(row["review_count"] for row in rows) < 30


@pytest.mark.parametrize("sentences", [["Rude.", float("nan")], pd.Series(["Rude.", pd.NA]), pa.array(["Rude.", None])])
def test_a_missing_sentence_is_empty(pipeline, sentences):
    assert [row["text"] for row in pipeline.tag(sentences)] == ["Rude.", ""]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("tag", {"sentences": pd.DataFrame({"text": ["Rude."]})}, "`sentences` must be a list or one column"),
        ("tag", {"sentences": pl.DataFrame({"text": ["Rude."]})}, "`sentences` must be a list or one column"),
        ("tag", {"sentences": [{"text": "Rude."}]}, "but got the type dict"),
        ("tag", {"sentences": "Rude \ud83d"}, "not valid UTF-8"),
        ("match", {"statements": Path("statements.txt")}, "string in `statements`"),
        ("key_points", {"filters": {"max_rating": 2}}, "`filters` must be"),
        ("key_points", {"reviews": ["Rude."], "columns": {"text": "Body"}}, "`columns` must be"),
        ("compare", {"first": ENTITY, "second": ENTITY.lower()}, "Both entities"),
    ],
)
def test_an_invalid_argument_is_named(pipeline, method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(pipeline, method)(**arguments)


def test_a_column_name_without_reviews_logs_a_warning(pipeline, caplog):
    pipeline.summarize(columns=Columns(rating="stars", date_order="dmy"))
    assert [message.split()[0] for message in caplog.messages] == ["--rating-column"]


def test_an_empty_list_of_key_points_is_logged(invoke_jsonl, monkeypatch, caplog):
    monkeypatch.setattr("facetsum.api.Pipeline.iter_key_points", lambda *arguments, **options: iter(()))
    with caplog.at_level(logging.INFO, "facetsum"):
        assert invoke_jsonl("key-points", "--about", "physics") == []
    assert "No key point" in caplog.text


def test_sql_prints_valid_json_with_every_column(invoke_jsonl):
    query = (
        "SELECT 1 AS a, 2 AS a, 3 AS a_1, sum(2) AS total, [0 / 0, 1.5] AS ratios, histogram(DATE '2025-01-02') AS h"
    )
    (row,) = invoke_jsonl("sql", query)
    assert row == {"a": 1, "a_2": 2, "a_1": 3, "total": 2, "ratios": [None, 1.5], "h": {"2025-01-02": 1}}
    with pytest.raises(InputError, match="9999"):
        invoke_jsonl("sql", "SELECT DATE 'infinity'")


def write_summaries(path, *aspect_lists):
    rows = [{"entity_id": ENTITY, "aspects": aspects, "summary": "The room was big."} for aspects in aspect_lists]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_evaluate_ignores_the_case_and_order_of_aspects(invoke_jsonl, tmp_path):
    references = write_summaries(tmp_path / "references.jsonl", ["rooms"], ["food", "rooms"])
    outputs = write_summaries(tmp_path / "outputs.jsonl", ["Rooms"], ["rooms", "Food"])
    (row,) = invoke_jsonl("evaluate", references, "--outputs", outputs, has_workspace=False)
    assert (row["r1"], row["count"], row["missing"]) == (100, 2, 0)


def test_evaluate_requests_a_summary_of_several_aspects(invoke_jsonl, tmp_path):
    references = write_summaries(tmp_path / "references.jsonl", ["rooms", "food", "service"])
    (row,) = invoke_jsonl("evaluate", references, "--method", "extractive")
    assert (row["count"], row["missing"]) == (1, 0)


@pytest.mark.parametrize("options", [["--supported"], ["--method", "extractive"], ["--nli-model", "other"]])
def test_evaluate_rejects_an_option_that_it_cannot_apply(invoke_jsonl, tmp_path, options):
    path = write_summaries(tmp_path / "references.jsonl", ["rooms"])
    with pytest.raises(InputError, match=options[0]):
        invoke_jsonl("evaluate", path, "--outputs", path, *options, has_workspace=False)


def test_aspects_rejects_a_count_with_names():
    with pytest.raises(InputError, match="not both"):
        CliRunner().invoke(cli, ["aspects", "a.csv", "--name", "noise", "--count", "3"], catch_exceptions=False)
