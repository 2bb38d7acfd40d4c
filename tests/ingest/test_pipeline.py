import dataclasses
import gzip
import json
import random
import zlib
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from facetsum.errors import InputError
from facetsum.ingest import rows, sharding
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import iter_reviews, read_reviews, to_table, write_shards
from facetsum.workspace import schemas

RECORDS = [
    {
        "entity_id": f"0{i % 9}",
        "review_id": i,
        "text": f"The room {i // 20} was fine, and so was everything else that we tried.",
        "rating": 3.7,
        "date": date(2024, 1, 2),
    }
    for i in range(60)
]


def test_shards_hold_whole_sorted_entities(tmp_path):
    pl.DataFrame(RECORDS).with_columns(reviewer=pl.lit("Ann")).write_parquet(tmp_path / "a.parquet")
    row_counts = []
    result = write_shards([str(tmp_path / "a.parquet")], Columns(), tmp_path / "out", 20, row_counts.append)
    for name in result.shards:
        table = pq.read_table(tmp_path / "out" / name)
        keys = pl.DataFrame(table).select("entity_id", "review_id").rows()
        assert table.schema.equals(schemas.REVIEWS)
        assert keys == sorted(keys)
        assert {f"reviews-{zlib.crc32(entity.encode()) % 4:05d}.parquet" for entity, _ in keys} == {name}
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*result.shards, "rejected.parquet"}
    assert (result.rows_kept, result.entities, result.copies, sum(row_counts)) == (60, 9, 33, 60)
    assert json.loads(json.dumps(dataclasses.asdict(result)))["columns"] == result.columns


@pytest.mark.parametrize("unused", [[], ["review_id"]])
def test_digests_depend_on_content_alone(tmp_path, write_file, run_ingest, monkeypatch, unused):
    frame = pl.DataFrame(RECORDS).drop(unused)
    frame.write_parquet(tmp_path / "a.parquet")
    expected = run_ingest(tmp_path / "a.parquet", reviews_per_shard=20)[0]
    monkeypatch.setattr(rows, "BATCH_ROWS", 17)
    monkeypatch.setattr(sharding, "ROW_GROUP_ROWS", 4)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    shuffled.to_pandas().to_excel(tmp_path / "a.xlsx")
    compressed = gzip.compress(shuffled.write_json().encode())
    for file in [write_file("a.csv", shuffled.write_csv()), write_file("a.json.gz", compressed), tmp_path / "a.xlsx"]:
        result = run_ingest(file, reviews_per_shard=20)[0]
        assert (result.shards, result.entities) == (expected.shards, 9)
    edited = run_ingest(write_file("a.csv", frame.write_csv().replace("fine", "cold", 1)), reviews_per_shard=20)[0]
    assert len(edited.shards.items() - expected.shards.items()) == 1


def test_generated_ids_survive_insertion_and_reordering():
    texts = ["Good", "Good", "Bad", "Fine"]
    before = pl.DataFrame(read_reviews(texts)).select("review_id", "text").rows()
    after = pl.DataFrame(read_reviews(random.Random(0).sample([*texts, "New"], 5))).select("review_id", "text").rows()
    assert len(dict(before)) == 4
    assert set(before) < set(after)


def test_a_repeated_id_loses_no_text(write_file, run_ingest):
    content = "entity_id,id,text\nA,1,Good\nA,1,Bad\nA,1,Good\nB,1,Good\n"
    _, reviews, rejected = run_ingest(write_file("a.csv", content))
    assert sorted((r["entity_id"], r["text"]) for r in reviews) == [("A", "Bad"), ("A", "Good"), ("B", "Good")]
    assert reviews[0]["review_id"] == "1" != reviews[1]["review_id"]
    assert rejected == [(4, "repeated row")]


def test_copies_ignore_case_punctuation_and_spacing(write_file, run_ingest):
    suffix = "and we will stay here again when we visit next year"
    lines = ["A,2,It's  GREAT!!", "A,1,it’s great", "A,3,It's not great", "B,4,it’s great", ",5,Good"]
    content = "entity_id,id,text\n" + "".join(f"{line} {suffix}\n" for line in lines)
    _, reviews, rejected = run_ingest(write_file("a.csv", content))
    assert [review["is_copy"] for review in reviews] == [False, True, False, False]
    assert rejected == [(6, "no entity")]


def test_columns_are_recognised_or_named(write_file, run_ingest):
    path = write_file("inn.csv", "Name,HOTEL NAME,Site,Review Body,Note\nAnn,The Inn,S1,Good,Bad\n")
    result, (review,), _ = run_ingest(path)
    assert result.columns == {path: {"text": "Review Body", "entity_id": "HOTEL NAME", "entity_name": "HOTEL NAME"}}
    assert "Ann" not in str(review)
    (review,) = run_ingest(path, text="note", entity_id="Site")[1]
    assert (review["entity_id"], review["entity_name"], review["text"]) == ("S1", "The Inn", "Bad")
    assert run_ingest(path, entity_id="")[1][0]["entity_id"] == "inn"
    with pytest.raises(InputError, match=r"no column 'stars' \(--rating-column\)"):
        run_ingest(path, rating="stars")


def test_iter_reviews_is_lazy(write_file):
    batches = iter_reviews([write_file("a.txt", "Good<br>bed\n"), write_file("b.csv", "")], Columns())
    assert next(batches)["text"].to_pylist() == ["Good\nbed"]
    with pytest.raises(InputError, match="empty"):
        next(batches)


@pytest.mark.parametrize(
    "convert", [list, iter, pl.DataFrame, pl.LazyFrame, pd.DataFrame, lambda r: pl.DataFrame(r).to_arrow()]
)
def test_data_in_memory_reads_like_a_file(tmp_path, write_file, convert):
    records = [*RECORDS, RECORDS[0] | {"review_id": None, "rating": None, "date": None}]
    expected = read_reviews([Path(write_file("a.csv", pl.DataFrame(records).write_csv()))])
    pq.write_table(to_table(convert(records)), tmp_path / "reviews.parquet")
    assert read_reviews(convert(records)).equals(expected)
    assert read_reviews(tmp_path / "reviews.parquet").equals(expected)


@pytest.mark.parametrize("convert", [list, pl.Series, pd.Series, lambda texts: {"text": texts}])
def test_texts_are_one_entity_and_losses_are_logged(caplog, convert):
    assert read_reviews(convert(["Good", None, " "]))["entity_id"].to_pylist() == ["reviews"]
    assert "2 of 3 rows: no text (2)" in caplog.text


@pytest.mark.parametrize("data", [[], [""], 7, [{"blurb": "Good"}], [Path("a.csv"), "Good"]])
def test_unusable_data(data):
    with pytest.raises(InputError):
        read_reviews(data)


@pytest.mark.slow
def test_real_exports_need_no_options(shared_data, run_ingest):
    for path in (shared_data / "exports").iterdir():
        result, reviews, _ = run_ingest(path)
        assert (result.rows_kept / result.rows_read > 0.99) != ("spanish" in path.name)
        assert all(review["rating"] is not None for review in reviews)
        assert all(sentence in review["text"] for review in reviews for sentence in review["sentences"])
        assert not any("<br" in review["text"] or "No Negative" in review["text"] for review in reviews)
