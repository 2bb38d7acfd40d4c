"""Operations on ragged arrays: a flat array of items, and `offsets` at which each group starts and the last ends."""

import numpy as np


def find_run_offsets(values: np.ndarray) -> np.ndarray:
    """The offsets that group consecutive equal `values`."""
    is_boundary = np.ones(len(values) + 1, bool)
    is_boundary[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(is_boundary)


def gather_group_indices(offsets: np.ndarray, group_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the items of the groups `group_ids`, and the offsets of those groups within the result."""
    sizes = offsets[group_ids + 1] - offsets[group_ids]
    new_offsets = np.concatenate([[0], np.cumsum(sizes)])
    return np.arange(new_offsets[-1]) + np.repeat(offsets[group_ids] - new_offsets[:-1], sizes), new_offsets


def reduce_groups(operation: np.ufunc, values: np.ndarray, offsets: np.ndarray, default: float) -> np.ndarray:
    """Reduce the rows of each group with `operation`. An empty group gives `default`."""
    result = np.full((len(offsets) - 1, *values.shape[1:]), default, values.dtype)
    nonempty = np.flatnonzero(np.diff(offsets))
    if len(nonempty):
        result[nonempty] = operation.reduceat(values, offsets[nonempty])
    return result


def offsets_to_group_ids(offsets: np.ndarray) -> np.ndarray:
    """For each item of a ragged array, the index of its group."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])
