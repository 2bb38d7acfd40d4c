"""Group token sequences into padded batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch


def batch_by_length(lengths: Sequence[int] | np.ndarray, token_budget: int) -> Iterator[np.ndarray]:
    """Batches of indices into `lengths`, longest first. Each has about `token_budget` tokens after padding."""
    order = np.argsort(lengths, kind="stable")[::-1]
    start = 0
    while start < len(order):
        batch_size = max(1, token_budget // max(1, int(lengths[order[start]])))
        yield order[start : start + batch_size]
        start += batch_size


def batch_by_padded_length(
    lengths: Sequence[int], length_multiple: int, token_budget: int
) -> Iterator[tuple[int, list[int]]]:
    """As `batch_by_length`, with the multiple of `length_multiple` to which all lengths of a batch round up."""
    padded_lengths = -(-np.array(lengths, np.int64) // length_multiple) * length_multiple
    for padded_length in np.unique(padded_lengths)[::-1].tolist():
        indices = np.flatnonzero(padded_lengths == padded_length).tolist()
        batch_size = max(1, token_budget // padded_length)
        for start in range(0, len(indices), batch_size):
            yield padded_length, indices[start : start + batch_size]


def pad_sequences(sequences: Sequence[Sequence[int]], padding_value: int) -> torch.Tensor:
    """A (sequences, longest length) tensor, padded on the right."""
    padded = np.full((len(sequences), max(map(len, sequences))), padding_value, np.int64)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(padded)
