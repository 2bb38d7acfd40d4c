"""Read a stored table, or the rows of some entities in it."""

from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def iter_row_groups(file: IO[bytes], columns: list[str] | None, entities: Sequence[str]) -> Iterator[pa.Table]:
    """At least one table, which may be empty.

    Reads on the caller's thread: an Arrow thread that still holds a Python file at exit aborts the process.
    """
    parquet, entity_array = pq.ParquetFile(file, pre_buffer=False), pa.array(entities, pa.string())
    groups = [group for group in range(parquet.num_row_groups) if not entities or _has_entity(parquet, group, entities)]
    for group in groups:
        table = parquet.read_row_group(group, columns, use_threads=False)
        yield table.filter(pc.is_in(table["entity_id"], entity_array)) if entities else table
    if not groups:
        yield parquet.read_row_groups([], columns, use_threads=False)


def _has_entity(parquet: pq.ParquetFile, row_group: int, entities: Sequence[str]) -> bool:
    """Statistics do not suffice: entities are hashed into shards, so the shards' ranges of ids overlap."""
    statistics = parquet.metadata.row_group(row_group).column(0).statistics  # entity_id is every table's first column
    has_range = statistics and statistics.has_min_max
    if has_range and not any(statistics.min <= entity <= statistics.max for entity in entities):
        return False
    entity_ids = parquet.read_row_group(row_group, ["entity_id"], use_threads=False)["entity_id"]
    return bool(pc.any(pc.is_in(entity_ids, pa.array(entities, pa.string()))).as_py())
