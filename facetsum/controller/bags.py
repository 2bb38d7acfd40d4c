"""Reviews as bags of sentences, and sentences as bags of words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from facetsum.text.ragged import offsets_to_group_ids
from facetsum.text.words import split_words


@dataclass(frozen=True)
class Bags:
    words: pa.Array  # (N,)
    word_offsets: np.ndarray  # (S + 1,) groups words into sentences
    sentence_offsets: np.ndarray  # (D + 1,) groups sentences into reviews

    @classmethod
    def from_reviews(cls, reviews: pa.Array | pa.ChunkedArray | Sequence[Sequence[str]]) -> Bags:
        """From each review's list of sentences."""
        lists = reviews if isinstance(reviews, pa.Array | pa.ChunkedArray) else pa.array(reviews, pa.list_(pa.string()))
        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        offsets = lists.offsets.to_numpy().astype(np.int64)
        return cls(*split_words(lists.flatten()), offsets - offsets[0])

    @classmethod
    def from_sentences(cls, sentences: pa.Array | Sequence[str]) -> Bags:
        """Each sentence as a review of its own."""
        return cls(*split_words(sentences), np.arange(len(sentences) + 1))

    @property
    def sentence_count(self) -> int:
        return len(self.word_offsets) - 1

    @property
    def review_count(self) -> int:
        return len(self.sentence_offsets) - 1

    @cached_property
    def sentence_of_word(self) -> np.ndarray:
        return offsets_to_group_ids(self.word_offsets)

    @cached_property
    def review_of_sentence(self) -> np.ndarray:
        return offsets_to_group_ids(self.sentence_offsets)
