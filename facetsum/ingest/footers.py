"""Recognize the notes below a table, such as "Exported on ...", by their layout."""

import logging
from collections.abc import Iterable, Iterator

from facetsum.ingest.rows import Row

_FOOTER = "a footer below an empty row"
_MAX_FOOTER_ROWS = 5

log = logging.getLogger(__name__)


def reject_footer(source: str, rows: Iterable[Row]) -> Iterator[Row]:
    """Set the `problem` of the last rows, if they follow an empty row and only they fill just the first column."""
    trailing_rows: list[Row] = []
    has_wide_row = has_narrow_row = has_adjacent_row = False
    for row in rows:
        is_narrow = not any(map(str.strip, row.cells[1:]))
        if is_narrow and (trailing_rows or row.follows_empty_row) and len(trailing_rows) < _MAX_FOOTER_ROWS:
            trailing_rows.append(row)
            continue
        has_wide_row |= not is_narrow
        has_narrow_row |= (is_narrow and not row.problem) or any(not other.problem for other in trailing_rows)
        has_adjacent_row |= not row.follows_empty_row
        yield from trailing_rows
        trailing_rows.clear()
        yield row
    if has_wide_row and has_adjacent_row and not has_narrow_row:
        trailing_rows = [row._replace(cells=[], problem=row.problem or _FOOTER) for row in trailing_rows]
    elif has_wide_row and (positions := [row.position for row in trailing_rows if not row.problem]):
        log.warning(
            "Row %d of %s follows an empty row and fills only the first column. Earlier rows are similar, so it is "
            "read as data. If it starts a footer, delete the footer.",
            positions[0],
            source,
        )
    yield from trailing_rows
