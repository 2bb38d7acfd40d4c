import errno
import gzip
import hashlib
import io
import os
import zipfile

import pyarrow as pa
import pytest

from facetsum.errors import InputError
from facetsum.ingest.pipeline import read_reviews
from facetsum.ingest.sources import compute_file_labels, find_files
from facetsum.io.files import compute_file_digest, open_for_parsing
from facetsum.report.export import write_export
from facetsum.report.export_tables import flatten_summaries
from facetsum.workspace import schemas


def test_directories_and_globs_give_review_files_only(write_file, tmp_path):
    expected = [write_file("a.csv"), write_file("deep/b.JSONL.gz")]
    for name in [".old.csv", ".git/c.json", "~$a.xlsx", "README.txt", "d.png", "w/facetsum.json", "w/x/e.parquet"]:
        write_file(name)
    assert find_files([str(tmp_path)]) == expected
    assert find_files([f"{tmp_path}/**/*"]) == expected
    assert find_files([f"{tmp_path}/deep", f"{tmp_path}/*.csv", f"{tmp_path}/deep/../a.csv"]) == expected


def test_names_with_glob_characters(write_file, tmp_path, monkeypatch):
    path = write_file("[2024]/reviews [1].txt", "The room was clean.")
    monkeypatch.chdir(tmp_path / "[2024]")
    assert find_files([path]) == find_files(["*.txt"]) == find_files(["."]) == [path]
    assert read_reviews(path)["entity_id"].to_pylist() == ["reviews [1]"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("no.csv", "does not exist"), ("*.tsv", "No review files"), ("old.xls", "Save it as"), ("w", "workspace")],
)
def test_a_source_with_no_files_is_named(write_file, tmp_path, source, message):
    write_file("old.xls"), write_file("w/facetsum.json")
    with pytest.raises(InputError, match=message):
        find_files([write_file("a.csv"), f"{tmp_path}/{source}"])


def test_labels_never_merge_files():
    files = ["/d/a.csv.gz", "/d/bag/dev.json", "/d/tv/dev.json", "/d/b.csv", "/d/b.json"]
    assert list(compute_file_labels(files).values()) == ["a", "bag-dev", "tv-dev", "b.csv", "b.json"]


def test_digest_is_of_the_content(write_file):
    assert compute_file_digest(write_file("a.csv", b"x" * 3_000_000)) == hashlib.sha256(b"x" * 3_000_000).hexdigest()


@pytest.mark.slow
def test_s3(bucket):
    import fsspec

    s3 = fsspec.filesystem("s3")
    s3.pipe({f"{bucket}/a.csv": b"text\nThe bed was soft.\n", f"{bucket}/w/facetsum.json": b"{}"})
    assert find_files([bucket]) == [f"{bucket}/a.csv"]
    s3.pipe(f"{bucket}/new/b.json", b'[{"text": "The lift was slow."}]')
    assert find_files([f"{bucket}/*/*.json"]) == [f"{bucket}/new/b.json"]
    assert read_reviews(f"{bucket}/")["entity_id"].to_pylist() == ["a", "b"]
    with pytest.raises(InputError, match="does not exist"):
        find_files([f"{bucket}/c.csv"])


@pytest.mark.parametrize("pattern", ["", "/**/*.csv", "/*/*.csv"])
def test_an_unreadable_directory_is_an_error(write_file, tmp_path, monkeypatch, pattern):
    write_file("open/a.csv"), write_file("locked/b.csv")
    scandir = os.scandir

    def deny_locked(path):  # file permissions do not apply to root
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_locked)
    with pytest.raises(InputError, match=r"locked.*Permission denied"):
        find_files([f"{tmp_path}{pattern}"])
    assert len(find_files([f"{tmp_path}/o*/*.csv"])) == 1


@pytest.mark.parametrize("name", ["b.csv", "mounted"])
def test_a_broken_link_is_an_error(write_file, tmp_path, name):
    write_file("a.csv")
    (tmp_path / name).symlink_to(tmp_path / "missing")
    with pytest.raises(InputError, match=name):
        find_files([str(tmp_path)])


def test_a_link_cycle_is_scanned_once(write_file, tmp_path):
    path = write_file("deep/a.csv")
    (tmp_path / "deep/parent").symlink_to(tmp_path)
    assert find_files([str(tmp_path)]) == [path]


def test_thousands_of_paths(write_file, tmp_path):
    paths = sorted(write_file(f"{index}/reviews.jsonl") for index in range(7_500))
    assert find_files(paths) == find_files([str(tmp_path)]) == paths
    assert len(set(compute_file_labels(paths).values())) == 7_500


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_scans_skip_exports_and_no_review_file(write_file, tmp_path, suffix):
    summaries = pa.Table.from_pylist([{"entity_id": "Mill", "summary": "Soft beds."}], schemas.SUMMARIES)
    write_export(flatten_summaries(summaries), tmp_path / f"out.{suffix}")
    expected = [write_file(name, "entity_id,summary,text\nMill,Ok,Good\n") for name in ("a.counts.csv", "a.csv")]
    expected.append(write_file("b.csv", "entity_id,aspects,sentiment,summary,method,review_count,text\n"))
    assert find_files([str(tmp_path)]) == find_files([f"{tmp_path}/*"]) == expected


def build_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def test_archive_members_are_read_as_files(read_fields):
    members = {
        "x/a.csv": "text\nGood\n",
        "b.txt.gz": gzip.compress(b"Bad"),
        "__MACOSX/x/._a.csv": "",
        "README.txt": "Hi",
    }
    assert read_fields("all.zip", build_zip(members), "entity_id text") == [("a", "Good"), ("b", "Bad")]
    for content, message in [(build_zip({"a.png": ""}), "no review files"), (b"text", "not a readable zip")]:
        with pytest.raises(InputError, match=message):
            read_fields("all.zip", content, "text")


def test_an_archive_manifest_is_not_read(read_fields):
    members = {"a.csv": "text\nGood\n", "x/manifest.json": '{"version": 1, "files": ["a.csv"]}'}
    assert read_fields("all.zip", build_zip(members), "text") == ["Good"]


def test_scans_skip_archives_that_are_extracted_or_hold_no_reviews(write_file, tmp_path):
    expected = [write_file("a.csv"), write_file("new.zip", build_zip({"b.csv": ""}))]
    write_file("old.zip", build_zip({"a.csv": ""})), write_file("photos.zip", build_zip({"a.png": ""}))
    assert find_files([str(tmp_path)]) == expected


def test_a_conversion_error_quotes_no_value(write_file):
    path = write_file("a.txt", "Rude staff")
    with pytest.raises(InputError, match=r"form: a value is not a number\.$"), open_for_parsing(path) as file:
        float(file.read())


def test_a_spreadsheet_in_an_unsupported_format_is_reported(write_file, tmp_path, caplog):
    path, skipped_path = write_file("a.csv", "text\nGood\n"), write_file("b.xls")
    assert find_files([str(tmp_path)]) == [path]
    assert f"Skipping {skipped_path}" in caplog.text


def test_a_text_file_beside_other_formats_is_read_with_a_warning(write_file, tmp_path, caplog):
    files = [write_file("a.csv"), write_file("notes.txt")]
    assert find_files(files) == find_files([f"{tmp_path}/*.csv", f"{tmp_path}/*.txt"]) == files and not caplog.text
    assert find_files([str(tmp_path)]) == files
    assert f"Reading {files[1]} as reviews" in caplog.text
