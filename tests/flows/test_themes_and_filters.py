"""One refreshed workspace, whose kept columns, themes and filters every reader must agree on."""

import json

import polars as pl
import pytest

from facetsum import flows
from facetsum.errors import InputError
from facetsum.ingest.filters import ReviewFilter
from facetsum.ingest.options import Columns

DIRTY, RENAMED = "The room was dirty.", "Our own wording."


@pytest.fixture(scope="module")
def directory(extract_release_fixture):
    directory = extract_release_fixture()
    reviews = pl.read_csv(directory / "reviews.csv", infer_schema=False)
    reviews.with_columns(Wing=pl.Series(["east", "west"] * len(reviews))[: len(reviews)]).write_csv(
        directory / "wings.csv"
    )
    return directory


@pytest.fixture(scope="module")
def original_rows(prefect_server, directory):
    (directory / "themes.toml").write_text("")
    arguments = {"columns": Columns(keep=["wing"]), "themes": directory / "themes.toml"}
    return flows.refresh(directory / "saved", directory / "wings.csv", **arguments).key_points()


@pytest.fixture(scope="module")
def edited_ids(original_rows):
    """The ids to rename, to merge into that, and to hide."""
    return list(dict.fromkeys(row["key_point_id"] for row in original_rows if row["polarity"] == "positive"))[:3]


@pytest.fixture(scope="module")
def pipeline(directory, edited_ids):
    renamed, merged, hidden = edited_ids
    (directory / "themes.toml").write_text(
        f'[track]\ndirty = "{DIRTY}"\n[rename]\n{renamed} = "{RENAMED}"\n[merge]\n{renamed} = ["{merged}"]\n'
        f'[hide]\nids = ["{hidden}"]\n'
    )
    return flows.refresh(directory / "saved")


def test_a_refresh_applies_the_edited_file_for_every_reader(pipeline, directory, original_rows, edited_ids):
    renamed, merged, hidden = edited_ids
    stored = pipeline.key_points()
    for rows in (stored, pipeline.key_points(directory / "wings.csv"), pipeline.sql("FROM key_points").to_pylist()):
        user_rows = [row for row in rows if row["key_point_id"] in ("dirty", *edited_ids)]
        assert {(row["key_point_id"], row["text"]) for row in user_rows} == {("dirty", DIRTY), (renamed, RENAMED)}
        assert [row["support"] for row in rows] == [row["support"] for row in stored]
    statements = {(item["key_point_id"], item["text"]) for row in pipeline.summarize() for item in row["sentences"]}
    assert {text for key_point_id, text in statements if key_point_id in (renamed, merged, hidden)} == {RENAMED}
    files = [f"{artifact_id}/key_points.parquet" for artifact_id in pipeline.state.key_point_ids.values()]
    kept_ids = [value for name in files for value in pipeline.workspace.read_table(name)["key_point_id"].to_pylist()]
    assert kept_ids == [row["key_point_id"] for row in original_rows]


def test_filters_agree_across_commands(pipeline, directory, run_cli):
    filters = ReviewFilter(where={"Wing": "east"})
    query = "SELECT entity_id, list(review_id) FROM reviews WHERE attributes['wing'] = 'east' GROUP BY ALL"
    selected = dict(pl.DataFrame(pipeline.sql(query)).iter_rows())
    key_points = pipeline.key_points(filters=filters)
    summaries = pipeline.summarize(filters=filters, method="extractive")
    for rows in (key_points, summaries, pipeline.match(DIRTY, filters=filters)):
        assert {row["entity_id"]: row["review_count"] for row in rows} == {
            key: len(ids) for key, ids in selected.items()
        }
    supports = {(row["entity_id"], row["key_point_id"]): row["support"] for row in key_points}
    for row in summaries:
        for item in row["sentences"]:  # a quotation of one review may have no key point
            assert item["support"] == (supports[row["entity_id"], item["key_point_id"]] if item["key_point_id"] else 1)
    given = pipeline.key_points(directory / "wings.csv", filters=filters)
    assert [row["review_ids"] for row in given] == [row["review_ids"] for row in key_points]
    process = run_cli("key-points", "-w", pipeline.workspace.url, "--where", "wing=EAST", "--format", "jsonl")
    assert list(map(json.loads, process.stdout.splitlines())) == key_points
    pipeline.export(directory / "out.csv", filters=filters)
    assert set(pl.read_csv(directory / "out.matches.csv")["attributes.wing"]) == {"east"}
    assert all(row["first_review_count"] == 5 for row in pipeline.compare_segments("wing=east", "wing=west"))
    with pytest.raises(InputError, match=r"Its values are '(east|west)'"):
        pipeline.summarize(filters=ReviewFilter(where="wing=north"))
