"""Least squares of bounded ratings on indicator columns, with intervals that hold for small supports."""

import numpy as np
from scipy.sparse import csr_array

_NORMAL_QUANTILE = 1.96  # for 95% intervals
_RIDGE = 1e-4  # columns with the same reviews divide their effect equally, and get wide intervals
_PSEUDO_REVIEW_COUNT = 0.5  # see `_compute_margins`; a whole review gives 97% to 99% coverage
_MAX_LEVERAGE = 0.99  # above it, the fit passes through the review, whose residual shows nothing
_MAX_DENSE_CELL_COUNT = 1 << 16  # below it, the overhead of sparse matrices dominates
_CELLS_PER_BLOCK = 1 << 20


def fit_losses(ratings: np.ndarray, rows: np.ndarray, columns: np.ndarray, column_count: int) -> np.ndarray:
    """The rating points that each column loses, and the bounds of the interval, with the shape [column_count, 3].

    The design has an intercept, and a 1 at each distinct pair of `rows` and `columns`.
    """
    review_count, span = len(ratings), np.ptp(ratings)
    cells = np.append(rows, np.arange(review_count)), np.append(columns, np.full(review_count, column_count))
    shape = review_count, column_count + 1
    if shape[0] * shape[1] <= _MAX_DENSE_CELL_COUNT:
        design = np.zeros(shape)
        design[cells] = 1
        gram = design.T @ design
    else:
        design = csr_array((np.ones(len(cells[0])), cells), shape)
        gram = (design.T @ design).toarray()
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(shape[1]))
    centered = ratings - ratings.mean()
    coefficients = inverse @ (design.T @ centered)
    residuals = centered - design @ coefficients

    # The sandwich estimator HC2: ratings vary more with some complaints than with others.
    variances, block_size = np.zeros(shape[1]), max(1, _CELLS_PER_BLOCK // shape[1])
    for start in range(0, review_count, block_size):
        block = design[start : start + block_size]
        influences = block @ inverse
        leverages = (block * influences).sum(1)
        squares = residuals[start : start + block_size] ** 2 / (1 - leverages.clip(max=_MAX_LEVERAGE))
        variances += np.where(leverages > _MAX_LEVERAGE, span**2 / 4, squares) @ np.square(influences, out=influences)

    supports = np.bincount(columns, minlength=column_count)
    sums = np.bincount(columns, ratings[rows], column_count)
    # Rows: the reviews with each column, and those without it.
    sizes = np.stack([supports, review_count - supports])
    means = np.stack([sums, ratings.sum() - sums]) / sizes.clip(1)
    inverse_sizes = inverse.diagonal()[:-1] * sizes[::-1] / review_count
    weights = _PSEUDO_REVIEW_COUNT * inverse_sizes / (1 + _PSEUDO_REVIEW_COUNT * inverse_sizes)
    to_maximum, to_minimum = ratings.max() - means, means - ratings.min()
    losses = (-coefficients[:-1]).clip(-span, span)
    max_biases = _RIDGE * span * np.abs(inverse[:-1]).sum(1)  # negligible unless columns are collinear
    lows = losses - max_biases - _compute_margins(variances[:-1], weights * np.stack([to_maximum[0], to_minimum[1]]))
    highs = losses + max_biases + _compute_margins(variances[:-1], weights * np.stack([to_minimum[0], to_maximum[1]]))
    return np.stack([losses, lows, highs], axis=1).clip(-span, span)


def _compute_margins(variances: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """`shifts` are the changes of the estimate if each group had a pseudo-review at the unfavourable end of the scale.

    Five one-star reviews have no variance, and yet a sixth could have five stars. As in Jeffreys's interval for a
    proportion, each bound allows for half such a review, which makes the interval asymmetric.
    """
    return np.asarray(shifts.sum(0) + _NORMAL_QUANTILE * np.sqrt(variances + (shifts**2).sum(0)))
