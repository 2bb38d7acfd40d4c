"""A workspace's tables as DuckDB views."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from fsspec import AbstractFileSystem

from facetsum.errors import DamagedArtifactError, InputError
from facetsum.workspace import schemas
from facetsum.workspace.checksums import VerifiedFile
from facetsum.workspace.snapshot import Snapshot, list_review_files
from facetsum.workspace.store import Workspace

_BATCH_ROWS = 8192
_PROTOCOL = "facetsum"


class _ConcurrentFile:
    """DuckDB's threads share a handle, and each calls `seek` and then `read`. So each gets its own position."""

    def __init__(self, open_file: Callable[[], VerifiedFile]) -> None:
        self._files: defaultdict[int, VerifiedFile] = defaultdict(open_file)

    def seek(self, offset: int) -> int:
        return self._files[threading.get_ident()].seek(offset)

    def tell(self) -> int:
        return self._files[threading.get_ident()].tell()

    def read(self, size: int) -> bytes:
        return self._files[threading.get_ident()].read(size)

    def close(self) -> None:
        self._files.clear()


class _ArtifactFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Gives DuckDB verified reads of artifacts. `opened` lists the files that it has asked for."""

    protocol = _PROTOCOL
    cachable = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.opened: set[str] = set()
        self._read_record = cache(workspace.read_file_record)

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        self.opened.add(name := self._strip_protocol(path))
        return {"name": name, "type": "file", "size": self._read_record(name).size}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)  # artifacts are immutable

    def _open(self, path: str, *arguments: Any, **options: Any) -> _ConcurrentFile:
        self.opened.add(path)
        read_range = partial(self.workspace.read_range, path)
        return _ConcurrentFile(partial(VerifiedFile, read_range, self._read_record(path), self.workspace.get_url(path)))


@contextmanager
def run_query(snapshot: Snapshot, query: str) -> Iterator[pa.RecordBatchReader]:
    """The result as a stream. The view of a stage that has not run is empty."""
    tables, filesystem = _list_tables(snapshot), _ArtifactFileSystem(snapshot.workspace)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        # DuckDB reads the files itself. Arrow's reader would continue to read S3 after a LIMIT, and block the exit.
        connection.register_filesystem(filesystem)
        aspect_names = pa.array([list(snapshot.state.aspects or [])], pa.list_(pa.string()))
        connection.register("domain", pa.table({"names": aspect_names}))
        try:
            _create_views(connection, tables)
            result = connection.sql(query)
            yield pa.table({}).to_reader() if result is None else result.to_arrow_reader(_BATCH_ROWS)
        except BrokenPipeError:
            raise
        except (duckdb.Error, pa.ArrowException, OSError, DamagedArtifactError) as error:
            # DuckDB wraps the exceptions of a file system, so the damage is found again to raise its own error.
            for artifact_id in {name.rpartition("/")[0] for name in filesystem.opened}:
                if artifact_id in str(error):
                    snapshot.workspace.verify_artifact(artifact_id)
            raise InputError(f"The query failed: {str(error).split('LINE ')[0].strip()}") from error


def _list_tables(snapshot: Snapshot) -> dict[str, tuple[list[str], pa.Schema]]:
    """The files and the schema of each view. views.sql builds on those whose names start with `stored_`."""
    state, key_point_files = snapshot.state, snapshot.list_key_point_files().values()

    def list_files(artifact_ids: dict[str, str], file_name: str) -> list[str]:
        return [f"{artifact_id}/{file_name}" for artifact_id in artifact_ids.values()]

    return {
        "stored_reviews": (
            list_review_files(snapshot.workspace, state.reviews) if state.reviews else [],
            schemas.REVIEWS,
        ),
        "rejected": ([f"{state.reviews}/rejected.parquet"] if state.reviews else [], schemas.REJECTED),
        "stored_documents": (list_files(state.scores, "documents.parquet"), schemas.DOCUMENTS),
        "stored_sentences": (list_files(state.scores, "sentences.parquet"), schemas.SENTENCES),
        "stored_clauses": (list_files(state.clauses, "clauses.parquet"), schemas.CLAUSES),
        "stored_key_points": ([files.key_points for files in key_point_files], schemas.KEY_POINTS),
        "matches": ([files.matches for files in key_point_files], schemas.MATCHES),
        "pairs": (list_files(state.pairs, "pairs.parquet"), schemas.PAIRS),
        "summaries": (list_files(state.summaries, "summaries.parquet"), schemas.SUMMARIES),
        "highlights": (list_files(state.summaries, "highlights.parquet"), schemas.SUMMARIES),
        "opinions": (list_files(state.opinions, "opinions.parquet"), schemas.OPINIONS),
    }


def _create_views(connection: duckdb.DuckDBPyConnection, tables: dict[str, tuple[list[str], pa.Schema]]) -> None:
    """Creating a view binds it. Each is created over an empty table, so that only a query on it opens its files."""
    connection.execute("CREATE SCHEMA empty")
    for view, (_, schema) in tables.items():
        connection.register("empty_table", schema.empty_table())
        connection.execute(f"CREATE TABLE empty.{view} AS FROM empty_table")
        connection.execute(f"SET VARIABLE {view} = 'FROM empty.{view}'")
        connection.execute(f"CREATE VIEW {view} AS FROM query(getvariable('{view}'))")
    connection.unregister("empty_table")
    connection.execute(Path(__file__).with_name("views.sql").read_text("utf-8"))
    for view, (names, _) in tables.items():
        if names:
            source = f"FROM read_parquet(getvariable('{view}_files'), hive_partitioning = false)"
            source = f"FROM empty.{view} UNION ALL BY NAME {source}"  # a column that older files lack is null
            connection.execute(f"SET VARIABLE {view}_files = ?", [[f"{_PROTOCOL}://{name}" for name in names]])
            connection.execute(f"SET VARIABLE {view} = ?", [source])
