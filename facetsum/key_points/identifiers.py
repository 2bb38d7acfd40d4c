"""Give the same id to the same claim: across entities, and from one run to the next."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.key_points.tables import KEY_POINT_KEY, KeyPointTables

IDENTITY_COLUMNS = [*KEY_POINT_KEY, "polarity", "support", "vector"]
MIN_SHARED_SIMILARITY = 0.8  # between key points of two entities
MIN_PREVIOUS_SIMILARITY = 0.75  # between a key point and its version in the previous run
MAX_CATALOG_SIZE = 4_096  # claims of each polarity. Beyond twice this, those with the least support are dropped.


class _Catalog:
    """A vector for each id of one polarity: that of the first key point that had it."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.rows: dict[str, int] = {}
        self.vectors = np.empty((0, VECTOR_WIDTH), np.float32)
        self.supports = np.empty(0, np.int64)

    def add(self, ids: list[str], vectors: np.ndarray, supports: np.ndarray) -> None:
        new = [index for index, key_point_id in enumerate(ids) if key_point_id not in self.rows]
        self.rows.update((ids[index], row) for row, index in enumerate(new, len(self.ids)))
        self.ids += [ids[index] for index in new]
        if len(self.ids) > len(self.vectors):
            self.vectors = np.resize(self.vectors, (2 * len(self.ids), VECTOR_WIDTH))
            self.supports = np.resize(self.supports, 2 * len(self.ids))
        added = slice(len(self.ids) - len(new), len(self.ids))
        self.vectors[added], self.supports[added] = vectors[new], 0
        self.supports[[self.rows[key_point_id] for key_point_id in ids]] += supports
        if len(self.ids) > 2 * MAX_CATALOG_SIZE:
            kept = np.sort(np.argsort(-self.supports[: len(self.ids)], kind="stable")[:MAX_CATALOG_SIZE])
            self.ids, self.vectors, self.supports = (
                [self.ids[row] for row in kept],
                self.vectors[kept],
                self.supports[kept],
            )
            self.rows = {key_point_id: row for row, key_point_id in enumerate(self.ids)}


class IdAssigner:
    """A key point takes the id of its previous version, or else that of the same claim elsewhere, or keeps its own.

    Every table has IDENTITY_COLUMNS, and is sorted by entity. No two key points of an entity get the same id.
    """

    def __init__(self, previous: pa.Table | None = None) -> None:
        """Instead of all of `previous`, pass each shard of it to `add_known_ids`, which keeps much less in memory."""
        self._catalogs = {polarity: _Catalog() for polarity in ("positive", "negative", "neutral")}
        self._previous: dict[tuple[str, str], tuple[list[str], np.ndarray]] = {}
        self._known_id_hashes = np.empty(0, np.int64)  # sorted
        if previous is not None:
            self.add_known_ids(previous)
            self.set_previous_versions(previous)

    def add_known_ids(self, previous: pa.Table) -> None:
        """Key points of the previous run, whose ids any entity may take. Add all before the first `assign_ids`."""
        vectors, supports = view_vectors(previous["vector"]), previous["support"].to_numpy()
        for _, polarity, rows, ids in _iter_partitions(previous):
            self._catalogs[polarity].add(ids, decode_vectors(vectors[rows]), supports[rows])
        hashes = np.fromiter(map(hash, previous["key_point_id"].unique().to_pylist()), np.int64)
        self._known_id_hashes = np.sort(np.append(self._known_id_hashes, np.sort(hashes)), kind="stable")

    def set_previous_versions(self, previous: pa.Table) -> None:
        """`previous` must have every key point that the entities of the next `assign_ids` had in the previous run."""
        vectors = view_vectors(previous["vector"])
        self._previous = {
            (entity_id, polarity): (ids, vectors[rows]) for entity_id, polarity, rows, ids in _iter_partitions(previous)
        }

    def assign_ids(self, groups: pa.Table) -> list[str]:
        """The id of each row."""
        all_vectors, supports = view_vectors(groups["vector"]), groups["support"].to_numpy()
        result = np.empty(len(groups), object)
        for entity_id, polarity, rows, own_ids in _iter_partitions(groups):
            catalog, vectors = self._catalogs[polarity], decode_vectors(all_vectors[rows])
            previous_ids, previous_vectors = self._previous.get((entity_id, polarity), ([], all_vectors[:0]))
            assigned: dict[int, str] = {}
            _assign_closest(assigned, vectors, previous_ids, decode_vectors(previous_vectors), MIN_PREVIOUS_SIMILARITY)
            _assign_closest(assigned, vectors, catalog.ids, catalog.vectors[: len(catalog.ids)], MIN_SHARED_SIMILARITY)
            ids = [assigned.get(index) or self._create_unused_id(own_id) for index, own_id in enumerate(own_ids)]
            catalog.add(ids, vectors, supports[rows])
            result[rows] = ids
        return list(result)

    def _create_unused_id(self, own_id: str) -> str:
        """An own id is in use if its clause was the best match of a different key point in a previous run."""
        candidates = itertools.chain([own_id], (f"{own_id}-{number}" for number in itertools.count(2)))
        return next(value for value in candidates if not self._is_known(value))

    def _is_known(self, key_point_id: str) -> bool:
        index = self._known_id_hashes.searchsorted(id_hash := hash(key_point_id))
        return bool(index < len(self._known_id_hashes) and self._known_id_hashes[index] == id_hash)


def replace_ids(tables: KeyPointTables, ids: list[str]) -> KeyPointTables:
    """`ids` has one for each key point, whose present ids are all different."""
    new_ids = pa.array(ids, pa.string())
    match_ids = new_ids.take(pc.index_in(tables.matches["key_point_id"], tables.key_points["key_point_id"]))
    return KeyPointTables(
        tables.key_points.set_column(1, "key_point_id", new_ids),
        tables.matches.set_column(1, "key_point_id", match_ids),
    )


def _iter_partitions(table: pa.Table) -> Iterator[tuple[str, str, np.ndarray, list[str]]]:
    """Each entity and polarity, with its rows and their ids."""
    frame = pl.DataFrame(table.select([*KEY_POINT_KEY, "polarity"])).with_row_index("row")
    partitions = frame.group_by("entity_id", "polarity", maintain_order=True).agg("row", "key_point_id")
    for entity_id, polarity, rows, ids in partitions.iter_rows():
        yield entity_id, polarity, np.array(rows), ids


def _assign_closest(
    assigned: dict[int, str], vectors: np.ndarray, ids: list[str], id_vectors: np.ndarray, min_similarity: float
) -> None:
    """Add to `assigned`, by row of `vectors`, the closest pairs first. No row and no id is used twice."""
    pending = [row for row in range(len(vectors)) if row not in assigned]
    similarities = vectors[pending] @ id_vectors.T
    rows, columns = np.divmod(np.flatnonzero(similarities >= min_similarity), max(1, len(ids)))
    order = np.argsort(-similarities[rows, columns], kind="stable")
    used_ids = set(assigned.values())
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if pending[row] not in assigned and ids[column] not in used_ids:
            assigned[pending[row]] = ids[column]
            used_ids.add(ids[column])
