"""Detect corruption of stored files. Each block has its own checksum, so a partial read verifies only what it reads."""

import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zlib_ng import zlib_ng  # its CRC-32 equals that of zlib, and is several times faster

from facetsum.errors import DamagedArtifactError
from facetsum.workspace.kinds import ARTIFACT_ID, get_kind
from facetsum.workspace.state import FileRecord

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK_BYTES = 1 << 20  # part of the workspace format
_CACHED_BLOCKS = 4  # a Parquet reader alternates between the column chunks of a row group
_TRAINING_COMMANDS = {"controller": "run", "summarizer": "run", "opinion-model": "opinions train"}


def compute_checksum(data: bytes | memoryview) -> str:
    return f"{zlib_ng.crc32(data):08x}"


def create_file_record(path: Path) -> FileRecord:
    with path.open("rb") as file:
        checksums = tuple(map(compute_checksum, iter(lambda: file.read(BLOCK_BYTES), b"")))
        return FileRecord(size=file.tell(), checksums=checksums)


def encode_document(document: Mapping[str, Any]) -> bytes:
    """JSON with a `checksum` field over the other fields."""
    return json.dumps({**document, "checksum": compute_checksum(json.dumps(document).encode())}, indent=1).encode()


def decode_document(data: bytes) -> dict[str, Any]:
    """The inverse of `encode_document`. Raises ValueError if the JSON has a `checksum` that does not match."""
    document = json.loads(data)
    if not isinstance(document, dict):
        raise ValueError("the document is not a JSON object")
    stored = document.pop("checksum", None)
    if stored not in (None, compute_checksum(json.dumps(document).encode())):
        raise ValueError("the checksum does not match")
    return document


def create_damage_error(url: str) -> DamagedArtifactError:
    kinds = [get_kind(artifact_id) for artifact_id in ARTIFACT_ID.findall(url)]
    command = _TRAINING_COMMANDS.get(kinds[-1] if kinds else "", "refresh")
    return DamagedArtifactError(f"{url} is missing or damaged. Rebuild it with `facetsum {command}`.")


class VerifiedFile(io.RawIOBase):
    """A read-only file that raises DamagedArtifactError instead of returning bytes that differ from `record`.

    `read_range` takes a start and an end offset, and may raise FileNotFoundError. `url` names the file in errors.
    """

    def __init__(self, read_range: Callable[[int, int], bytes], record: FileRecord, url: str) -> None:
        self._read_range, self._record, self._url = read_range, record, url
        self._position = 0
        self._blocks: dict[int, memoryview] = {}

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._record.size}
        self._position = origins[whence] + offset
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._record.size - self._position))

    def readinto(self, buffer: "WriteableBuffer") -> int:  # noqa: UP037
        target = memoryview(buffer).cast("B")
        start, end = self._position, min(self._position + len(target), self._record.size)
        if start >= end:
            return 0
        indices = range(start // BLOCK_BYTES, (end - 1) // BLOCK_BYTES + 1)
        if missing := [index for index in indices if index not in self._blocks]:
            self._fetch_blocks(missing[0], missing[-1] + 1)
        for index in indices:
            self._blocks[index] = block = self._blocks.pop(index)  # most recently used last
            part = block[self._position - index * BLOCK_BYTES : end - index * BLOCK_BYTES]
            target[self._position - start : self._position - start + len(part)] = part
            self._position += len(part)
        self._blocks = dict(list(self._blocks.items())[-_CACHED_BLOCKS:])
        return end - start

    def _fetch_blocks(self, first_index: int, end_index: int) -> None:
        start, end = first_index * BLOCK_BYTES, min(end_index * BLOCK_BYTES, self._record.size)
        try:
            # One byte past the recorded end reveals a file that has grown.
            data = memoryview(self._read_range(start, end + (end == self._record.size)))
        except FileNotFoundError as error:
            raise create_damage_error(self._url) from error
        if len(data) != end - start:
            raise create_damage_error(self._url)
        checksums = self._record.checksums
        for index in range(first_index, end_index):
            block = data[index * BLOCK_BYTES - start :][:BLOCK_BYTES]
            if checksums is not None and compute_checksum(block) != checksums[index]:
                raise create_damage_error(self._url)
            self._blocks[index] = block
