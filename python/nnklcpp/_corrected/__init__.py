"""The corrected estimator: neighbour balls, measured by a fitted model instead of by volume.

`densities` estimates each sample's log density, and `kl` makes a divergence of two of them.
"""

from nnklcpp._corrected.densities import DEFAULT_K, Densities, DensityReader, fit_densities
from nnklcpp._corrected.kl import KLFit, corrected_estimate, fit_kl, kl_terms

__all__ = [
    "DEFAULT_K",
    "Densities",
    "DensityReader",
    "KLFit",
    "corrected_estimate",
    "fit_densities",
    "fit_kl",
    "kl_terms",
]
