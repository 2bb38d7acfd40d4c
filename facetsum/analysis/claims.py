"""Count the key points of one entity in the clauses of any entity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.judgement.labels import KIND_POLARITIES, KINDS, VECTOR_WIDTH
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.key_points.clustering import Thresholds
from facetsum.text.ragged import find_run_offsets, gather_group_indices, offsets_to_group_ids, reduce_groups
from facetsum.workspace.schemas import POLARITY, REVIEW_KEY

CLAUSE_COLUMNS = [*REVIEW_KEY, "kind", "vector"]  # those of CLAUSES that `match_claims` reads
_SIMILARITIES_PER_BLOCK = 1 << 19  # they fit the CPU cache


class ClaimSet(NamedTuple):
    """`claims` has the `polarity` and `vector` of KEY_POINTS.

    A clause matches every claim from `min_similarity`, which must be at least `Thresholds.closest`. With None, the
    claims compete for each clause as an entity's key points do, so the counts are comparable with supports.
    """

    claims: pa.Table
    min_similarity: float | None = None


class Matches(NamedTuple):
    """Distinct pairs of row indices."""

    claims: np.ndarray
    reviews: np.ndarray


def match_claims(
    claim_sets: Sequence[ClaimSet], clauses: pa.Table, reviews: pl.DataFrame, thresholds: Thresholds
) -> list[Matches]:
    """For each set, the `reviews` that make each claim. A vector that several sets share is multiplied only once."""
    clause_reviews = pl.DataFrame(clauses.select(REVIEW_KEY)).join(
        reviews.select(REVIEW_KEY).with_row_index("review_row"), on=REVIEW_KEY, how="left", maintain_order="left"
    )
    review_rows = clause_reviews["review_row"].cast(pl.Int32).fill_null(-1).to_numpy()
    kinds = pc.index_in(clauses["kind"], pa.array(KINDS)).to_numpy()
    clause_polarities, is_fact = np.take(KIND_POLARITIES, kinds), kinds == KINDS.index("fact")
    clause_vectors = view_vectors(clauses["vector"])
    key_parts = [[np.empty(0, np.int64)] for _ in claim_sets]  # a key is claim * len(reviews) + review
    for sign, polarity in POLARITY.items():
        vectors, claim_groups = _deduplicate_vectors(claim_sets, polarity)
        rows = np.flatnonzero((review_rows >= 0) & (is_fact | ((clause_polarities == sign) & (sign != 0))))
        block_size = max(1, _SIMILARITIES_PER_BLOCK // max(vectors.shape))
        for start in range(0, len(rows) if len(vectors) else 0, block_size):
            block = rows[start : start + block_size]
            similarities = (decode_vectors(clause_vectors[block]) @ vectors.T).ravel()
            candidates = np.flatnonzero(similarities >= thresholds.closest)
            block_rows, columns = np.divmod(candidates, len(vectors))
            for claim_set, (claims, offsets), parts in zip(claim_sets, claim_groups, key_parts, strict=True):
                indices, pair_offsets = gather_group_indices(offsets, columns)
                pairs = offsets_to_group_ids(pair_offsets)
                pair_rows, values = block_rows[pairs], similarities[candidates[pairs]]
                is_match = values >= (claim_set.min_similarity or _find_minimums(values, pair_rows, thresholds))
                parts.append(claims[indices[is_match]] * len(reviews) + review_rows[block[pair_rows[is_match]]])
    sorted_keys = (np.sort(np.concatenate(parts)) for parts in key_parts)
    return [Matches(*np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(reviews))) for keys in sorted_keys]


def _deduplicate_vectors(
    claim_sets: Sequence[ClaimSet], polarity: str
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """The distinct vectors of the claims with `polarity`, and each set's rows with the offsets that group them."""
    set_rows = [np.flatnonzero(pc.equal(claims["polarity"], polarity).to_numpy()) for claims, _ in claim_sets]
    vectors = np.concatenate(
        [view_vectors(claims["vector"])[rows] for (claims, _), rows in zip(claim_sets, set_rows, strict=True)]
    )
    _, first_rows, inverse = np.unique(vectors.view(f"V{VECTOR_WIDTH}").ravel(), return_index=True, return_inverse=True)
    groups = []
    for rows, columns in zip(set_rows, np.split(inverse, np.cumsum(list(map(len, set_rows)))[:-1]), strict=True):
        order = np.argsort(columns)
        groups.append((rows[order], np.searchsorted(columns[order], np.arange(len(first_rows) + 1))))
    return decode_vectors(vectors[first_rows]), groups


def _find_minimums(similarities: np.ndarray, clause_rows: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """`Thresholds.find_minimums` for each of the sparse `similarities`, whose `clause_rows` are sorted."""
    offsets = find_run_offsets(clause_rows)
    maximums = reduce_groups(np.maximum, similarities, offsets, 0)
    return thresholds.find_minimums(maximums[:, None]).ravel().repeat(np.diff(offsets))


def pair_claims(first: pa.Table, second: pa.Table, min_similarity: float) -> list[tuple[int | None, int | None]]:
    """Row indices of two KEY_POINTS tables, each once: pairs with the same id or meaning, and the rest with None."""
    similarities = compute_similarities(first, second)
    for row, column in enumerate(pc.index_in(first["key_point_id"], second["key_point_id"]).to_pylist()):
        if column is not None:
            similarities[row, column] = np.inf
    rows, columns = np.nonzero(similarities >= min_similarity)
    order = np.argsort(-similarities[rows, columns], kind="stable")
    partners: dict[int, int] = {}
    unpaired = dict.fromkeys(range(len(second)))
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in partners and column in unpaired:
            partners[row] = column
            del unpaired[column]
    return [*((row, partners.get(row)) for row in range(len(first))), *((None, column) for column in unpaired)]


def compute_similarities(first: pa.Table, second: pa.Table) -> np.ndarray:
    """The cosines between the rows of two KEY_POINTS tables, and -1 where the polarities differ."""
    similarities = decode_vectors(view_vectors(first["vector"])) @ decode_vectors(view_vectors(second["vector"])).T
    polarities = [pc.index_in(table["polarity"], pa.array(POLARITY.values())).to_numpy() for table in (first, second)]
    similarities[polarities[0][:, None] != polarities[1]] = -1
    return np.asarray(similarities)
