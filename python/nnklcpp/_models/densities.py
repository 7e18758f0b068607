"""Log densities of several samples, in one space that is fitted to them all.

The columns are bent towards normality and whitened, and each sample gets a Gaussian mixture for
each fold. `DensityReader` then corrects a mixture q by neighbours. The ball B that reaches a row's
k-th neighbour among n rows has a mass P(B) with E log P(B) = psi(k) - psi(n + 1). If p / q is about
constant in the ball,

    log p = log q - log Q(B) + psi(k) - psi(n + 1)

With a flat q this is the estimator of Kozachenko and Leonenko, "Sample estimate of the entropy of
a random vector", Problems of Information Transmission, 1987.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from nnklcpp import _core
from nnklcpp._models.folds import slices_of
from nnklcpp._models.mixtures import Mixtures
from nnklcpp._models.warp import Transform
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.types import Floats, Indices

DEFAULT_K = 5
_MAX_MIXTURE_COLUMNS = 32


class DensityOptions(NamedTuple):
    """What may be fitted. Samples that pass a test of normality get neither curves nor mixtures."""

    choice_rows: int = 4000  # of all samples together, on which space and regions are chosen
    max_components: int = 8
    mixture_cost: float = 0.02  # nats a row that a mixture must gain
    curves: bool = True  # whether columns may be warped
    clip_outliers: bool = True


def density_options(dim: int) -> DensityOptions:
    """For samples with `dim` columns."""
    return DensityOptions(max_components=1) if dim > _MAX_MIXTURE_COLUMNS else DensityOptions()


class Stacked(NamedTuple):
    """The points of all samples, one sample after another, in the form that the core takes."""

    points: Floats
    sizes: list[int]
    weights: Floats  # which sum to each sample's effective size
    folds: Indices


@dataclass(frozen=True, eq=False)
class Densities:
    """What is fitted before any search. Every list has one entry per sample.

    Attributes
    ----------
    transform
        Maps any rows to the space of `points`.
    quantiles
        Evenly spaced quantiles of the pooled columns as they were given, shaped (D, levels).
    points, weights
        The rows, warped and whitened, and their weights: None, or with mean 1.
    orders
        An order of the rows that depends on their values alone.
    folds
        Each row's fold. No mixture of that fold has seen the row.
    stacked, order
        The same for all samples together.
    mixtures
        The models of `points`.
    is_warped
        Whether `transform` bends any column.
    """

    transform: Transform
    quantiles: Floats
    points: list[Floats]
    weights: list[Floats | None]
    orders: list[Indices]
    folds: list[Indices]
    stacked: Stacked
    order: Indices
    mixtures: list[Mixtures]
    is_warped: bool

    @classmethod
    def from_core(cls, fields: tuple[Any, ...], weights: list[Floats | None]) -> "Densities":
        """From what the core fitted to samples with these `weights`."""
        transform, quantiles, arrays, order, mixtures, is_warped = fields
        stacked = Stacked(*arrays)
        parts = slices_of(stacked.sizes)
        return cls(
            Transform(*transform),
            quantiles,
            [stacked.points[part] for part in parts],
            weights,
            # The first needs no shift, and a copy of it would raise the peak memory.
            [order[parts[0]], *(order[part] - part.start for part in parts[1:])],
            [stacked.folds[part] for part in parts],
            stacked,
            order,
            [Mixtures(*arrays) for arrays in mixtures],
            is_warped,
        )

    @property
    def components(self) -> int:
        """How many Gaussians each mixture has."""
        return self.mixtures[0].means.shape[1]

    @property
    def is_gaussian(self) -> bool:
        """Whether neither curves nor mixtures did better than one Gaussian a sample."""
        return not self.is_warped and self.components == 1

    @property
    def diagnostics(self) -> dict[str, Any]:
        return {"warped": self.is_warped, "components": self.components}


def fit_densities(
    samples: Sequence[Floats],
    fold_keys: Sequence[Indices] | None = None,
    weights: Sequence[Floats | None] | None = None,
    threads: int = 1,
    *,
    clip_outliers: bool = True,
) -> Densities:
    """Choose a space and models for one or more prepared samples, by out-of-fold likelihood.

    Rows with the same number in `fold_keys` share a fold.
    """
    weights = list(weights or [None] * len(samples))
    keys = None if fold_keys is None else np.concatenate(fold_keys)
    options = density_options(samples[0].shape[1])
    if not clip_outliers:
        options = options._replace(clip_outliers=False)
    fields = _core.fit_densities(samples, weights, keys, options, threads)
    return Densities.from_core(fields, weights)


class Reading(NamedTuple):
    """One sample's log density at some rows, in the space of `Densities.points`."""

    log_density: Floats  # the corrected estimate
    log_mass: Floats  # the model's mass of the neighbour balls, averaged over their orders


