"""Read a small CSV file whose column names are fixed, such as labels or references, as a spreadsheet saved it."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO

SEPARATORS = ",\t;|"
HEADER_SEARCH_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 100_000


class HeaderCandidate(NamedTuple):
    line_number: int
    separator: str
    cells: list[str]


def list_header_candidates(lines: Iterable[tuple[int, str]]) -> list[HeaderCandidate]:
    """The start of the record at each non-empty line, split at each separator."""
    numbered_lines = list(lines)
    prefixes = [line[:_HEADER_SEARCH_CHARACTERS] for _, line in numbered_lines]
    return [
        HeaderCandidate(number, separator, parse_header(prefixes[index:], separator)[0])
        for index, (number, line) in enumerate(numbered_lines)
        if line.strip()
        for separator in SEPARATORS
    ]


def parse_header(lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """The trimmed cells of the first record, and its line count. A record that violates RFC 4180 has one line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, line_count = next(reader, []), reader.line_num
    except csv.Error:
        cells, line_count = next(csv.reader(lines[:1], delimiter=separator, skipinitialspace=True)), 1
    return [cell.strip() for cell in cells], line_count


def read_csv_records(file: TextIO, known: Collection[str]) -> tuple[list[str], Iterator[tuple[int, dict[str, str]]]]:
    """The header, and each non-empty row with its line number. A row with extra fields raises ValueError.

    The header is the candidate with the most `known` names. "Entity ID" is entity_id.
    """
    lines = list(file)
    candidates = list_header_candidates(enumerate(lines[:HEADER_SEARCH_ROWS], 1)) or [HeaderCandidate(1, ",", [])]
    first, separator, _ = max(candidates, key=lambda row: len(set(known) & set(_normalize_names(row.cells))))
    cells, line_count = parse_header(lines[first - 1 :], separator)
    header, start = _normalize_names(cells), first - 1 + line_count
    if repeated := [name for name in known if header.count(name) > 1]:
        raise ValueError(f'it has more than one column named "{repeated[0]}".')

    def iter_records() -> Iterator[tuple[int, dict[str, str]]]:
        rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
        for cells in rows:
            number = start + rows.line_num
            if any(map(str.strip, cells[len(header) :])):
                raise ValueError(
                    f"line {number} has more fields than the header. Put quotes around text that holds {separator!r}."
                )
            if any(map(str.strip, cells)):
                yield number, dict(zip(header, cells, strict=False))

    return header, iter_records()


def _normalize_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
