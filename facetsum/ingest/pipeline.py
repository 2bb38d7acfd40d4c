"""From the user's files or objects to clean reviews: as a stream, as Parquet shards, or as one table."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.errors import InputError, SettingsError
from facetsum.ingest import sharding
from facetsum.ingest.cleaning import NOT_ENGLISH, clean_reviews
from facetsum.ingest.datasets import Dataset, build_table_dataset, iter_file_datasets
from facetsum.ingest.entities import EntitySpellings
from facetsum.ingest.in_memory import MEMORY_LABEL, to_paths, to_table
from facetsum.ingest.kept_columns import KeptColumnCheck
from facetsum.ingest.language import count_english_words
from facetsum.ingest.options import Columns
from facetsum.ingest.reuse import INDEX_FILE, IngestCache
from facetsum.ingest.rows import BATCH_CHARACTERS, BATCH_ROWS, SENTENCE_BREAK
from facetsum.ingest.sources import find_files
from facetsum.workspace import schemas
from facetsum.workspace.incremental import SortedReader

__all__ = ["IngestResult", "iter_reviews", "read_reviews", "to_table", "write_shards"]

log = logging.getLogger(__name__)

_DEFAULT_COLUMNS = Columns()


@dataclass
class IngestResult:
    """`rows_read` is `rows_kept` plus the sum of `rejected`. Copies are among the rows kept."""

    shards: dict[str, str] = field(default_factory=dict)  # file name -> digest of its rows
    rows_read: int = 0
    rows_kept: int = 0
    rejected: dict[str, int] = field(default_factory=dict)  # reason -> rows
    entities: int = 0
    copies: int = 0
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # file -> role -> column name, or "column N"


def iter_reviews(files: Sequence[str], columns: Columns = _DEFAULT_COLUMNS) -> Iterator[pa.Table]:
    """Clean reviews in batches, in file order, read lazily.

    The columns are entity_id, entity_name, title, text, rating and date. Repeated rows are not removed, and spellings
    of an entity are not unified. Raises InputError, at the end, if there was no review.
    """
    schema = pa.schema(map(schemas.REVIEWS.field, ["entity_id", "entity_name", "title", "text", "rating", "date"]))
    for reviews in _Ingestion(iter_file_datasets(list(map(str, files)), columns)).iter_accepted():
        joined = reviews.with_columns(pl.col("text").str.replace_all(SENTENCE_BREAK, " ", literal=True))
        yield joined.select(schema.names).to_arrow().cast(schema)


def write_shards(
    files: Sequence[str],
    columns: Columns,
    directory: Path,
    reviews_per_shard: int = 25_000,
    progress: Callable[[int], None] | None = None,
    cache: IngestCache | None = None,
) -> IngestResult:
    """Write reviews-NNNNN.parquet and rejected.parquet into a local directory, with bounded memory.

    `progress` receives the row count of each batch. If this raises, `directory` is unchanged. `cache` adds its own
    files, and has no effect on the others.
    """
    if reviews_per_shard < 1:
        raise SettingsError(f"reviews_per_shard is {reviews_per_shard}. It must be 1 or more.")
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".ingest-", dir=directory) as name:
        scratch_directory = Path(name)
        with (
            pq.ParquetWriter(scratch_directory / "rejected.parquet", schemas.REJECTED) as rejected_writer,
            cache.open_writer(scratch_directory) if cache else nullcontext(),
        ):
            datasets = iter_file_datasets(list(map(str, files)), columns)
            ingestion = _Ingestion(datasets, rejected_writer.write_table, progress, cache)
            tables = map(sharding.to_incoming_table, ingestion.iter_accepted())
            shards = sharding.partition_reviews(tables, ingestion.spellings, reviews_per_shard, scratch_directory)
            for index, shard_count, batches in shards:
                path = scratch_directory / sharding.format_shard_name(index)
                previous = cache.open_previous_reviews(index, shard_count) if cache else ()
                digest = sharding.write_shard(ingestion.iter_finalized(batches, scratch_directory, previous), path)
                ingestion.result.shards[path.name] = digest
        for stale_path in directory.glob("reviews-*.parquet"):
            stale_path.unlink()
        for path in [*scratch_directory.glob("*.parquet"), *scratch_directory.glob(INDEX_FILE)]:
            path.replace(directory / path.name)
    ingestion.log_unparsed_cells()
    return ingestion.result


def read_reviews(data: Any, columns: Columns = _DEFAULT_COLUMNS) -> pa.Table:
    """All reviews in one table of `schemas.REVIEWS`, sorted by entity and id.

    `data` is a path, a list of `os.PathLike`, a list of texts or dicts, a Polars or pandas frame, or an Arrow table.
    """
    if (paths := to_paths(data)) is not None:
        ingestion = _Ingestion(iter_file_datasets(find_files(paths), columns))
    else:
        ingestion = _Ingestion([build_table_dataset(to_table(data, columns), MEMORY_LABEL, columns)])
    tables = map(sharding.to_incoming_table, ingestion.iter_accepted())
    batches = [batch for table in tables for batch in table.to_batches()]
    batches = list(ingestion.spellings.unify(batches))
    with TemporaryDirectory() as scratch_directory:
        reviews = pa.concat_tables(ingestion.iter_finalized(batches, Path(scratch_directory)))
    if ingestion.result.rejected:
        log.warning("Set aside %s.", ingestion.describe_rejected())
    ingestion.log_unparsed_cells()
    return reviews


@dataclass
class _Ingestion:
    """One pass over the datasets, which accounts for every row."""

    datasets: Iterable[Dataset]
    write_rejected: Callable[[pa.Table], None] | None = None
    progress: Callable[[int], None] | None = None
    cache: IngestCache | None = None
    result: IngestResult = field(default_factory=IngestResult)
    spellings: EntitySpellings = field(default_factory=EntitySpellings)
    unparsed_counts: dict[str, Counter[str]] = field(default_factory=dict)  # file -> role -> cells

    def iter_accepted(self) -> Iterator[pl.DataFrame]:
        accepted_count, has_english = 0, False
        for rows in self._iter_cleaned_rows():
            if self.cache:
                self.cache.write_rows(rows)
            self.result.rows_read += len(rows)
            self._reject_rows(rows.filter(pl.col("problem").is_not_null()))
            reviews = rows.filter(pl.col("problem").is_null())
            accepted_count += len(reviews)
            has_english = has_english or bool((count_english_words(reviews["text"]) > 0).any())
            for is_id_column in (False, True):
                self.spellings.add(reviews.filter(has_id_column=is_id_column)["entity_id"], is_id_column)
            if self.progress:
                self.progress(len(rows))
            if len(reviews):
                yield reviews
        names = list(self.unparsed_counts)
        location = names[0] if len(names) == 1 else f"the {len(names)} files"
        # A foreign file has a few texts, such as "Top", that are too short to classify.
        if self.result.rejected.get(NOT_ENGLISH, 0) > accepted_count and not has_english:
            raise InputError(
                f"The reviews in {location} are not in English, the only language that facetsum's models read. "
                "Translate them first."
            )
        if not accepted_count:
            raise InputError(
                f"No review in {location} can be used. Set aside {self.describe_rejected()}. "
                "Check the file, or name the right column with --text-column."
            )

    def iter_finalized(
        self, batches: Iterable[pa.RecordBatch], scratch_directory: Path, previous: Sequence[SortedReader] = ()
    ) -> Iterator[pa.Table]:
        """Tables of `schemas.REVIEWS`. `batches` must hold every row of their entities."""
        last_entity_id = None
        for rows in sharding.assign_ids(batches, scratch_directory):
            self._reject_rows(rows.filter("is_repeat").with_columns(problem=pl.lit("repeated row")))
            reviews = rows.filter(~pl.col("is_repeat"))
            if len(reviews):
                self.result.rows_kept += len(reviews)
                self.result.copies += int(reviews["is_copy"].sum())
                self.result.entities += reviews["entity_id"].n_unique() - (reviews["entity_id"][0] == last_entity_id)
                last_entity_id = reviews["entity_id"][-1]
                yield sharding.add_sentences(reviews, previous)

    def describe_rejected(self) -> str:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in self.result.rejected.items())
        return f"{sum(self.result.rejected.values()):,} of {self.result.rows_read:,} rows: {reasons}"

    def log_unparsed_cells(self) -> None:
        for source, counts in self.unparsed_counts.items():
            for role, count in (+counts).items():
                column = self.result.columns[source][role]
                label = column.capitalize() if re.fullmatch(r"column \d+", column) else f"Column {column!r}"
                log.warning("%s of %s: %s cells hold no readable %s.", label, source, f"{count:,}", role)

    def _iter_cleaned_rows(self) -> Iterator[pl.DataFrame]:
        kept_columns, cache = KeptColumnCheck(), self.cache

        def iter_rows(datasets: Iterable[Dataset], is_cached: bool) -> Iterator[pl.DataFrame]:
            for dataset in datasets:
                self.unparsed_counts[dataset.name], row_count = dataset.unparsed_counts, 0
                for rows in cache.iter_rows(dataset) if cache and is_cached else dataset.iter_rows():
                    self.result.columns[dataset.name] = dataset.roles
                    row_count += len(rows)
                    yield rows
                kept_columns.add_source(dataset.name, dataset.header, dataset.columns)
                if cache:
                    cache.add_dataset(dataset, row_count, was_parsed=not is_cached)

        for is_cached, datasets in groupby(self.datasets, lambda dataset: bool(cache and cache.has_rows(dataset))):
            for rows in _merge_small_frames(iter_rows(datasets, is_cached)):
                yield rows if is_cached else sharding.add_copy_keys(clean_reviews(rows))
        kept_columns.report_missing()

    def _reject_rows(self, rows: pl.DataFrame) -> None:
        self.result.rejected = dict(Counter(self.result.rejected) + Counter(rows["problem"].to_list()))
        if self.write_rejected and len(rows):
            self.write_rejected(rows.select("source", "row", reason="problem").to_arrow().cast(schemas.REJECTED))


def _merge_small_frames(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Concatenate consecutive frames, because cleaning has a fixed cost per frame that dominates for small files.

    The first frame is yielded at once, so that a lazy consumer reads only the first file.
    """
    pending: list[pl.DataFrame] = []
    row_count, byte_count = 0, 0.0
    for index, frame in enumerate(frames):
        pending.append(frame)
        row_count += len(frame)
        byte_count += frame.estimated_size()
        if index == 0 or row_count >= BATCH_ROWS // 8 or byte_count >= BATCH_CHARACTERS // 8:
            yield pl.concat(pending, rechunk=True)
            pending, row_count, byte_count = [], 0, 0
    if pending:
        yield pl.concat(pending, rechunk=True)
