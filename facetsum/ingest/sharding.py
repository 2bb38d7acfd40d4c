"""Group reviews by entity on disk, assign their ids, and write them as Parquet shards."""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.ingest.column_names import REVIEWER, TRANSACTION_ID
from facetsum.ingest.entities import EntitySpellings
from facetsum.ingest.rows import SENTENCE_BREAK
from facetsum.text.sentences import MAX_CHARACTERS, split_by_length, split_sentences
from facetsum.workspace import schemas
from facetsum.workspace.incremental import SortedReader

ROW_GROUP_ROWS = 4_096
MAX_SHORT_TEXT_WORDS = 10  # different people write identical texts up to this length
_MEMORY_LIMIT = "1GB"  # past this DuckDB sorts on disk, which only an entity with very many reviews needs
_SPILL_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4")
_ASCII_NON_ALPHANUMERIC = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_NON_ASCII_PUNCTUATION = re.compile(r"[^\x00-\x7f\w]")

INCOMING_SCHEMA = pa.schema(
    [
        *(field for field in schemas.REVIEWS if field.name not in ("sentences", "is_copy")),
        ("presplit", pa.bool_()),
        ("source", pa.string()),
        ("row", pa.int64()),
        ("words_key", pa.binary()),
        ("author_key", pa.uint64()),  # null for a long text, which is a copy whoever posts it
    ]
)


def format_shard_name(index: int) -> str:
    return f"reviews-{index:05d}.parquet"


