"""One reader for each input format.

To add a format, write a module with a `Reader` function and register its suffixes in `READERS`. A reader only turns
bytes into batches of string cells: column mapping, value parsing and cleaning are shared by all formats.
"""

from collections.abc import Callable, Iterator

from facetsum.errors import InputError
from facetsum.ingest.input_file import InputFile, get_suffix
from facetsum.ingest.options import Columns
from facetsum.ingest.readers.delimited import read_delimited
from facetsum.ingest.readers.excel import read_excel
from facetsum.ingest.readers.json import read_json, read_json_lines
from facetsum.ingest.readers.parquet import read_parquet
from facetsum.ingest.readers.plain_text import read_plain_text
from facetsum.ingest.rows import Batch

type Reader = Callable[[InputFile, Columns], Iterator[Batch]]

READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".tab": read_delimited,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    ".txt": read_plain_text,
}


def get_reader(path: str) -> Reader:
    if reader := READERS.get(get_suffix(path)):
        return reader
    raise InputError(f"{path} has a format that facetsum does not read. Save it as one of {', '.join(READERS)}.")
