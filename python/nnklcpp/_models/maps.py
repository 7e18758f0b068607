"""Invertible maps that bring a sample closer to normal, so that a simple model fits it.

Between two samples a map cancels. For one sample its Jacobian is part of the answer.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

from nnklcpp._models.warp import fit_whitening
from nnklcpp._runtime.types import Floats, Indices

_WINDOW = 4  # values on each side: more would blur gaps and edges, fewer would add noise
_FITTED_ROWS = 4000
_TYLER_STEPS = 12
_ICA_STEPS = 25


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


def normalise_radii(mapped: Mapped, generator: np.random.Generator) -> Mapped:
    """Give the distances from the centre their normal law, which undoes any elliptical one."""
    (z, log_jacobian), (count, dim) = whiten(mapped), mapped.rows.shape
    for _ in range(_TYLER_STEPS):  # Tyler's scatter matrix, which no tail can sway
        weights = 1 / np.maximum(np.square(z).sum(axis=1), 1e-3 * dim)
        z = z - np.sqrt(weights) @ z / np.sqrt(weights).sum()
        matrix, log_determinant = _whitener((z.T * weights) @ z * dim / count)
        z, log_jacobian = z @ matrix, log_jacobian + log_determinant
    radii, new = np.linalg.norm(z, axis=1), np.empty(count)
    new[np.argsort(radii)] = np.sqrt(np.sort(generator.chisquare(dim, count)))
    # The slope is the old radii's density over the new ones', and a shell's area grows as r^(D-1).
    log_jacobian += column_log_density(np.log(radii)) - dim * np.log(radii)
    log_jacobian += new**2 / 2 + (dim / 2 - 1) * np.log(2) + lgamma(dim / 2)
    return Mapped(z * (new / radii)[:, None], log_jacobian)


def unmix(mapped: Mapped) -> Mapped:
    """Turn whitened rows so that their columns are as far from normal as can be (FastICA)."""
    (z, log_jacobian), (count, dim) = whiten(mapped), mapped.rows.shape
    fitted = z[spread_rows(z)]
    turn = np.eye(dim)
    for _ in range(_ICA_STEPS):
        s = fitted @ turn
        bell = np.exp(-np.minimum(s**2, 100) / 2)
        # Hyvarinen's (1998) negentropy: the weighted squares of an odd and an even contrast.
        odd, even = 7.41 * (s * bell).mean(axis=0), 33.7 * (bell.mean(axis=0) - 0.5**0.5)
        slope = bell * (odd * (1 - s**2) - even * s)
        curvature = bell * (odd * s * (s**2 - 3) + even * (s**2 - 1))
        left, _, right = np.linalg.svd(fitted.T @ slope - turn * curvature.sum(axis=0))
        turn = left @ right
    # Each angle is charged twice: where the columns are normal, the search has many peaks to try.
    return Mapped(z @ turn, log_jacobian - optimism(dim * (dim - 1), count))


def whiten(mapped: Mapped) -> Mapped:
    """Rows with mean 0 and the identity as covariance."""
    matrix, log_determinant = fit_whitening([mapped.rows])
    centred = mapped.rows - mapped.rows.mean(axis=0)
    return Mapped(centred @ matrix, mapped.log_jacobian + log_determinant)


def normal_fit(mapped: Mapped) -> float:
    """The mean log likelihood of one Gaussian for the mapped rows, up to a constant."""
    return float(whiten(mapped).log_jacobian.mean())


def spread_rows(z: Floats) -> Indices:
    """The rows that a map is fitted to, whose choice depends on their values alone."""
    return np.argsort(np.square(z - 0.3).sum(axis=1))[:: -(-len(z) // _FITTED_ROWS)]


def optimism(parameters: float, count: int) -> float:
    """What fitting adds to the mean log likelihood of the same rows."""
    return parameters / (2 * count) if count <= _FITTED_ROWS else 0.0


def _whitener(scatter: Floats) -> tuple[Floats, float]:
    variances, axes = np.linalg.eigh(scatter)
    variances = np.maximum(variances, 1e-12 * variances[-1])
    return axes / np.sqrt(variances) @ axes.T, float(-np.log(variances).sum() / 2)
