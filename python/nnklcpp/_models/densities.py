"""Log densities of several samples, in one space that is fitted to them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._models.folds import deal, slices_of, thin
from nnklcpp._models.mixtures import Mixtures, fit_samples, grow_regions
from nnklcpp._models.normality import looks_normal
from nnklcpp._models.warp import fit_warp, fit_whitening, standardise
from nnklcpp._runtime.search import search_seconds
from nnklcpp._runtime.types import Floats, Indices

DEFAULT_K = 5
_FITTED_ROWS = 4000  # of all samples together
_MAX_COMPONENTS = 8
_MAX_MIXTURE_COLUMNS = 32
_MIXTURE_COST = 0.02  # nats a row that a mixture must gain


@dataclass(frozen=True, eq=False)
class Densities:
    """What is fitted before any search. Every list has one entry per sample.

    Attributes
    ----------
    points
        The rows, warped and whitened.
    log_jacobians
        At each row, what turns a log density of `points` into one of the rows as they were given.
    orders
        An order of the rows that depends on their values alone.
    folds
        Each row's fold. No mixture of that fold has seen the row.
    mixtures
        The models of `points`.
    diagnostics
        What was chosen, in plain Python values.
    """

    points: list[Floats]
    log_jacobians: list[Floats]
    orders: list[Indices]
    folds: list[Indices]
    mixtures: list[Mixtures]
    diagnostics: dict[str, Any]


class _Choice(NamedTuple):
    """Models in a whitened space, and their held-out log likelihood a row."""

    fit: float
    centre: Floats
    matrix: Floats
    log_determinant: float
    mixtures: list[Mixtures]


def fit_densities(samples: Sequence[Floats], ids: Sequence[Indices] | None = None) -> Densities:
    """Choose a space and models for one or more prepared samples, by held-out likelihood.

    `ids` are the rows' record numbers, which are needed only if the samples have twins.
    """
    parts = slices_of([len(rows) for rows in samples])
    z, log_scale = standardise(np.concatenate(samples))
    orders, folds = deal([z[part] for part in parts], ids)
    chosen = [thin(order, max(_FITTED_ROWS // len(samples), 100)) for order in orders]
    fitted = np.concatenate([at + part.start for at, part in zip(chosen, parts, strict=True)])
    fitted_parts = slices_of([len(at) for at in chosen])
    fitted_folds, rows = np.concatenate(folds)[fitted], z[fitted]

    is_normal = all(looks_normal(rows[part]) for part in fitted_parts)
    most = 1 if is_normal or z.shape[1] > _MAX_MIXTURE_COLUMNS else _MAX_COMPONENTS
    best = _choose_mixtures(rows, fitted_parts, fitted_folds, most)
    log_slopes, is_warped = np.zeros(len(z)), False
    if not is_normal and (warp := fit_warp([z[part] for part in parts])).curves.any():
        warped, slopes = warp(z)
        rival = _choose_mixtures(warped[fitted], fitted_parts, fitted_folds, most)
        if is_warped := bool(rival.fit + slopes[fitted].mean() > best.fit):
            best, z, log_slopes = rival, warped, slopes
    points = (z - best.centre) @ best.matrix
    log_jacobians = log_slopes + (log_scale + best.log_determinant)
    return Densities(
        [points[part] for part in parts],
        [log_jacobians[part] for part in parts],
        orders,
        folds,
        best.mixtures,
        {"warped": is_warped, "components": best.mixtures[0].means.shape[1]},
    )


def _choose_mixtures(z: Floats, parts: list[slice], folds: Indices, most: int) -> _Choice:
    """Whiten the stacked samples, and double the components while that helps, up to `most`."""
    matrix, log_determinant = fit_whitening([z[part] for part in parts])
    centre = np.sort(z, axis=0)[len(z) // 2]
    white = (z - centre) @ matrix
    choices: list[_Choice] = []
    for shares in grow_regions(white, folds):
        mixtures, components = fit_samples(white, shares, parts), shares.shape[1]
        pieces = zip(mixtures, parts, strict=True)
        total = sum(own.log_density(white[part], folds[part]).sum() for own, part in pieces)
        fit = total / len(z) + log_determinant - _MIXTURE_COST * (components > 1)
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
        count = len(densities.points[self._sample]) - (0 if left_out is None else left_out >= 0)
        squared = self._index.nearest(points, k, leave_out=left_out, threads=self._threads)[0]
        # Distinct rows can meet when they are warped; they are then as close as rounding allows.
        squared = np.maximum(squared, 1e-32 * (1 + np.square(points).sum(axis=1, keepdims=True)))
        mixtures = densities.mixtures[self._sample]
        log_model = mixtures.log_density(points, folds)
        log_mass = mixtures.log_ball_mass(points, folds, squared, self._threads).mean(axis=1)
        expected = digamma(np.arange(1, k + 1)).mean() - digamma(count + 1)
        return Reading(log_model - log_mass + expected, log_mass)


def mass_spread(log_mass: Floats, k: int) -> float:
    """The spread of a sample's own `Reading.log_mass`, over what a true model would give.

    The log masses of orders i <= j are those of order statistics, with covariance trigamma(j).
    """
    orders = np.arange(1, k + 1)
    trigamma = np.pi**2 / 6 - np.cumsum(1 / orders**2) + 1 / orders**2
    return float(log_mass.std() * k / np.sqrt((2 * orders - 1) @ trigamma))
