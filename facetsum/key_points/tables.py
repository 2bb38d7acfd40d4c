"""The two tables of the key-points stage, which are always read and written together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from facetsum.workspace import schemas
from facetsum.workspace.snapshot import KEY_POINTS_FILE, MATCHES_FILE, KeyPointFiles
from facetsum.workspace.store import Workspace

KEY_POINT_KEY = ["entity_id", "key_point_id"]
_ROW_GROUP_SIZE = 16_384  # a read of one entity skips the other row groups


@dataclass(frozen=True)
class KeyPointTables:
    """KEY_POINTS and MATCHES of whole entities, sorted by entity."""

    key_points: pa.Table
    matches: pa.Table

    @classmethod
    def read(cls, workspace: Workspace, source: KeyPointFiles | str, entities: Sequence[str] = ()) -> Self:
        """`source` comes from `Snapshot.list_key_point_files`. An artifact's id instead gives the unwritten texts."""
        if isinstance(source, str):
            source = KeyPointFiles(f"{source}/{KEY_POINTS_FILE}", f"{source}/{MATCHES_FILE}")
        return cls(*(workspace.read_table(name, entities=entities) for name in source))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """No entity may be in two of the `parts`."""
        parts = list(parts)
        key_points = pa.concat_tables([schemas.KEY_POINTS.empty_table(), *(part.key_points for part in parts)])
        matches = pa.concat_tables([schemas.MATCHES.empty_table(), *(part.matches for part in parts)])
        return cls(key_points.sort_by("entity_id"), matches.sort_by("entity_id"))

    def filter(self, condition: pc.Expression) -> Self:
        """`condition` may use the columns of KEY_POINT_KEY."""
        return type(self)(self.key_points.filter(condition), self.matches.filter(condition))

    def write(self, directory: Path) -> dict[str, int]:
        for table, name in ((self.key_points, KEY_POINTS_FILE), (self.matches, MATCHES_FILE)):
            write_entity_table(table, directory / name)
        return {"key_points": len(self.key_points), "matches": len(self.matches)}

    def to_rows(self) -> list[dict[str, Any]]:
        """Each key point without its vector, and with the `review_ids` of all its matches."""
        review_ids = pl.DataFrame(self.matches.select([*KEY_POINT_KEY, "review_id"])).group_by(KEY_POINT_KEY)
        return (
            pl.DataFrame(self.key_points.drop_columns("vector"))
            .join(
                review_ids.agg(review_ids=pl.col("review_id").unique().sort()),
                on=KEY_POINT_KEY,
                maintain_order="left",
            )
            .select(pl.exclude("evidence"), "evidence")
            .to_dicts()
        )


def write_entity_table(table: pa.Table, path: Path) -> None:
    pq.write_table(table, path, _ROW_GROUP_SIZE, compression="zstd", write_statistics=["entity_id"])


def split_by_entity(table: pa.Table) -> dict[str, slice]:
    """The rows of each entity, which must be consecutive."""
    runs = pl.Series(table["entity_id"]).rle().struct.unnest().with_columns(end=pl.col("len").cum_sum())
    return {entity_id: slice(end - length, end) for entity_id, length, end in runs.select("value", "len", "end").rows()}
