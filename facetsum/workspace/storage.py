"""The files under a workspace's root, on a local disk or on S3. Names are relative POSIX paths."""

import errno
import os
import re
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from facetsum.errors import WorkspaceError
from facetsum.io.deletion import delete_files
from facetsum.io.files import PathOrUrl, resolve_location

STAGING_DIRECTORY = re.compile(r"\.facetsum-staging-[0-9a-f]{32}")
_REPLACE_TIMEOUT_SECONDS = 10 if sys.platform == "win32" else 0


class Storage:
    def __init__(self, location: PathOrUrl) -> None:
        self.filesystem, root = resolve_location(location)
        self.is_local = isinstance(self.filesystem, LocalFileSystem)
        self.root: str = (Path(root).resolve().as_posix() if self.is_local else root).rstrip("/")
        self.url = self.root if self.is_local else f"s3://{self.root}"
        if self.is_local and Path(self.root).is_file():
            raise WorkspaceError(f"The workspace {location} is a file. Name a directory.")

    def get_path(self, *names: str) -> str:
        """The path within `filesystem`."""
        return "/".join([self.root, *names])

    def get_url(self, *names: str) -> str:
        """The local path or s3:// URL."""
        return "/".join([self.url, *names])

    def read_bytes(self, name: str) -> bytes | None:
        """None if the file does not exist."""
        try:
            return bytes(self.filesystem.cat_file(self.get_path(name)))
        except FileNotFoundError, NotADirectoryError:
            return None

    def read_range(self, name: str, start: int, end: int) -> bytes:
        """The result is shorter than requested if the file ends before `end`."""
        try:
            return bytes(self.filesystem.cat_file(self.get_path(name), start=start, end=end))
        except OSError as error:
            if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") == "InvalidRange":
                return b""
            raise

    def list_directory(self, name: str = "") -> dict[str, int]:
        """The size of each entry of a directory, by base name. Empty if the directory does not exist."""
        path = self.get_path(name).rstrip("/")
        try:
            entries = self.filesystem.ls(path, detail=True)
        except FileNotFoundError, NotADirectoryError:
            return {}
        sizes = {entry["name"].removeprefix(path).strip("/"): entry["size"] for entry in entries}
        return {base_name: size for base_name, size in sorted(sizes.items()) if base_name}

    def write_bytes(self, name: str, data: bytes) -> None:
        """Replace the file atomically."""
        with self.create_staging_directory() as directory:
            (directory / "file").write_bytes(data)
            self.move_in(directory / "file", name)

    def move_in(self, local_file: Path, name: str) -> None:
        """Replace the file `name` atomically with a file of a staging directory."""
        if not self.is_local:
            self.filesystem.put_file(str(local_file), self.get_path(name))
            return
        target = Path(self.get_path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _replace_file(local_file, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # A symbolic link has put the target on another file system.
            with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as directory:
                _replace_file(Path(shutil.move(local_file, directory)), target)

    def delete_files(self, names: Sequence[str]) -> None:
        """Raises StorageError if any file or version of it remains."""
        delete_files(self.filesystem, self.root, names)

    @contextmanager
    def create_staging_directory(self) -> Iterator[Path]:
        """A temporary local directory. For a local workspace it is on the same disk, so that moves are renames."""
        if not self.is_local:
            with tempfile.TemporaryDirectory(prefix="facetsum-") as name:
                yield Path(name)
            return
        root = Path(self.root)
        root_existed = root.exists()
        directory = root / f".facetsum-staging-{uuid.uuid4().hex}"
        directory.mkdir(parents=True)
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)
            if not root_existed:
                with suppress(OSError):  # not empty
                    root.rmdir()


def _replace_file(source: Path, target: Path) -> None:
    """Flush and rename `source`. On Windows, that is retried while a reader or a virus scanner has a file open."""
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    deadline = time.monotonic() + _REPLACE_TIMEOUT_SECONDS
    while True:
        try:
            source.replace(target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)
        else:
            return
