"""The batch format that every reader produces, and the conversion of cells to strings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from facetsum.ingest.column_names import select_candidate_names
from facetsum.ingest.headers import count_subheader_rows, peek
from facetsum.ingest.options import Columns

BATCH_ROWS = 8_192
BATCH_CHARACTERS = 16_000_000
SENTENCE_BREAK = "\x1f"  # precedes each item of a list cell, such as a review that is already split into sentences
MAX_EXACT_NUMBER = 10**15  # a spreadsheet keeps 15 significant digits

_MISSING_VALUE = re.compile(r"(?i)|null|nan|(?-i:NaT)|#?n/a|\\N|<na>|#name\?|#(?:value|ref|num|null|div/0)!")
_MAX_MISSING_VALUE_CHARACTERS = 7


class Row(NamedTuple):
    position: int  # from 1: the line of a text file, the row of a sheet or table
    cells: Any  # a list in the header's order, or a dict
    size: int  # approximate, in characters
    problem: str | None = None  # the reason for rejecting the row
    follows_empty_row: bool = False


class Batch(NamedTuple):
    header: Sequence[str]  # the name of every column
    rows: pl.DataFrame  # "row" and "problem"
    cells: dict[str, pl.Series]  # strings, for each column that is kept or could fill a role
    is_survey: bool = False  # any column of `cells` may hold the text
    fixed_roles: dict[str, str] | None = None  # role -> column, for a format that has no column names


def iter_chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Lists of rows, bounded by `BATCH_ROWS` and `BATCH_CHARACTERS`."""
    chunk: list[Row] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += row.size
        if len(chunk) == BATCH_ROWS or size > BATCH_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def iter_table_batches(rows: Iterator[Row], header: Sequence[str], columns: Columns) -> Iterator[Batch]:
    """Batches from the rows below `header`, without subheaders. Missing trailing cells are null."""
    first_rows, rows = peek(rows)
    first_cells = [row.cells for row in first_rows]
    subheaders = first_cells[: count_subheader_rows(header, first_cells)]
    names = set(header if subheaders else select_candidate_names(header, columns))
    indices = {name: index for index, name in enumerate(header) if name and name in names}
    for chunk in iter_chunks(row for row in rows if row.problem or row.cells not in subheaders):
        values = {name: [row.cells[i] if i < len(row.cells) else None for row in chunk] for name, i in indices.items()}
        yield build_batch(header, chunk, values)._replace(is_survey=bool(subheaders))


def build_batch(header: Sequence[str], rows: Sequence[Row], values: Mapping[str, list[Any]]) -> Batch:
    positions = pl.Series("row", [row.position for row in rows], pl.Int64)
    problems = pl.Series("problem", [row.problem for row in rows], pl.String)
    cells = {name: to_string_series(column) for name, column in values.items()}
    return Batch(header, pl.DataFrame([positions, problems]), cells)


def to_string_series(cells: Iterable[Any]) -> pl.Series:
    strings = [cell if type(cell) is str else format_cell(cell) for cell in cells]
    try:
        return pl.Series(strings, dtype=pl.String)
    except UnicodeEncodeError:  # JSON can hold a lone surrogate, where an exporter truncated a text
        return pl.Series([text and text.encode(errors="ignore").decode() for text in strings], dtype=pl.String)


def format_cell(cell: Any) -> str | None:
    """A value as a text file would hold it, so that every format gives the same reviews."""
    if isinstance(cell, list):
        return "".join(SENTENCE_BREAK + item for item in cell if isinstance(item, str))
    if isinstance(cell, float):
        if abs(cell) >= MAX_EXACT_NUMBER:
            return f"{cell:.15E}"  # scientific notation marks the number as rounded
        return None if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return None if cell is None or isinstance(cell, dict) else str(cell)


def trim_cell(cell: str | None) -> str | None:
    """Without surrounding whitespace or sentence breaks. None if `cell` is empty or a missing-value marker."""
    trimmed = cell.strip() if cell else ""
    if trimmed.startswith('="') and trimmed.endswith('"'):  # exporters write ="007" so that Excel keeps the zeros
        trimmed = trimmed[2:-1].strip()
    return None if len(trimmed) <= _MAX_MISSING_VALUE_CHARACTERS and _MISSING_VALUE.fullmatch(trimmed) else trimmed
