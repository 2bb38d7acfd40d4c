"""Which words and terms a model may store. A rare one, such as a name or a phone number, can identify a review."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MIN_REVIEW_COUNT = 3  # a word or term in fewer reviews is rare, however often they repeat it


def find_common_values(values: pa.Array | np.ndarray, review_ids: np.ndarray) -> pa.Array:
    """The distinct `values` that are not rare, by descending review count and then by value."""
    occurrences = pa.table({"value": values, "review": review_ids})
    counts = occurrences.group_by("value").aggregate([("review", "count_distinct")])
    common = counts.filter(pc.field("review_count_distinct") >= MIN_REVIEW_COUNT)
    return common.sort_by([("review_count_distinct", "descending"), ("value", "ascending")])["value"].combine_chunks()
