"""Seeded simulations of key points with known shares and rating effects, for tests and for `benchmarks.analysis`."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.analysis.frames import Shard
from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import encode_vectors
from facetsum.key_points.tables import KeyPointTables
from facetsum.workspace import schemas

FIRST_DATE, SINCE = date(2024, 1, 1), date(2024, 7, 1)


def create_shard(
    matrix: np.ndarray,
    *,
    is_later: np.ndarray | None = None,
    ratings: np.ndarray | None = None,
    lengths: np.ndarray | None = None,
) -> Shard:
    """`matrix[entity, review, claim]` is whether the review makes the complaint. The rest are [entities, reviews].

    Entities, reviews and key points are named by their indices: "e0", "r0" and "k0".
    """
    shape = matrix.shape[:2]
    entities, review_indices = np.indices(shape).reshape(2, -1)
    lengths = np.full(shape, 50) if lengths is None else lengths
    reviews = pl.DataFrame(
        {
            "entity": entities,
            "review": review_indices,
            "text": pl.Series(["x" * length for length in range(lengths.max() + 1)]).gather(lengths.ravel()),
            "rating": None if ratings is None else ratings.ravel(),
            "date": None if is_later is None else pl.Series([FIRST_DATE, SINCE]).gather(is_later.ravel().astype(int)),
            "is_copy": False,
        }
    )
    matches = pl.DataFrame(dict(zip(("entity", "review", "claim"), np.nonzero(matrix), strict=True)))
    key_points = (
        matches.group_by("entity", "claim", maintain_order=True)
        .len("support")
        .with_columns(
            text=pl.format("Complaint {}.", "claim"),
            polarity=pl.lit("negative"),
            kind=pl.lit("complaint"),
            is_verdict=False,
            review_count=shape[1],
        )
    )
    vectors = encode_vectors(np.ones((len(key_points), VECTOR_WIDTH), np.float32))
    key_point_table = _to_table(key_points, schemas.KEY_POINTS).drop_columns("vector").append_column("vector", vectors)
    return KeyPointTables(key_point_table, _to_table(matches, schemas.MATCHES)), _to_table(reviews, schemas.REVIEWS)


def simulate_periods(
    generator: np.random.Generator,
    entity_count: int = 1,
    review_count: int = 300,
    *,
    length_ratio: float = 1,
    planted_shares: tuple[float, float] | None = None,
) -> Shard:
    """Half of each entity's reviews are from SINCE on, and `length_ratio` times as long. Each sentence makes each of
    100 claims with a constant probability. With `planted_shares`, "k0" of "e0" has those shares in the two periods.
    """
    shape = entity_count, review_count
    is_later = np.broadcast_to(np.arange(review_count) >= review_count // 2, shape)
    sentence_counts = generator.geometric(1 / np.where(is_later, 3 * length_ratio, 3))
    rates = 0.1 / np.arange(1, 101)
    matrix = generator.random((*shape, len(rates))) < 1 - (1 - rates) ** sentence_counts[..., None]
    if planted_shares:
        matrix[0, :, 0] = generator.random(review_count) < np.take(planted_shares, is_later[0].astype(int))
        sentence_counts[0] += matrix[0, :, 0]
    return create_shard(matrix, is_later=is_later, lengths=10 * sentence_counts)


@dataclass(frozen=True)
class RatingModel:
    """Four fifths of the reviews with no complaint have five stars. A complaint makes a review one-star, with a
    probability of its `severity`. The second of each pair of complaints is four times as common with the first.
    """

    shares: tuple[float, ...] = (0.2, 0.1, 0.05, 0.05, 0.02, 0.02, 0.01, 0.01)
    severities: tuple[float, ...] = (0.6, 0.0, 0.95, 0.2, 0.3, 0.0, 0.85, 0.1)

    def draw(self, generator: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The `matrix` and the `ratings` for `create_shard`."""
        draws, shares = generator.random((*shape, len(self.shares))), np.array(self.shares)
        matrix = draws < shares
        matrix[..., 1::2] |= matrix[..., ::2] & (draws[..., 1::2] < 4 * shares[1::2])
        ratings = generator.choice([1, 2, 3, 4, 5], shape, p=[0.04, 0.02, 0.04, 0.1, 0.8])
        is_one_star = (matrix & (generator.random(matrix.shape) < self.severities)).any(-1)
        return matrix, np.where(is_one_star, 1, ratings)

    def compute_true_losses(self) -> np.ndarray:
        """The least-squares coefficients of a very large sample."""
        matrix, ratings = self.draw(np.random.default_rng(0), (1, 500_000))
        design = np.column_stack([matrix[0], np.ones(ratings.size)])
        return np.asarray(-np.linalg.solve(design.T @ design, design.T @ ratings[0])[:-1])

    def add_true_losses(self, effects: pl.DataFrame) -> pl.DataFrame:
        """The rows of `estimate_effects`, with `true_loss` and `is_covered`."""
        losses = {f"k{index}": float(loss) for index, loss in enumerate(self.compute_true_losses())}
        return effects.with_columns(true_loss=pl.col("key_point_id").replace_strict(losses)).with_columns(
            is_covered=pl.col("true_loss").is_between("points_lost_low", "points_lost_high")
        )


def _to_table(frame: pl.DataFrame, schema: pa.Schema) -> pa.Table:
    """Index columns become ids, and the columns that `frame` lacks are null."""
    id_columns = {"entity": "entity_id", "review": "review_id", "claim": "key_point_id"}
    ids = {name: pl.format(name[0] + "{}", index) for index, name in id_columns.items() if index in frame.columns}
    table = frame.with_columns(**ids).to_arrow()
    columns = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, names=schema.names).cast(schema)
