"""Read plain text."""

import re
from collections.abc import Iterator
from itertools import islice

from facetsum.ingest.column_names import Tier, find_candidates
from facetsum.ingest.headers import peek, score_header
from facetsum.ingest.input_file import InputFile, iter_numbered_lines
from facetsum.ingest.options import Columns
from facetsum.ingest.readers.delimited import read_delimited
from facetsum.ingest.readers.json import read_json
from facetsum.ingest.rows import Batch, Row, build_batch, iter_chunks
from facetsum.io.csv_records import HEADER_SEARCH_ROWS, list_header_candidates

_COLUMN_NAME = "line"
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_TITLE = re.compile(r"[\w ]+:?\s*")
_MIN_TAB_LINE_SHARE = 0.9


def read_plain_text(source: InputFile, columns: Columns) -> Iterator[Batch]:
    """One review a line, unless the file is a table or JSON that was saved as text."""
    with source.open_text(columns.encoding) as file:
        nonempty_lines = (line for line in iter_numbered_lines(source.name, file) if line[1].strip())
        first_lines, lines = peek(nonempty_lines, HEADER_SEARCH_ROWS)
        texts = [text for _, text in first_lines]
        has_title = any(_TITLE.fullmatch(text) and _has_text_name([text.strip()], columns) for text in texts[:1])
        if _JSON_START.match("".join(texts[:3])):
            yield from read_json(source, columns)
        elif _has_header(first_lines, columns) or _has_tab_columns(texts) or (has_title and _has_csv_quotes(texts)):
            yield from read_delimited(source, columns)
        else:
            has_marker = [bool(_LIST_MARKER.match(text)) for text in texts]
            is_list = sum(has_marker) > 1 and all(has_marker[1:])
            rows = (Row(number, line, len(line)) for number, line in islice(lines, int(has_title), None))
            for chunk in iter_chunks(rows):
                cells = [_LIST_MARKER.sub("", row.cells) if is_list else row.cells for row in chunk]
                batch = build_batch([_COLUMN_NAME], chunk, {_COLUMN_NAME: cells})
                yield batch._replace(fixed_roles={"text": _COLUMN_NAME})


def _has_header(first_lines: list[tuple[int, str]], columns: Columns) -> bool:
    """Whether a line names several columns. A header below the first line must name its text column.

    A review can have column names between its commas too. So if a space follows the separator, as in prose, the line
    must be the first, and most lines must have its field count.
    """
    candidates, text_by_number = list_header_candidates(first_lines), dict(first_lines)
    for line_number, separator, cells in candidates:
        is_first, is_padded = line_number == first_lines[0][0], f"{separator} " in text_by_number[line_number]
        if len(cells) < 2 or not (is_first or (not is_padded and _has_text_name(cells, columns))):
            continue
        score = score_header(cells, columns)
        widths = [len(candidate.cells) for candidate in candidates if candidate.separator == separator]
        if score.has_text and score.known_count > 1 and (not is_padded or 2 * widths.count(len(cells)) > len(widths)):
            return True
    return False


def _has_text_name(cells: list[str], columns: Columns) -> bool:
    return any(match.tier == Tier.EXACT for match in find_candidates(cells, columns).get("text", {}).values())


def _has_csv_quotes(lines: list[str]) -> bool:
    """Whether some lines start with a quote and no other has a comma, as in a table of one column."""
    unquoted_lines = [line for line in lines if not line.startswith('"')]
    return len(unquoted_lines) < len(lines) and not any("," in line for line in unquoted_lines)


def _has_tab_columns(lines: list[str]) -> bool:
    """Whether nearly all lines have a tab between two values."""
    tab_line_count = sum("\t" in _LIST_MARKER.sub("", line).strip() for line in lines)
    return len(lines) > 1 and tab_line_count >= _MIN_TAB_LINE_SHARE * len(lines)
