"""Select the key points that a user asks for."""

from collections.abc import Sequence

import polars as pl

from facetsum.errors import InputError
from facetsum.key_points.tables import KeyPointTables
from facetsum.workspace.schemas import POLARITY


def select_key_points(
    tables: KeyPointTables, aspects: Sequence[str], about: str | None, sentiment: str | None, top: int | None
) -> KeyPointTables:
    """`top` counts within each entity and kind. The matches of the other key points stay in the result."""
    if sentiment not in (None, *POLARITY.values()):
        raise InputError(f'The sentiment must be one of {", ".join(POLARITY.values())}, not "{sentiment}".')
    if top is not None and top < 1:
        raise InputError(f"top must be at least 1, not {top}.")
    frame = pl.DataFrame(tables.key_points.select(["entity_id", "aspect", "polarity", "kind"])).with_row_index("row")
    if about is not None:
        from facetsum.key_points.statements import mask_topic  # imports PyTorch

        frame = frame.filter(mask_topic(about, tables.key_points["vector"]))
    if aspects:
        frame = frame.filter(pl.col("aspect").is_in(list(aspects)))
    if sentiment:
        frame = frame.filter(pl.col("polarity") == sentiment)
    if top:
        frame = frame.filter(pl.int_range(pl.len()).over("entity_id", "kind") < top)
    return KeyPointTables(tables.key_points.take(frame["row"].to_numpy()), tables.matches)
