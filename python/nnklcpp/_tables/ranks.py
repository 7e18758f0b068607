"""Ranks and normal scores, with one rule for ties: equal values share the middle of their ranks."""

import numpy as np
from scipy.special import ndtri

from nnklcpp import _core
from nnklcpp._runtime.types import Floats


def mid_ranks(values: Floats, weights: Floats | None = None) -> Floats:
    """For each value of a column, the share of the rows below it, plus half of those equal."""
    below, equal = _core.rank_masses(values, weights)
    return np.asarray((below + equal / 2) / (len(values) if weights is None else weights.sum()))


def median(values: np.ndarray) -> float:
    """Of a few finite values, in a tenth of the time that NumPy's own takes for its checks."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)


def normal_scores(values: Floats, weights: Floats | None = None) -> Floats:
    """The normal quantiles of the `mid_ranks` of a column, or of each column of a matrix."""
    if values.ndim == 2:
        return np.column_stack([normal_scores(column, weights) for column in values.T])
    # A row of next to no weight lies no further out than an ordinary row could.
    outermost = 0.5 / len(values)
    return np.asarray(ndtri(mid_ranks(values, weights).clip(outermost, 1 - outermost)))
