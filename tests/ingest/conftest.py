import json
from operator import itemgetter

import pyarrow.parquet as pq
import pytest

from facetsum.ingest.options import Columns
from facetsum.ingest.pipeline import read_reviews, write_shards


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write_file


@pytest.fixture
def run_ingest(tmp_path):
    """Returns the result, the stored reviews, and (row, reason) for each rejected row."""

    def run_ingest(*files, reviews_per_shard=25_000, **options):
        directory = tmp_path / "out"
        result = write_shards([str(file) for file in files], Columns(**options), directory, reviews_per_shard)
        reviews = [row for name in result.shards for row in pq.read_table(directory / name).to_pylist()]
        rejected = [(row["row"], row["reason"]) for row in pq.read_table(directory / "rejected.parquet").to_pylist()]
        assert result.rows_read == len(reviews) + len(rejected) == result.rows_kept + sum(result.rejected.values())
        return result, reviews, rejected

    return run_ingest


@pytest.fixture
def read_fields(write_file):
    """Returns the sorted values of space-separated `fields`, for a file name and its text or JSON content."""

    def read_fields(name, content, fields, **options):
        path = write_file(name, content if isinstance(content, str | bytes) else json.dumps(content))
        reviews = read_reviews(path, Columns(**options)).to_pylist()
        return sorted(map(itemgetter(*fields.split()), reviews), key=str)

    return read_fields
