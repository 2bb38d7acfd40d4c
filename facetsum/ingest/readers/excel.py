"""Read the sheet of an Excel workbook that holds the reviews."""

import logging
from collections.abc import Iterator
from itertools import islice

from facetsum.errors import InputError
from facetsum.ingest.column_names import DESCRIPTION, TEXT_ROLES, find_candidates, select_candidate_names
from facetsum.ingest.footers import reject_footer
from facetsum.ingest.headers import RepeatedHeaderCheck, find_header_index, score_header
from facetsum.ingest.input_file import InputFile
from facetsum.ingest.options import Columns
from facetsum.ingest.readers.xlsx_parser import FORMAT_ERRORS, Sheet, Workbook
from facetsum.ingest.rows import Batch, Row, iter_table_batches
from facetsum.io.csv_records import HEADER_SEARCH_ROWS

log = logging.getLogger(__name__)


def read_excel(source: InputFile, columns: Columns) -> Iterator[Batch]:
    with source.open_binary() as file:
        try:
            workbook = Workbook(source.name, file)
            if found := _find_table(source.name, workbook, columns):
                sheet, header = found
                names = [cell.strip() for cell in header.cells]
                check = RepeatedHeaderCheck(source.name, header.cells)
                rows = (row for row in workbook.iter_rows(sheet) if row.position > header.position)
                data_rows = (row for row in rows if not check.is_header(row.position, row.cells))
                filled_rows = _fill_merged_cells(data_rows, workbook.read_merged_ranges(sheet), names, columns)
                yield from iter_table_batches(reject_footer(source.name, filled_rows), names, columns)
        except FORMAT_ERRORS as error:
            # The parser's message may quote a cell.
            raise InputError(
                f"{source.name} is not a readable xlsx workbook ({type(error).__name__}). "
                "Save it again, with no password."
            ) from None


def _fill_merged_cells(
    rows: Iterator[Row], merged_ranges: dict[tuple[int, int], int], header: list[str], columns: Columns
) -> Iterator[Row]:
    """Copy each merged cell to the rows below that it spans. A text is not copied, because it would count twice."""
    candidates = find_candidates(header, columns)
    prose_names = {name for role in (*TEXT_ROLES, "title", DESCRIPTION) for name in candidates.get(role, ())}
    names = set(select_candidate_names(header, columns)) - prose_names
    indices = {index for _, index in merged_ranges if index < len(header) and header[index] in names}
    open_ranges: dict[int, tuple[int, str]] = {}  # column index -> the last row and the value
    for row in rows:
        for index in indices:
            row.cells.extend([""] * (index + 1 - len(row.cells)))
            if last_row := merged_ranges.get((row.position, index)):
                open_ranges[index] = last_row, row.cells[index]
            elif index in open_ranges and row.position <= open_ranges[index][0]:
                row.cells[index] = open_ranges[index][1]
        yield row


def _select_sheets(source: str, workbook: Workbook, sheet_title: str | None) -> list[Sheet]:
    if sheet_title is None:
        return [sheet for sheet in workbook.sheets if sheet.is_visible]
    if sheets := [sheet for sheet in workbook.sheets if sheet.title.casefold() == sheet_title.casefold()]:
        return sheets
    titles = ", ".join(sheet.title for sheet in workbook.sheets)
    raise InputError(f"{source} has no sheet {sheet_title!r} (--sheet). Its sheets: {titles}.")


def _find_table(source: str, workbook: Workbook, columns: Columns) -> tuple[Sheet, Row] | None:
    """The sheet with the reviews, and its header row. None if every sheet is empty."""
    headers = {
        sheet: first_rows[find_header_index([row.cells for row in first_rows], columns)]
        for sheet in _select_sheets(source, workbook, columns.sheet)
        if (first_rows := list(islice(workbook.iter_rows(sheet), HEADER_SEARCH_ROWS)))
    }
    if not headers:
        return None
    scores = {sheet: score_header(header.cells, columns) for sheet, header in headers.items()}
    best_sheet = max(scores, key=scores.__getitem__)
    min_known_count = min(2, scores[best_sheet].known_count)  # one known name may be a heading on a sheet of notes
    titles = [sheet.title for sheet, score in scores.items() if score.has_text and score.known_count >= min_known_count]
    if not titles:
        titles = [sheet.title for sheet, row in headers.items() if DESCRIPTION in find_candidates(row.cells, columns)]
    if len(titles) > 1:
        raise InputError(f"{source} has reviews on several sheets: {', '.join(titles)}. Choose one with --sheet.")
    for sheet, score in scores.items():
        if score.has_text and sheet != best_sheet:
            log.warning("Skipping sheet %r of %s. If it has the reviews, name it with --sheet.", sheet.title, source)
    return best_sheet, headers[best_sheet]
