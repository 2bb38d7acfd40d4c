"""Stream the cell values of an xlsx workbook.

openpyxl's reader is not used: it builds each row in memory before a limit can be checked, and it rejects a workbook
for a style that does not affect any value.
"""

import math
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import IO, NamedTuple
from xml.parsers import expat

from facetsum.errors import InputError
from facetsum.ingest.options import MAX_COLUMNS, MAX_LINE_CHARACTERS, MAX_WORKBOOK_BYTES
from facetsum.ingest.rows import MAX_EXACT_NUMBER, Row, format_cell

FORMAT_ERRORS = (zipfile.BadZipFile, expat.ExpatError, LookupError, ValueError, NotImplementedError, RuntimeError)

_BLOCK_BYTES = 1 << 16
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
_MERGED_RANGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_MAX_MERGED_RANGE_BYTES = 64

type _Attributes = dict[str, str]


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    part_name: str


class Workbook:
    """Every method raises one of `FORMAT_ERRORS` if the file is malformed, and InputError past a limit."""

    def __init__(self, source: str, file: IO[bytes]) -> None:
        self._source, self._archive = source, zipfile.ZipFile(file)
        if sum(part.file_size for part in self._archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{source} is over the limit of {MAX_WORKBOOK_BYTES:,} bytes uncompressed. Save it as CSV."
            )
        main_part = next(iter(self._read_relationships("", "officeDocument").values()), "xl/workbook.xml")
        self._main_part = main_part
        sheet_parts = self._read_relationships(main_part, "worksheet")
        elements = self._read_elements(main_part, {"sheet", "workbookPr"})
        self._uses_1904_epoch = any(attributes.get("date1904") in ("1", "true") for _, attributes in elements)
        self.sheets = [
            Sheet(attributes["name"], attributes.get("state", "visible") == "visible", sheet_parts[value])
            for _, attributes in elements
            for key, value in attributes.items()
            if key.endswith(":id") and value in sheet_parts
        ]

    def iter_rows(self, sheet: Sheet) -> Iterator[Row]:
        """The non-empty rows, as lists of strings."""
        handler = _CellHandler(self._source, self._format_value)
        for _ in self._parse(sheet.part_name, handler.start_element, handler.end_element, handler.add_text):
            yield from handler.rows
            handler.rows.clear()

    def read_merged_ranges(self, sheet: Sheet) -> dict[tuple[int, int], int]:
        """The last row of each merged range, by its first row and column index.

        The ranges follow the rows in the XML. They are searched for as bytes, to avoid parsing every cell twice.
        """
        ranges: dict[tuple[int, int], int] = {}
        overlap = b""
        with self._archive.open(sheet.part_name) as part:
            while block := part.read(_BLOCK_BYTES):
                for column, first_row, last_row in _MERGED_RANGE.findall(overlap + block):
                    ranges[int(first_row), _parse_column_index(column.decode())] = int(last_row)
                overlap = block[-_MAX_MERGED_RANGE_BYTES:]
        return ranges

    def _parse(
        self,
        part_name: str,
        on_start: Callable[[str, _Attributes], None],
        on_end: Callable[[str], None] | None = None,
        on_text: Callable[[str], None] | None = None,
    ) -> Iterator[None]:
        """Call the handlers on a part's XML, and yield after each block."""

        def reject_doctype(*_: object) -> None:
            raise ValueError("a workbook has no document type declaration")

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = reject_doctype
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = on_start, on_end, on_text
        with self._archive.open(part_name) as part:
            while block := part.read(_BLOCK_BYTES):
                parser.Parse(block, False)
                yield
        parser.Parse(b"", True)
        yield

    def _read_elements(self, part_name: str, tags: set[str]) -> list[tuple[str, _Attributes]]:
        elements = []

        def add_element(name: str, attributes: _Attributes) -> None:
            if (tag := name.rpartition(":")[2]) in tags:
                elements.append((tag, attributes))

        list(self._parse(part_name, add_element))
        return elements

    def _read_relationships(self, part_name: str, relationship_type: str) -> dict[str, str]:
        """The name of each related part of that type, by relationship id."""
        directory, file_name = posixpath.split(part_name)
        elements = self._read_elements(posixpath.join(directory, "_rels", f"{file_name}.rels"), {"Relationship"})
        return {
            attributes["Id"]: posixpath.normpath(posixpath.join(directory, attributes["Target"])).lstrip("/")
            for _, attributes in elements
            if attributes["Type"].endswith(f"/{relationship_type}")
        }

    @cached_property
    def _shared_strings(self) -> list[str]:
        handler = _CellHandler(self._source, self._format_value)
        for part_name in self._read_relationships(self._main_part, "sharedStrings").values():
            list(self._parse(part_name, handler.start_element, handler.end_element, handler.add_text))
        return handler.shared_strings

    @cached_property
    def _number_formats(self) -> dict[str, tuple[str, bool]]:
        """By style index: the format code, and whether it shows a date."""
        from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format  # slow to import

        codes = {str(format_id): code for format_id, code in BUILTIN_FORMATS.items()}
        format_ids: list[str] = []
        for part_name in self._read_relationships(self._main_part, "styles").values():
            for tag, attributes in self._read_elements(part_name, {"numFmt", "cellXfs", "xf"}):
                if tag == "numFmt":
                    codes.setdefault(attributes["numFmtId"], attributes["formatCode"])
                elif tag == "cellXfs":
                    format_ids.clear()  # the preceding xf elements are named styles
                else:
                    format_ids.append(attributes.get("numFmtId", "0"))
        style_codes = [codes.get(format_id, "General") for format_id in format_ids]
        return {str(index): (code, is_date_format(code)) for index, code in enumerate(style_codes)}

    def _format_value(self, value: str, attributes: _Attributes) -> str:
        match attributes.get("t", "n"):
            case "s":
                return self._shared_strings[int(value)]
            case "e":
                return ""
            case "b":
                return str(value == "1")
            case "n":
                return self._format_number(value, attributes.get("s"))
        return _unescape_controls(value)

    def _format_number(self, value: str, style_index: str | None) -> str:
        try:
            number = float(value)
        except ValueError:
            return value
        if not math.isfinite(number):
            return ""
        code, is_date = self._number_formats.get(style_index, ("", False)) if style_index else ("", False)
        if is_date and 1 <= number < 2_950_000:
            from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

            return str(from_excel(number, MAC_EPOCH if self._uses_1904_epoch else WINDOWS_EPOCH))
        is_exact = value.isdigit() and (number < MAX_EXACT_NUMBER or value[15:].strip("0"))
        text = value if is_exact else format_cell(number) or ""
        # A format of zeros is how a spreadsheet keeps an id's leading zeros.
        return text.zfill(len(code)) if set(code) == {"0"} and text.isdigit() else text


