"""Pass in-memory reviews and long lists of paths to a flow in files: Prefect limits its parameters to 512 KiB."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

IN_MEMORY_DIRECTORY_PREFIX = "facetsum-in-memory-"
_FILE_NAME = "facetsum-source-list.json"
_MAX_INLINE_BYTES = 64 * 1024


@contextmanager
def pack_source_list(sources: list[str]) -> Iterator[list[str]]:
    """The parameter for a flow that runs on this machine: `sources` itself, or a temporary file that lists them."""
    text = json.dumps(sources)
    if len(text) <= _MAX_INLINE_BYTES:
        yield sources
        return
    with tempfile.TemporaryDirectory(prefix="facetsum-") as directory:
        (path := Path(directory, _FILE_NAME)).write_text(text)
        yield [str(path)]


def expand_source_list(parameter: list[str]) -> list[str]:
    """The inverse of `pack_source_list`."""
    if len(parameter) == 1 and Path(parameter[0]).name == _FILE_NAME:
        return list(json.loads(Path(parameter[0]).read_text()))
    return parameter


def list_persistent_sources(sources: list[str]) -> list[str]:
    """`sources` without the temporary file of in-memory reviews, which a later refresh could not read."""
    return [source for source in sources if not Path(source).parent.name.startswith(IN_MEMORY_DIRECTORY_PREFIX)]
