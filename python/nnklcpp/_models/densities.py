"""Log densities of several samples, in one space that is fitted to them all."""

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
    ids: Sequence[Indices] | None = None,
    weights: Sequence[Floats | None] | None = None,
    threads: int = 1,
    *,
    clip_outliers: bool = True,
) -> Densities:
    """Choose a space and models for one or more prepared samples, by held-out likelihood.

    `ids` are the rows' record numbers, which are needed only if the samples share rows.
    """
    weights = list(weights or [None] * len(samples))
    records = None if ids is None else np.concatenate(ids)
    options = density_options(samples[0].shape[1])
    if not clip_outliers:
        options = options._replace(clip_outliers=False)
    transform, quantiles, arrays, order, mixtures, is_warped = _core.fit_densities(
        samples, weights, records, options, threads
    )
    stacked = Stacked(*arrays)
    parts = slices_of(stacked.sizes)
    return Densities(
        Transform(*transform),
        quantiles,
        [stacked.points[part] for part in parts],
        weights,
        [order[part] - part.start for part in parts],
        [stacked.folds[part] for part in parts],
        stacked,
        order,
        [Mixtures(*each) for each in mixtures],
        is_warped,
    )


class Reading(NamedTuple):
    """One sample's log density at some rows, in the space of `Densities.points`."""

    log_density: Floats  # the corrected estimate
    log_mass: Floats  # the model's mass of the neighbour balls, averaged over their orders


class DensityReader:
    """Reads the log density of one sample at the rows of any. It holds an index: do not pickle."""

    def __init__(self, densities: Densities, sample: int, k: int, threads: int = 1) -> None:
        self._densities, self._sample, self._k, self._threads = densities, sample, k, threads
        points, weights = densities.points[sample], densities.weights[sample]
        self._index = _core.Index(points, weights=weights, threads=threads)
        mixtures = densities.mixtures[sample]
        self._components = mixtures.log_weights, mixtures.means, *mixtures.principal_axes()

    @property
    def seconds_each(self) -> float:
        """A pessimistic cost of one row, for `chunks`."""
        count, dim = self._densities.points[self._sample].shape
        components = self._densities.mixtures[self._sample].means.shape[1]
        masses = components * (2e-9 * dim**2 + self._k * 5e-8 * (dim + 10))
        return search_seconds(count, dim, self._k) + masses

    def read(self, at: int, rows: Indices, duplicates: Indices | None = None) -> Reading:
        """The estimate at `rows` of sample `at`; `duplicates` is from `Sample.duplicates`."""
        densities, k = self._densities, self._k
        points, folds = densities.points[at][rows], densities.folds[at][rows]
        left_out = rows if at == self._sample else None if duplicates is None else duplicates[rows]
        own, weights = densities.points[self._sample], densities.weights[self._sample]
        total, wanted = np.full(len(rows), float(len(own))), k
        if left_out is not None:
            total -= (left_out >= 0) * (1 if weights is None else weights[left_out])
        if weights is not None:  # The index ranks by volume, and the model's mass may differ.
            wanted = max(min(2 * k, len(own) - 1), k)
        squared, found = self._index.nearest(
            points, wanted, leave_out=left_out, threads=self._threads
        )
        if weights is not None:
            squared *= weights[found] ** (2 / own.shape[1])
        # Distinct rows can meet when they are warped; they are then as close as rounding allows.
        squared = np.maximum(squared, 1e-32 * (1 + np.square(points).sum(axis=1, keepdims=True)))
        log_model = densities.mixtures[self._sample].log_density(points, folds, self._threads)
        log_masses = _core.log_ball_mass(*self._components, points, folds, squared, self._threads)
        if weights is not None:
            # A ball's mass over its row's weight has the law that the mass has among equal rows.
            log_masses = np.sort(log_masses - np.log(weights[found]), axis=1)[:, :k]
        log_mass = log_masses.mean(axis=1)
        expected = digamma(np.arange(1, k + 1)).mean() - digamma(total + 1)
        return Reading(log_model - log_mass + expected, log_mass)


def mass_spread(log_mass: Floats, k: int) -> float:
    """The spread of a sample's own `Reading.log_mass`, over what a true model would give.

    The log masses of orders i <= j are those of order statistics, with covariance trigamma(j).
    """
    orders = np.arange(1, k + 1)
    trigamma = np.pi**2 / 6 - np.cumsum(1 / orders**2) + 1 / orders**2
    return float(log_mass.std() * k / np.sqrt((2 * orders - 1) @ trigamma))
