"""Build a shard's artifact in batches of bounded size, and reuse the rows of earlier artifacts where inputs are equal.

A stage whose rows depend on one review reads its tables in step, with `SortedReader`. A stage whose rows depend on a
whole entity stores a digest of each entity's input, and `EntityPlan` compares those.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.store import Workspace

DIGESTS_FILE = "digests.parquet"
MAX_BATCH_ROWS = 65_536  # of input; a batch exceeds it by at most one entity


class SortedReader:
    """Reads the parts of a table that is sorted by `key_columns`, in one pass. There must be at least one part."""

    def __init__(self, parts: Iterable[pa.Table], key_columns: Sequence[str] = REVIEW_KEY) -> None:
        self._parts, self._key_columns = iter(parts), key_columns
        self._unread = next(self._parts)

    def read_through(self, batch: pa.Table) -> pa.Table:
        """The unread rows whose key is at most that of the last row of `batch`."""
        last_key, tables = self._get_key(batch, len(batch) - 1), []
        while True:
            count = bisect_right(range(len(self._unread)), last_key, key=lambda row: self._get_key(self._unread, row))
            tables.append(self._unread.slice(0, count))
            self._unread = self._unread.slice(count)
            if len(self._unread) or (part := next(self._parts, None)) is None:
                return pa.concat_tables(tables)
            self._unread = part

    def _get_key(self, table: pa.Table, row: int) -> list[str]:
        return [table[name][row].as_py() for name in self._key_columns]


class PreviousRows:
    """The rows of one file in each of some artifacts, for successive batches of a shard's reviews."""

    def __init__(self, workspace: Workspace, artifact_ids: Sequence[str], file_name: str, schema: pa.Schema) -> None:
        self._readers = [SortedReader(workspace.iter_row_groups(f"{name}/{file_name}")) for name in artifact_ids]
        self._schema = schema

    def read_through(self, reviews: pa.Table) -> pa.Table:
        """It includes every stored row of `reviews`, and each review's rows are consecutive."""
        tables = [reader.read_through(reviews) for reader in self._readers]
        return pa.concat_tables(tables) if tables else self._schema.empty_table()


def hash_rows(table: pa.Table) -> pl.Series:
    """A 64-bit hash of each row. Another version of Polars may give others, which only prevents reuse."""
    return pl.DataFrame(table).hash_rows()


def compute_entity_digests(tables: Iterable[pa.Table]) -> pl.DataFrame:
    """The `digest` and `row_count` of each `entity_id`, in sorted order. The order of the rows has no effect."""
    aggregates = pl.col("digest").bitwise_xor(), pl.col("row_count").sum().cast(pl.Int64)
    parts = (
        pl.DataFrame({"entity_id": table["entity_id"], "digest": hash_rows(table)})
        .with_columns(row_count=1)
        .group_by("entity_id")
        .agg(aggregates)
        for table in tables
    )
    return pl.concat(parts).group_by("entity_id").agg(aggregates).sort("entity_id")


class EntityPlan:
    """Which entities of a shard must be computed, and which have their rows in one of the artifacts `reusable_ids`.

    `inputs` yields, in any parts, all the rows that determine the entities' results. No row may occur twice.
    """

    def __init__(self, workspace: Workspace, reusable_ids: Sequence[str], inputs: Iterable[pa.Table]) -> None:
        self._workspace = workspace
        self._digests = self._changed = compute_entity_digests(inputs)
        self._reused: dict[str, pa.Array] = {}
        for artifact_id in dict.fromkeys(reusable_ids):
            if DIGESTS_FILE in workspace.read_manifest(artifact_id).files:
                stored = pl.DataFrame(workspace.read_table(f"{artifact_id}/{DIGESTS_FILE}"))
                unchanged = self._changed.join(stored, on=stored.columns, how="semi")
                self._reused[artifact_id] = unchanged["entity_id"].to_arrow().cast(pa.string())
                self._changed = self._changed.join(unchanged, on="entity_id", how="anti", maintain_order="left")

    def iter_changed_batches(self) -> Iterator[list[str]]:
        """The entities to compute, in sorted order."""
        row_count = pl.col("row_count")
        # A large entity is a batch of its own, so that the others' memory does not add to its.
        batch = pl.struct(index=(row_count.cum_sum() - row_count) // MAX_BATCH_ROWS, large=row_count > MAX_BATCH_ROWS)
        for _, entities in self._changed.group_by(batch.rle_id(), maintain_order=True):
            yield entities["entity_id"].to_list()

    def merge_rows(self, file_name: str, schema: pa.Schema, computed: Iterable[pa.Table]) -> pa.Table:
        """The `computed` rows and the reused ones of `file_name`, sorted by entity. An entity's keep their order."""
        tables = [schema.empty_table(), *computed]
        for artifact_id, entities in self._reused.items():
            for table in self._workspace.iter_row_groups(f"{artifact_id}/{file_name}") if len(entities) else ():
                tables.append(table.filter(pc.is_in(table["entity_id"], entities)).cast(schema))
        merged = pa.concat_tables(tables)
        # Slices are not copies, whereas sorting the table would hold it twice.
        runs = pl.Series(merged["entity_id"]).rle().struct.unnest()
        runs = runs.with_columns(start=pl.col("len").cum_sum() - pl.col("len")).with_row_index().sort("value", "start")
        is_continuation = pl.col("index") == pl.col("index").shift() + 1
        ranges = runs.group_by((~is_continuation.fill_null(False)).cum_sum(), maintain_order=True).agg(
            pl.first("start"), pl.sum("len")
        )
        slices = (merged.slice(start, length) for start, length in ranges.select("start", "len").iter_rows())
        return pa.concat_tables([schema.empty_table(), *slices])

    def write_digests(self, output_directory: Path, excluded_entities: Sequence[str] = ()) -> None:
        """The next plan computes `excluded_entities` again, even if their inputs are unchanged."""
        is_excluded = pl.col("entity_id").is_in(list(excluded_entities))
        self._digests.filter(~is_excluded).write_parquet(output_directory / DIGESTS_FILE)
