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
_ROWS_PER_NEIGHBOUR = 10  # at least, so that the balls stay local
_PROBED_ROWS = 500  # which give the spread to 3%


@dataclass(frozen=True, eq=False)
class BallMasses:
    """Gives the log ratio at a slice of x's rows. It pickles, so that slices can go to a cluster.

    Attributes
    ----------
    of_x, of_y
        Each sample's models, in a space of its own. In `of_y`, x's rows stand as a second sample.
    log_jacobians
        At each row of x, that of the map to its own space less that of the map to y's.
    duplicates
        As `Sample.duplicates` gives them.
    """

    of_x: Densities
    of_y: Densities
    log_jacobians: Floats
    duplicates: Indices | None
    k: int

    def __call__(self, rows: slice, *, threads: int, progress: bool) -> Floats:
        most_in_y = max(len(self.of_y.points[0]) // _ROWS_PER_NEIGHBOUR, self.k)
        x_reader = DensityReader(self.of_x, 0, self.k, threads)
        in_y = min(_MORE_NEIGHBOURS * self.k, most_in_y)
        # Successive balls are much alike, so k of them tell nearly as much as all.
        y_reader = DensityReader(self.of_y, 0, in_y, threads, stride=in_y // self.k)
        at = np.arange(len(self.log_jacobians))[rows]
        log_ratios = self.log_jacobians[at]
        seconds = x_reader.seconds_each + y_reader.seconds_each
        for chunk in chunks(len(at), threads, seconds, progress=progress):
            log_ratios[chunk] += x_reader.read(0, at[chunk]).log_density
            log_ratios[chunk] -= y_reader.read(1, at[chunk], self.duplicates).log_density
        return log_ratios

    def spread(self) -> float:
        """The `mass_spread` of x under its own models."""
        probed = thin(self.of_x.orders[0], _PROBED_ROWS)
        return mass_spread(DensityReader(self.of_x, 0, self.k).read(0, probed).log_mass, self.k)


def fit_ball_masses(x: Sample, y: Sample, k: int, threads: int) -> BallMasses:
    """Fit the models that the masses are taken under."""
    of_x = fit_densities([x.points], None, [x.weights], threads)
    of_y = fit_densities([y.points], None, [y.weights], threads)
    _, to_own_space = of_x.transform(x.points)
    x_points, to_y_space = of_y.transform(x.points)
    of_y = replace(of_y, points=[*of_y.points, x_points], folds=of_y.folds + of_x.folds)
    return BallMasses(of_x, of_y, to_own_space - to_y_space, x.duplicates(y), k)
