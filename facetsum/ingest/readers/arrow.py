"""Read Arrow record batches, from Parquet or from memory."""

from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa

from facetsum.errors import InputError
from facetsum.ingest.column_names import find_candidates, select_candidate_names
from facetsum.ingest.options import Columns
from facetsum.ingest.records import iter_record_batches, iter_review_rows
from facetsum.ingest.rows import SENTENCE_BREAK, Batch, Row, to_string_series


def select_fields(schema: pa.Schema, columns: Columns) -> list[str]:
    """The top-level fields that `read_arrow` needs."""
    if _has_nested_reviews(schema, columns):
        return list(schema.names)
    names = set(select_candidate_names(_list_flat_names(schema), columns))
    return [field.name for field in schema if not names.isdisjoint(_list_flat_names(pa.schema([field])))]


def read_arrow(
    source: str, label: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch], columns: Columns
) -> Iterator[Batch]:
    """`batches` hold at least the fields of `schema` that `select_fields` returns."""
    if _has_nested_reviews(schema, columns):
        sized_records = ((record, batch.nbytes // len(batch)) for batch in batches for record in batch.to_pylist())
        values = (Row(position, record, size) for position, (record, size) in enumerate(sized_records, 1))
        yield from iter_record_batches(source, iter_review_rows(values, label, columns), columns)
        return
    header = _list_flat_names(schema)
    names = select_candidate_names(header, columns)
    start = 1
    for batch in batches:
        table = _flatten_structs(pa.table(batch))
        arrays = dict(zip(table.column_names, table.columns, strict=True))
        rows = pl.select(row=pl.int_range(start, start + len(batch)), problem=pl.lit(None, pl.String))
        start += len(batch)
        yield Batch(header, rows, {name: _to_strings(source, name, arrays[name], columns.encoding) for name in names})


def _flatten_structs(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _list_flat_names(fields: Iterable[pa.Field], prefix: str = "") -> list[str]:
    return [
        name
        for field in fields
        for name in (
            _list_flat_names(field.type, f"{prefix}{field.name}.")
            if pa.types.is_struct(field.type)
            else [prefix + field.name]
        )
    ]


def _has_nested_reviews(schema: pa.Schema, columns: Columns) -> bool:
    """Whether a row may hold a list of reviews, because it has a list of structs or "reviews", and no text."""
    is_struct_list = {field.name: pa.types.is_struct(getattr(field.type, "value_type", pa.null())) for field in schema}
    has_review_lists = any(field.name == "reviews" and hasattr(field.type, "value_type") for field in schema)
    if not (has_review_lists or any(is_struct_list.values())):
        return False
    other_fields = [field for field in schema if not is_struct_list[field.name] and field.name != "reviews"]
    return "text" not in find_candidates(_list_flat_names(other_fields), columns)


def _to_strings(source: str, name: str, array: pa.ChunkedArray, encoding: str | None) -> pl.Series:
    try:
        array.validate(full=True)
        series = pl.Series(array)
        if series.dtype == pl.Binary:
            return to_string_series((cell and cell.decode(encoding or "utf-8")) or None for cell in series)
    except pa.ArrowInvalid, UnicodeError:
        raise InputError(
            f"Column {name!r} of {source} is not {encoding or 'UTF-8'} text. Export it again as UTF-8 or, for a "
            "binary column, name its encoding, such as --encoding cp1252."
        ) from None
    if series.dtype == pl.List(pl.String):
        return SENTENCE_BREAK + series.list.join(SENTENCE_BREAK)
    if series.dtype.is_float():  # usually ratings, which have few distinct values
        numbers = series.unique()
        return series.replace_strict(numbers, to_string_series(numbers.to_list()), return_dtype=pl.String)
    if series.dtype.is_nested() or series.dtype == pl.Duration:
        return to_string_series(series.to_list())
    return series.cast(pl.String, strict=False)
