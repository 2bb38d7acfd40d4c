"""Reuse stored scores for reviews whose id and sentences are unchanged."""

import numpy as np
import polars as pl
import pyarrow as pa

from facetsum.text.ragged import gather_group_indices
from facetsum.workspace.schemas import REVIEW_KEY

ScoreTables = tuple[pa.Table, pa.Table]  # DOCUMENTS and SENTENCES


class ScoreCache:
    def __init__(self, documents: pa.Table, sentences: pa.Table) -> None:
        self.documents, self.sentences = documents.combine_chunks(), sentences.combine_chunks()
        texts = pl.DataFrame(sentences.select([*REVIEW_KEY, "text"])).group_by(REVIEW_KEY).agg(sentences="text")
        self.index = (
            pl.DataFrame(documents.select(REVIEW_KEY))
            .with_row_index("row")
            .join(texts, on=REVIEW_KEY, how="left", maintain_order="left")
        )
        sizes = self.index["sentences"].list.len().fill_null(0).to_numpy()
        self.offsets = np.concatenate([[0], sizes.cumsum(dtype=np.int64)])  # both tables have the same review order

    def find_rows(self, reviews: pa.RecordBatch) -> np.ndarray:
        """Each review's row among the documents, or -1 for one that is new or edited."""
        joined = pl.DataFrame(reviews).join(self.index, on=REVIEW_KEY, how="left", maintain_order="left")
        unchanged_row = pl.when(pl.col("sentences") == pl.col("sentences_right")).then(pl.col("row").cast(pl.Int64))
        return joined.select(unchanged_row.otherwise(-1)).to_series().to_numpy()

    def merge_scores(self, reviews: pa.RecordBatch, rows: np.ndarray, new_scores: ScoreTables) -> ScoreTables:
        """The tables of all `reviews`, in order. `new_scores` has those of the reviews whose entry in `rows` is -1."""
        is_known = rows >= 0
        sizes = np.asarray(reviews["sentences"].value_lengths())
        cached_scores = (
            self.documents.take(rows[is_known]),
            self.sentences.take(gather_group_indices(self.offsets, rows[is_known])[0]),
        )
        tables = []
        for cached, new, repeats in zip(cached_scores, new_scores, (np.ones_like(sizes), sizes), strict=True):
            review_indices = np.repeat(np.arange(len(rows)), repeats)
            is_cached = is_known[review_indices]
            order = np.argsort(np.concatenate([review_indices[is_cached], review_indices[~is_cached]]), kind="stable")
            table = pa.concat_tables([cached.cast(new.schema), new]).take(order)
            # Whether a review is a copy depends on the entity's other reviews.
            is_copy = reviews["is_copy"].take(review_indices)
            tables.append(table.set_column(table.schema.get_field_index("is_copy"), "is_copy", is_copy))
        return tables[0], tables[1]
