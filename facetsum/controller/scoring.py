"""Score a table of reviews into the tables that a workspace stores."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from facetsum.controller.clause_scores import score_clauses
from facetsum.controller.reuse import ScoreCache, ScoreTables
from facetsum.controller.scorer import Controller
from facetsum.judgement.tables import REVIEW_COLUMNS, judge_reviews
from facetsum.text.ragged import gather_group_indices
from facetsum.workspace import schemas

CLAUSE_COLUMNS = [*schemas.REVIEW_KEY, "position", "text", "kind", "sentiment", "verdict", "vector"]
_REVIEWS_PER_BATCH = {"student": 2048, "controller": 256}
_SCORE_RESOLUTION = 1 / 256  # scores are rounded up to a multiple, which keeps their sign and halves file sizes


class ClauseIndex:
    """Finds the CLAUSES of some of `reviews`. Both tables have the same review order."""

    def __init__(self, reviews: pa.Table, clauses: pa.Table) -> None:
        keys = pl.DataFrame(reviews.select(schemas.REVIEW_KEY)).with_row_index("review_index")
        joined = pl.DataFrame(clauses.select(schemas.REVIEW_KEY)).join(keys, schemas.REVIEW_KEY, maintain_order="left")
        self.clauses = clauses.select(CLAUSE_COLUMNS).drop_columns(schemas.REVIEW_KEY)
        self.offsets = np.searchsorted(joined["review_index"].to_numpy(), np.arange(len(reviews) + 1))

    def select_reviews(self, review_indices: np.ndarray) -> tuple[pa.Table, np.ndarray]:
        """The clauses of the sorted, non-empty `review_indices`, and the offsets that group them by review."""
        rows, offsets = gather_group_indices(self.offsets, review_indices)
        start, end = self.offsets[review_indices[0]], self.offsets[review_indices[-1] + 1]
        return self.clauses[start:end].take(rows - start), offsets


def iter_scores(
    controller: Controller, reviews: pa.Table, clauses: pa.Table, cache: ScoreCache | None = None
) -> Iterator[tuple[ScoreTables, int]]:
    """For each batch of `reviews`, its tables and the number of its sentences that were not in `cache`."""
    index, batch_start = ClauseIndex(reviews, clauses), 0
    for batch in reviews.select(REVIEW_COLUMNS).to_batches(_REVIEWS_PER_BATCH[controller.settings.scorer]):
        rows = cache.find_rows(batch) if cache else np.full(len(batch), -1)
        new_indices = np.flatnonzero(rows < 0)
        tables = schemas.DOCUMENTS.empty_table(), schemas.SENTENCES.empty_table()
        if len(new_indices):
            tables = _score_batch(controller, batch.take(new_indices), *index.select_reviews(batch_start + new_indices))
        yield cache.merge_scores(batch, rows, tables) if cache else tables, len(tables[1])
        batch_start += len(batch)


def _score_batch(
    controller: Controller, reviews: pa.RecordBatch, clauses: pa.Table, review_clause_offsets: np.ndarray
) -> ScoreTables:
    sentence_offsets = np.append(0, np.asarray(reviews["sentences"].value_lengths()).cumsum())
    sentence_ids = np.repeat(sentence_offsets[:-1], np.diff(review_clause_offsets)) + clauses["position"].to_numpy()
    clause_offsets = np.searchsorted(sentence_ids, np.arange(sentence_offsets[-1] + 1))
    scores = score_clauses(controller, clauses, clause_offsets, sentence_offsets)
    bags = scores.bags
    review_indices = bags.review_of_sentence
    keyword_indices = np.unique(np.flatnonzero(scores.words > 0) // scores.words.shape[1])
    keywords = pa.StructArray.from_arrays(
        [bags.words.take(keyword_indices).cast(pa.string()), _to_score_lists(scores.words[keyword_indices])],
        ["word", "scores"],
    )
    documents = [reviews["entity_id"], reviews["review_id"], reviews["is_copy"], _to_score_lists(scores.reviews)]
    sentences = [
        reviews["entity_id"].take(review_indices),
        reviews["review_id"].take(review_indices),
        pa.array(np.arange(bags.sentence_count) - bags.sentence_offsets[review_indices], pa.int32()),
        reviews["is_copy"].take(review_indices),
        reviews["sentences"].flatten(),
        _to_score_lists(scores.sentences),
        _to_score_lists(np.where(scores.sentences > 0, scores.sentiment, 0)),
        pa.ListArray.from_arrays(np.searchsorted(keyword_indices, bags.word_offsets).astype(np.int32), keywords),
    ]
    return pa.table(documents, schema=schemas.DOCUMENTS), pa.table(sentences, schema=schemas.SENTENCES)


def score_table(controller: Controller, reviews: pa.Table, clauses: pa.Table | None = None) -> pa.Table:
    """The SENTENCES table of reviews in memory. Their CLAUSES are judged here unless `clauses` has them."""
    batches = iter_scores(controller, reviews, judge_reviews(reviews) if clauses is None else clauses)
    return pa.concat_tables([schemas.SENTENCES.empty_table(), *(tables[1] for tables, _ in batches)])


def write_scores(batches: Iterable[tuple[ScoreTables, int]], directory: Path) -> dict[str, int]:
    """Write the `batches` of `iter_scores`. Returns the counts of `sentences` and of newly `scored` ones."""
    counts = {"sentences": 0, "scored": 0}
    with (
        pq.ParquetWriter(directory / "documents.parquet", schemas.DOCUMENTS) as documents,
        pq.ParquetWriter(
            directory / "sentences.parquet", schemas.SENTENCES, write_statistics=["entity_id"]
        ) as sentences,
    ):
        for scored, new_count in batches:
            documents.write_table(scored[0])
            sentences.write_table(scored[1])
            counts["sentences"] += len(scored[1])
            counts["scored"] += new_count
    return counts


def _to_score_lists(scores: np.ndarray) -> pa.Array:
    """A (rows, aspects) array as a column of lists."""
    rounded = (np.ceil(scores / _SCORE_RESOLUTION) * _SCORE_RESOLUTION).astype(np.float32) + 0.0
    offsets = np.arange(len(scores) + 1, dtype=np.int32) * scores.shape[1]
    return pa.ListArray.from_arrays(offsets, rounded.ravel())
