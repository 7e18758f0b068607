"""The log density ratio from ball masses, for samples that hardly overlap.

A classifier cannot measure odds beyond the number of y's rows. Densities can, and each sample gets
models of its own here: in shared ones, a narrow sample would put a spike into the wide one's.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._models.densities import Densities, DensityReader, fit_densities, mass_spread
from nnklcpp._models.folds import thin
from nnklcpp._preprocess import Sample
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Indices

# The rows of a narrow x all have the same neighbours in y, whose noise no mean takes out.
_MORE_NEIGHBOURS = 8
_PROBED_ROWS = 500


@dataclass(frozen=True, eq=False)
class BallMasses:
    """Reads a slice of x's rows. It pickles, so that the slices can be read anywhere.

    In `other`, the rows of x stand as a second sample. `log_jacobians` is the difference between
    those of the two spaces.
    """

    own: Densities
    other: Densities
    log_jacobians: Floats
    duplicates: Indices | None
    k: int

    def __call__(self, rows: slice, *, threads: int, progress: bool) -> Floats:
        wide_k = min(_MORE_NEIGHBOURS * self.k, max(len(self.other.points[0]) // 10, self.k))
        own = DensityReader(self.own, 0, self.k, threads)
        other = DensityReader(self.other, 0, wide_k, threads)
        at, values = np.arange(len(self.log_jacobians))[rows], self.log_jacobians[rows].copy()
        seconds = own.seconds_each + other.seconds_each
        for chunk in chunks(len(at), threads, seconds, progress=progress):
            values[chunk] += own.read(0, at[chunk]).log_density
            values[chunk] -= other.read(1, at[chunk], self.duplicates).log_density
        return values

    def spread(self) -> float:
        """The `mass_spread` of x under its own models."""
        reading = DensityReader(self.own, 0, self.k).read(0, thin(self.own.orders[0], _PROBED_ROWS))
        return mass_spread(reading.log_mass, self.k)


def fit_ball_masses(x: Sample, y: Sample, k: int, threads: int) -> BallMasses:
    """Fit the models that the masses are taken under."""
    own, other = (fit_densities([s.points], None, [s.weights], threads) for s in (x, y))
    points, log_jacobians = other.transform(x.points)
    other = replace(other, points=[*other.points, points], folds=other.folds + own.folds)
    return BallMasses(own, other, own.transform(x.points)[1] - log_jacobians, x.duplicates(y), k)
