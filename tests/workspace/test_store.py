import contextlib
import io
import json
import os
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.errors import DamagedArtifactError, WorkspaceError
from facetsum.workspace import checksums, kinds
from facetsum.workspace.checkpoints import open_checkpoints
from facetsum.workspace.models import get_model_directory
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.store import Workspace

MODEL_ID = "summarizer/" + "0" * 20


def flip_bit(workspace, name, bit_index):
    data = bytearray(workspace.read_bytes(name))
    data[bit_index // 8 % len(data)] ^= 1 << bit_index % 8
    workspace.write_bytes(name, bytes(data))


def test_an_artifact_is_built_once_for_each_fingerprint(workspace, store_text):
    builds = []
    ids = [store_text(workspace, text, builds) for text in ("text 1", "text 1", "text 2")]
    assert builds == ["text 1", "text 2"]
    assert ids[0] == ids[1] != ids[2]
    assert workspace.open_file(f"{ids[2]}/inner/data.txt").read() == b"text 2"
    assert workspace.read_metadata(ids[0]) == {"length": 6}
    assert list(workspace.list_directory(ids[0])) == ["inner", "manifest.json"]


def test_an_algorithm_version_invalidates_only_its_own_kind(workspace, store_text, monkeypatch):
    artifact_id = store_text(workspace, "text")
    monkeypatch.setitem(kinds.ALGORITHM_VERSIONS, "report", 99)
    assert store_text(workspace, "text") == artifact_id
    monkeypatch.setitem(kinds.ALGORITHM_VERSIONS, "scores", 99)
    assert store_text(workspace, "text") != artifact_id
    assert workspace.find_compatible_artifacts([artifact_id], {"text": "other"}, "text") == []


def test_a_failed_build_stores_nothing(workspace):
    def build(output_directory):
        (output_directory / "partial").write_text("partial")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        workspace.get_or_build_artifact("scores", {}, build)
    assert not workspace.filesystem.exists(workspace.root)


def test_an_artifact_that_another_run_stores_first_is_not_replaced(workspace, store_text):
    def build(output_directory):
        store_text(Workspace(workspace.url), "first")
        (output_directory / "other.txt").write_text("second")
        return {}

    artifact_id = workspace.get_or_build_artifact("scores", {"text": "first"}, build)
    assert list(workspace.read_manifest(artifact_id).files) == ["inner/data.txt"] and workspace.is_intact(artifact_id)


def test_a_directory_may_link_to_another_file_system(tmp_path, store_text):
    if not os.access("/dev/shm", os.W_OK) or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("/dev/shm is not another writable file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        (tmp_path / "scores").symlink_to(directory)
        artifact_id = store_text(workspace := Workspace(tmp_path), "text")
        assert workspace.is_intact(artifact_id)
        assert list(workspace.list_directory(artifact_id)) == ["inner", "manifest.json"]


def test_a_manifest_is_parsed_once_for_each_content(tmp_path, store_text):
    """That of `reviews` grows with the number of source files, and every shard's task reads it."""
    artifact_id = store_text(workspace := Workspace(tmp_path), "text")
    assert workspace.read_manifest(artifact_id) is Workspace(tmp_path).read_manifest(artifact_id)
    workspace.write_bytes(f"{artifact_id}/manifest.json", b"{}")
    assert workspace.find_manifest(artifact_id) is None


@pytest.mark.parametrize("content", [b"", b"wh", b"whale", b"whole and more", None])
def test_a_damaged_file_is_named_and_then_rebuilt(workspace, store_text, content):
    artifact_id = store_text(workspace, "whole")
    name = f"{artifact_id}/inner/data.txt"
    workspace.delete_files([name]) if content is None else workspace.write_bytes(name, content)
    for read in (lambda: workspace.open_file(name).read(), lambda: get_model_directory(workspace, artifact_id)):
        with pytest.raises(DamagedArtifactError, match=name):
            read()
    store_text(workspace, "whole")
    assert (get_model_directory(workspace, artifact_id) / "inner/data.txt").read_text() == "whole"


def test_no_bit_flip_in_a_manifest_or_the_state_changes_what_is_read(tmp_path, store_text):
    workspace, rng = Workspace(tmp_path), random.Random(0)
    artifact_id = store_text(workspace, "whole")
    workspace.publish_state(WorkspaceState(scores={"shard": artifact_id}, title="reviews.csv"))
    readers = {
        "facetsum.json": workspace.read_state,
        f"{artifact_id}/manifest.json": lambda: workspace.read_manifest(artifact_id),
    }
    for name, read in readers.items():
        expected, intact = read(), workspace.read_bytes(name)
        for bit_index in rng.sample(range(8 * len(intact)), 200):
            flip_bit(workspace, name, bit_index)
            with contextlib.suppress(WorkspaceError):
                assert read() == expected
            workspace.write_bytes(name, intact)


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=60), st.lists(st.tuples(st.integers(0, 70), st.integers(-1, 70))))
def test_a_verified_file_reads_like_a_plain_one(tmp_path_factory, data, reads):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(checksums, "BLOCK_BYTES", 7)
        (path := tmp_path_factory.getbasetemp() / "verified").write_bytes(data)
        verified = checksums.VerifiedFile(lambda start, end: data[start:end], checksums.create_file_record(path), "")
        plain = io.BytesIO(data)
        for offset, size in reads:
            assert (verified.seek(offset), verified.read(size)) == (plain.seek(offset), plain.read(size))


