"""Convert the `data` argument of the Python API to paths or to an Arrow table."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.errors import InputError
from facetsum.ingest.options import Columns
from facetsum.ingest.records import iter_review_rows
from facetsum.ingest.rows import Row, to_string_series

MEMORY_LABEL = "reviews"
_LIST_TYPES = (list, tuple, np.ndarray)


def to_paths(data: Any) -> list[str] | None:
    """The paths that `data` is, or None. One bare string is a path; strings in a list are reviews."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, list | tuple) and any(isinstance(item, os.PathLike) for item in data):
        if not all(isinstance(item, os.PathLike) for item in data):
            raise InputError("The list mixes paths with other items. Make every path a pathlib.Path.")
        return [os.fspath(item) for item in data]
    return None


def to_table(data: Any, columns: Columns | None = None) -> pa.Table | None:
    """In-memory reviews as an Arrow table, not yet cleaned; None where `data` is paths.

    Written to a file named reviews.parquet, the table gives the same reviews as `data` does.
    """
    if to_paths(data) is not None:
        return None
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return data.to_arrow()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data)
    if hasattr(data, "iloc"):  # pandas, whose columns may mix types in ways that Arrow refuses
        frame = data.to_frame("text") if data.ndim == 1 else data
        frame = frame.reset_index() if any(name not in (None, *frame.columns) for name in frame.index.names) else frame
        objects = frame.astype(object).where(frame.notna(), None)
        if not any(isinstance(cell, dict) for _, cells in objects.items() for cell in cells):
            arrays = [_build_array(cells.tolist()) for _, cells in objects.items()]
            return pa.table(arrays, names=list(map(str, objects.columns)))
        data = objects.to_dict("records")
    if isinstance(data, pa.Array | pa.ChunkedArray):
        data = data.to_pylist()
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise InputError(f"Cannot read reviews from {type(data).__name__}. Pass paths, a list, a frame or a table.")
    values = (Row(0, item, 0) for item in ([data] if isinstance(data, Mapping) else data))
    records = [row.cells for row in iter_review_rows(values, MEMORY_LABEL, columns or Columns())]
    keys = dict.fromkeys(key for record in records for key in record) or ["text"]
    return pa.table({key: _build_array([record.get(key) for record in records]) for key in keys})


def _build_array(cells: list[Any]) -> pa.Array:
    if any(isinstance(cell, _LIST_TYPES) for cell in cells):
        lists = [cell if isinstance(cell, _LIST_TYPES) else [cell] for cell in cells]
        return pa.array([[item for item in cell if isinstance(item, str)] for cell in lists], pa.list_(pa.string()))
    return to_string_series(cells).to_arrow()


class Location(os.PathLike[str]):
    """Marks a string in a list as a path, a glob or a URL. pathlib would turn s3:// into s3:/."""

    def __init__(self, location: str) -> None:
        self.location = location

    def __fspath__(self) -> str:
        return self.location
