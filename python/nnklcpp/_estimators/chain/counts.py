"""The log ratio of a level's probabilities in two samples, from counts."""

import numpy as np

from nnklcpp._runtime.types import Floats, Indices


def level_terms(levels: list[Indices], units: list[Indices]) -> Floats:
    """log(p_x / p_y) of each x row's level, seen from the other rows.

    Both arguments have an array for x and one for y. Rows of one unit are copies or twins, and are
    left out together. With a and b other rows of the level in x and y, psi(a + 1) - psi(b + 1) is
    a nearly unbiased log odds. What is taken off is its exact mean, given a + b, for samples of
    one law. So rare levels add no bias there, whatever the sizes.
    """
    from scipy.special import digamma

    n_levels, n_units = (max(own.max() for own in pair) + 1 for pair in (levels, units))
    a, b = (
        np.bincount(level, minlength=n_levels)[levels[0]]
        - np.bincount(unit, minlength=n_units)[units[0]]
        for level, unit in zip(levels, units, strict=True)
    )
    n, m = (len(unit) - np.bincount(unit, minlength=n_units)[units[0]].mean() for unit in units)
    share, orders = n / max(n + m, 1), np.arange(1, (a + b).max() + 1)
    null_means = np.append(0.0, np.cumsum((share**orders - (1 - share) ** orders) / orders))
    return digamma(a + 1) - digamma(b + 1) - null_means[a + b]
