"""The corrected estimator: docs/reference/corrected.md derives it.

`densities` reads each sample's log density from neighbour balls, measured by a fitted model instead
of by volume. `ratio` fits a smooth log ratio of two samples, and `kl` weighs the two readings.
"""

from nnklcpp._models.densities import DEFAULT_K, Densities, DensityReader, fit_densities

__all__ = [
    "DEFAULT_K",
    "Densities",
    "DensityReader",
    "fit_densities",
]
