"""The aspect of each key point, from the controller's scores of its opinions."""

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.controller.clause_scores import score_clauses
from facetsum.controller.scorer import Controller

MIN_ASPECT_SHARE = 0.4  # of the sampled opinions
_SAMPLE_SIZE = 12  # opinions of each key point
_BATCH_SIZE = 65536


def assign_aspects(matches: pl.DataFrame, clauses: pa.Table, controller: Controller) -> pl.DataFrame:
    """The `group` and `aspect` of the groups that have one.

    `matches` is sorted by group, the best first, and has the `row` of each in the CLAUSES `clauses`.
    """
    sample = matches.filter(pl.int_range(pl.len()).over("group") < _SAMPLE_SIZE)
    if sample.is_empty():
        return pl.DataFrame(schema={"group": pl.Int64, "aspect": pl.String})
    rows = sample["row"].to_numpy()
    batches = (rows[start : start + _BATCH_SIZE] for start in range(0, len(rows), _BATCH_SIZE))
    scores = np.concatenate([_score_separately(clauses.take(batch), controller) for batch in batches])
    groups, starts, sizes = np.unique(sample["group"].to_numpy(), return_index=True, return_counts=True)
    shares = np.add.reduceat(scores > 0, starts, dtype=np.float32) / sizes[:, None]
    best = np.where(shares >= MIN_ASPECT_SHARE, np.add.reduceat(scores, starts), -np.inf).argmax(1)
    aspects = pl.DataFrame({"group": groups, "aspect": pl.Series(controller.domain.names).gather(best)})
    return aspects.filter(shares.max(1) >= MIN_ASPECT_SHARE)


def _score_separately(clauses: pa.Table, controller: Controller) -> np.ndarray:
    offsets = np.arange(len(clauses) + 1)
    return score_clauses(controller, clauses, offsets, offsets).clauses
