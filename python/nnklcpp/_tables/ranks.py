"""Ranks and normal scores, with one rule for ties: equal values share the middle of their ranks."""

import numpy as np
from scipy.special import ndtri

from nnklcpp._runtime.types import Floats


def mid_ranks(values: Floats, weights: Floats | None = None) -> Floats:
    """For each value of a column, the share of the rows below it, plus half of those equal."""
    level_of = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(level_of, weights)
    return np.asarray((masses.cumsum() - masses / 2)[level_of] / masses.sum())


def normal_scores(values: Floats, weights: Floats | None = None) -> Floats:
    """The normal quantiles of the `mid_ranks` of a column, or of each column of a matrix."""
    if values.ndim == 2:
        return np.column_stack([normal_scores(column, weights) for column in values.T])
    # A row of next to no weight lies no further out than an ordinary row could.
    outermost = 0.5 / len(values)
    return np.asarray(ndtri(mid_ranks(values, weights).clip(outermost, 1 - outermost)))
