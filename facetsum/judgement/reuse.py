"""Judge only the reviews of a shard that are new or edited."""

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.judgement.offsets import find_review_offsets, join_sentences
from facetsum.judgement.tables import judge_reviews
from facetsum.text.ragged import gather_group_indices
from facetsum.workspace.schemas import REVIEW_KEY


def judge_changed_reviews(reviews: pa.Table, known: pa.Table) -> tuple[pa.Table, int]:
    """The CLAUSES of `reviews`, and how many reviews were judged. The others' rows come from the CLAUSES `known`."""
    if not len(known):
        return judge_reviews(reviews), len(reviews)
    new = pl.DataFrame(reviews.select([*REVIEW_KEY, "sentences"]))
    old, old_offsets = _restore_reviews(known)
    joined = new.join(old.with_row_index("old_index"), on=REVIEW_KEY, how="left", maintain_order="left")
    is_known = joined["sentences"].eq_missing(joined["sentences_right"]).to_numpy()
    reused_rows, reused_offsets = gather_group_indices(old_offsets, joined["old_index"].filter(is_known).to_numpy())
    judged = judge_reviews(reviews.filter(~is_known))
    judged_keys = pl.DataFrame(judged.select(REVIEW_KEY))
    review_indices = np.concatenate(
        [
            np.repeat(np.flatnonzero(is_known), np.diff(reused_offsets)),
            judged_keys.join(new.with_row_index(), on=REVIEW_KEY, maintain_order="left")["index"].to_numpy(),
        ]
    )
    order = review_indices.argsort(kind="stable")
    rows = np.concatenate([reused_rows, len(known) + np.arange(len(judged))])[order]
    clauses = pa.concat_tables([known, judged]).take(rows)
    # Whether a review is a copy depends on the entity's other reviews.
    is_copy = reviews["is_copy"].take(review_indices[order])
    return clauses.set_column(clauses.schema.get_field_index("is_copy"), "is_copy", is_copy), int((~is_known).sum())


def _restore_reviews(clauses: pa.Table) -> tuple[pl.DataFrame, np.ndarray]:
    """The REVIEW_KEY and `sentences` of the reviews of the CLAUSES `clauses`, and the offsets of their rows."""
    review_offsets = find_review_offsets(pl.DataFrame(clauses.select(REVIEW_KEY)))
    sentences, sentence_offsets = join_sentences(clauses)
    sentence_lists = pa.ListArray.from_arrays(np.searchsorted(sentence_offsets, review_offsets), sentences)
    reviews = clauses.select(REVIEW_KEY).take(review_offsets[:-1]).append_column("sentences", sentence_lists)
    return pl.DataFrame(reviews), review_offsets
