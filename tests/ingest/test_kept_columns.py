import json

import polars as pl
import pytest

from facetsum.errors import InputError
from facetsum.ingest.options import MAX_ATTRIBUTE_CHARACTERS, MAX_KEPT_COLUMNS, Columns
from facetsum.ingest.pipeline import read_reviews

ROWS = [
    {"id": "1", "text": "It crashes.", "App Version": "1.10", "country": "NA", "email": "ann@example.com"},
    {"id": "2", "text": "It works.", "App Version": " 2.0 ", "country": None, "email": "bo@example.com"},
]


def list_attributes(reviews):
    return [{item["name"]: item["value"] for item in review["attributes"]} for review in reviews]


@pytest.mark.parametrize("suffix", ["csv", "ndjson", "parquet"])
def test_only_kept_columns_are_stored_as_text_under_the_given_names(run_ingest, tmp_path, suffix):
    getattr(pl.DataFrame(ROWS), f"write_{suffix}")(path := tmp_path / f"a.{suffix}")
    _, reviews, _ = run_ingest(path, keep=["app_version", "COUNTRY", "Country"])
    assert list_attributes(reviews) == [{"app_version": "1.10", "COUNTRY": "NA"}, {"app_version": "2.0"}]
    assert "example.com" not in str(reviews)
    plain_reviews = run_ingest(path)[1]
    assert plain_reviews == [review | {"attributes": []} for review in reviews]


def test_nested_keys_lists_and_long_values_are_kept():
    rows = [{"text": "It works.", "device": {"os": "iOS"}, "tags": ["a", "b"], "note": "x" * 999, "^.*$": 3}]
    reviews = read_reviews(rows, Columns(keep=("device.os", "tags", "note", "^.*$"))).to_pylist()
    expected = {"device.os": "iOS", "tags": "a, b", "note": "x" * MAX_ATTRIBUTE_CHARACTERS, "^.*$": "3"}
    assert list_attributes(reviews) == [expected]


def test_a_partition_directory_can_be_kept(run_ingest, write_file):
    _, reviews, _ = run_ingest(write_file("region=north/a.csv", "text\nIt works.\n"), keep="region")
    assert list_attributes(reviews) == [{"region": "north"}]


def test_a_kept_column_must_be_in_some_file(run_ingest, write_file, caplog):
    old, new = write_file("old.csv", "id,text\n0,It is slow.\n"), write_file("new.json", json.dumps(ROWS))
    assert list_attributes(run_ingest(old, new, keep="country")[1]) == [{"country": "NA"}, {}, {}]
    assert "1 of 2 files have no column 'country'" in caplog.text
    with pytest.raises(InputError, match=r"no column 'region' \(--keep-column\).* 'App Version', 'country'"):
        run_ingest(new, old, keep="region")


@pytest.mark.parametrize("keep", [[" "], [3], [f"c{index}" for index in range(MAX_KEPT_COLUMNS + 1)]])
def test_invalid_kept_names_are_refused(keep):
    with pytest.raises(InputError, match="--keep-column"):
        Columns(keep=keep)
