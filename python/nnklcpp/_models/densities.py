"""Log densities of several samples, in one space that is fitted to them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._models.folds import assign_folds, kish_weights, slices_of, sort_columns, subsample
from nnklcpp._models.mixtures import Mixtures
from nnklcpp._models.warp import Transform
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.types import Floats, Indices

DEFAULT_K = 5
_CHOICE_ROWS = 4000  # of all samples together, on which the space and the regions are chosen
_MAX_QUANTILES = 8192
_MAX_COMPONENTS = 8
_MAX_MIXTURE_COLUMNS = 32
_MIXTURE_COST = 0.02  # nats a row that a mixture must gain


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
    diagnostics
        What was chosen, in plain Python values.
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
    diagnostics: dict[str, Any]

    def log_density(self, rows: Floats, threads: int = 1) -> Floats:
        """Each sample's model at unseen rows, averaged over the folds: (samples, rows)."""
        points, log_jacobian = self.transform(rows, threads)
        return _core.log_densities(self.mixtures, points, None, threads) + log_jacobian


class _Choice(NamedTuple):
    """Models in a whitened space, and their held-out log likelihood a row."""

    fit: float
    matrix: Floats
    log_determinant: float
    regions: Floats
    mixtures: list[tuple[Floats, Floats, Floats]]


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
    weights = [None] * len(samples) if weights is None else list(weights)
    rows, sizes = np.concatenate(samples), [len(each) for each in samples]
    parts, is_weighted = slices_of(sizes), any(each is not None for each in weights)
    masses = np.concatenate(list(map(kish_weights, weights, sizes)))
    columns, quantiles = _fit_scalings(rows, masses if is_weighted else None, clip_outliers)
    order, folds = assign_folds(_core.order_keys(columns, rows, threads), parts, ids)
    orders = [order[part] - part.start for part in parts]
    given = Stacked(rows, sizes, masses, folds)
    chosen = _subsample(given, order, orders, weights)

    is_normal = _core.looks_normal(columns, chosen.points, chosen.sizes, chosen.weights)
    most = 1 if is_normal or rows.shape[1] > _MAX_MIXTURE_COLUMNS else _MAX_COMPONENTS
    best = _Choice(*_core.choose_mixtures(columns, *chosen, most, _MIXTURE_COST, threads))
    curved = None
    if not is_normal:
        curved = _core.fit_curves(columns, list(map(sort_columns, samples, weights)), threads)
    if curved is not None:
        other = _Choice(*_core.choose_mixtures(curved, *chosen, most, _MIXTURE_COST, threads))
        if other.fit > best.fit:
            best, columns = other, curved

    points = _core.map_rows(columns, best.matrix, rows, threads)[0]
    stacked, mixtures = Stacked(points, sizes, masses, folds), best.mixtures
    # Unclipped, a wild row that the choice has not seen could own a covariance.
    if len(chosen.points) < len(rows) and clip_outliers:
        mixtures = _core.fit_mixtures(best.regions, *stacked, threads)
    return Densities(
        Transform(columns, best.matrix, best.log_determinant),
        quantiles,
        [points[part] for part in parts],
        weights,
        orders,
        [folds[part] for part in parts],
        stacked,
        order,
        [Mixtures(*arrays) for arrays in mixtures],
        {"warped": columns is curved, "components": best.regions.shape[1]},
    )


def _fit_scalings(rows: Floats, weights: Floats | None, clip: bool) -> tuple[Floats, Floats]:
    """The columns' maps without curves, and their quantiles."""
    ordered = quantiles = sort_columns(rows, weights)
    if len(rows) > _MAX_QUANTILES:
        quantiles = ordered.take(
            np.arange(1, 2 * _MAX_QUANTILES, 2) * len(rows) // (2 * _MAX_QUANTILES), axis=1
        )
    return _core.fit_scalings(ordered, clip), quantiles


def _subsample(
    given: Stacked, order: Indices, orders: list[Indices], weights: list[Floats | None]
) -> Stacked:
    """A bounded number of rows, in an order that depends on their values alone."""
    sizes, limit = given.sizes, max(_CHOICE_ROWS // len(orders), 100)
    if max(sizes) <= limit:
        return Stacked(given.points[order], sizes, given.weights[order], given.folds[order])
    picks = [subsample(own, limit, each) for own, each in zip(orders, weights, strict=True)]
    parts = zip(picks, slices_of(sizes), strict=True)
    at = np.concatenate([rows + part.start for (rows, _), part in parts])
    masses = np.concatenate([each for _, each in picks])
    return Stacked(given.points[at], [len(rows) for rows, _ in picks], masses, given.folds[at])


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

    def read(self, at: int, rows: Indices, twins: Indices | None = None) -> Reading:
        """The estimate at `rows` of sample `at`; `twins` is `Prepared.twins(at, sample)`."""
        from scipy.special import digamma

        densities, k = self._densities, self._k
        points, folds = densities.points[at][rows], densities.folds[at][rows]
        left_out = rows if at == self._sample else None if twins is None else twins[rows]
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
