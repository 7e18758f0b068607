"""Gaussian mixtures, one per fold, fitted for all folds at once.

The samples share their components' regions, found by EM on the pooled training rows. Each sample
then gets its own weights, means and covariances in those regions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnklcpp import _core
from nnklcpp._models.folds import FOLDS
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Indices

EM_STEPS = 6
RIDGE = 1e-3  # on the pooled components' variances, in whitened units
_CACHED_CELLS = 16_384


@dataclass(frozen=True)
class Mixtures:
    """One mixture per fold. Arrays start with (fold, component)."""

    log_weights: Floats
    means: Floats
    variances: Floats  # the eigenvalues of the covariances
    axes: Floats  # their eigenvectors, one a row

    def log_density(self, z: Floats, folds: Indices) -> Floats:
        """The log density at each row, under the mixture of the fold given for it."""
        densities, stack = (
            np.empty(len(z)),
            (self.log_weights, self.means, self.variances, self.axes),
        )
        for at in chunks(len(z), 1, 2e-9 * self.axes[0].size + 2e-7):
            densities[at] = _core.log_mixture_density(*stack, z[at], folds[at])
        return densities

    def log_ball_mass(self, z: Floats, folds: Indices, squared: Floats, threads: int = 1) -> Floats:
        """The log probability of the balls around each row whose squared radii are given."""
        return _core.log_ball_mass(
            self.log_weights, self.means, self.variances, self.axes, z, folds, squared, threads
        )


def _moments(z: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Counts, means and scatter matrices under shares of shape (fold, component, row)."""
    counts = shares.sum(axis=-1) + 1e-9
    means = shares @ z / counts[..., None]
    scatters = np.empty((*means.shape, z.shape[1]))
    columns = np.ascontiguousarray(z.T)
    together = max(_CACHED_CELLS // (z.size * shares.shape[1]), 1)
    for first in range(0, FOLDS, together):
        at = slice(first, first + together)
        centred = columns - means[at, :, :, None]
        scatters[at] = (centred * shares[at, :, None]) @ centred.swapaxes(2, 3)
    return counts, means, scatters


def fit_samples(z: Floats, shares: Floats, parts: list[slice]) -> list[Mixtures]:
    """Each sample's mixtures, from the stacked samples and their rows' shares in the regions."""
    dim, moments = z.shape[1], [_moments(z[part], shares[..., part]) for part in parts]
    counts, means, scatters = (np.array(part) for part in zip(*moments, strict=True))
    total = counts.sum(axis=0)
    pooled_mean = (counts[..., None] * means).sum(axis=0) / total[..., None]
    need = dim + 2
    if shares.shape[1] == 1:
        pull = np.maximum(3 * need - counts, 0) * 2 / 3
        lack = np.maximum(4 * need - total, 0)[..., None, None]
        prior = (scatters.sum(axis=0) + lack * np.eye(dim)) / (total[..., None, None] + lack)
    else:
        pull = np.full_like(counts, need) + np.maximum(2 * need - counts, 0)
        prior = (scatters.sum(axis=0) + np.eye(dim)) / (total[..., None, None] + 1)
        means = pooled_mean + (means - pooled_mean) * (counts / (counts + 1))[..., None]
    # Dividing by D + 2 rows fewer makes the precision unbiased, which is what a log density uses.
    covariances = (scatters + pull[..., None, None] * prior) / (counts + pull - need)[
        ..., None, None
    ]
    variances, axes = np.linalg.eigh(covariances)
    variances = np.maximum(variances, 1e-12 * np.maximum(variances[..., -1:], 1))
    weights = (counts + 0.5) / (counts + 0.5).sum(axis=-1, keepdims=True)
    axes = np.ascontiguousarray(axes.swapaxes(-1, -2))
    return [Mixtures(*part) for part in zip(np.log(weights), means, variances, axes, strict=True)]


def grow_regions(z: Floats, folds: Indices, weights: Floats) -> Iterator[Floats]:
    """Training rows' shares in 1, 2, 4, ... regions, with shape (fold, component, row)."""
    training = (folds != np.arange(FOLDS)[:, None])[:, None] * weights
    shares = training
    yield shares
    z = np.clip(z, -1e3, 1e3)
    dim = z.shape[1]
    first, second = np.triu_indices(dim + 1)
    lifted = np.vstack([np.ones(len(z)), z.T])
    monomials = lifted[first] * lifted[second]
    twice = np.where(first == second, 1.0, 2.0)
    along, squares = lifted[1:], lifted[1:] ** 2
    powers = np.concatenate([along, squares, along * squares, squares**2])
    ridge = np.diag(np.r_[0.0, np.ones(dim)])
    while True:
        shares = _split(shares, along, powers)
        flat = (FOLDS * shares.shape[1], -1)
        for _ in range(EM_STEPS):
            sums = shares.reshape(flat) @ monomials.T
            counts = sums[:, :1] + 1e-6
            moments = np.empty((len(sums), dim + 1, dim + 1))
            moments[:, first, second] = moments[:, second, first] = sums / counts
            moments[:, 0, 0] = 1
            moments += (RIDGE + 0.5 / (counts[..., None] + 1)) * ridge
            # For u = (1, z), u' E[u u']^-1 u is one plus the squared Mahalanobis distance.
            coefficients = np.linalg.inv(moments)[:, first, second] * (-0.5 * twice)
            coefficients[:, 0] += np.log(counts[:, 0]) - 0.5 * np.linalg.slogdet(moments)[1]
            shares = (coefficients @ monomials).reshape(shares.shape)
            shares -= shares.max(axis=1, keepdims=True)
            np.exp(np.maximum(shares, -50, out=shares), out=shares)
            shares *= training / shares.sum(axis=1, keepdims=True)
        yield shares


def _split(shares: Floats, along: Floats, powers: Floats) -> Floats:
    """Halve each region across the column in which it looks most like two groups."""
    raw = shares @ powers.T / (shares.sum(axis=-1, keepdims=True) + 1e-9)
    m1, m2, m3, m4 = np.split(raw, 4, axis=-1)
    variance = np.maximum(m2 - m1**2, 1e-6)
    third = m3 - 3 * m1 * m2 + 2 * m1**3
    fourth = m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    # Kurtosis less squared skewness is 3 for a normal law, and falls to 1 for two points.
    best = np.argmin(fourth / variance**2 - third**2 / variance**3, axis=-1)
    upper = shares * (along[best] > np.take_along_axis(m1, best[..., None], axis=-1))
    return np.concatenate([upper, shares - upper], axis=1)
