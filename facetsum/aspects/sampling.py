"""The sample of a corpus in which aspects are discovered."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from facetsum.aspects.discovery import discover_aspects, suggest_seeds
from facetsum.aspects.domain import Domain
from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import write_shards
from facetsum.ingest.sources import find_files
from facetsum.text.sampling import sample_by_text_hash

SAMPLE_REVIEW_COUNT = 2000


def sample_discovery_sentences(reviews: Iterable[pa.Table]) -> pa.Table:
    """The sentences of a sample of the reviews in REVIEWS tables that are not copies."""
    originals = (table.filter(~pc.field("is_copy")) for table in reviews)
    sample = pl.DataFrame(sample_by_text_hash(originals, SAMPLE_REVIEW_COUNT, 0))
    return sample.select("entity_id", "review_id", text="sentences").explode("text").drop_nulls().to_arrow()


def discover_aspects_in_files(
    sources: Sequence[str], columns: Columns, names: Sequence[str], count: int | None
) -> Domain:
    """Seeds for `names` or, if `names` is empty, at most `count` aspects discovered in the files."""
    with tempfile.TemporaryDirectory(prefix="facetsum-") as directory:
        shards = write_shards(find_files(sources), columns, Path(directory)).shards
        sample = sample_discovery_sentences(pq.read_table(Path(directory, shard)) for shard in shards)
    return suggest_seeds(sample, names) if names else discover_aspects(sample, count)
