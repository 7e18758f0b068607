"""Estimates of a prepared sample's log density at its own rows."""

from collections.abc import Callable, Iterator
from math import lgamma

import numpy as np

from nnklcpp._corrected import DensityReader, fit_densities
from nnklcpp._density.maps import Mapped, column_log_density, normalise_columns
from nnklcpp._input.options import make_generator
from nnklcpp._parallel import chunks
from nnklcpp._search import nearest
from nnklcpp._settings import Estimate, Settings
from nnklcpp._types import Floats, Indices

_COMPARED_ROWS = 2000


def plain_log_density(rows: Floats, settings: Settings) -> Estimate:
    """Kozachenko and Leonenko's estimate, averaged over the neighbour orders 1 to k."""
    from scipy.special import digamma

    (count, dim), k = rows.shape, settings.neighbours
    squared = nearest(rows, rows, k, leave_out=np.arange(count), threads=settings.threads)[0]
    with np.errstate(divide="ignore"):  # the caller refuses terms that are not finite
        log_volumes = dim / 2 * np.log(np.pi * squared).mean(axis=1) - lgamma(dim / 2 + 1)
    return Estimate(digamma(np.arange(1, k + 1)).mean() - digamma(count) - log_volumes, {})


def corrected_log_density(rows: Floats, settings: Settings) -> Estimate:
    """The ball-mass estimate, in the space in which it is highest.

    Structure that a model misses gets smoothed over, which lowers the mean log density. So the
    highest estimate has missed the least.
    """
    if rows.shape[1] == 1:  # Spacings need no model.
        return Estimate(column_log_density(rows[:, 0]), {"map": "spacings"})
    spaces = (_Space(name, mapped, settings) for name, mapped in _candidates(rows, settings))
    first = next(spaces)
    compared = first.order[:: -(-len(rows) // _COMPARED_ROWS)]
    best, values = first, first.read(compared)
    for space in spaces:
        if (others := space.read(compared)).mean() > values.mean():
            best, values = space, others
    terms, rest = np.empty(len(rows)), np.delete(np.arange(len(rows)), compared)
    terms[compared], terms[rest] = values, best.read(rest, progress=settings.progress)
    return Estimate(terms, best.diagnostics)


def _candidates(rows: Floats, settings: Settings) -> Iterator[tuple[str, Mapped]]:
    given = Mapped(rows, np.zeros(len(rows)))
    yield "none", given
    yield "normal columns", normalise_columns(given, make_generator(settings.rng))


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