def add_copy_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the keys by which identify.sql marks copies."""
    keys = pl.Series([_compute_words_key(text or "") for text in rows["text"].to_list()], dtype=pl.Binary)
    is_short = ~pl.col("text").str.contains(
        rf"^(?:[^ \n\x1f\xa0]+[ \n\x1f\xa0]+){{{MAX_SHORT_TEXT_WORDS}}}[^ \n\x1f\xa0]"
    )
    author_key = pl.when(is_short).then(pl.struct("review_id", "date", "rating", REVIEWER, TRANSACTION_ID).hash())
    return rows.with_columns(words_key=keys, author_key=author_key)


def to_incoming_table(reviews: pl.DataFrame) -> pa.Table:
    return reviews.select(INCOMING_SCHEMA.names).to_arrow().cast(INCOMING_SCHEMA)


def partition_reviews(
    tables: Iterable[pa.Table], spellings: EntitySpellings, reviews_per_shard: int, scratch_directory: Path
) -> Iterator[tuple[int, int, Iterator[pa.RecordBatch]]]:
    """For each non-empty shard: its index, the count of all shards, and its rows, to consume before the next."""
    spool_path, grouped_path = scratch_directory / "spool.arrow", scratch_directory / "grouped.arrow"
    row_count = 0
    with pa.ipc.new_stream(str(spool_path), INCOMING_SCHEMA, options=_SPILL_OPTIONS) as writer:
        for table in tables:
            writer.write_table(table)
            row_count += len(table)
    shard_count = 1 << (max(row_count - 1, 0) // reviews_per_shard).bit_length()

    batch_indices, batch_count = defaultdict(list), 0
    with (
        pa.OSFile(str(spool_path)) as file,
        pa.ipc.new_file(str(grouped_path), INCOMING_SCHEMA, options=_SPILL_OPTIONS) as writer,
    ):
        for batch in spellings.unify(pa.ipc.open_stream(file)):
            rows_by_shard = defaultdict(list)
            for index, entity in enumerate(batch["entity_id"].to_pylist()):
                rows_by_shard[zlib.crc32(entity.encode()) % shard_count].append(index)
            for shard, rows in rows_by_shard.items():
                writer.write_batch(batch.take(rows))
                batch_indices[shard].append(batch_count)
                batch_count += 1
    spool_path.unlink()

    with pa.OSFile(str(grouped_path)) as file:
        reader = pa.ipc.open_file(file)
        for shard in sorted(batch_indices):
            yield shard, shard_count, map(reader.get_batch, batch_indices[shard])


def assign_ids(batches: Iterable[pa.RecordBatch], scratch_directory: Path) -> Iterator[pl.DataFrame]:
    """Sorted reviews with their final ids, `is_repeat` and `is_copy`. The batches must hold whole entities."""
    settings = {"memory_limit": _MEMORY_LIMIT, "temp_directory": str(scratch_directory / "sort"), "threads": "2"}
    with duckdb.connect(config=dict(settings)) as database:
        database.execute("SET enable_progress_bar = false")
        database.register("incoming", pa.RecordBatchReader.from_batches(INCOMING_SCHEMA, batches))
        query = files("facetsum.ingest").joinpath("identify.sql").read_text(encoding="utf-8")
        for batch in database.sql(query).to_arrow_reader(ROW_GROUP_ROWS):
            yield pl.DataFrame(batch)


def add_sentences(reviews: pl.DataFrame, previous: Sequence[SortedReader] = ()) -> pa.Table:
    """The sorted `reviews` in the form of `schemas.REVIEWS`. A text that one of `previous` has is not split again."""
    if not previous:
        return _split_reviews(reviews)
    keys = reviews.select(schemas.REVIEW_KEY).to_arrow()
    old = pa.concat_tables(reader.read_through(keys) for reader in previous)
    old_texts = pl.DataFrame(old.drop_columns("sentences")).with_row_index("old_row")
    joined = reviews.select(*schemas.REVIEW_KEY, "text", "presplit").join(
        old_texts, on=schemas.REVIEW_KEY, how="left", maintain_order="left"
    )
    is_known = joined["text"].eq_missing(joined["text_right"]) & ~joined["presplit"]
    sentences = old["sentences"].take(joined["old_row"].filter(is_known).to_numpy())
    known = reviews.filter(is_known).to_arrow().append_column("sentences", sentences)
    tables = known.select(schemas.REVIEWS.names).cast(schemas.REVIEWS), _split_reviews(reviews.filter(~is_known))
    return pa.concat_tables(tables).take(np.argsort(np.argsort(~is_known.to_numpy(), kind="stable")))


def _split_reviews(reviews: pl.DataFrame) -> pa.Table:
    """Presplit reviews keep their sentence boundaries."""
    texts, presplit = reviews["text"].to_list(), reviews["presplit"].to_list()
    sentences = split_sentences(
        ["" if is_presplit else text for text, is_presplit in zip(texts, presplit, strict=True)]
    )
    for index, is_presplit in enumerate(presplit):
        if is_presplit:
            sentences[index] = list(filter(None, map(str.strip, texts[index].split(SENTENCE_BREAK))))
            texts[index] = " ".join(sentences[index])
            if max(map(len, sentences[index]), default=0) > MAX_CHARACTERS:
                sentences[index] = [part for sentence in sentences[index] for part in split_by_length(sentence)]
    computed = {"text": texts, "sentences": sentences}
    columns = [
        pa.array(computed[field.name], field.type) if field.name in computed else reviews[field.name].to_arrow()
        for field in schemas.REVIEWS
    ]
    return pa.table(columns, names=schemas.REVIEWS.names).cast(schemas.REVIEWS)


def write_shard(tables: Iterable[pa.Table], path: Path) -> str:
    """Returns a digest of the rows, which depends on neither the Parquet writer nor how they were batched."""
    digest = hashlib.sha256()
    layout = {"compression": "zstd", "use_dictionary": ["entity_id"], "write_statistics": ["entity_id"]}
    with pq.ParquetWriter(path, schemas.REVIEWS, **layout) as writer, ThreadPoolExecutor(1) as pool:

        def write_table(table: pa.Table) -> None:
            writer.write_table(table, ROW_GROUP_ROWS)
            digest.update(pl.DataFrame(table).write_ndjson().encode())

        # One table is written while the next is split into sentences.
        pending_write = pool.submit(lambda: None)
        for table in tables:
            pending_write.result()
            pending_write = pool.submit(write_table, table)
        pending_write.result()
    return digest.hexdigest()


def _compute_words_key(text: str) -> bytes:
    """Equal for texts that differ only in case, punctuation and spacing."""
    stripped = text if text.isascii() else _NON_ASCII_PUNCTUATION.sub("", text)
    return hashlib.blake2b(
        stripped.casefold().encode().translate(None, _ASCII_NON_ALPHANUMERIC), digest_size=12
    ).digest()
