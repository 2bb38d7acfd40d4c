"""Word each claim that entities share, and merge the claims that then read the same.

An id is assigned from one entity's vector at a time, so one claim can have several ids, and the entity with the most
support for an id may word it unlike the others.
"""

import numpy as np
import polars as pl

from facetsum.judgement.labels import KINDS
from facetsum.judgement.model import load_clause_model

_MAX_WORDING_COUNT = 24


def select_wordings(key_points: pl.DataFrame) -> pl.DataFrame:
    """For each `key_point_id`, the rows of the entities with the most `support`."""
    ordered = key_points.sort(-pl.col("support"), "text", "entity_id")
    return ordered.filter(pl.int_range(pl.len()).over("key_point_id") < _MAX_WORDING_COUNT)


def pool_claims(ranked_ids: pl.Series, wordings: pl.DataFrame, min_similarity: float) -> pl.DataFrame:
    """For each claim, the row of `wordings` that best words its first id, with all its ids as `keys`.

    The best wording is close to the id's others, and reads as its `kind`. An id joins the closest earlier one of the
    same kind, from `min_similarity` between their wordings. A text that the user wrote is never merged.
    """
    if ranked_ids.is_empty():
        return wordings.with_columns(keys=pl.concat_list("key_point_id"))
    clauses, rows = load_clause_model().judge(wordings["text"].to_list(), split=False), []
    vectors, supports = clauses.vectors, wordings["support"].to_numpy()
    reads_as_its_kind = np.array(KINDS)[clauses.kinds] == wordings["kind"].to_numpy()
    for key_point_id in ranked_ids:
        indices = (wordings["key_point_id"] == key_point_id).arg_true().to_numpy()
        typicality = vectors[indices] @ (supports[indices] @ vectors[indices]) / supports[indices].sum()
        rows.append(indices[(typicality + reads_as_its_kind[indices]).round(3).argmax()])
    claims, similarities = wordings[rows], vectors[rows] @ vectors[rows].T
    classes = claims.select(pl.struct("kind", "is_verdict", "alert").hash()).to_series().to_numpy()
    is_mergeable = (claims["origin"] != "user").to_numpy()
    similarities[(classes[:, None] != classes) | ~(is_mergeable[:, None] & is_mergeable)] = -1
    keys: dict[int, list[str]] = {}
    for index, key_point_id in enumerate(ranked_ids):
        closest = max(keys, key=similarities[index].__getitem__, default=index)
        keys.setdefault(closest if similarities[index, closest] >= min_similarity else index, []).append(key_point_id)
    return claims[list(keys)].with_columns(keys=pl.Series(list(keys.values())))
