"""How common each claim is across entities. "The staff are friendly" is said of most hotels, and a wine hour of few."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.judgement.labels import VECTOR_WIDTH
from facetsum.judgement.vectors import decode_vectors, encode_vectors, view_vectors
from facetsum.key_points.tables import KEY_POINT_KEY
from facetsum.workspace import schemas
from facetsum.workspace.snapshot import KEY_POINTS_FILE
from facetsum.workspace.store import Workspace

BACKGROUND_FILE = "background.parquet"
MIN_ENTITY_COUNT = 3  # so that the background, which `save` copies, holds nothing specific to one entity
MAX_CLAIM_COUNT = 2_000
_SIMILARITY_RANGE = 0.65, 0.9  # a background claim's weight in a key point's share rises from 0 to 1 within it


def compute_background(workspace: Workspace, artifact_ids: Sequence[str]) -> pa.Table:
    """The BACKGROUND of the key-points artifacts `artifact_ids`: one row for each id that several entities share."""
    from facetsum.aspects.linkage import sum_rows  # imports SciPy, which reading stored summaries does not need

    files = [f"{artifact_id}/{KEY_POINTS_FILE}" for artifact_id in artifact_ids]
    columns = [*KEY_POINT_KEY, "support", "review_count"]
    frame = pl.concat(pl.DataFrame(workspace.read_table(name, columns)) for name in files)
    claims = (
        frame.group_by("key_point_id")
        .agg(pl.len(), share=(pl.col("support") / pl.col("review_count")).sum() / frame["entity_id"].n_unique())
        .filter(pl.col("len") >= MIN_ENTITY_COUNT)
        .sort("share", "key_point_id", descending=True)
        .head(MAX_CLAIM_COUNT)
    )
    ids, sums = pa.array(claims["key_point_id"], pa.string()), np.zeros((len(claims), VECTOR_WIDTH), np.float32)
    for name in files:
        table = workspace.read_table(name, ["key_point_id", "vector"])
        table = table.filter(pc.is_in(table["key_point_id"], ids))
        rows = pc.index_in(table["key_point_id"], ids).to_numpy()
        sums += sum_rows(decode_vectors(view_vectors(table["vector"])), rows, len(sums))
    return pa.table([claims["share"].to_numpy(), encode_vectors(sums)], schema=schemas.BACKGROUND)


def read_background(workspace: Workspace, artifact_id: str | None) -> pa.Table:
    """With no `artifact_id`, the background is empty, and no key point is more distinctive than another."""
    return workspace.read_table(f"{artifact_id}/{BACKGROUND_FILE}") if artifact_id else schemas.BACKGROUND.empty_table()


def estimate_background_shares(vectors: np.ndarray, background: pa.Table) -> np.ndarray:
    """For each of the unit `vectors`, the share of an average entity's reviews that make that claim."""
    claims, (low, high) = decode_vectors(view_vectors(background["vector"])), _SIMILARITY_RANGE
    weights = ((vectors @ claims.T - low) / (high - low)).clip(0, 1)
    return np.asarray(weights @ background["share"].to_numpy())
