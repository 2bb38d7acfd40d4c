"""A sentence's sentiment toward each aspect, from its clauses: "great room, rude staff" has two opinions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facetsum.text.ragged import offsets_to_group_ids, reduce_groups

MIN_ABS_SENTIMENT = 0.1  # a smaller absolute sentiment is neutral


def compute_aspect_sentiment(clauses: pa.Table, clause_aspects: np.ndarray, clause_offsets: np.ndarray) -> np.ndarray:
    """A (sentences, aspects) array from -1 to 1: the sentiment toward each aspect, if the sentence is about it.

    `clause_aspects` is a (clauses, aspects) mask. An aspect that no clause of a sentence has takes all its clauses.
    """
    is_absent = ~reduce_groups(np.logical_or, clause_aspects, clause_offsets, False)
    is_counted = clause_aspects | is_absent[offsets_to_group_ids(clause_offsets)]
    is_counted[pc.is_in(clauses["kind"], pa.array(["narration", "other"])).to_numpy()] = False
    values = is_counted * clauses["sentiment"].to_numpy()[:, None]
    # Dividing by the absolute sum, not by the count, keeps a neutral clause from diluting an opinion.
    sums, absolute_sums = (reduce_groups(np.add, array, clause_offsets, 0) for array in (values, np.abs(values)))
    sentiment = sums / absolute_sums.clip(1)
    return np.asarray(np.where(np.abs(sentiment) < MIN_ABS_SENTIMENT, 0, sentiment))
