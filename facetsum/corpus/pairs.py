"""Build one shard's pairs, and the published recipe's inputs at inference, with the SQL beside this file."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.config.corpus import CorpusSettings
from facetsum.corpus.inputs import format_model_input, normalize_punctuation
from facetsum.corpus.opinions import MAX_OPINION_COUNT
from facetsum.corpus.pair_counts import MAX_INPUTS_PER_KEY_POINT
from facetsum.key_points.tables import KeyPointTables
from facetsum.text.function_words import DEGREE_WORDS, FUNCTION_WORDS
from facetsum.workspace import schemas

MEMORY_LIMIT = "1GB"  # beyond this, DuckDB spills to disk


def select_opinion_groups(
    tables: KeyPointTables, sentences: pa.Table, settings: CorpusSettings, max_pairs: int, seed: int
) -> pa.Table:
    """At most `max_pairs` rows, each with a key point's best quote as `evidence`, and other reviews' as `quotes`."""
    builder = _PairBuilder((), settings, max_pairs, seed)
    with builder.connect(key_points=tables.key_points, matches=tables.matches, scored=sentences):
        groups: pa.Table = builder.run_query("key_point_pairs").to_arrow_table()
    vectors = groups["vector"].cast(schemas.KEY_POINTS.field("vector").type)
    return groups.drop_columns("vector").append_column("vector", vectors)


def build_pairs(
    sentences: Any, documents: Any, aspects: Sequence[str], settings: CorpusSettings, max_pairs: int, seed: int
) -> pa.Table:
    """At most `max_pairs` PAIRS with review targets, from a shard's SENTENCES and DOCUMENTS as tables or datasets."""
    with _PairBuilder(aspects, settings, max_pairs, seed).connect(scored=sentences, documents=documents) as builder:
        for name in (
            "sentences",
            "review_targets",
            "similar_inputs" if settings.ranking == "similar" else "review_inputs",
        ):
            builder.run_script(name)
        frame = builder.assemble_pairs()
    frame = frame.with_columns(input=format_model_input(settings), target=normalize_punctuation(pl.col("target")))
    return frame.select(schemas.PAIRS.names).to_arrow().cast(schemas.PAIRS)


def rank_inputs(
    sentences: pa.Table, queries: Sequence[tuple[str, Sequence[int]]], aspects: Sequence[str], settings: CorpusSettings
) -> pl.DataFrame:
    """For each (entity, aspect indices), the `sentences`, `keywords` and `input` that training would have built.

    The column `query` is the index in `queries`. A query on an entity with no aspect-bearing sentence has no row.
    """
    requests = pl.DataFrame(
        [
            (index, entity, sum(1 << aspect for aspect in aspect_indices))
            for index, (entity, aspect_indices) in enumerate(queries)
        ],
        {"pair": pl.Int32, "entity_id": pl.String, "code": pl.Int64},
        orient="row",
    )
    with _PairBuilder(aspects, settings, len(queries), 0).connect(
        scored=sentences, requests=requests.to_arrow()
    ) as builder:
        for name in ("sentences", "query_targets", "review_inputs"):
            builder.run_script(name)
        frame = builder.assemble_pairs()
    return frame.with_columns(input=format_model_input(settings), query=pl.col("review_id").cast(pl.Int32))


class _PairBuilder:
    """Runs the SQL scripts on one DuckDB connection, with the settings as bound parameters."""

    def __init__(self, aspects: Sequence[str], settings: CorpusSettings, max_pairs: int, seed: int) -> None:
        self.aspects = list(aspects)
        self.parameters = settings.to_flat_dict() | {
            "pairs": max_pairs,
            "ranking_depth": settings.input_tokens // 8 + 4,
            "seed": str(seed),
            "aspect_count": len(aspects),
            "opinions_per_input": MAX_OPINION_COUNT,
            "inputs_per_key_point": MAX_INPUTS_PER_KEY_POINT,
            "stop_words": sorted(FUNCTION_WORDS | DEGREE_WORDS),
        }

    @contextmanager
    def connect(self, **tables: Any) -> Iterator[_PairBuilder]:
        with (
            tempfile.TemporaryDirectory(prefix="facetsum-") as spill_directory,
            duckdb.connect(config={"memory_limit": MEMORY_LIMIT, "temp_directory": spill_directory}) as self.connection,
        ):
            self.connection.execute("SET enable_progress_bar = false")
            for name, table in tables.items():
                self.connection.register(name, table)
            yield self

    def run_script(self, name: str) -> None:
        for statement in self.connection.extract_statements(_read_script(name)):
            self.connection.execute(statement, {key: self.parameters[key] for key in statement.named_parameters})

    def run_query(self, name: str) -> duckdb.DuckDBPyRelation:
        (statement,) = self.connection.extract_statements(_read_script(name))
        return self.connection.sql(
            statement.query, params={key: self.parameters[key] for key in statement.named_parameters}
        )

    def assemble_pairs(self) -> pl.DataFrame:
        """The text of the inputs is gathered last and once: a sentence is in many pairs, and sorting text is slow."""
        frame: pl.DataFrame = self.run_query("assemble").pl()
        source = self.connection.sql("SELECT id, review_id, text FROM sentences").pl()
        ids = frame["ids"].to_arrow()
        row_of_id = np.zeros(source["id"].to_numpy().max(initial=0) + 1, np.int64)
        row_of_id[source["id"].to_numpy()] = np.arange(len(source))
        rows = row_of_id[ids.flatten().to_numpy()]

        def gather_column(column: str) -> pl.Series:
            return pl.Series(pa.LargeListArray.from_arrays(ids.offsets, source[column].gather(rows).to_arrow()))

        codes = frame["code"].to_numpy()
        names = {
            code: [name for index, name in enumerate(self.aspects) if code >> index & 1]
            for code in np.unique(codes).tolist()
        }
        return frame.with_columns(
            sentences=gather_column("text"),
            input_review_ids=gather_column("review_id"),
            aspects=pl.Series([names[code] for code in codes.tolist()], dtype=pl.List(pl.String)),
        )


def _read_script(name: str) -> str:
    return (Path(__file__).parent / f"{name}.sql").read_text("utf-8")


def write_pairs(pairs: pa.Table, path: Path) -> None:
    """Small row groups, because training shuffles and streams by row group."""
    pq.write_table(pairs, path, 1024, use_dictionary=False, write_statistics=False)