class DensityReader:
    """Reads the log density of one sample at the rows of any. It holds an index: do not pickle.

    It averages over the balls that reach neighbours 1 to `k`, or every `stride`-th of them.
    """

    def __init__(
        self, densities: Densities, sample: int, k: int, threads: int = 1, *, stride: int = 1
    ) -> None:
        self._densities = densities
        self._sample = sample
        self._k = k
        self._read = slice(stride // 2, k, stride)
        self._orders = np.arange(1, k + 1)[self._read]
        self._threads = threads
        self._points = densities.points[sample]
        self._weights = densities.weights[sample]
        self._mixtures = densities.mixtures[sample]
        self._index = _core.Index(self._points, weights=self._weights, threads=threads)
        self._variances, self._axes = self._mixtures.principal_axes()

    @property
    def seconds_each(self) -> float:
        """A pessimistic cost of one row, for `chunks`."""
        count, dim = self._points.shape
        masses = self._densities.components * (
            2e-9 * dim**2 + len(self._orders) * 5e-8 * (dim + 10)
        )
        return search_seconds(count, dim, self._k) + masses

    def read(self, at: int, rows: Indices, duplicates: Indices | None = None) -> Reading:
        """The estimate at `rows` of sample `at`; `duplicates` is from `Sample.duplicates`."""
        points = self._densities.points[at][rows]
        folds = self._densities.folds[at][rows]
        left_out = None if duplicates is None else duplicates[rows]
        if at == self._sample:
            left_out = rows
        searched = np.full(len(rows), float(len(self._points)))
        if left_out is not None:
            searched -= (left_out >= 0) * (1 if self._weights is None else self._weights[left_out])
        log_mass = self._log_masses(points, folds, left_out).mean(axis=1)
        expected = digamma(self._orders).mean() - digamma(searched + 1)
        log_model = self._mixtures.log_density(points, folds, self._threads)
        return Reading(log_model - log_mass + expected, log_mass)

    def _log_masses(self, points: Floats, folds: Indices, left_out: Indices | None) -> Floats:
        """Of the balls that reach each point's neighbours, under its fold's mixture."""
        count, dim = self._points.shape
        weights = self._weights
        # Weighted rows are ranked by volume over weight, and by mass the order may differ.
        wanted = self._k if weights is None else max(min(2 * self._k, count - 1), self._k)
        squared_radii, neighbours = self._index.nearest(
            points, wanted, leave_out=left_out, threads=self._threads
        )
        if weights is None:
            squared_radii = squared_radii[:, self._read]
        else:
            squared_radii *= weights[neighbours] ** (2 / dim)
        # Distinct rows can meet when they are warped; they are then as close as rounding allows.
        closest = 1e-32 * (1 + np.square(points).sum(axis=1, keepdims=True))
        log_masses = _core.log_ball_mass(
            self._mixtures.log_weights,
            self._mixtures.means,
            self._variances,
            self._axes,
            points,
            folds,
            np.maximum(squared_radii, closest),
            self._threads,
        )
        if weights is None:
            return log_masses
        # A ball's mass over its row's weight is distributed as the mass is among equal rows.
        return np.sort(log_masses - np.log(weights[neighbours]), axis=1)[:, self._read]


def mass_spread(log_mass: Floats, k: int) -> float:
    """The spread of a sample's own `Reading.log_mass`, over what a true model would give.

    The log masses of orders i <= j are those of order statistics, with covariance trigamma(j).
    """
    orders = np.arange(1, k + 1)
    trigamma = np.pi**2 / 6 - np.cumsum(1 / orders**2) + 1 / orders**2
    return float(log_mass.std() * k / np.sqrt((2 * orders - 1) @ trigamma))