class _CellHandler:
    """Expat handlers that collect the rows of a sheet, or the items of the shared string table."""

    def __init__(self, source: str, format_value: Callable[[str, _Attributes], str]) -> None:
        self.rows: list[Row] = []
        self.shared_strings: list[str] = []
        self._source, self._format_value = source, format_value
        self._row_number, self._column_index, self._cell_count, self._size = 0, -1, 0, 0
        self._last_filled_row_number = 0
        self._cells: list[str] = []
        self._attributes: _Attributes = {}
        self._text_parts: list[str] = []
        self._is_in_value = self._is_in_phonetic_guide = False

    def start_element(self, name: str, attributes: _Attributes) -> None:
        match name.rpartition(":")[2]:
            case "c":
                reference = attributes.get("r")
                self._column_index = _parse_column_index(reference) if reference else self._column_index + 1
                self._attributes = attributes
                self._cell_count += 1
                if max(self._column_index + 1, self._cell_count) > MAX_COLUMNS:
                    raise InputError(
                        f"Row {self._row_number} of {self._source} is over the limit of {MAX_COLUMNS:,} columns."
                    )
            case "v" | "t":
                self._is_in_value = not self._is_in_phonetic_guide
            case "row":
                self._row_number = int(attributes.get("r", self._row_number + 1))
                self._cells, self._column_index, self._cell_count, self._size = [], -1, 0, 0
            case "rPh":
                self._is_in_phonetic_guide = True

    def add_text(self, text: str) -> None:
        if self._is_in_value:
            self._text_parts.append(text)
            self._size += len(text)
            if self._size > MAX_LINE_CHARACTERS:
                raise InputError(f"A row of {self._source} is over the limit of {MAX_LINE_CHARACTERS:,} characters.")

    def end_element(self, name: str) -> None:
        match name.rpartition(":")[2]:
            case "v" | "t":
                self._is_in_value = False
            case "c" if self._text_parts:
                self._cells.extend([""] * (self._column_index + 1 - len(self._cells)))
                self._cells[self._column_index] = self._format_value(self._pop_text(), self._attributes)
            case "row" if any(map(str.strip, self._cells)):
                size = len(self._cells) + sum(map(len, self._cells))
                follows_empty_row = self._row_number > self._last_filled_row_number + 1
                self.rows.append(Row(self._row_number, self._cells, size, None, follows_empty_row))
                self._last_filled_row_number = self._row_number
            case "si":
                self.shared_strings.append(_unescape_controls(self._pop_text()))
                self._size = 0
            case "rPh":
                self._is_in_phonetic_guide = False

    def _pop_text(self) -> str:
        text = "".join(self._text_parts)
        self._text_parts.clear()
        return text


def _parse_column_index(reference: str) -> int:
    """0 for "A7", 26 for "AA7"."""
    number = 0
    for letter in reference[:4].rstrip("0123456789").upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _unescape_controls(text: str) -> str:
    return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), text)
