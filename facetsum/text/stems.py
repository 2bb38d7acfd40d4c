"""Stemming, so that a word matches its inflections."""

import numpy as np
import pyarrow as pa
import Stemmer


def stem_words(words: pa.Array) -> tuple[np.ndarray, list[str]]:
    """For each word, the index of its stem in the returned list of distinct stems."""
    encoded_words = words.dictionary_encode()
    stems = pa.array(Stemmer.Stemmer("english", 0).stemWords(encoded_words.dictionary.to_pylist()), pa.string())
    encoded_stems = stems.dictionary_encode()
    return encoded_stems.indices.to_numpy()[encoded_words.indices.to_numpy()], encoded_stems.dictionary.to_pylist()
