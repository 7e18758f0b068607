"""Invertible maps that bring a sample closer to normal, so that a simple model fits it.

Between two samples a map cancels. For one sample its Jacobian is part of the answer.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaincinv, ndtri

from nnklcpp._models.folds import kish_weights
from nnklcpp._models.warp import fit_whitening
from nnklcpp._preprocess.whitening import Whitener
from nnklcpp._runtime.types import Floats, Indices

_WINDOW = 4  # values on each side: more would blur gaps and edges, fewer would add noise
_FITTED_ROWS = 4000
_TYLER_STEPS = 12
_ICA_STEPS = 25


class Mapped(NamedTuple):
    """Rows, and at each what turns their log density into that of the rows they came from."""

    rows: Floats
    log_jacobian: Floats
    weights: Floats | None = None  # with mean 1

    @property
    def size(self) -> float:
        """The effective number of rows."""
        return float(kish_weights(self.weights, len(self.rows)).sum())


def column_log_density(column: Floats, weights: Floats | None = None) -> Floats:
    """The log density at each value, from the spacing of the values around it (Vasicek).

    The probability between order statistics that are m apart is Beta(m, n + 1 - m), whatever the
    distribution. Windows narrow towards the ends, where the density changes fastest.
    """
    values, place = np.unique(column, return_inverse=True)
    ranks = np.arange(len(values))
    reach = np.clip(np.minimum(ranks, ranks[::-1]) // 3, 1, _WINDOW)
    low = np.maximum(ranks - reach, 0)
    high = np.minimum(ranks + reach, ranks[-1])
    log_mass = digamma(high - low) - digamma(len(values) + 1)
    log_density = np.asarray(log_mass - np.log(values[high] - values[low]))
    if weights is not None:
        totals = np.asarray(np.bincount(place, weights), dtype=np.float64)
        log_density += np.log(_nearby_mean(totals) * len(values) / len(column))
    return log_density[place]


def _nearby_mean(weights: Floats) -> Floats:
    """The mean weight around each of these sorted rows: weighted over unweighted density.

    A row's own weight is left out, since the heavy rows would otherwise find too much.
    """
    ranks = np.arange(len(weights))
    total = np.append(0, weights.cumsum())
    widest = round(np.sqrt(len(weights)) * np.mean(weights**2) / 2)
    reach = np.clip(np.minimum(ranks, ranks[::-1]), _WINDOW, max(widest, _WINDOW))
    low = np.maximum(ranks - reach, 0)
    high = np.minimum(ranks + reach, ranks[-1])
    # Rows that are too light to show in the running sum count for nothing anyway.
    return np.asarray(np.maximum((total[high + 1] - total[low] - weights) / (high - low), 1e-12))


def _uniform_scores(column: Floats, weights: Floats | None, rng: np.random.Generator) -> Floats:
    """A sorted uniform sample, in the order of the column. Heavy rows get wider spacings."""
    order = np.argsort(column)
    spacings = rng.standard_exponential(len(column) + 1)
    if weights is not None:
        nearby = np.pad(_nearby_mean(weights[order]), 1, mode="edge")
        spacings *= (nearby[:-1] + nearby[1:]) / 2
    scores = np.empty(len(column))
    scores[order] = spacings.cumsum()[:-1] / spacings.sum()
    return scores.clip(1e-300, 1 - 1e-16)


def normalise_columns(mapped: Mapped, generator: np.random.Generator) -> Mapped:
    """Make each column standard normal, whatever its edges, modes and tails.

    Ranks go to a sorted normal sample. Normal quantiles would be a lattice, on which neighbours
    are farther apart than in any sample.
    """
    rows, log_jacobian, weights = mapped
    scores = np.empty_like(rows)
    for at, column in enumerate(rows.T):
        scores[:, at] = ndtri(_uniform_scores(column, weights, generator))
        log_normal = -(scores[:, at] ** 2 + np.log(2 * np.pi)) / 2
        log_jacobian = log_jacobian + column_log_density(column, weights) - log_normal
    return Mapped(scores, log_jacobian, weights)


def normalise_radii(mapped: Mapped, generator: np.random.Generator) -> Mapped:
    """Give the distances from the centre a normal sample's, which undoes any elliptical tails."""
    z, log_jacobian, weights = whiten(mapped)
    count, dim = z.shape
    shares = np.ones(count) if weights is None else weights
    for _ in range(_TYLER_STEPS):  # Tyler's scatter matrix, which no tail can sway
        inverse = 1 / np.maximum(np.square(z).sum(axis=1), 1e-3 * dim)
        z = z - np.average(z, axis=0, weights=shares * np.sqrt(inverse))
        whitener = Whitener.of((z.T * (shares * inverse)) @ z * dim / count)
        z = z @ whitener.symmetric_matrix
        log_jacobian = log_jacobian + whitener.log_determinant
    radii = np.linalg.norm(z, axis=1)
    new = np.sqrt(2 * gammaincinv(dim / 2, _uniform_scores(radii, weights, generator)))
    # The slope is the old radii's density over the new ones', and a shell's area grows as r^(D-1).
    log_jacobian += column_log_density(np.log(radii), weights) - dim * np.log(radii)
    log_jacobian += new**2 / 2 + (dim / 2 - 1) * np.log(2) + lgamma(dim / 2)
    return Mapped(z * (new / radii)[:, None], log_jacobian, weights)


