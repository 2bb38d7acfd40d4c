"""List and open the review files in a zip archive."""

import gzip
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from facetsum.errors import InputError
from facetsum.ingest.input_file import get_suffix, is_documentation, is_hidden
from facetsum.ingest.options import MAX_ARCHIVE_BYTES
from facetsum.ingest.readers import READERS
from facetsum.io.files import open_binary, translate_read_errors

ARCHIVE_SUFFIX = ".zip"

_MAX_IN_MEMORY_BYTES = 1 << 24
_METADATA_FILE = re.compile(r"(?i)(?:.*/)?(?:(?:export|dataset)[._-])?(?:manifest|metadata|datapackage|schema)\.json")


def is_archive(path: str) -> bool:
    return get_suffix(path) == ARCHIVE_SUFFIX


@contextmanager
def open_archive(path: str) -> Iterator[zipfile.ZipFile]:
    with open_binary(path) as file:
        try:
            archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile, NotImplementedError, ValueError:
            raise InputError(f"{path} is not a readable zip archive. Download it again.") from None
        with archive:
            yield archive


def list_members(path: str) -> list[str]:
    """The sorted names of the archive's review files. Metadata such as manifest.json is omitted beside other files."""
    with open_archive(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir()
            and get_suffix(member.filename) in READERS
            and not is_documentation(member.filename)
            and not any(is_hidden(part) for part in member.filename.split("/") if part not in (".", ".."))
        ]
    members = [member for member in members if not _METADATA_FILE.fullmatch(member.filename)] or members
    if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_ARCHIVE_BYTES:,} bytes uncompressed. Extract it first.")
    return sorted({member.filename for member in members})


@contextmanager
def open_member(path: str, archive: zipfile.ZipFile, member_name: str) -> Iterator[IO[bytes]]:
    """A temporary copy of the member, because readers seek and a compressed stream seeks in linear time."""
    with translate_read_errors(f"{path}/{member_name}"), tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as copy:
        try:
            with archive.open(member_name) as member:
                shutil.copyfileobj(member, copy)
        except zipfile.BadZipFile, RuntimeError:
            raise InputError(
                f"Cannot extract {member_name} from {path}: it is damaged, encrypted or compressed by an unsupported "
                "method. Extract it first."
            ) from None
        copy.seek(0)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=copy, mode="rb")) if member_name.lower().endswith(".gz") else copy
