"""Reuse the work of the previous ingest: the cleaned rows of unchanged files, and the sentences of unchanged texts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from facetsum.ingest.column_names import find_named_columns
from facetsum.ingest.datasets import Dataset
from facetsum.ingest.sharding import INCOMING_SCHEMA, ROW_GROUP_ROWS, format_shard_name
from facetsum.workspace.diff import find_previous_artifacts
from facetsum.workspace.incremental import SortedReader
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.metadata import ReviewsMetadata
from facetsum.workspace.schemas import REVIEW_KEY
from facetsum.workspace.store import Workspace

ROWS_FILE, INDEX_FILE = "sources.parquet", "sources.json"
_ROWS_SCHEMA = pa.schema([*INCOMING_SCHEMA, ("has_id_column", pa.bool_()), ("problem", pa.string())])


class _Source(BaseModel):
    """One dataset: its range of ROWS_FILE, and what reading it found."""

    start: int
    row_count: int
    roles: dict[str, str]
    unparsed_counts: dict[str, int]


class _Index(BaseModel):
    sources: dict[str, _Source] = {}  # by a fingerprint of all that determines the rows
    has_presplit: bool = False  # some reviews came with their own sentence boundaries


class IngestCache:
    """Reads the cache in the `reviews` artifact `previous_id`, and writes that of the next.

    `file_digests` has the SHA-256 of each file. Neither a file's size nor its modification time is trusted.
    """

    def __init__(self, workspace: Workspace, previous_id: str | None, file_digests: Mapping[str, str]) -> None:
        self.parsed_files: set[str] = set()
        self._workspace, self._previous_id, self._file_digests = workspace, previous_id, file_digests
        self._previous, self._next, self._previous_shards = _Index(), _Index(), []
        if previous_id and INDEX_FILE in workspace.read_manifest(previous_id).files:
            with workspace.open_file(f"{previous_id}/{INDEX_FILE}") as file:
                self._previous = _Index.model_validate_json(file.read())
            if not self._previous.has_presplit:
                self._previous_shards = list(ReviewsMetadata.read(workspace, previous_id).shards)
        self._row_groups = workspace.iter_row_groups(f"{previous_id}/{ROWS_FILE}")
        self._unread, self._read_position, self._write_position = pl.DataFrame(), 0, 0

    def has_rows(self, dataset: Dataset) -> bool:
        """The stored rows are read in one pass, so those of a file that has moved up in the order are not used."""
        source = self._previous.sources.get(self._compute_key(dataset))
        return source is not None and source.start >= self._read_position

    def iter_rows(self, dataset: Dataset) -> Iterator[pl.DataFrame]:
        """The cleaned rows of a dataset that `has_rows`. It fills in `dataset` as reading the file would."""
        source = self._previous.sources[self._compute_key(dataset)]
        dataset.header, dataset.roles = dataset.columns.keep, source.roles
        dataset.unparsed_counts.update(Counter(source.unparsed_counts))
        while (remaining_count := source.start + source.row_count - self._read_position) > 0:
            if self._unread.is_empty():
                self._unread = pl.DataFrame(next(self._row_groups))
            rows, self._unread = self._unread[:remaining_count], self._unread[remaining_count:]
            skipped_count = max(0, source.start - self._read_position)
            self._read_position += len(rows)
            if skipped_count < len(rows):
                yield rows[skipped_count:].with_columns(source=pl.lit(dataset.name))

    def add_dataset(self, dataset: Dataset, row_count: int, was_parsed: bool) -> None:
        """Call it for each dataset, in the order of the rows that `write_rows` gets."""
        # A header may be a reviewer's data, so none is stored. A file that lacks a kept column is reported with its.
        if len(find_named_columns(dataset.header, dataset.columns.keep)) == len(dataset.columns.keep):
            self._next.sources[self._compute_key(dataset)] = _Source(
                start=self._write_position,
                row_count=row_count,
                roles=dataset.roles,
                unparsed_counts=dataset.unparsed_counts,
            )
        self._write_position += row_count
        if was_parsed:
            self.parsed_files.add(dataset.path)

    @contextmanager
    def open_writer(self, directory: Path) -> Iterator[None]:
        """`write_rows` and `add_dataset` are called within it."""
        with pq.ParquetWriter(
            directory / ROWS_FILE, _ROWS_SCHEMA, compression="zstd", use_dictionary=False, write_statistics=False
        ) as self._writer:
            yield
        (directory / INDEX_FILE).write_text(self._next.model_dump_json(), encoding="utf-8")

    def write_rows(self, rows: pl.DataFrame) -> None:
        """Of a rejected row, only its location and its `problem` are stored."""
        content = pl.when(pl.col("problem").is_null()).then(pl.exclude("row", "problem")).name.keep()
        rows = rows.select(_ROWS_SCHEMA.names).with_columns(content).with_columns(source=None)
        self._next.has_presplit |= bool(rows["presplit"].any())
        self._writer.write_table(rows.to_arrow().cast(_ROWS_SCHEMA), ROW_GROUP_ROWS)

    def open_previous_reviews(self, shard_index: int, shard_count: int) -> list[SortedReader]:
        """The `text` and `sentences` in each previous shard that may have entities of this one."""
        names = [format_shard_name(index) for index in (shard_index, shard_count - 1)]
        files = {name: f"{self._previous_id}/{name}" for name in self._previous_shards}
        return [
            SortedReader(self._workspace.iter_row_groups(file, [*REVIEW_KEY, "text", "sentences"]))
            for file in find_previous_artifacts(names, files)[names[0]]
        ]

    def _compute_key(self, dataset: Dataset) -> str:
        """The rows have hashes by Polars, which may differ between its versions."""
        location = [dataset.label, PurePosixPath(dataset.name).name, dataset.name.removeprefix(dataset.path)]
        content = [self._file_digests[dataset.path], dataset.partitions, asdict(dataset.columns), pl.__version__]
        return compute_fingerprint([*location, *content])