def unmix(mapped: Mapped) -> Mapped:
    """Turn whitened rows so that their columns are as far from normal as can be."""
    z, log_jacobian, weights = whiten(mapped)
    dim = z.shape[1]
    turn = _independent_turn(z[spread_rows(z, weights)])
    # Akaike's penalty for the D(D-1)/2 angles, doubled because ICA overfits near-Gaussian rows.
    return Mapped(z @ turn, log_jacobian - optimism(dim * (dim - 1), mapped.size), weights)


def independent_axes(rows: Floats) -> Floats:
    """The matrix that takes rows to their independent components."""
    matrix, _ = fit_whitening([rows])
    return matrix @ _independent_turn((rows - rows.mean(axis=0)) @ matrix)


def _independent_turn(whitened: Floats) -> Floats:
    """FastICA with Hyvarinen's (1998) negentropy: the weighted squares of two contrasts."""
    rows = whitened.astype(np.float32)
    turn = np.eye(rows.shape[1])
    for _ in range(_ICA_STEPS):
        sources = rows @ turn.astype(np.float32)
        squares = sources * sources
        bell = np.exp(-np.minimum(squares, 100) / 2)
        odd = 7.41 * (sources * bell).mean(axis=0)
        even = 33.7 * (bell.mean(axis=0) - 0.5**0.5)
        slope = bell * (odd * (1 - squares) - even * sources)
        curvature = bell * (odd * sources * (squares - 3) + even * (squares - 1))
        left, _, right = np.linalg.svd(rows.T @ slope - turn * curvature.sum(axis=0))
        turn = left @ right
    return turn


def whiten(mapped: Mapped) -> Mapped:
    """Rows with mean 0 and the identity as covariance."""
    rows, log_jacobian, weights = mapped
    matrix, log_determinant = fit_whitening([rows], [kish_weights(weights, len(rows))])
    centred = rows - np.average(rows, axis=0, weights=weights)
    return Mapped(centred @ matrix, log_jacobian + log_determinant, weights)


def normal_fit(mapped: Mapped) -> float:
    """The mean log likelihood of one Gaussian for the mapped rows, up to a constant."""
    return float(np.average(whiten(mapped).log_jacobian, weights=mapped.weights))


def spread_rows(z: Floats, weights: Floats | None, limit: int = _FITTED_ROWS) -> Indices:
    """The rows that a map is fitted to, as equals. Their choice depends on their values alone."""
    # Distances from a point off the centre, so that rows which mirror each other do not tie.
    return resample_evenly(np.argsort(np.square(z - 0.3).sum(axis=1)), limit, weights)


def resample_evenly(order: Indices, limit: int, weights: Floats | None) -> Indices:
    """At most `limit` rows evenly along `order`, each as often as its weight says."""
    masses = kish_weights(None if weights is None else weights[order], len(order))
    count = min(round(float(masses.sum())), limit)
    places = (np.arange(count) + 0.5) * masses.sum() / count
    return order[masses.cumsum().searchsorted(places)]


def optimism(parameters: float, count: float) -> float:
    """What fitting adds to the mean log likelihood of the same rows."""
    return parameters / (2 * count) if count <= _FITTED_ROWS else 0.0
