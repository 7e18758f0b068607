"""Estimates of a prepared sample's log density at its own rows, whose mean is minus the entropy.

The plain one takes the density to be flat in each neighbour ball. The default measures the balls by
a fitted mixture (`_models.densities`), after the invertible map that makes the sample most normal:
of single columns, of the radius, a rotation, or a straightening of curves.

Reference: Kozachenko and Leonenko, Problems of Information Transmission 23, 1987.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from nnklcpp._models.curved.axes import MAX_COLUMNS
from nnklcpp._models.curved.triangular import straighten
from nnklcpp._models.densities import Densities, DensityReader, fit_densities
from nnklcpp._models.folds import next_folds, subsample
from nnklcpp._models.maps import (
    Mapped,
    column_log_density,
    normal_fit,
    normalise_columns,
    normalise_radii,
    unmix,
)
from nnklcpp._models.warp import standardise
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.types import Floats, Indices

_COMPARED_ROWS = 2000
# The models' noise lowers the out-of-fold estimate and raises the in-sample one. The truth lies
# this far between the two: measured on Gaussians, and less than half because the neighbours are
# in-sample in both.
_SHORTFALL = 1 / 3
_NOISE = 0.6  # times sqrt(D / n): about two standard errors of the Jacobians from spacings
# Maps that mix the columns need enough rows, and no outlier that takes the digits of the rest.
_ROWS_PER_COLUMN = 8
_FARTHEST = 1e7  # interquartile ranges


def plain_log_density(rows: Floats, settings: Settings, weights: Floats | None = None) -> Estimate:
    """Kozachenko and Leonenko's estimate, averaged over the neighbour orders 1 to k."""
    count, dim = rows.shape
    k = settings.neighbours
    squared, _ = nearest(
        rows, rows, k, leave_out=np.arange(count), weights=weights, threads=settings.threads
    )
    others = count - (1 if weights is None else weights)
    with np.errstate(divide="ignore"):  # the caller refuses terms that are not finite
        log_volumes = dim / 2 * np.log(np.pi * squared).mean(axis=1) - lgamma(dim / 2 + 1)
    return Estimate(digamma(np.arange(1, k + 1)).mean() - digamma(others + 1) - log_volumes, {})


def corrected_log_density(
    rows: Floats, settings: Settings, weights: Floats | None = None
) -> Estimate:
    """The ball-mass estimate, of the rows as given or made more normal, whichever is higher.

    Structure that a model misses gets smoothed over, which lowers the mean log density. So the
    higher estimate has missed less.
    """
    if rows.shape[1] == 1:  # Spacings need no model.
        return Estimate(column_log_density(rows[:, 0], weights), {"map": "spacings"})
    given = Mapped(rows, np.zeros(len(rows)), weights)
    spaces = [_MappedDensity("none", given, settings)]
    simpler = _most_normal(given, settings)
    if simpler is not None:
        spaces.append(_MappedDensity(*simpler, settings))
    compared, shares = subsample(spaces[0].order, _COMPARED_ROWS, weights)
    trials = [_try_space(space, compared, shares) for space in spaces]
    best = max(trials, key=lambda trial: trial.mean)
    rest = np.delete(np.arange(len(rows)), compared)
    terms = np.empty(len(rows))
    terms[compared] = best.out_of_fold
    terms[rest] = best.space.out_of_fold(rest, progress=settings.progress)
    diagnostics = best.space.diagnostics | {"correction": best.correction}
    return Estimate(terms + best.correction, diagnostics, best.correction)


class _Trial(NamedTuple):
    """A space's log density at some rows, and its corrected `mean`."""

    space: "_MappedDensity"
    out_of_fold: Floats
    correction: float
    mean: float


def _try_space(space: "_MappedDensity", rows: Indices, shares: Floats) -> _Trial:
    out_of_fold = space.out_of_fold(rows)
    correction = _SHORTFALL * float(np.average(space.in_sample(rows) - out_of_fold, weights=shares))
    mean = float(np.average(out_of_fold, weights=shares)) + correction
    return _Trial(space, out_of_fold, correction, mean)


def _most_normal(given: Mapped, settings: Settings) -> tuple[str, Mapped] | None:
    """The map after which one Gaussian fits best, if any beats none by more than its own noise."""
    best = None
    highest = normal_fit(given) + _NOISE * np.sqrt(given.rows.shape[1] / given.size)
    with np.errstate(all="ignore"):  # A map that breaks down on these rows is passed over.
        for name, mapped in _maps(given, make_generator(settings.rng)):
            is_sound = np.isfinite(mapped.rows).all() and np.isfinite(mapped.log_jacobian).all()
            log_likelihood = normal_fit(mapped) if is_sound else -np.inf
            if log_likelihood > highest:
                best = name, mapped
                highest = log_likelihood
    return best


def _maps(given: Mapped, generator: np.random.Generator) -> Iterator[tuple[str, Mapped]]:
    yield "normal columns", normalise_columns(given, generator)
    z, log_scale = standardise(given.rows)
    count = given.size
    dim = given.rows.shape[1]
    if count < _ROWS_PER_COLUMN * dim or np.abs(z).max() > _FARTHEST:
        return
    standard = Mapped(z, log_scale, given.weights)
    yield "normal radii", normalise_radii(standard, generator)
    if dim > MAX_COLUMNS:
        return
    if count >= 2 * dim**2:  # With fewer rows, some rotation makes even a normal sample look odd.
        yield "unmixed, normal columns", normalise_columns(unmix(standard), generator)
    straight = straighten(standard)
    if straight is not None:
        yield "straightened", straight
        yield "straightened, normal columns", normalise_columns(straight, generator)


class _MappedDensity:
    """Models and neighbours of the mapped rows."""

    def __init__(self, name: str, mapped: Mapped, settings: Settings) -> None:
        densities = fit_densities(
            [mapped.rows], None, [mapped.weights], settings.threads, clip_outliers=False
        )
        self.order = densities.orders[0]
        self.diagnostics = densities.diagnostics | {"map": name}
        self._densities = densities
        self._settings = settings
        self._log_jacobian = mapped.log_jacobian + densities.transform(mapped.rows)[1]

    def out_of_fold(self, rows: Indices, *, progress: bool = False) -> Floats:
        """The log density of the rows as they were before the map, by models without them."""
        return self._read(self._densities, rows, progress)

    def in_sample(self, rows: Indices) -> Floats:
        """The same by the next fold's models, which were fitted to these rows too."""
        folds = [next_folds(self._densities.folds[0])]
        return self._read(replace(self._densities, folds=folds), rows, False)

    def _read(self, densities: Densities, rows: Indices, progress: bool) -> Floats:
        terms = self._log_jacobian[rows]
        threads = self._settings.threads
        if len(rows):
            reader = DensityReader(densities, 0, self._settings.neighbours, threads)
            for chunk in chunks(len(rows), threads, reader.seconds_each, progress=progress):
                terms[chunk] += reader.read(0, rows[chunk]).log_density
        return terms
