"""Read JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from facetsum.errors import InputError
from facetsum.ingest.input_file import InputFile, iter_numbered_lines
from facetsum.ingest.options import MAX_LINE_CHARACTERS, Columns
from facetsum.ingest.records import iter_record_batches, iter_review_rows
from facetsum.ingest.rows import Batch, Row

# Numbers stay strings, so that long ids lose no digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_VALUE_START = re.compile(r"[^\s,]|\Z")
_BLOCK_CHARACTERS = 1 << 20


def read_json(source: InputFile, columns: Columns) -> Iterator[Batch]:
    """The content decides the layout, since many files named .json hold one value a line."""
    return _read_values(source, columns, expects_lines=False)


def read_json_lines(source: InputFile, columns: Columns) -> Iterator[Batch]:
    return _read_values(source, columns, expects_lines=True)


def _read_values(source: InputFile, columns: Columns, expects_lines: bool) -> Iterator[Batch]:
    with source.open_text(columns.encoding) as file:
        is_json_lines = _is_json_lines(file.read(_BLOCK_CHARACTERS), expects_lines)
        file.seek(0)
        if is_json_lines:
            rows = iter_review_rows(_iter_line_values(source.name, file), source.label, columns)
        else:
            reviews = iter_review_rows(_iter_document_values(source.name, file), source.label, columns)
            rows = (row._replace(position=position) for position, row in enumerate(reviews, 1))
        yield from iter_record_batches(source.name, rows, columns)


def _is_json_lines(prefix: str, expects_lines: bool) -> bool:
    first_line = prefix.lstrip().partition("\n")[0].strip()
    if first_line.startswith("[") or first_line == "{":
        return False
    has_more_lines = first_line != prefix.strip()
    return expects_lines or (first_line.endswith("}") and has_more_lines and _decode_line(first_line) is not None)


def _decode_line(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except ValueError, RecursionError:
        return None


def _iter_line_values(source: str, file: TextIO) -> Iterator[Row]:
    for number, line in iter_numbered_lines(source, file):
        if line.strip():
            value = _decode_line(line.rstrip().removesuffix(","))
            yield Row(number, {}, 0, "not valid JSON") if value is None else Row(number, value, len(line))


def _iter_document_values(source: str, file: TextIO) -> Iterator[Row]:
    """The items of a top-level list, or concatenated values, without loading the whole file."""
    buffer, offset, line_offset, is_in_list, is_exhausted = "", 0, 0, False, False
    while True:
        offset = next(_VALUE_START.finditer(buffer, offset)).start()
        if buffer[offset : offset + 1] == "[]"[is_in_list]:
            offset, is_in_list = offset + 1, not is_in_list
            continue
        if is_exhausted and offset == len(buffer) and not is_in_list:
            return
        try:
            value, end = _DECODER.raw_decode(buffer, offset)
        except RecursionError:
            raise InputError(f"{source} is nested too deeply to be a file of reviews.") from None
        except json.JSONDecodeError as error:
            # An error well before the end of the buffer is not caused by a block boundary.
            if is_exhausted or (error.pos < len(buffer) - 16 and not error.msg.startswith("Unterminated")):
                raise InputError(
                    f"{source} is not valid JSON at line {line_offset + error.lineno}: {error.msg}. "
                    "Correct it, or export it again."
                ) from None
            pending_size = len(buffer) - offset
            if pending_size > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{source} holds one JSON value over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                    "Save it as a list of reviews, or as JSON Lines."
                ) from None
            block = file.read(min(max(_BLOCK_CHARACTERS, pending_size), MAX_LINE_CHARACTERS + 1 - pending_size))
            line_offset += buffer.count("\n", 0, offset)
            buffer, offset, is_exhausted = buffer[offset:] + block, 0, not block
        else:
            yield Row(0, value, end - offset)
            offset = end
