"""Invertible maps that bring a sample closer to normal, so that a simple model fits it.

Between two samples a map cancels. For one sample its Jacobian is part of the answer.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._types import Floats

_WINDOW = 4  # values on each side: more would blur gaps and edges, fewer would add noise


class Mapped(NamedTuple):
    """Rows, and at each what turns their log density into that of the rows they came from."""

    rows: Floats
    log_jacobian: Floats


def column_log_density(column: Floats) -> Floats:
    """The log density at each value, from the spacing of the values around it (Vasicek).

    The probability between order statistics that are m apart is Beta(m, n + 1 - m), whatever the
    law. Windows narrow towards the ends, where the density changes fastest.
    """
    from scipy.special import digamma

    values, place = np.unique(column, return_inverse=True)
    ranks = np.arange(len(values))
    reach = np.clip(np.minimum(ranks, ranks[::-1]) // 3, 1, _WINDOW)
    low, high = np.maximum(ranks - reach, 0), np.minimum(ranks + reach, ranks[-1])
    log_mass = digamma(high - low) - digamma(len(values) + 1)
    return np.asarray(log_mass - np.log(values[high] - values[low]))[place]


def normalise_columns(mapped: Mapped, generator: np.random.Generator) -> Mapped:
    """Give each column a standard normal law, whatever its edges, modes and tails.

    Ranks go to a sorted normal sample. Normal quantiles would be a lattice, on which neighbours
    are farther apart than in any sample.
    """
    scores, log_jacobian = np.empty_like(mapped.rows), mapped.log_jacobian.copy()
    for at, column in enumerate(mapped.rows.T):
        scores[np.argsort(column), at] = np.sort(generator.standard_normal(len(column)))
        log_jacobian += column_log_density(column) + (scores[:, at] ** 2 + np.log(2 * np.pi)) / 2
    return Mapped(scores, log_jacobian)
