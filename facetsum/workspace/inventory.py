"""List what facetsum has stored in a workspace, and delete what is no longer current.

A workspace's directory may also hold the user's files. Only files that a manifest lists, checkpoints and staging
directories are ever deleted.
"""

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from facetsum.errors import StorageError, WorkspaceError
from facetsum.io.files import PathOrUrl
from facetsum.workspace.checkpoints import CHECKPOINT_DIRECTORY, list_checkpoint_files
from facetsum.workspace.kinds import ALGORITHM_VERSIONS, ARTIFACT_ID
from facetsum.workspace.state import Manifest
from facetsum.workspace.storage import STAGING_DIRECTORY
from facetsum.workspace.store import BACKUP_STATE_FILE, MANIFEST_FILE, PENDING_MANIFEST_FILE, STATE_FILE, Workspace

NESTED_WORKSPACE_DIRECTORY = "domains"  # the experiments create one workspace in it for each domain
_SECONDS_BY_UNIT = {"d": 86_400, "h": 3600, "min": 60}
_MAX_DESCRIBED_INPUTS = 3


@dataclass(frozen=True)
class StoredItem:
    """An artifact or, with no `manifest`, the files of an unfinished build. `delete` raises StorageError."""

    name: str
    size: int
    delete: Callable[[], None]
    is_current: bool = False
    manifest: Manifest | None = None

    def to_row(self) -> dict[str, Any]:
        """The fields that `facetsum status` prints."""
        manifest = self.manifest
        return {
            "artifact": self.name,
            "current": self.is_current,
            "bytes": self.size,
            "created": manifest and manifest.created,
            "seconds": manifest and manifest.seconds,
            "inputs": manifest and manifest.inputs,
            "age": manifest and _format_age(manifest.created),
        }

    def describe_inputs(self) -> str:
        """The first few files and artifacts that it was built from."""
        inputs = self.manifest.inputs if self.manifest else {}
        files = inputs.get("files", [])
        names = [file[1] for file in files] if isinstance(files, list) else list(files)
        names += filter(ARTIFACT_ID.fullmatch, _iter_strings(inputs))
        names += [f"{key} {inputs[key][:8]}" for key in ("reviews", "sample", "labelled") if key in inputs]
        omitted_count = len(names) - _MAX_DESCRIBED_INPUTS
        return ", ".join(names[:_MAX_DESCRIBED_INPUTS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


@dataclass
class CleanResult:
    removed: list[StoredItem] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one for each item that remains


def open_existing_workspace(location: PathOrUrl) -> Workspace:
    """Unlike `Snapshot.read`, this accepts a workspace whose first run has not finished."""
    workspace = Workspace(location)
    if workspace.read_bytes(STATE_FILE) is None:
        raise WorkspaceError(f"{workspace.url} is not a workspace. Create one with `facetsum run`.")
    return workspace


def list_stored_items(workspace: Workspace) -> list[StoredItem]:
    """Unfinished builds, then artifacts from the oldest to the newest."""
    current_ids = {name for names in workspace.read_state().list_artifacts().values() for name in names}
    items = list(_iter_staging_directories(workspace))
    for kind in ALGORITHM_VERSIONS.keys() & workspace.list_directory().keys():
        for artifact_id in list_artifact_ids(workspace, kind):
            manifest = workspace.find_manifest(artifact_id)
            if listing := manifest or workspace.find_manifest(artifact_id, PENDING_MANIFEST_FILE):
                delete = partial(workspace.delete_artifact, artifact_id)
                items.append(StoredItem(artifact_id, listing.size, delete, artifact_id in current_ids, manifest))
            elif _resembles_manifest(workspace.read_bytes(f"{artifact_id}/{MANIFEST_FILE}") or b""):
                refuse = partial(_refuse_deletion, workspace.get_url(artifact_id))
                items.append(StoredItem(artifact_id, 0, refuse, artifact_id in current_ids))
    for kind in workspace.list_directory(CHECKPOINT_DIRECTORY):
        for artifact_id in list_artifact_ids(workspace, kind, f"{CHECKPOINT_DIRECTORY}/"):
            directory = f"{CHECKPOINT_DIRECTORY}/{artifact_id}"
            if sizes := list_checkpoint_files(workspace, directory):
                delete = partial(workspace.delete_files, [f"{directory}/{name}" for name in sizes])
                items.append(StoredItem(directory, sum(sizes.values()), delete))
    return sorted(items, key=lambda item: (item.manifest.created if item.manifest else "", item.name))


def list_artifact_ids(workspace: Workspace, kind: str, prefix: str = "") -> list[str]:
    """The entries of the directory `prefix + kind` that are named like artifacts."""
    if kind not in ALGORITHM_VERSIONS:
        return []
    return list(filter(ARTIFACT_ID.fullmatch, (f"{kind}/{name}" for name in workspace.list_directory(prefix + kind))))


def remove_superseded(workspace: Workspace) -> CleanResult:
    """Delete every item that is not current, here and in the workspaces of the experiments."""
    result = CleanResult()
    with workspace.acquire_lock("training"), workspace.acquire_lock("writing"):
        _remove_items(workspace, result, include_current=False)
        for name in filter(str.isdecimal, workspace.list_directory(NESTED_WORKSPACE_DIRECTORY)):
            if workspace.read_bytes(f"{NESTED_WORKSPACE_DIRECTORY}/{name}/{STATE_FILE}") is not None:
                nested = Workspace(workspace.get_url(NESTED_WORKSPACE_DIRECTORY, name))
                with nested.acquire_lock("training"), nested.acquire_lock("writing"):
                    _remove_items(nested, result, include_current=nested.read_state().is_temporary)
    return result


def _remove_items(workspace: Workspace, result: CleanResult, include_current: bool) -> None:
    for item in list_stored_items(workspace):
        if include_current or not item.is_current:
            try:
                item.delete()
            except StorageError as error:
                result.errors.append(str(error))
            else:
                result.removed.append(item)
    if include_current and not result.errors:
        workspace.delete_files([BACKUP_STATE_FILE, STATE_FILE])


def _iter_staging_directories(workspace: Workspace) -> Iterator[StoredItem]:
    if workspace.is_local:
        for name in filter(STAGING_DIRECTORY.fullmatch, workspace.list_directory()):
            path = workspace.get_path(name)
            # `du` fails if a running build moves a file between the listing and its `stat`.
            size = sum(entry["size"] for entry in workspace.filesystem.find(path, detail=True).values())
            yield StoredItem(name, size, partial(_delete_directory, Path(path)))


def _resembles_manifest(data: bytes) -> bool:
    """Whether `data` has most of the keys that every format of manifest has, even if it is damaged."""
    return sum(key in data for key in (b'"format"', b'"files"', b'"created"', b'"seconds"')) >= 3


def _refuse_deletion(url: str) -> None:
    raise StorageError(f"The manifest of {url} is damaged, so its files are unknown. Delete that directory.")


def _delete_directory(directory: Path) -> None:
    try:
        shutil.rmtree(directory)
    except OSError as error:
        raise StorageError(f"Cannot delete {directory}: {error}") from error


def _format_age(created: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(created)).total_seconds()
    unit, unit_seconds = next((pair for pair in _SECONDS_BY_UNIT.items() if seconds >= 2 * pair[1]), ("s", 1))
    return f"{max(0, seconds) // unit_seconds:.0f} {unit}"


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for element in value.values() if isinstance(value, Mapping) else value:
            yield from _iter_strings(element)
    elif isinstance(value, str):
        yield value
