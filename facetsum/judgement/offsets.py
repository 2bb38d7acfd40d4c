"""Group the rows of a CLAUSES table by review and by sentence."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.text.ragged import find_run_offsets
from facetsum.workspace.schemas import REVIEW_KEY


def find_review_offsets(clauses: pl.DataFrame) -> np.ndarray:
    """The row at which each review starts, and the row count. `clauses` needs only REVIEW_KEY."""
    return find_run_offsets(clauses.select(pl.struct(REVIEW_KEY).rle_id()).to_series().to_numpy())


def find_clause_offsets(clauses: pa.Table) -> np.ndarray:
    """The row at which each sentence starts, and the row count."""
    return np.append(np.flatnonzero(clauses["start"].to_numpy() == 0), len(clauses))


def join_sentences(clauses: pa.Table) -> tuple[pa.Array, np.ndarray]:
    """The sentences of `clauses`, which has all the clauses of each, and the offsets of their rows."""
    offsets = find_clause_offsets(clauses)
    texts = pa.LargeListArray.from_arrays(offsets, clauses["text"].cast(pa.large_string()).combine_chunks())
    return pc.binary_join(texts, pa.scalar("", pa.large_string())), offsets
