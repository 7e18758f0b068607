"""The corrected estimator: docs/corrected.md derives it.

`densities` reads each sample's log density from neighbour balls, measured by a fitted model instead
of by volume. `ratio` fits a smooth log ratio of two samples, and `kl` weighs the two readings.
"""

from nnklcpp._corrected.densities import DEFAULT_K, Densities, DensityReader, fit_densities
from nnklcpp._corrected.kl import corrected_estimate, fit_kl, kl_terms
from nnklcpp._corrected.warp import pull_in_outliers

__all__ = [
    "DEFAULT_K",
    "Densities",
    "DensityReader",
    "corrected_estimate",
    "fit_densities",
    "fit_kl",
    "kl_terms",
    "pull_in_outliers",
]
