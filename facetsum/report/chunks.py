"""The site's data files. They are scripts, because a page that is opened from disk cannot fetch JSON."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

CHUNK_BYTES = 400_000  # about how much the browser loads to show one entity or one review


def write_chunk(json_text: str, output_directory: Path) -> str:
    """Write a script that passes the JSON to the page, and return its name.

    The name is a hash of the content, so no entity id becomes a path and no browser shows a stale copy.
    """
    content = f"receive({json_text});\n".encode()
    name = f"chunk-{hashlib.sha256(content).hexdigest()[:20]}.js"
    (output_directory / name).write_bytes(content)
    return name


def write_object_chunk(value: dict[str, Any], output_directory: Path) -> str:
    """As `write_chunk`. The keys must not be the user's text: in a script, "__proto__" is not an ordinary key."""
    return write_chunk(json.dumps(value, separators=(",", ":")), output_directory)


def assign_chunks(byte_count: pl.Expr) -> pl.Expr:
    """Consecutive chunk indices, from 0, for rows of these sizes."""
    sizes = byte_count.cast(pl.Int64)
    return ((sizes.cum_sum() - sizes) // CHUNK_BYTES).rle_id()


def encode_array(values: pl.Series, dtype: str = "<i4") -> str:
    """Base64, which a browser decodes several times faster than it parses a list of numbers."""
    return base64.b64encode(np.asarray(values.to_numpy(), dtype).tobytes()).decode()
