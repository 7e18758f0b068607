"""Gaussian mixtures, one per fold, each fitted without its fold (see cpp/models/mixtures.hpp)."""

from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices


class Mixtures(NamedTuple):
    """One sample's mixtures. Arrays start with (fold, component)."""

    log_weights: Floats
    means: Floats
    factors: Floats  # lower triangular matrices that whiten the components

    def log_density(self, points: Floats, folds: Indices, threads: int = 1) -> Floats:
        """The log density at each point, under the mixture of the fold given for it."""
        return _core.log_densities([self], points, folds, threads)[0]

    def principal_axes(self) -> tuple[Floats, Floats]:
        """The eigenvalues of the covariances, and their eigenvectors, one a row."""
        _, inverse_spreads, axes = np.linalg.svd(self.factors)
        return inverse_spreads**-2, axes