def test_a_newer_format_is_refused(workspace):
    workspace.write_bytes("facetsum.json", json.dumps({"format": 99}).encode())
    with pytest.raises(WorkspaceError, match="newer release"):
        workspace.read_state()


@pytest.mark.parametrize("fields", [{"scores": "text"}, {"controller": "../outside"}, {"unknown": 1}])
def test_an_invalid_state_is_refused(workspace, fields):
    workspace.write_bytes("facetsum.json", json.dumps({"format": 2} | fields).encode())
    with pytest.raises(WorkspaceError, match=r"facetsum\.json is damaged"):
        workspace.read_state()


def test_a_damaged_state_is_read_from_its_backup_and_rewritten(workspace, caplog):
    workspace.publish_state(state := WorkspaceState(summarizer=MODEL_ID))
    intact = workspace.read_bytes("facetsum.json")
    workspace.write_bytes("facetsum.json", intact[:100])
    assert workspace.read_state() == state and "facetsum.json is damaged" in caplog.text
    workspace.publish_state(state)
    assert workspace.read_bytes("facetsum.json") == intact


def test_checkpoints_survive_a_failure_but_not_a_success(workspace):
    with pytest.raises(RuntimeError), open_checkpoints(workspace, MODEL_ID) as checkpoints:
        for step in (4, 5):
            checkpoints.store("latest", lambda path, step=step: path.write_text(f"step {step}"))
        raise RuntimeError
    assert len(workspace.list_directory(f"checkpoints/{MODEL_ID}")) == 1
    with open_checkpoints(workspace, MODEL_ID) as checkpoints:
        assert checkpoints.fetch("latest").read_text() == "step 5"
    with open_checkpoints(workspace, MODEL_ID) as checkpoints:
        assert checkpoints.fetch("latest") is None


def test_a_damaged_checkpoint_is_not_resumed(workspace):
    with open_checkpoints(workspace, MODEL_ID) as checkpoints:
        checkpoints.store("latest", lambda path: path.write_text("step 5"))
        (name,) = workspace.list_directory(checkpoints.directory)
        flip_bit(workspace, f"{checkpoints.directory}/{name}", 3)
        assert checkpoints.fetch("latest") is None


def test_a_second_writer_is_refused(workspace):
    with (
        workspace.acquire_lock(),
        pytest.raises(WorkspaceError, match="Another run"),
        Workspace(workspace.url).acquire_lock(),
    ):
        pass
