"""Silver labels: the aspects of each word, inferred from the seed words alone."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
import torch

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_words
from facetsum.controller.bags import Bags
from facetsum.text.function_words import FUNCTION_WORDS
from facetsum.text.ragged import reduce_groups
from facetsum.text.words import PUNCTUATION_TOKEN

NEAREST_SEEDS = 2  # a word's similarity to an aspect is its mean similarity to this many of the aspect's seeds
MARGIN_WEIGHT = 2.0  # of the difference between the best and the second-best aspect
MIN_SECOND_BEST = 0.05  # a lower bound on the similarity of the second-best aspect
CONTEXT_RADIUS, CONTEXT_WEIGHT = 3, 1 / 3  # words on each side, and their weight in a similarity
LABEL_THRESHOLD = 0.69
MIN_OCCURRENCES = 15  # for a word's co-occurrence statistics to be used
MIN_LABELLED_SHARE = 0.25  # a word that is labelled in fewer of its occurrences got the label from its context
CONTEXTUAL_REMOVAL_LIFT, GLOBAL_REMOVAL_LIFT = 0.18, 0.24
MIN_COMPOUND_SHARE = 0.1  # of the occurrences of the compound's last word
_WORDS_PER_CHUNK = 65536


def compute_exact_labels(bags: Bags, domain: Domain) -> np.ndarray:
    """The published rule, as a (words, aspects) mask."""
    return mask_seed_words(bags.words, bags.word_offsets, domain, inflections=False)


def compute_contextual_labels(bags: Bags, encodings: np.ndarray, domain: Domain) -> np.ndarray:
    """A (words, aspects) mask of the words whose encodings are near those of an aspect's seeds.

    Each seed has a prototype: the mean encoding of its occurrences. Comparing words to prototypes finds "metro" from
    "station", and drops the "area" of "shopping area" from an aspect whose other seeds are "lobby" and "pool".
    """
    mean_encoding = encodings.mean(0, dtype=np.float32)
    seed_masks = [_find_seed_occurrences(bags, name, seeds) for name, seeds in domain.seeds.items()]
    aspect_of_seed = np.repeat(np.arange(len(seed_masks)), [group.shape[0] for group in seed_masks])
    occurrences = scipy.sparse.vstack(seed_masks).tocsc()
    encoding_sums = sum(
        occurrences[:, rows] @ normalized.numpy()
        for rows, normalized in _iter_normalized_chunks(encodings, mean_encoding)
    )
    prototypes = torch.nn.functional.normalize(torch.as_tensor(encoding_sums, dtype=torch.float32), dim=1)

    similarities = np.zeros((len(encodings), len(seed_masks)), np.float32)
    for rows, normalized in _iter_normalized_chunks(encodings, mean_encoding):
        seed_similarities = normalized @ prototypes.T
        for aspect in np.unique(aspect_of_seed):
            own_similarities = seed_similarities[:, torch.from_numpy(aspect_of_seed == aspect)]
            similarities[rows, aspect] = (
                own_similarities.topk(min(NEAREST_SEEDS, own_similarities.shape[1])).values.mean(1).numpy()
            )
    similarities += CONTEXT_WEIGHT * (_compute_window_means(similarities, bags) - similarities)
    floored = np.column_stack([similarities, np.full(len(similarities), MIN_SECOND_BEST, np.float32)])
    second_best, best = np.sort(floored, axis=1)[:, -2:].T
    is_content = ~np.asarray(pc.is_in(bags.words, pa.array([PUNCTUATION_TOKEN, *FUNCTION_WORDS], bags.words.type)))
    is_confident = is_content & (best + MARGIN_WEIGHT * (best - second_best) > LABEL_THRESHOLD)
    word_ids = bags.words.dictionary_encode().indices.to_numpy()
    domain_with_names = Domain({name: _append_name(name, seeds) for name, seeds in domain.seeds.items()})
    is_seed = compute_exact_labels(bags, domain_with_names)
    labels = _remove_infrequent_labels((similarities == best[:, None]) & is_confident[:, None], word_ids, is_seed)
    return _remove_modifier_labels(_remove_cooccurrence_labels(labels, word_ids, is_seed, bags), word_ids, bags)


def _compute_window_means(similarities: np.ndarray, bags: Bags) -> np.ndarray:
    """For each word, the mean over the words around it in its sentence."""
    sums = np.concatenate([np.zeros((1, similarities.shape[1])), similarities.cumsum(0, dtype=np.float64)])
    index = np.arange(len(similarities))
    low = np.maximum(index - CONTEXT_RADIUS, bags.word_offsets[bags.sentence_of_word])
    high = np.minimum(index + CONTEXT_RADIUS + 1, bags.word_offsets[bags.sentence_of_word + 1])
    return np.asarray((sums[high] - sums[low]) / (high - low)[:, None])


def _find_seed_occurrences(bags: Bags, name: str, seeds: list[str]) -> scipy.sparse.csr_array:
    """A (seeds that occur, words) matrix. The aspect's name is a seed too, once any given seed occurs."""
    rows = [_match_seed(bags, seed) for seed in _append_name(name, seeds)]
    has_occurrence = any(row.nnz for row in rows[: len(set(seeds))])
    kept = [row for row in rows if has_occurrence and row.nnz]
    return scipy.sparse.vstack(kept) if kept else scipy.sparse.csr_array((0, len(bags.words)), dtype=np.float32)


