import json
import os
import zipfile
from pathlib import Path

import pytest

from facetsum.config.settings import Settings
from facetsum.errors import InputError
from facetsum.ingest import pipeline, reuse, sharding
from facetsum.ingest.options import Columns
from facetsum.tasks.ingest import ingest
from facetsum.workspace.store import Workspace

HEADER = "entity_id,review_id,text,rating,trip\n"
FIRST = HEADER + "Old Mill,1,Nice bed. Bad tea.,5,work\nQuay,1,,4,\nQuay,2,Cold pool.,n/a,\nQuay,3,Thin walls.,2,\n"
SECOND = HEADER + "old mill,2,Kind staff.,5,\nQuay,2,Cold pool.,n/a,\nDock,1,Slow lift. Dim hall.,1,family\n"


@pytest.fixture
def refresh(tmp_path, monkeypatch):
    """Ingests after the previous call, and checks the result against an ingest from nothing.

    Returns the names of the files that were parsed, and the texts that were split into sentences.
    """
    monkeypatch.setattr(reuse, "ROW_GROUP_ROWS", 3)
    artifact_ids, parsed, split = [None], set(), []
    clean_reviews, split_sentences = pipeline.clean_reviews, sharding.split_sentences

    def record_sources(rows):
        parsed.update(Path(source).name for source in rows["source"])
        return clean_reviews(rows)

    monkeypatch.setattr(pipeline, "clean_reviews", record_sources)
    monkeypatch.setattr(sharding, "split_sentences", lambda texts: split.extend(texts) or split_sentences(texts))

    def read_artifact(workspace, artifact_id):
        manifest = workspace.read_manifest(artifact_id)
        names = [name for name in manifest.files if name.endswith(".parquet")]
        return manifest.metadata, {name: workspace.read_table(f"{artifact_id}/{name}").to_pylist() for name in names}

    def run(*files, reviews_per_shard=4, **columns):
        settings = Settings().override({"reviews_per_shard": reviews_per_shard})
        options = {"files": list(files), "columns": Columns(**columns), "settings": settings, "required_domain": None}
        fresh, workspace = Workspace(tmp_path / f"fresh-{len(artifact_ids)}"), Workspace(tmp_path / "workspace")
        expected = read_artifact(fresh, ingest.fn(workspace_url=fresh.url, **options))
        parsed.clear()
        split.clear()
        artifact_ids.append(ingest.fn(workspace_url=workspace.url, previous_id=artifact_ids[-1], **options))
        assert read_artifact(workspace, artifact_ids[-1]) == expected
        return sorted(parsed), sorted(filter(None, split))

    return run


def test_only_new_files_are_parsed_and_only_new_texts_are_split(refresh, write_file):
    first, second = write_file("a.csv", FIRST), write_file("c.csv", SECOND)
    refresh(first, second)
    added = write_file("b.csv", HEADER + "Quay,4,Loud bar.,3,\n")
    assert refresh(first, added, second, reviews_per_shard=1) == (["b.csv"], ["Loud bar."])
    assert refresh(added, second) == ([], ["Kind staff."])  # its entity now has another spelling
    assert refresh(second, added) == (["b.csv"], [])


def test_an_edit_is_found_when_the_size_and_the_modification_time_are_the_same(refresh, write_file):
    first, second = write_file("a.csv", FIRST), write_file("b.csv", SECOND)
    refresh(first, second)
    status = Path(first).stat()
    os.utime(write_file("a.csv", FIRST.replace("Thin", "Damp")), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert refresh(first, second) == (["a.csv"], ["Damp walls."])


def test_other_column_options_or_another_label_parse_a_file_again(refresh, write_file):
    first, unnamed = write_file("a.csv", FIRST), write_file("x/inn.csv", "text\nThe bed was soft.\n")
    refresh(first, unnamed)
    assert refresh(first, unnamed, keep=("trip",))[0] == ["a.csv", "inn.csv"]
    assert refresh(first, unnamed, write_file("z.csv", SECOND), keep=("trip",))[0] == ["inn.csv", "z.csv"]
    refresh(first, unnamed, write_file("y/other.csv", SECOND))
    assert refresh(first, unnamed, write_file("y/inn.csv", SECOND))[0] == ["inn.csv"]


def test_the_members_of_an_unchanged_archive_are_not_parsed(refresh, write_file, tmp_path):
    with zipfile.ZipFile(archive_path := str(tmp_path / "a.zip"), "w") as archive:
        archive.writestr("1.csv", FIRST)
        archive.writestr("2.csv", SECOND)
    refresh(archive_path)
    assert refresh(archive_path, write_file("b.csv", HEADER + "Quay,4,Loud bar.,3,\n"))[0] == ["b.csv"]


def test_given_sentence_boundaries_are_not_reused_for_plain_text(refresh, write_file):
    refresh(write_file("a.jsonl", json.dumps({"review_id": 1, "text": ["The bed was soft", "and the tea was cold."]})))
    text = "The bed was soft and the tea was cold."
    assert refresh(write_file("a.jsonl", json.dumps({"review_id": 1, "text": text})))[1] == [text]


def test_a_damaged_cache_is_ignored(refresh, write_file, tmp_path):
    refresh(first := write_file("a.csv", FIRST))
    (cache_file,) = tmp_path.glob(f"workspace/reviews/*/{reuse.ROWS_FILE}")
    cache_file.write_bytes(cache_file.read_bytes()[::-1])
    assert refresh(first, write_file("b.csv", SECOND))[0] == ["a.csv", "b.csv"]


def test_a_file_that_changes_while_it_is_read_stores_nothing(refresh, write_file, tmp_path, monkeypatch):
    clean_reviews = pipeline.clean_reviews
    monkeypatch.setattr(pipeline, "clean_reviews", lambda rows: write_file("a.csv", SECOND) and clean_reviews(rows))
    with pytest.raises(InputError, match="changed while it was being read"):
        refresh(write_file("a.csv", FIRST))
    assert not list(tmp_path.glob("*/reviews"))
