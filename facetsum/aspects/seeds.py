"""Find seed words and phrases in text."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from facetsum.aspects.domain import Domain
from facetsum.errors import InputError
from facetsum.text.ragged import offsets_to_group_ids
from facetsum.text.stems import stem_words
from facetsum.text.words import split_words


def mask_seed_words(words: pa.Array, offsets: np.ndarray, domain: Domain, inflections: bool = True) -> np.ndarray:
    """A (words, aspects) mask of the words that are, or are part of, a seed. Takes what `split_words` returns."""
    seeds = [(aspect, seed) for aspect, aspect_seeds in enumerate(domain.seeds.values()) for seed in aspect_seeds]
    seed_tokens, seed_offsets = split_words([seed for _, seed in seeds])
    all_words = pa.concat_arrays([words, seed_tokens])
    all_ids = stem_words(all_words)[0] if inflections else all_words.dictionary_encode().indices.to_numpy()
    word_ids, seed_ids = all_ids[: len(words)], all_ids[len(words) :]
    text_ends = offsets[1:][offsets_to_group_ids(offsets)]

    mask = np.zeros((len(words), len(domain.seeds)), bool)
    for (aspect, _), phrase in zip(seeds, np.split(seed_ids, seed_offsets[1:-1]), strict=True):
        starts = np.flatnonzero(word_ids == phrase[0])
        starts = starts[starts + len(phrase) <= text_ends[starts]]
        spans = starts[:, None] + np.arange(len(phrase))
        mask[spans[(word_ids[spans] == phrase).all(axis=1)].ravel(), aspect] = True
    return mask


def mask_seed_texts(
    texts: pa.Array | pa.ChunkedArray | Sequence[str], domain: Domain, inflections: bool = True
) -> np.ndarray:
    """A (texts, aspects) mask of the texts that contain a seed of each aspect."""
    words, offsets = split_words(texts)
    word_indices, aspects = np.nonzero(mask_seed_words(words, offsets, domain, inflections))
    mask = np.zeros((len(offsets) - 1, len(domain.seeds)), bool)
    mask[offsets_to_group_ids(offsets)[word_indices], aspects] = True
    return mask


def require_seeds(batches: Iterable[pa.Array | pa.ChunkedArray | Sequence[str]], domain: Domain) -> None:
    """Raise InputError if no text contains a seed of any aspect. Stops at the first batch with a match."""
    if not any(mask_seed_texts(texts, domain).any() for texts in batches):
        raise InputError(
            f"No seed word of any aspect ({', '.join(domain.names)}) occurs in the reviews. "
            "Name other aspects, or leave --aspects out to have them found."
        )
