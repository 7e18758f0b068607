"""Log densities of several samples, in one space that is fitted to them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._models.folds import (
    FOLDS,
    assign_folds,
    kish_weights,
    resample,
    slices_of,
    sort_columns,
    subsample,
)
from nnklcpp._models.mixtures import Mixtures, fit_samples, grow_regions
from nnklcpp._models.normality import looks_normal
from nnklcpp._models.warp import Transform, fit_scaling, fit_warp, fit_whitening
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.types import Floats, Indices

DEFAULT_K = 5
_FITTED_ROWS = 4000  # of all samples together
_MAX_QUANTILES = 8192
_MAX_COMPONENTS = 8
_MAX_MIXTURE_COLUMNS = 32
_MIXTURE_COST = 0.02  # nats a row that a mixture must gain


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
    mixtures: list[Mixtures]
    diagnostics: dict[str, Any]

    def log_density(self, rows: Floats) -> Floats:
        """Each sample's model at unseen rows, averaged over the folds: (samples, rows)."""
        points, log_jacobian = self.transform(rows)
        folds = [np.full(len(rows), fold) for fold in range(FOLDS)]
        each = [sum(own.log_density(points, fold) for fold in folds) for own in self.mixtures]
        return np.array(each) / FOLDS + log_jacobian


class _Choice(NamedTuple):
    """Models in a whitened space, and their held-out log likelihood a row."""

    fit: float
    centre: Floats
    matrix: Floats
    log_determinant: float
    mixtures: list[Mixtures]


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
    parts, pooled = slices_of([len(rows) for rows in samples]), np.concatenate(samples)
    masses = None
    if any(own is not None for own in weights):
        masses = np.concatenate(
            [kish_weights(w, len(rows)) for w, rows in zip(weights, samples, strict=True)]
        )
    columns, levels = sort_columns(pooled, masses), min(len(pooled), _MAX_QUANTILES)
    scaling = fit_scaling(columns, clip_outliers)
    quantiles = columns[:, -(-np.arange(levels) * len(pooled) // levels)]
    z = scaling(pooled)[0]
    # A distance from a point off the centre: columns can swap, and mirror images do not tie.
    keys = np.square(np.arcsinh(z) - 0.3183).sum(axis=1)
    orders, folds = assign_folds([keys[part] for part in parts], ids)
    limit = max(_FITTED_ROWS // len(samples), 100)
    chosen, shares = zip(
        *[subsample(order, limit, w) for order, w in zip(orders, weights, strict=True)], strict=True
    )
    fitted = np.concatenate([at + part.start for at, part in zip(chosen, parts, strict=True)])
    fitted_parts = slices_of([len(at) for at in chosen])
    fitted_folds, rows, masses = np.concatenate(folds)[fitted], z[fitted], np.concatenate(shares)

    is_normal = all(
        looks_normal(rows[part][resample(w, round(w.sum()))])
        for part, w in zip(fitted_parts, shares, strict=True)
    )
    most = 1 if is_normal or z.shape[1] > _MAX_MIXTURE_COLUMNS else _MAX_COMPONENTS
    best, chosen_warp = _choose_mixtures(rows, fitted_parts, fitted_folds, masses, most), None
    if not is_normal:
        warp = fit_warp(
            [sort_columns(z[part], w).T for part, w in zip(parts, weights, strict=True)]
        )
        if warp.curves.any():
            warped, slopes = warp(rows)
            other = _choose_mixtures(warped, fitted_parts, fitted_folds, masses, most)
            if other.fit + np.average(slopes, weights=masses) > best.fit:
                best, chosen_warp = other, warp
    transform = Transform(scaling, chosen_warp, best.centre, best.matrix, best.log_determinant)
    return Densities(
        transform,
        quantiles,
        [transform(rows)[0] for rows in samples],
        weights,
        orders,
        folds,
        best.mixtures,
        {"warped": chosen_warp is not None, "components": best.mixtures[0].means.shape[1]},
    )


def _choose_mixtures(
    z: Floats, parts: list[slice], folds: Indices, weights: Floats, most: int
) -> _Choice:
    """Whiten the stacked samples, and double the components while that helps, up to `most`."""
    matrix, log_determinant = fit_whitening(
        [z[part] for part in parts], [weights[part] for part in parts]
    )
    centre = np.sort(z[resample(weights, len(z))], axis=0)[len(z) // 2]
    white = (z - centre) @ matrix
    choices: list[_Choice] = []
    for shares in grow_regions(white, folds, weights):
        mixtures, components = fit_samples(white, shares, parts), shares.shape[1]
        pieces = zip(mixtures, parts, strict=True)
        total = sum(
            own.log_density(white[part], folds[part]) @ weights[part] for own, part in pieces
        )
        fit = total / weights.sum() + log_determinant - _MIXTURE_COST * (components > 1)
        choices.append(_Choice(fit, centre, matrix, log_determinant, mixtures))
        if components >= most or (components > 1 and fit < choices[-2].fit):
            break
    return max(choices, key=lambda choice: choice.fit)


class Reading(NamedTuple):
    """One sample's log density at some rows, in the space of `Densities.points`."""

    log_density: Floats  # the corrected estimate
    log_mass: Floats  # the model's mass of the neighbour balls, averaged over their orders


class DensityReader:
    """Reads the log density of one sample at the rows of any. It holds an index: do not pickle."""

    def __init__(self, densities: Densities, sample: int, k: int, threads: int = 1) -> None:
        self._densities, self._sample, self._k, self._threads = densities, sample, k, threads
        self._index = _core.Index(densities.points[sample], threads=threads)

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
        # Distinct rows can meet when they are warped; they are then as close as rounding allows.
        squared = np.maximum(squared, 1e-32 * (1 + np.square(points).sum(axis=1, keepdims=True)))
        mixtures = densities.mixtures[self._sample]
        log_model = mixtures.log_density(points, folds)
        log_masses = mixtures.log_ball_mass(points, folds, squared, self._threads)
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
