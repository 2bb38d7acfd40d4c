import json
import re
from dataclasses import replace

import polars as pl
import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.report import chunks
from facetsum.workspace import schemas

BED_BUGS = "The room had bed bugs."


def read_chunks(directory):
    return [json.loads(file.read_text()[len("receive(") : -len(");\n")]) for file in (directory / "data").iterdir()]


def read_pages(directory):
    return {page["entity_id"]: page for chunk in read_chunks(directory) if isinstance(chunk, list) for page in chunk}


def read_marks(directory):
    """The (topic key, review id, marked text) of every span."""
    marks = []
    for chunk in read_chunks(directory):
        for row, spans in enumerate(chunk["spans"] if "keys" in chunk else []):
            text = (chunk["title"][row] or "") + chunk["text"][row]
            triples = zip(*[iter(spans or [])] * 3, strict=True)
            marks += [(chunk["keys"][key], chunk["review_id"][row], text[start:end]) for key, start, end in triples]
    return marks


def create_review(*sentences, entity="a", **fields):
    return {"entity_id": entity, "sentences": list(sentences), **fields}


def test_every_match_is_marked_in_its_review(create_shards, build_site, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    sentences = ["Café 😀.", "The room was dirty, but the staff were friendly.", "The bed was small."] * 2
    (shard,) = create_shards([create_review(*sentences[count:], title="😀" * count) for count in range(6)])
    site = build_site([shard])
    expected = pl.DataFrame(shard.key_points.matches).select("key_point_id", "review_id", "text").rows()
    assert len(expected) > 6
    assert sorted(mark for mark in read_marks(site) if ":" not in mark[0]) == sorted(expected)
    supports = {row["key_point_id"]: row["support"] for row in shard.key_points.key_points.to_pylist()}
    assert {topic["key"]: len(topic["reviews"]) for topic in read_pages(site)["a"]["topics"]} == supports


def test_a_severe_complaint_counts_once_a_review_with_titles_and_without_copies(create_shards, build_site):
    reviews = [
        create_review(BED_BUGS, "There were cockroaches in the shower."),
        create_review(BED_BUGS, is_copy=True),
        create_review("Never again.", title="Room infested with bed bugs"),
        create_review("The roof was leaking badly."),
    ]
    shards = create_shards(reviews)
    site = build_site(shards)
    (index,) = (chunk for chunk in read_chunks(site) if "alerts" in chunk)
    assert {"kind": "pests", "reviews": [0, 1]} in index["alerts"]
    assert ("alert:pests", "r2", "Room infested with bed bugs") in read_marks(site)

    own_marks = read_marks(build_site(shards, alerts=Domain({"leaks": ["leak"]})))
    assert [mark[:2] for mark in own_marks if mark[0].startswith("alert:")] == [("alert:leaks", "r3")]


def test_a_statement_with_no_key_point_marks_its_quotes(create_shards, build_site):
    (shard,) = create_shards([create_review("Hello.", "The room was dirty.")])
    statement = {"text": "Dirty.", "evidence": [{"review_id": "r0", "text": "The room was dirty."}]}
    summary = {"entity_id": "a", "aspects": [], "summary": "Dirty.", "sentences": [statement]}
    site = build_site([replace(shard, summaries=pa.Table.from_pylist([summary], schemas.SUMMARIES))])
    key = read_pages(site)["a"]["summaries"][0]["statements"][0]["key"]
    assert (key, "r0", "The room was dirty.") in read_marks(site)


def test_ids_never_name_files_and_empty_shards_are_accepted(create_shards, build_site):
    ids = ["../../up", "a/b", "CON", "x" * 500]
    site = build_site(create_shards([create_review("Hello.", entity=name) for name in ids], []))
    assert set(read_pages(site)) == set(ids)
    assert all(re.fullmatch(r"chunk-[0-9a-f]+\.js", file.name) for file in (site / "data").iterdir())


def test_the_same_reviews_give_the_same_data_files(create_shards, build_site):
    shards = create_shards(
        [
            create_review("Great room.", *[BED_BUGS] * (n % 2), entity=str(n % 3), date=f"20{n:02}-01-01", rating=n % 5)
            for n in range(40)
        ]
    )
    first, second = ({file.name for file in (build_site(shards) / "data").iterdir()} for _ in range(2))
    assert first == second


def test_a_comparison_lists_an_unshared_claim_whose_reviews_also_make_a_shared_one(create_shards, build_site):
    dirty, rude = "The room was dirty.", "The staff were rude."
    site = build_site(create_shards([*[create_review(dirty, rude)] * 2, create_review(rude, BED_BUGS, entity="b")]))
    (rows,) = (chunk["rows"] for chunk in read_chunks(site) if "rows" in chunk)
    assert {row["text"]: list(map(len, row["sides"])) for row in rows} == {rude: [2, 1], dirty: [2, 0]}
