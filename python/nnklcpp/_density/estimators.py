"""Estimates of a prepared sample's log density at its own rows."""

from collections.abc import Callable, Iterator
from math import lgamma

import numpy as np

from nnklcpp._corrected import DensityReader, fit_densities
from nnklcpp._corrected.warp import standardise
from nnklcpp._density.bends import straighten
from nnklcpp._density.maps import (
    Mapped,
    column_log_density,
    normal_fit,
    normalise_columns,
    normalise_radii,
    unmix,
)
from nnklcpp._input.options import make_generator
from nnklcpp._parallel import chunks
from nnklcpp._search import nearest
from nnklcpp._settings import Estimate, Settings
from nnklcpp._types import Floats, Indices

_COMPARED_ROWS = 2000
_NOISE = 0.6  # times sqrt(D / n): about two standard errors of the Jacobians from spacings
# Maps that mix the columns need enough rows, and no outlier that takes the digits of the rest.
_ROWS_PER_COLUMN = 8
_FARTHEST = 1e7  # interquartile ranges
_MAX_FITTED_COLUMNS = 64


def plain_log_density(rows: Floats, settings: Settings) -> Estimate:
    """Kozachenko and Leonenko's estimate, averaged over the neighbour orders 1 to k."""
    from scipy.special import digamma

    (count, dim), k = rows.shape, settings.neighbours
    squared = nearest(rows, rows, k, leave_out=np.arange(count), threads=settings.threads)[0]
    with np.errstate(divide="ignore"):  # the caller refuses terms that are not finite
        log_volumes = dim / 2 * np.log(np.pi * squared).mean(axis=1) - lgamma(dim / 2 + 1)
    return Estimate(digamma(np.arange(1, k + 1)).mean() - digamma(count) - log_volumes, {})


def corrected_log_density(rows: Floats, settings: Settings) -> Estimate:
    """The ball-mass estimate, of the rows as given or made more normal, whichever is higher.

    Structure that a model misses gets smoothed over, which lowers the mean log density. So the
    higher estimate has missed less.
    """
    if rows.shape[1] == 1:  # Spacings need no model.
        return Estimate(column_log_density(rows[:, 0]), {"map": "spacings"})
    given = Mapped(rows, np.zeros(len(rows)))
    best = _Space("none", given, settings)
    compared = best.order[:: -(-len(rows) // _COMPARED_ROWS)]
    values = best.read(compared)
    if (simpler := _most_normal(given, settings)) is not None:
        space = _Space(*simpler, settings)
        if (others := space.read(compared)).mean() > values.mean():
            best, values = space, others
    terms, rest = np.empty(len(rows)), np.delete(np.arange(len(rows)), compared)
    terms[compared], terms[rest] = values, best.read(rest, progress=settings.progress)
    return Estimate(terms, best.diagnostics)


def _most_normal(given: Mapped, settings: Settings) -> tuple[str, Mapped] | None:
    """The map after which one Gaussian fits best, if any beats none by more than its own noise."""
    (count, dim), best = given.rows.shape, None
    highest = normal_fit(given) + _NOISE * np.sqrt(dim / count)
    with np.errstate(all="ignore"):  # A map that breaks down on these rows is passed over.
        for name, mapped in _maps(given, make_generator(settings.rng)):
            is_sound = np.isfinite(mapped.rows).all() and np.isfinite(mapped.log_jacobian).all()
            if is_sound and (fit := normal_fit(mapped)) > highest:
                best, highest = (name, mapped), fit
    return best


def _maps(given: Mapped, generator: np.random.Generator) -> Iterator[tuple[str, Mapped]]:
    yield "normal columns", normalise_columns(given, generator)
    (z, log_scale), (count, dim) = standardise(given.rows), given.rows.shape
    if count < _ROWS_PER_COLUMN * dim or np.abs(z).max() > _FARTHEST:
        return
    standard = Mapped(z, np.full(count, log_scale))
    yield "normal radii", normalise_radii(standard, generator)
    if dim > _MAX_FITTED_COLUMNS:
        return
    unmixed = unmix(standard)
    yield "unmixed, normal columns", normalise_columns(unmixed, generator)
    for name, start in (("straightened", standard), ("unmixed, straightened", unmixed)):
        if (straight := straighten(start)) is not None:
            yield name, straight
            yield f"{name}, normal columns", normalise_columns(straight, generator)


class _Space:
    """Models and neighbours of the mapped rows."""

    def __init__(self, name: str, mapped: Mapped, settings: Settings) -> None:
        densities = fit_densities([mapped.rows])
        self.order = densities.orders[0]
        self.diagnostics = densities.diagnostics | {"map": name}
        self._threads = settings.threads
        self._reader = DensityReader(densities, 0, settings.neighbours, settings.threads)
        self._log_jacobian = mapped.log_jacobian + densities.log_jacobians[0]

    def read(self, rows: Indices, *, progress: bool = False) -> Floats:
        """The log density of the rows as they were before the map."""
        terms = self._log_jacobian[rows]
        for chunk in chunks(len(rows), self._threads, self._reader.seconds_each, progress=progress):
            terms[chunk] += self._reader.read(0, rows[chunk]).log_density
        return terms


ESTIMATORS: dict[str, Callable[[Floats, Settings], Estimate]] = {
    "corrected": corrected_log_density,
    "nn": plain_log_density,
}
