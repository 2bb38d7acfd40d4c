"""Read CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from facetsum.errors import InputError
from facetsum.ingest.column_names import DESCRIPTION, TEXT_ROLES, Tier, find_candidates
from facetsum.ingest.footers import reject_footer
from facetsum.ingest.headers import RepeatedHeaderCheck, find_header_index, peek, score_header
from facetsum.ingest.input_file import InputFile, iter_numbered_lines
from facetsum.ingest.options import MAX_COLUMNS, MAX_LINE_CHARACTERS, Columns
from facetsum.ingest.rows import Batch, Row, iter_table_batches
from facetsum.io.csv_records import (
    HEADER_SEARCH_ROWS,
    SEPARATORS,
    HeaderCandidate,
    list_header_candidates,
    parse_header,
)

type _Line = tuple[int, str]

_EXTRA_FIELDS = "more fields than the header"
_MISSING_FIELDS = "fewer fields than the header"
_UNCLOSED_QUOTE = "unclosed quote"

_SCALAR = re.compile(r"\s*(?:[-\d★⭐][^\s\"]*(?: [^\"]{1,25})?|[A-Z][a-z]+ \d[^\"]{1,20}|[A-Z]{3,5})?\s*")
_CLAUSE = re.compile(r" ?(?:[a-z]+|I) [a-z]")


def read_delimited(source: InputFile, columns: Columns) -> Iterator[Batch]:
    # The field size limit is global to the process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with source.open_text(columns.encoding) as file:
        lines = iter_numbered_lines(source.name, file)
        first_lines = list(islice(lines, HEADER_SEARCH_ROWS))
        if not any(line.strip() for _, line in first_lines):
            return
        if any(line.count(separator) >= MAX_COLUMNS for _, line in first_lines[:1] for separator in SEPARATORS):
            raise _build_column_limit_error(source.name)
        line_number, separator, _ = _find_header(first_lines, columns)
        texts = [line for _, line in first_lines[line_number - 1 :]]
        header, line_count = parse_header(texts, separator)
        if len(header) > MAX_COLUMNS:
            raise _build_column_limit_error(source.name)
        lines = chain(first_lines[line_number - 1 + line_count :], lines)
        parser = _RecordParser(source.name, lines, separator, header, texts[0], columns)
        yield from iter_table_batches(reject_footer(source.name, parser.iter_rows()), header, columns)


def _build_column_limit_error(source: str) -> InputError:
    return InputError(f"{source} is over the limit of {MAX_COLUMNS:,} columns. Remove the columns that are not needed.")


def _find_header(first_lines: list[_Line], columns: Columns) -> HeaderCandidate:
    """The line and separator that give the most known column names."""
    candidates = list_header_candidates(first_lines)
    best = candidates[find_header_index([candidate.cells for candidate in candidates], columns)]
    known_count = score_header(best.cells, columns).known_count
    if known_count > 1 or (known_count and (columns.text or not _is_spurious_match(best, candidates))):
        return best
    # No header is recognized, so the error describes the first line that has several fields.
    first = next((candidate for candidate in candidates if len(candidate.cells) > 1), candidates[0])
    return max((row for row in candidates if row.line_number == first.line_number), key=lambda row: len(row.cells))


def _is_spurious_match(match: HeaderCandidate, candidates: list[HeaderCandidate]) -> bool:
    """Whether one known name is a cell below an unknown header, or a title such as "Reviews" above one."""
    if len(match.cells) > 1:
        preceding = (row for row in candidates if row.line_number < match.line_number)
        return any(
            row.separator == match.separator and sum(map(bool, row.cells)) == len(match.cells) for row in preceding
        )
    following = [row for row in candidates if row.line_number > match.line_number]
    widths_by_separator = ([len(row.cells) for row in following if row.separator == s] for s in SEPARATORS)
    return any(len(widths) > 2 and min(widths) == max(widths) > 1 for widths in widths_by_separator)


class _RecordParser:
    """Parses RFC 4180 records. A quote that violates the format is text, and never merges rows."""

    def __init__(
        self, source: str, lines: Iterator[_Line], separator: str, header: list[str], header_line: str, columns: Columns
    ) -> None:
        self.separator, self.width, self.header_check = separator, len(header), RepeatedHeaderCheck(source, header)
        first_lines, self.lines = peek(lines, HEADER_SEARCH_ROWS)
        indices = {
            role: header.index(name)
            for role, matches in find_candidates(header, columns).items()
            for name, match in islice(matches.items(), 1)
            if role not in ("positive", "negative") or match.tier == Tier.EXACT
        }
        text_indices = sorted(index for role, index in indices.items() if role in TEXT_ROLES)
        self.text_indices = text_indices or [indices.get(DESCRIPTION, 0)]
        self.prose_indices = {*self.text_indices, indices.get("title"), indices.get(DESCRIPTION)}
        self.scalar_indices = [indices[role] for role in ("rating", "date") if role in indices]
        self.is_padded = f"{separator} " in header_line
        longer_count = sum(len(self._parse_line(line)) > self.width for _, line in first_lines)
        self.has_trailing_separators = 2 * longer_count > len(first_lines)
        self.has_quoted_fields = False
        self.is_exhausted = False
        self.follows_empty_row = False

    def iter_rows(self) -> Iterator[Row]:
        line = next(self.lines, None)
        while line:
            consumed = [line]
            if '"' not in line[1]:
                yield from self._build_row(line, self._split_line(line[1]))
            elif (cells := self._parse_quoted(self._iter_continuation(consumed))) and not self._are_records(consumed):
                self.has_quoted_fields |= line[1].startswith('"') or f'{self.separator}"' in line[1]
                yield from self._build_row(line, cells)
            elif self.is_exhausted and self._is_truncated(consumed):
                yield Row(line[0], [], 0, _UNCLOSED_QUOTE)
            else:
                # Only the last consumed line, which may start a valid record, is parsed again. That keeps time linear.
                for other_line in consumed[:-1] or consumed:
                    yield from self._build_row(other_line, self._parse_line(other_line[1]))
                if len(consumed) > 1:
                    line, self.is_exhausted = consumed[-1], False
                    continue
            line = next(self.lines, None)

    def _iter_continuation(self, consumed: list[_Line]) -> Iterator[str]:
        """The record's first line, then each line that the parser requests, which is appended to `consumed`."""
        yield consumed[0][1]
        size = 0
        for line in self.lines:
            consumed.append(line)
            size += len(line[1])
            if size > MAX_LINE_CHARACTERS // 2:
                return
            yield line[1]
        self.is_exhausted = True

    def _parse_quoted(self, lines: Iterator[str]) -> list[str] | None:
        try:
            return next(csv.reader(lines, delimiter=self.separator, strict=True, skipinitialspace=True))
        except csv.Error:
            return None

    def _split_line(self, line: str) -> list[str]:
        return line.rstrip("\n").split(self.separator)

    def _parse_line(self, line: str) -> list[str]:
        """The cells by RFC 4180, or else with backslash-escaped quotes, or else with quotes as text."""
        return (
            self._parse_quoted(iter([line]))
            or self._parse_quoted(iter([line.replace('\\"', '""')]))
            or self._split_line(line)
        )

    def _are_records(self, consumed: list[_Line]) -> bool:
        """Whether the lines are separate records that two stray quotes appear to join."""
        if len(consumed) == 1 or self.width == 1:
            return False
        are_records = [self._is_record(line) for _, line in consumed if line.strip()]
        if self.separator == "\t" or len(are_records) < 3:
            return all(are_records)
        return are_records[0] and 3 * sum(are_records) > 2 * len(are_records)

    def _is_record(self, line: str) -> bool:
        """Whether the line has the header's fields when quotes are ignored."""
        cells = self._split_line(line)
        if len(cells) != self.width or self.separator == "\t":
            return len(cells) == self.width
        if not self.is_padded and any(cell.startswith(" ") for cell in cells):
            return False  # a separator in prose is followed by a space
        if self.scalar_indices:
            scalars = [cells[index] for index in self.scalar_indices]
            return any(scalars) and all(map(_SCALAR.fullmatch, scalars))
        return all(cells) and len(cells[self.text_indices[0]].split()) > 2

    def _is_truncated(self, consumed: list[_Line]) -> bool:
        """Whether the file ends inside a quoted field, as opposed to having a stray quote."""
        first_line, *other_lines = (line for _, line in consumed if line.strip())
        if other_lines:
            if self.width == 1:
                return self.has_quoted_fields and len(other_lines) == 1
            return 2 * sum(len(self._split_line(line)) == self.width for line in other_lines) < len(other_lines) or (
                self.has_quoted_fields and not any(map(self._is_record, other_lines))
            )
        cells = self._split_line(first_line)
        if len(cells) == self.width and not cells[-1].startswith('"'):
            return not self._is_record(first_line)
        return self.has_quoted_fields or not first_line.endswith("\n")

    def _is_shifted(self, line: str, cells: list[str]) -> bool:
        """Whether an unquoted separator has moved part of a cell into the next column, and only empty cells out."""
        if self.separator == "\t" or self.is_padded:
            return False
        if _CLAUSE.match(line) and any(re.match(" [a-z]", cells[i]) for i in self.scalar_indices if i < len(cells)):
            return True  # the rest of a text that has an unquoted line break
        if len(cells) > self.width and not self.has_trailing_separators:
            scalars = (cells[index] for index in self.scalar_indices)
            other_cells = (cell for index, cell in enumerate(cells) if index not in self.prose_indices)
            if not all(map(_SCALAR.fullmatch, scalars)) or any(re.match(r" \w", cell) for cell in other_cells):
                return True
            first_index = self.text_indices[0]
            if cells[first_index].startswith(" ") and len(cells[first_index + 1]) > len(cells[first_index]):
                return True
        index = self.text_indices[-1] + 1
        if index >= min(len(cells), self.width) or not _CLAUSE.match(cells[index]):
            return False
        if len(cells) > self.width and not self.has_trailing_separators:
            return f"{cells[index - 1]}{self.separator}" in line
        return index not in self.prose_indices and f"{cells[index - 1]}{self.separator} " in line

    def _build_row(self, line: _Line, cells: list[str]) -> Iterator[Row]:
        number, text = line
        follows_empty_row, self.follows_empty_row = self.follows_empty_row, not any(map(str.strip, cells))
        if self.follows_empty_row or self.header_check.is_header(number, cells):
            return
        size = sum(map(len, cells))
        if self.width == 1:
            yield Row(number, [self.separator.join(cells) if any(cells[1:]) else cells[0]], size)
        elif any(map(str.strip, cells[self.width :])) or self._is_shifted(text, cells):
            yield Row(number, [], 0, _EXTRA_FIELDS)
        elif len(cells) <= self.text_indices[0]:
            yield Row(number, [], 0, _MISSING_FIELDS, follows_empty_row)
        else:
            yield Row(number, cells, size, None, follows_empty_row)
