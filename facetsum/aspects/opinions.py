"""The clauses of a sample of reviews and the terms that they contain, with the topic vectors of both."""

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from facetsum.aspects.terms import find_terms
from facetsum.errors import InputError
from facetsum.judgement.model import load_clause_model
from facetsum.judgement.tables import judge_reviews
from facetsum.judgement.vectors import decode_vectors, view_vectors
from facetsum.workspace.schemas import REVIEW_KEY

TOO_LITTLE_TEXT_MESSAGE = (
    "These reviews contain too little English text to find aspects in. "
    "Add reviews, or give the aspects and their seed words with --aspects."
)
_OPINION_KINDS = ("praise", "complaint", "request")


class OpinionSample:
    """`sentences` has `entity_id`, `review_id` and `text`, one row for each sentence."""

    def __init__(self, sentences: pa.Table) -> None:
        frame = pl.DataFrame(sentences.select([*REVIEW_KEY, "text"])).cast(pl.String).drop_nulls("text")
        reviews = frame.group_by(REVIEW_KEY, maintain_order=True).agg(sentences="text").with_columns(is_copy=False)
        clauses, model = judge_reviews(reviews.to_arrow()), load_clause_model()
        if not len(clauses):
            raise InputError(TOO_LITTLE_TEXT_MESSAGE)
        columns = pl.DataFrame(clauses.drop_columns("vector"))

        # One row for each clause.
        self.review_ids = columns.select(pl.struct(REVIEW_KEY).rle_id()).to_series().to_numpy()
        self.topics = model.project_topics(decode_vectors(view_vectors(clauses["vector"])))
        self.is_verdict = columns["verdict"].to_numpy() > 0.5
        self.is_opinion = columns["kind"].is_in(_OPINION_KINDS).to_numpy()

        # One row for each spelling of a term.
        spellings, occurrences = find_terms(clauses["text"].combine_chunks(), self.review_ids)
        if spellings.is_empty():
            raise InputError(TOO_LITTLE_TEXT_MESSAGE)
        self.words: list[str] = spellings["word"].to_list()
        self.term_ids, self.word_review_counts = spellings["term"].to_numpy(), spellings["reviews"].to_numpy()
        judged_words = model.judge(self.words, split=False)
        self.word_topics, self.word_sentiments = model.project_topics(judged_words.vectors), judged_words.sentiment

        indices = occurrences["term"].to_numpy(), occurrences["text_index"].to_numpy()
        shape = self.term_ids[-1] + 1, len(clauses)
        self._incidence = sparse.csr_array((np.ones(len(occurrences), np.float32), indices), shape)

    def count_reviews(self, clause_mask: np.ndarray) -> int:
        return len(np.unique(self.review_ids[clause_mask]))

    def count_clauses(self, clause_mask: np.ndarray) -> np.ndarray:
        """For each spelling, how many of the clauses in `clause_mask` contain its term."""
        return np.asarray((self._incidence @ clause_mask.astype(np.float32))[self.term_ids])