def _append_name(name: str, seeds: list[str]) -> list[str]:
    return [*dict.fromkeys([*seeds, *([name] if any(map(str.isalnum, name)) else [])])]


def _match_seed(bags: Bags, seed: str) -> scipy.sparse.csr_array:
    mask = mask_seed_words(bags.words, bags.word_offsets, Domain({"seed": [seed]}))
    return scipy.sparse.csr_array(mask.T).astype(np.float32)


def _iter_normalized_chunks(encodings: np.ndarray, mean_encoding: np.ndarray) -> Iterator[tuple[slice, torch.Tensor]]:
    for start in range(0, len(encodings), _WORDS_PER_CHUNK):
        rows = slice(start, start + _WORDS_PER_CHUNK)
        centered = torch.from_numpy(encodings[rows]).float() - torch.from_numpy(mean_encoding)
        yield rows, torch.nn.functional.normalize(centered, dim=1)


def _remove_infrequent_labels(labels: np.ndarray, word_ids: np.ndarray, is_seed: np.ndarray) -> np.ndarray:
    """Unlabel a word that is seldom labelled, such as the "very" of "very helpful staff"."""
    counts = np.bincount(word_ids)
    shares = np.stack([np.bincount(word_ids, column) / counts for column in labels.T], axis=1)
    return np.asarray(labels & (is_seed | (shares > MIN_LABELLED_SHARE)[word_ids]))


def _remove_cooccurrence_labels(
    labels: np.ndarray, word_ids: np.ndarray, is_seed: np.ndarray, bags: Bags
) -> np.ndarray:
    """Unlabel a word that belongs to another aspect in context, as "restaurants" in "a short walk to restaurants".

    Its lift is how much more often it co-occurs with the other aspect than the other words of its own aspect do. Above
    CONTEXTUAL_REMOVAL_LIFT it is unlabelled in sentences with that aspect, and above GLOBAL_REMOVAL_LIFT everywhere.
    """
    present = reduce_groups(np.logical_or, labels, bags.word_offsets, False)
    result = labels.copy()
    for aspect in range(labels.shape[1]):
        occurrences = np.flatnonzero(labels[:, aspect])
        cooccurring = present[bags.sentence_of_word[occurrences]]
        non_seed_occurrences = occurrences[~is_seed[occurrences, aspect]]  # inlined, this expression takes mypy minutes
        non_seed_ids, counts = np.unique(word_ids[non_seed_occurrences], return_counts=True)
        for word_id in non_seed_ids[(counts >= MIN_OCCURRENCES) & (counts < len(occurrences))]:
            is_own = word_ids[occurrences] == word_id
            lift = cooccurring[is_own].mean(0) - cooccurring[~is_own].mean(0)
            is_removed = cooccurring[:, lift > CONTEXTUAL_REMOVAL_LIFT].any(1) | (lift.max() > GLOBAL_REMOVAL_LIFT)
            result[occurrences[is_own & is_removed], aspect] = False
    return result


def _remove_modifier_labels(labels: np.ndarray, word_ids: np.ndarray, bags: Bags) -> np.ndarray:
    """Unlabel the first word of a compound whose last has another aspect: "room service" is not about rooms."""
    modifiers = np.flatnonzero(labels[:-1].any(1) & (labels[1:] & ~labels[:-1]).any(1))
    modifiers = modifiers[bags.sentence_of_word[modifiers] == bags.sentence_of_word[modifiers + 1]]
    _, phrase, counts = np.unique(
        np.stack([word_ids[modifiers], word_ids[modifiers + 1]]), return_inverse=True, return_counts=True, axis=1
    )
    is_compound = counts[phrase] >= np.maximum(
        MIN_OCCURRENCES, MIN_COMPOUND_SHARE * np.bincount(word_ids)[word_ids[modifiers + 1]]
    )
    result = labels.copy()
    result[modifiers[is_compound]] = False
    return result
