"""Estimates of a prepared sample's log density at its own rows."""

from collections.abc import Iterator
from dataclasses import replace
from math import lgamma

import numpy as np
from scipy.special import digamma

from nnklcpp._models.curved.axes import MAX_COLUMNS
from nnklcpp._models.curved.triangular import straighten
from nnklcpp._models.densities import Densities, DensityReader, fit_densities
from nnklcpp._models.folds import FOLDS, subsample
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
# The models' noise lowers a held-out reading and raises one of rows that they have seen. The truth
# lies this far between the two: measured on Gaussians, and less than half because the neighbours
# have been seen in both.
_SHORTFALL = 1 / 3
_NOISE = 0.6  # times sqrt(D / n): about two standard errors of the Jacobians from spacings
# Maps that mix the columns need enough rows, and no outlier that takes the digits of the rest.
_ROWS_PER_COLUMN = 8
_FARTHEST = 1e7  # interquartile ranges


def plain_log_density(rows: Floats, settings: Settings, weights: Floats | None = None) -> Estimate:
    """Kozachenko and Leonenko's estimate, averaged over the neighbour orders 1 to k."""
    (count, dim), k = rows.shape, settings.neighbours
    own, threads = np.arange(count), settings.threads
    squared = nearest(rows, rows, k, leave_out=own, weights=weights, threads=threads)[0]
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
    spaces = [_Space("none", given, settings)]
    if (simpler := _most_normal(given, settings)) is not None:
        spaces.append(_Space(*simpler, settings))
    compared, shares = subsample(spaces[0].order, _COMPARED_ROWS, weights)
    readings = []
    for space in spaces:
        held_out = space.read(compared)
        gap = float(np.average(space.read_seen(compared) - held_out, weights=shares))
        readings.append((space, held_out, _SHORTFALL * gap))
    best, held_out, correction = max(
        readings, key=lambda each: np.average(each[1], weights=shares) + each[2]
    )
    terms, rest = np.empty(len(rows)), np.delete(np.arange(len(rows)), compared)
    terms[compared], terms[rest] = held_out, best.read(rest, progress=settings.progress)
    return Estimate(terms + correction, best.diagnostics | {"correction": correction}, correction)


def _most_normal(given: Mapped, settings: Settings) -> tuple[str, Mapped] | None:
    """The map after which one Gaussian fits best, if any beats none by more than its own noise."""
    count, dim, best = given.size, given.rows.shape[1], None
    highest = normal_fit(given) + _NOISE * np.sqrt(dim / count)
    with np.errstate(all="ignore"):  # A map that breaks down on these rows is passed over.
        for name, mapped in _maps(given, make_generator(settings.rng)):
            is_sound = np.isfinite(mapped.rows).all() and np.isfinite(mapped.log_jacobian).all()
            if is_sound and (fit := normal_fit(mapped)) > highest:
                best, highest = (name, mapped), fit
    return best


def _maps(given: Mapped, generator: np.random.Generator) -> Iterator[tuple[str, Mapped]]:
    yield "normal columns", normalise_columns(given, generator)
    (z, log_scale), count, dim = standardise(given.rows), given.size, given.rows.shape[1]
    if count < _ROWS_PER_COLUMN * dim or np.abs(z).max() > _FARTHEST:
        return
    standard = Mapped(z, log_scale, given.weights)
    yield "normal radii", normalise_radii(standard, generator)
    if dim > MAX_COLUMNS:
        return
    if count >= 2 * dim**2:  # With fewer rows, some rotation makes even a normal law look odd.
        yield "unmixed, normal columns", normalise_columns(unmix(standard), generator)
    if (straight := straighten(standard)) is not None:
        yield "straightened", straight
        yield "straightened, normal columns", normalise_columns(straight, generator)


class _Space:
    """Models and neighbours of the mapped rows."""

    def __init__(self, name: str, mapped: Mapped, settings: Settings) -> None:
        densities = fit_densities(
            [mapped.rows], None, [mapped.weights], settings.threads, clip_outliers=False
        )
        self.order = densities.orders[0]
        self.diagnostics = densities.diagnostics | {"map": name}
        self._densities, self._settings = densities, settings
        self._log_jacobian = mapped.log_jacobian + densities.transform(mapped.rows)[1]

    def read(self, rows: Indices, *, progress: bool = False) -> Floats:
        """The log density of the rows as they were before the map, by models that are held out."""
        return self._read(self._densities, rows, progress)

    def read_seen(self, rows: Indices) -> Floats:
        """The same by the next fold's models, which were fitted to these rows too."""
        folds = [(self._densities.folds[0] + 1) % FOLDS]
        return self._read(replace(self._densities, folds=folds), rows, False)

    def _read(self, densities: Densities, rows: Indices, progress: bool) -> Floats:
        terms, threads = self._log_jacobian[rows], self._settings.threads
        if len(rows):
            reader = DensityReader(densities, 0, self._settings.neighbours, threads)
            for chunk in chunks(len(rows), threads, reader.seconds_each, progress=progress):
                terms[chunk] += reader.read(0, rows[chunk]).log_density
        return terms
