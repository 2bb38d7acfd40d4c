import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from facetsum.workspace.checkpoints import open_checkpoints
from facetsum.workspace.inventory import list_stored_items, remove_superseded
from facetsum.workspace.state import WorkspaceState
from facetsum.workspace.storage import Storage
from facetsum.workspace.store import Workspace


def list_removed(workspace):
    result = remove_superseded(workspace)
    assert result.errors == []
    return [item.name for item in result.removed]


@pytest.fixture
def store_two_versions(store_text):
    """Returns the ids of a superseded artifact and of the current one."""

    def store(workspace):
        old_id, new_id = (store_text(workspace, text) for text in ("old", "new"))
        workspace.publish_state(WorkspaceState(scores={"shard": new_id}))
        return old_id, new_id

    return store


def test_clean_deletes_superseded_artifacts_and_none_of_the_users_files(workspace, store_two_versions):
    old_id, new_id = store_two_versions(workspace)
    user_files = [
        "orders/20240305120000123456/invoice.pdf",
        "report/20240305120000123456/invoice.pdf",
        "scores/20240305120000123456/manifest.json",
        "checkpoints/summarizer/20240305120000123456/notes.txt",
        ".facetsum-notes/todo.txt",
        "domains/0/notes.txt",
        f"{old_id}/notes.txt",
    ]
    for name in user_files:
        workspace.write_bytes(name, b'{"format": 1, "files": {"invoice.pdf": 1}}')
    assert list_removed(workspace) == [old_id]
    assert [(item.name, item.is_current) for item in list_stored_items(workspace)] == [(new_id, True)]
    assert workspace.read_bytes(f"{old_id}/inner/data.txt") is None
    assert all(map(workspace.read_bytes, user_files))


def test_clean_reports_an_artifact_whose_manifest_is_damaged(workspace, store_two_versions):
    old_id, _ = store_two_versions(workspace)
    name = f"{old_id}/manifest.json"
    workspace.write_bytes(name, workspace.read_bytes(name).replace(b"files", b"filez"))
    (error,) = remove_superseded(workspace).errors
    assert old_id in error


def test_clean_leaves_a_sibling_that_the_name_matches_as_a_glob(workspace, store_text, store_two_versions):
    sibling = Workspace(workspace.url.replace("run[1]", "run1"))
    sibling_id = store_text(sibling, "old")
    assert store_two_versions(workspace)[0] == sibling_id
    assert list_removed(workspace) == [sibling_id]
    assert sibling.is_intact(sibling_id) and workspace.list_directory(sibling_id) == {}


def test_clean_deletes_the_files_of_an_interrupted_run(workspace, store_text, monkeypatch):
    move_in = Storage.move_in

    def fail_before_manifest(storage, local_file, name):
        if name.endswith("/manifest.json"):
            raise KeyboardInterrupt
        move_in(storage, local_file, name)

    with pytest.raises(KeyboardInterrupt), open_checkpoints(workspace, "summarizer/" + "0" * 20) as checkpoints:
        checkpoints.store("latest", lambda path: path.write_text("step 5"))
        monkeypatch.setattr(Storage, "move_in", fail_before_manifest)
        store_text(workspace, "unfinished")
    if workspace.is_local:
        workspace.write_bytes(f".facetsum-staging-{'0' * 32}/file", b"unfinished")
    assert len(list_removed(workspace)) == 2 + workspace.is_local
    assert set(workspace.list_directory()) <= {".locks", "facetsum.json", "facetsum.backup.json"}


def test_clean_leaves_no_file_of_a_run_that_was_interrupted_in_fsync(tmp_path, store_text, monkeypatch):
    def interrupt_on_data_file(descriptor):
        if os.fstat(descriptor).st_size == len("unfinished"):
            raise KeyboardInterrupt

    workspace = Workspace(tmp_path)
    monkeypatch.setattr(os, "fsync", interrupt_on_data_file)
    with pytest.raises(KeyboardInterrupt):
        store_text(workspace, "unfinished")
    list_removed(workspace)
    assert set(workspace.list_directory()) == {".locks", "facetsum.json", "facetsum.backup.json"}


