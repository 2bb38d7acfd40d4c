"""The differences between two states of a workspace's reviews, so that a refresh processes only those."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from facetsum.workspace.schemas import REVIEW_KEY

COMPARED_COLUMNS = [*REVIEW_KEY, "text"]


@dataclass(frozen=True)
class ReviewChanges:
    """Counts of reviews. One with no id is identified by its content, so an edit is a removal and an addition."""

    added: int = 0
    edited: int = 0
    removed: int = 0

    @property
    def total(self) -> int:
        return self.added + self.edited + self.removed


def count_changes(old_tables: Iterable[pa.Table], new_tables: Iterable[pa.Table]) -> ReviewChanges:
    """Each table has COMPARED_COLUMNS. If all have only REVIEW_KEY, edits are not counted."""

    def hash_rows(tables: Iterable[pa.Table]) -> pl.DataFrame:
        columns = {"key": pl.struct(REVIEW_KEY).hash(), "content": pl.struct(pl.all()).hash()}
        empty = pl.DataFrame(schema=dict.fromkeys(columns, pl.UInt64))
        return pl.concat([empty, *(pl.DataFrame(table).select(**columns) for table in tables)])

    old, new = hash_rows(old_tables), hash_rows(new_tables)
    common = old.join(new, on="key")
    edited_count = int((common["content"] != common["content_right"]).sum())
    return ReviewChanges(len(new) - len(common), edited_count, len(old) - len(common))


def find_previous_artifacts(shards: Sequence[str], previous: Mapping[str, str]) -> dict[str, list[str]]:
    """For each shard, the artifacts of `previous` (by shard name) that may contain its entities.

    An entity's shard is its hash modulo a power of two, which changes as the corpus grows or shrinks.
    """
    modulus = min(1 << max(map(_parse_shard_index, names), default=0).bit_length() for names in (shards, previous))
    grouped = defaultdict(list)
    for name, artifact_id in previous.items():
        grouped[_parse_shard_index(name) % modulus].append(artifact_id)
    return {shard: grouped[_parse_shard_index(shard) % modulus] for shard in shards}


def _parse_shard_index(shard: str) -> int:
    return int(re.sub(r"\D", "", shard))
