"""One input as a reader sees it: a file, or a member of an archive."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import IO, NamedTuple, Self, TextIO

from facetsum.errors import InputError
from facetsum.ingest.options import MAX_LINE_CHARACTERS
from facetsum.io.files import decode_stream, open_binary

_PREFIX_BYTES = 256
_SKIPPED_PREFIXES = (".", "~$", "__MACOSX", "_temporary", "_delta_log", "lost+found")
_DOCUMENTATION_STEMS = {"readme", "license", "licence"}


class InputFile(NamedTuple):
    name: str  # the path or URL, for messages
    label: str  # the entity id, if no column gives one
    open_binary: Callable[[], AbstractContextManager[IO[bytes]]]

    @classmethod
    def from_path(cls, path: str, label: str = "") -> Self:
        return cls(path, label, partial(open_binary, path))

    @contextmanager
    def open_text(self, encoding: str | None) -> Iterator[TextIO]:
        """Raises InputError if the content contradicts `encoding`. No other encoding is tried."""
        codec = codecs.lookup(encoding or "utf-8").name
        with self.open_binary() as file:
            prefix = file.read(_PREFIX_BYTES)
            file.seek(0)
            if prefix.startswith(codecs.BOM_UTF8) and not codec.startswith("utf-8"):
                raise InputError(f"{self.name} starts with a UTF-8 byte order mark. Remove --encoding {encoding}.")
            if 4 * prefix.count(0) > len(prefix) and not codec.startswith(("utf-16", "utf-32")):
                raise InputError(
                    f"{self.name} is not {encoding or 'UTF-8'} text: it has NUL bytes, as UTF-16 does. Pass "
                    "--encoding utf-16, or utf-16-le or utf-16-be if it has no byte order mark."
                )
            if (codec, prefix[:2]) in (("utf-16-le", codecs.BOM_UTF16_LE), ("utf-16-be", codecs.BOM_UTF16_BE)):
                encoding = "utf-16"  # which consumes the byte order mark
            with decode_stream(file, self.name, encoding) as text:
                yield text


def iter_numbered_lines(source: str, file: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"Line {number} of {source} is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put each review on a line of its own."
            )
        yield number, line


def strip_gzip_suffix(path: str) -> PurePosixPath:
    return PurePosixPath(path[:-3] if path.lower().endswith(".gz") else path)


def get_suffix(path: str) -> str:
    """The lower-case suffix that names the format: ".csv" for "a.CSV.gz"."""
    return strip_gzip_suffix(path).suffix.lower()


def is_hidden(name: str) -> bool:
    """Whether a file or directory is hidden, or is a by-product of Excel, macOS, Spark or the file system."""
    return name.startswith(_SKIPPED_PREFIXES)


def is_documentation(name: str) -> bool:
    return strip_gzip_suffix(name).stem.lower() in _DOCUMENTATION_STEMS
