"""The checkpoints of a training run, stored beside the artifacts."""

import logging
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facetsum.errors import StorageError
from facetsum.workspace.checksums import create_file_record
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.migrations import FORMAT_1_CHECKPOINT_FILES
from facetsum.workspace.storage import Storage

CHECKPOINT_DIRECTORY = "checkpoints"
# The checksum is in the name, so that one atomic write stores both.
_FILE_NAME = re.compile(r"(?P<sequence>\d{8})-(?P<checksum>[0-9a-f]{20})-(?P<name>.+)")

log = logging.getLogger("facetsum")


class Checkpoints:
    """Implements `CheckpointStore`. Training processes receive it pickled."""

    def __init__(self, storage: Storage, directory: str, download_directory: Path) -> None:
        self.storage, self.directory, self.download_directory = storage, directory, download_directory

    def fetch(self, name: str) -> Path | None:
        """A local file with the newest intact version of the checkpoint `name`, if there is one."""
        for version in reversed(self._list_versions(name)):
            path = self._get_local_file(version[0])
            if _compute_file_checksum(path) == version["checksum"]:
                return path
            log.warning("Ignoring the damaged checkpoint %s.", self.storage.get_url(self.directory, version[0]))
        return None

    def store(self, name: str, write: Callable[[Path], None]) -> None:
        """Replace the checkpoint `name` with the file that `write` creates."""
        previous = self._list_versions(name)
        sequence = int(previous[-1]["sequence"]) + 1 if previous else 0
        with self.storage.create_staging_directory() as staging_directory:
            write(path := staging_directory / name)
            self.storage.move_in(path, f"{self.directory}/{sequence:08d}-{_compute_file_checksum(path)}-{name}")
        self.delete_files([version[0] for version in previous])

    def delete_files(self, file_names: list[str]) -> None:
        with suppress(StorageError):  # training need not fail: `clean` deletes what remains, or reports why it cannot
            self.storage.delete_files([f"{self.directory}/{file_name}" for file_name in file_names])

    def _list_versions(self, name: str) -> list[re.Match[str]]:
        matches = map(_FILE_NAME.fullmatch, self.storage.list_directory(self.directory))
        return [match for match in matches if match and match["name"] == name]

    def _get_local_file(self, file_name: str) -> Path:
        path = self.storage.get_path(self.directory, file_name)
        if self.storage.is_local:
            return Path(path)
        if not (local_file := self.download_directory / file_name).exists():
            with tempfile.TemporaryDirectory(dir=self.download_directory) as private:  # other processes download too
                self.storage.filesystem.get_file(path, f"{private}/file")
                Path(private, "file").replace(local_file)
        return local_file


@contextmanager
def open_checkpoints(storage: Storage, artifact_id: str) -> Iterator[Checkpoints]:
    """An artifact's checkpoints. They are deleted if the block ends without an error, so store the artifact in it."""
    with tempfile.TemporaryDirectory(prefix="facetsum-") as download_directory:
        checkpoints = Checkpoints(storage, f"{CHECKPOINT_DIRECTORY}/{artifact_id}", Path(download_directory))
        yield checkpoints
    checkpoints.delete_files(list(list_checkpoint_files(storage, checkpoints.directory)))


def list_checkpoint_files(storage: Storage, directory: str) -> dict[str, int]:
    """The size of each checkpoint in `directory`, by file name."""
    return {name: size for name, size in storage.list_directory(directory).items() if _is_checkpoint(name)}


def _is_checkpoint(file_name: str) -> bool:
    return file_name in FORMAT_1_CHECKPOINT_FILES or _FILE_NAME.fullmatch(file_name) is not None


def _compute_file_checksum(path: Path) -> str:
    return compute_fingerprint(create_file_record(path).checksums)
