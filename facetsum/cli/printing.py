"""Results, on standard output."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click

from facetsum.config.base import BaseSettings
from facetsum.errors import InputError
from facetsum.report.plain_text import LineKind, iter_summary_lines, replace_control_characters

if TYPE_CHECKING:
    import pyarrow as pa

# JSON allows these unescaped, but a terminal executes some and others end a line for some readers.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")


def print_json(rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        line = json.dumps(row, ensure_ascii=False, default=str)
        click.echo(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line))


def print_query_result(batches: pa.RecordBatchReader, output_format: str) -> None:
    """As `print_rows`, for any types and column names that SQL can produce."""
    names: list[str] = []
    for name in batches.schema.names:  # a join repeats names, and a dict would keep only the last column of each
        candidates = (f"{name}_{index}" for index in range(1, len(batches.schema) + 1))
        unused = (other for other in candidates if other not in (*names, *batches.schema.names))
        names.append(next(unused) if name in names else name)
    rows = (row for batch in batches for row in batch.rename_columns(names).to_pylist(maps_as_pydicts="lossy"))
    try:
        print_rows(map(_to_json_value, rows) if output_format == "jsonl" else rows, output_format)
    except OverflowError:
        raise InputError("The result has a date outside the years 1 to 9999. Cast its column to VARCHAR.") from None


def _to_json_value(value: Any) -> Any:
    """JSON has only string keys and finite numbers. DuckDB returns a sum of integers as a decimal."""
    match value:
        case dict():
            return {str(key): _to_json_value(item) for key, item in value.items()}
        case list():
            return list(map(_to_json_value, value))
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case float() if not math.isfinite(value):
            return None
    return value


def print_rows(rows: Iterable[Mapping[str, Any]], output_format: str) -> None:
    """As JSON Lines, or as tab-separated text under a header."""
    if output_format == "jsonl":
        print_json(rows)
        return
    for index, row in enumerate(rows):
        if index == 0:
            click.echo("\t".join(map(replace_control_characters, row)))
        click.echo("\t".join("" if value is None else replace_control_characters(value) for value in row.values()))


def print_settings(presets: Mapping[str, BaseSettings], artifact_kinds: Sequence[str]) -> None:
    """Each setting, with its value in each preset and those of `artifact_kinds` that a change of it rebuilds."""
    values = {preset: settings.to_flat_dict() for preset, settings in presets.items()}
    for name, _, declaration in next(iter(presets.values())).iter_declarations():
        sentences = [declaration.description]
        if declaration.choices:
            sentences.append(f"One of: {', '.join(declaration.choices)}.")
        if conditions := [
            f"{other} is {' or '.join(map(repr, accepted))}" for other, accepted in declaration.applies_when.items()
        ]:
            sentences.append(f"Applies if {' and '.join(conditions)}.")
        if kinds := [kind for kind in artifact_kinds if kind in declaration.invalidates]:
            sentences.append(f"Invalidates: {', '.join(kinds)}.")
        preset_values = ", ".join(f"{preset}: {values[preset][name]!r}" for preset in presets)
        click.echo(f"{name} ({preset_values})\n    {' '.join(sentences)}")


def print_summaries(tables: Iterable[pa.Table], output_format: str, quote_count: int) -> None:
    rows = (row for table in tables for batch in table.to_batches(1024) for row in batch.to_pylist())
    print_results(rows, output_format, iter_summary_lines, quote_count)


def print_results(
    rows: Iterable[Mapping[str, Any]],
    output_format: str,
    iter_lines: Callable[..., Iterator[tuple[LineKind, str]]],
    *arguments: Any,
) -> None:
    """As JSON Lines, or as the text of `iter_lines(rows, *arguments)`."""
    if output_format == "jsonl":
        print_json(rows)
        return
    for kind, line in iter_lines(rows, *arguments):
        click.secho(line, bold=kind == "heading" or None, dim=kind == "quote" or None)
