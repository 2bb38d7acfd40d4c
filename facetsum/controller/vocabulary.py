"""The word ids of the controller's student."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from facetsum.aspects.domain import Domain
from facetsum.controller.bags import Bags
from facetsum.text.frequency import find_common_values
from facetsum.text.function_words import FUNCTION_WORDS
from facetsum.text.words import PUNCTUATION_TOKEN, split_words

PADDING_ID, UNKNOWN_ID = 0, 1
SPECIAL_TOKENS = ("<edge>", "<unknown>")  # by id
MAX_SAMPLE_WORDS = 20000


class Vocabulary:
    """`words` is indexed by word id."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = pa.array(words, pa.large_string())

    @classmethod
    def build(cls, common_words: pa.Array, public_words: Iterable[str]) -> Self:
        """The sorted union of both, so that neither a word's presence nor its id reveals a rare word of the sample."""
        return cls([*SPECIAL_TOKENS, *sorted({*common_words.to_pylist(), *public_words})])

    def encode(self, words: pa.Array) -> np.ndarray:
        """The id of each word, or UNKNOWN_ID."""
        return np.asarray(pc.index_in(words, self.words).fill_null(UNKNOWN_ID))


def list_dictionary_words(tokenizer: Tokenizer) -> list[str]:
    """The lower-case alphabetic tokens of a pretrained tokenizer, sorted."""
    tokens = sorted(token.lstrip("Ġ▁") for token in tokenizer.get_vocab())
    return [token for token in tokens if token.isascii() and token.isalpha() and token.islower()]


def list_public_words(dictionary: Iterable[str], domain: Domain) -> list[str]:
    """The words that a vocabulary has whether or not a review contains them."""
    seed_tokens, _ = split_words([seed for seeds in domain.seeds.values() for seed in seeds])
    return [*dictionary, *seed_tokens.to_pylist(), *FUNCTION_WORDS, PUNCTUATION_TOKEN]


def find_common_words(bags: Bags) -> pa.Array:
    """The words of a sample that a controller may store: at most MAX_SAMPLE_WORDS, none of them rare."""
    return find_common_values(bags.words, bags.review_of_sentence[bags.sentence_of_word])[:MAX_SAMPLE_WORDS]
