"""Judge a table of reviews into the CLAUSES table."""

import numpy as np
import pyarrow as pa

from facetsum.judgement.labels import KINDS, SEVERE_KINDS
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.vectors import encode_vectors
from facetsum.text.ragged import offsets_to_group_ids
from facetsum.workspace import schemas

REVIEW_COLUMNS = ["entity_id", "review_id", "sentences", "is_copy"]
_REVIEWS_PER_BATCH = 4096
_RESOLUTION = 1 / 128  # probabilities are rounded to a multiple, so that Parquet stores them in a dictionary


def judge_reviews(reviews: pa.Table) -> pa.Table:
    """`reviews` has REVIEW_COLUMNS. The result is in their order."""
    batches = reviews.select(REVIEW_COLUMNS).combine_chunks().to_batches(_REVIEWS_PER_BATCH)
    return pa.concat_tables([schemas.CLAUSES.empty_table(), *map(_judge_batch, batches)])


def judge_sentences(sentences: list[str]) -> pa.Table:
    """Each sentence as a review of its own, whose `review_id` is its index."""
    columns = {
        "entity_id": pa.repeat("", len(sentences)),
        "review_id": pa.array(np.arange(len(sentences))).cast(pa.string()),
        "sentences": pa.array([[sentence] for sentence in sentences], pa.list_(pa.string())),
        "is_copy": pa.repeat(False, len(sentences)),
    }
    return judge_reviews(pa.table(columns))


def _judge_batch(reviews: pa.RecordBatch) -> pa.Table:
    sentences, offsets = reviews["sentences"].flatten(), reviews["sentences"].offsets.to_numpy()
    offsets = offsets - offsets[0]
    clauses = load_clause_model().judge(sentences, offsets)
    review_indices = offsets_to_group_ids(offsets)[clauses.sentence_indices]
    columns = [
        reviews["entity_id"].take(review_indices),
        reviews["review_id"].take(review_indices),
        clauses.sentence_indices - offsets[review_indices],
        reviews["is_copy"].take(review_indices),
        clauses.starts,
        clauses.texts,
        pa.array(KINDS).take(clauses.kinds),
        _round_probabilities(clauses.sentiment),
        pa.array([None, *SEVERE_KINDS]).take(clauses.severities),
        _round_probabilities(clauses.verdict),
        _round_probabilities(clauses.clarity),
        encode_vectors(clauses.vectors),
    ]
    return pa.table(columns, names=schemas.CLAUSES.names).cast(schemas.CLAUSES)


def _round_probabilities(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(values / _RESOLUTION) * _RESOLUTION + 0.0, np.float32)
