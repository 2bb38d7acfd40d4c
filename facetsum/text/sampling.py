"""A deterministic random sample of the rows of tables that have a `text` column."""

import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def sample_by_text_hash(tables: Iterable[pa.Table], row_count: int, seed: int) -> pa.Table:
    """The `row_count` rows whose texts have the lowest hashes, in hash order.

    A row's rank depends on its text alone, so the sample ignores row order, and new rows displace few sampled ones.
    """
    sample: list[pa.Table] = []
    for table in tables:
        hashes = np.array([zlib.crc32(text, seed) for text in table["text"].cast(pa.binary()).to_pylist()], np.uint32)
        merged = pa.concat_tables([*sample, table.append_column("hash", pa.array(hashes))])
        sample = [merged.take(pc.sort_indices(merged, [("hash", "ascending"), ("text", "ascending")])[:row_count])]
    return sample[0].drop_columns("hash")