def test_listing_tolerates_a_staged_file_that_a_run_moves(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    find = type(workspace.filesystem).find

    def find_and_delete(*arguments, **options):
        files = find(*arguments, **options)
        for name in files:
            Path(name).unlink()
        return files

    with workspace.create_staging_directory() as directory:
        (directory / "file").write_text("staged")
        monkeypatch.setattr(type(workspace.filesystem), "find", find_and_delete)
        assert [(item.name, item.size) for item in list_stored_items(workspace)] == [(directory.name, len("staged"))]


@pytest.mark.parametrize("is_temporary", [False, True])
def test_clean_covers_the_workspaces_of_experiments(workspace, store_two_versions, is_temporary):
    store_two_versions(workspace)
    nested, unrelated = Workspace(workspace.get_url("domains/0")), Workspace(workspace.get_url("other"))
    old_id, new_id = store_two_versions(nested)
    store_two_versions(unrelated)
    nested.publish_state(nested.read_state().model_copy(update={"is_temporary": is_temporary}))
    list_removed(workspace)
    assert (nested.is_intact(old_id), nested.is_intact(new_id)) == (False, not is_temporary)
    assert unrelated.is_intact(old_id)


def test_clean_fails_if_a_directory_is_read_only(tmp_path, store_two_versions):
    workspace = Workspace(tmp_path)
    old_id, _ = store_two_versions(workspace)
    # Root ignores permissions, unless it drops the capability.
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if prefix and not shutil.which("setpriv"):
        pytest.skip("setpriv is not on PATH")
    (tmp_path / old_id / "inner").chmod(0o555)
    command = [*prefix, sys.executable, "-m", "facetsum", "clean", "-w", tmp_path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 1 and "Removed 0 artifacts" in process.stdout and "Permission denied" in process.stderr
    (tmp_path / old_id / "inner").chmod(0o755)
    assert list_removed(workspace) == [old_id]


@pytest.mark.slow
def test_clean_reports_a_denied_deletion(bucket, store_two_versions):
    workspace = Workspace(f"{bucket}/w")
    old_id, _ = store_two_versions(workspace)
    bucket_name = bucket.removeprefix("s3://")
    statement = {"Effect": "Deny", "Principal": "*", "Action": "s3:DeleteObject"}
    policy = {
        "Version": "2012-10-17",
        "Statement": [statement | {"Resource": f"arn:aws:s3:::{bucket_name}/w/scores/*"}],
    }
    workspace.filesystem.call_s3("put_bucket_policy", Bucket=bucket_name, Policy=json.dumps(policy))
    result = remove_superseded(workspace)
    assert result.removed == [] and "AccessDenied" in result.errors[0] and workspace.is_intact(old_id)


@pytest.mark.slow
def test_clean_deletes_every_version_in_a_versioned_bucket(bucket, store_two_versions):
    workspace, parameters = Workspace(f"{bucket}/w"), {"Bucket": bucket.removeprefix("s3://")}
    workspace.filesystem.call_s3("put_bucket_versioning", **parameters, VersioningConfiguration={"Status": "Enabled"})
    old_id, new_id = store_two_versions(workspace)
    for content in (b"first", b"second"):
        workspace.write_bytes(f"{old_id}/inner/data.txt.notes", content)
    assert list_removed(workspace) == [old_id] and workspace.is_intact(new_id)
    listing = workspace.filesystem.call_s3("list_object_versions", **parameters, Prefix=f"w/{old_id}")
    assert [version["Key"] for version in listing["Versions"]] == [f"w/{old_id}/inner/data.txt.notes"] * 2
    assert not listing.get("DeleteMarkers")
