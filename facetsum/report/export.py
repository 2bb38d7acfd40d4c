"""Write flat tables as CSV, Parquet or a workbook, in which text never becomes a formula."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from facetsum.errors import InputError

MAX_EXCEL_ROWS = 1_048_576
MAX_EXCEL_CELL_LENGTH = 32_767  # in UTF-16 units

_FORMULA_PREFIX = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_COLUMN_WIDTHS = {"summary": 100, "statement": 60, "key_point": 60, "quote": 80, "entity_id": 24, "entity_name": 32}


def list_export_paths(path: Path, table_names: Iterable[str]) -> list[Path]:
    """The files that `write_export` writes for `path`."""
    if path.suffix.lower() not in (".csv", ".xlsx", ".parquet"):
        raise InputError(f'Cannot tell the format of "{path}". End its name in .csv, .xlsx or .parquet.')
    if path.suffix.lower() == ".xlsx":
        return [path]
    return [path, *(path.with_suffix(f".{name}{path.suffix}") for name in list(table_names)[1:])]


def write_export(tables: Mapping[str, pl.DataFrame], path: Path) -> list[Path]:
    """Write `tables` in the format that the suffix names, and return the files written.

    An xlsx file has a sheet for each. For CSV and Parquet, `out.csv` is the first table, and each other is
    `out.NAME.csv`.
    """
    suffix, paths = path.suffix.lower(), list_export_paths(path, tables)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Staged first, so that a failure leaves an earlier export intact.
        with tempfile.TemporaryDirectory(dir=path.parent) as staging_directory:
            staged_files = [Path(staging_directory, target.name) for target in paths]
            if suffix == ".xlsx":
                _write_workbook(tables, staged_files[0])
            else:
                for table, staged_file in zip(tables.values(), staged_files, strict=True):
                    (_write_csv if suffix == ".csv" else pl.DataFrame.write_parquet)(table, staged_file)
            for staged_file, target in zip(staged_files, paths, strict=True):
                staged_file.replace(target)
    except (OSError, FileCreateError) as error:
        raise InputError(f'Cannot write "{path}": {error}. Close it if it is open, or name another file.') from error
    return paths


def _write_csv(table: pl.DataFrame, path: Path) -> None:
    # The apostrophe stops a spreadsheet from running the cell. Without the byte order mark, Excel garbles accents.
    escaped = table.lazy().with_columns(pl.col(pl.String).str.replace(_FORMULA_PREFIX, "'$1"))
    escaped.sink_csv(path, include_bom=True, quote_style="non_numeric")


def _iter_sheets(tables: Mapping[str, pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame]]:
    """The matches, of which there are several for each review, continue in "matches 2" and so on."""
    for name, table in tables.items():
        parts = table.iter_slices(MAX_EXCEL_ROWS - 1) if name == "matches" and len(table) else [table]
        yield from ((name if number == 1 else f"{name} {number}", part) for number, part in enumerate(parts, 1))


def _write_workbook(tables: Mapping[str, pl.DataFrame], path: Path) -> None:
    sheets = dict(_iter_sheets(tables))
    for name, table in sheets.items():
        _check_excel_limits(name, table)
    options = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options) as workbook:
        bold, text = workbook.add_format({"bold": True}), workbook.add_format({"num_format": "@"})
        for name, table in sheets.items():
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, table.height, table.width - 1)
            for column, header in enumerate(table.columns):
                sheet.set_column(column, column, _COLUMN_WIDTHS.get(header, 16))
                sheet.write_string(0, column, header, bold)
            for row, values in enumerate(table.iter_rows(), start=1):
                for column, value in enumerate(values):
                    if not isinstance(value, str):
                        sheet.write(row, column, value)
                    elif value.startswith("<r>"):  # XlsxWriter would copy it into the file as XML
                        sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:], text)
                    else:
                        sheet.write_string(row, column, value, text)


def _check_excel_limits(name: str, table: pl.DataFrame) -> None:
    remedy = "Export to .csv or .parquet instead, or select fewer entities with --entity."
    if table.height >= MAX_EXCEL_ROWS:
        raise InputError(
            f"The {name} take {table.height:,} rows, and an Excel sheet holds {MAX_EXCEL_ROWS - 1:,}. {remedy}"
        )
    for column in table.select(pl.col(pl.String)):
        is_too_long = (
            column.str.len_chars() + column.str.count_matches(r"[\x{10000}-\x{10FFFF}]") > MAX_EXCEL_CELL_LENGTH
        )
        if is_too_long.any():
            entity = table["entity_id"].filter(is_too_long)[0][:80]
            raise InputError(
                f'A {column.name} of "{entity}" is longer than the {MAX_EXCEL_CELL_LENGTH:,} characters of an '
                f"Excel cell. {remedy}"
            )
