"""Open files on local disk or on S3, and translate failures into `FacetsumError`."""

import csv
import gzip
import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TextIO

import fsspec

from facetsum.errors import FacetsumError, InputError, StorageError

PathOrUrl = str | os.PathLike[str]  # a path or an s3:// URL

# int() and float() append the rejected value, which may be review text.
_CONVERSION_ERROR = re.compile(r"(invalid literal for int|could not convert string to float).*", re.DOTALL)


def resolve_location(location: PathOrUrl) -> tuple[Any, str]:
    """The file system, and the absolute path within it."""
    protocol, separator, rest = os.fspath(location).partition("://")
    if (separator and "@" in rest.split("/")[0]) or (protocol == "s3" and ":" in rest.split("/")[0]):
        raise InputError("A URL may not hold credentials, because it is logged. Use the standard AWS settings.")
    if separator and protocol not in ("s3", "file"):
        raise InputError(f"{location} is neither a local path nor an s3:// URL.")
    if separator and protocol == "s3":
        # A cached listing would hide what another process has written.
        return (fs := fsspec.filesystem("s3", use_listings_cache=False)), fs._strip_protocol(location)
    fs = fsspec.filesystem("file")
    return fs, os.path.normpath(fs._strip_protocol(location)).replace(os.sep, "/")


def get_absolute_location(location: PathOrUrl) -> str:
    """The absolute path or URL."""
    path = resolve_location(location)[1]
    return f"s3://{path}" if os.fspath(location).startswith("s3://") else path


def is_file(location: PathOrUrl) -> bool:
    fs, path = resolve_location(location)
    with translate_read_errors(location):
        return bool(fs.isfile(path))


def compute_file_digest(location: PathOrUrl) -> str:
    """The SHA-256 of the file's bytes, in hexadecimal."""
    fs, path = resolve_location(location)
    digest = hashlib.sha256()
    with translate_read_errors(location), fs.open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def open_binary(location: PathOrUrl) -> Iterator[Any]:
    """The file's content, decompressed if its name ends in .gz. A failure to read it raises InputError."""
    fs, path = resolve_location(location)
    with translate_read_errors(location), fs.open(path, "rb") as file:
        yield gzip.GzipFile(fileobj=file) if path.lower().endswith(".gz") else file


@contextmanager
def open_text(location: PathOrUrl, encoding: str | None) -> Iterator[TextIO]:
    """As `open_binary`, decoded by `decode_stream`."""
    with open_binary(location) as file, decode_stream(file, location, encoding) as text:
        yield text


@contextmanager
def decode_stream(file: IO[bytes], location: PathOrUrl, encoding: str | None) -> Iterator[TextIO]:
    """Decode `file` with universal newlines. A decoding error inside the block raises InputError."""
    is_utf8 = encoding is None or encoding.lower() in ("utf-8", "utf8")
    try:
        yield io.TextIOWrapper(file, encoding="utf-8-sig" if is_utf8 else encoding)
    except UnicodeError:
        raise InputError(
            f"{location} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding: "
            "--encoding cp1252 for a CSV file from Excel on Windows, --encoding utf-16 for its Unicode text, "
            "--encoding utf-16-le for UTF-16 without a byte order mark."
        ) from None


@contextmanager
def open_for_parsing(location: PathOrUrl) -> Iterator[TextIO]:
    """Open a UTF-8 file of labels or summaries. A failure to parse it inside the block raises InputError."""
    with open_text(location, None) as file:
        try:
            yield file
        except UnicodeError as error:
            raise InputError(f"{location} is not UTF-8 text. Save it as UTF-8.") from error
        except (ValueError, SyntaxError, IndexError, csv.Error) as error:
            reason = _CONVERSION_ERROR.sub("a value is not a number.", str(error))
            raise InputError(f"{location} is not in the expected form: {reason}") from None


@contextmanager
def translate_read_errors(location: PathOrUrl) -> Iterator[None]:
    try:
        with translate_storage_errors():
            yield
    except FileNotFoundError:
        raise InputError(f"{location} does not exist. Check the path.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {location}: {error}") from error


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Each library has exceptions of its own for a full disk and for a lost connection."""
    try:
        yield
    except FacetsumError:
        raise
    except Exception as error:
        if "No space left on device" in str(error):
            raise StorageError(
                "The disk is full. Free some space, for instance with `facetsum clean`, and run again."
            ) from error
        if type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):  # s3fs does not wrap these
            raise StorageError(f"Cannot use S3: {error}. Check the endpoint and the credentials.") from error
        raise
