"""Read a small JSON Lines file, such as labels."""

import json
from collections.abc import Iterator
from typing import Any, TextIO


def iter_json_lines(file: TextIO) -> Iterator[tuple[int, Any]]:
    """The number and the value of each non-empty line. A line that is not JSON raises ValueError."""
    for number, line in enumerate(file, 1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError, RecursionError:
                raise ValueError(f"line {number} is not JSON.") from None
            yield number, record
