"""Read Parquet."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.errors import InputError
from facetsum.ingest.input_file import InputFile
from facetsum.ingest.options import Columns
from facetsum.ingest.readers.arrow import read_arrow, select_fields
from facetsum.ingest.rows import BATCH_ROWS, Batch


def read_parquet(source: InputFile, columns: Columns) -> Iterator[Batch]:
    with source.open_binary() as file:
        try:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            schema = parquet.schema_arrow
            field_names = select_fields(schema, columns) or schema.names[:1]
            # An Arrow thread that still holds a Python file at exit aborts the process.
            batches = parquet.iter_batches(BATCH_ROWS, columns=field_names, use_threads=False)
            yield from read_arrow(source.name, source.label, schema, batches, columns)
        except (pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            # The library's message may quote a cell.
            raise InputError(
                f"{source.name} is not a readable Parquet file ({type(error).__name__}). Export it again."
            ) from None
