"""Unit vectors as a column of int8 values."""

import numpy as np
import pyarrow as pa

from facetsum.judgement.labels import VECTOR_WIDTH


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / _compute_norms(vectors), np.float32)


def _compute_norms(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)[:, None])


def encode_vectors(vectors: np.ndarray) -> pa.Array:
    """Each row is scaled to the range of int8. The scale is not stored, since decoding normalizes."""
    scaled = vectors * (127 / np.abs(vectors).max(1, keepdims=True, initial=1e-12))
    buffer = pa.py_buffer(np.rint(scaled).astype(np.int8).ravel())
    return pa.Array.from_buffers(pa.binary(VECTOR_WIDTH), len(vectors), [None, buffer])


def view_vectors(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The int8 rows. Pass a part of them to `decode_vectors`, whose result is four times as large."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    values = np.frombuffer(array.buffers()[1] or b"", np.int8)
    return values[array.offset * VECTOR_WIDTH : (array.offset + len(array)) * VECTOR_WIDTH].reshape(-1, VECTOR_WIDTH)


def decode_vectors(rows: np.ndarray) -> np.ndarray:
    vectors = rows.astype(np.float32)
    vectors /= _compute_norms(vectors)
    return vectors
