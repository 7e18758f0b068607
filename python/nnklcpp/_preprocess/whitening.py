"""The linear map that turns a given covariance into the identity."""

from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats

_LEAST_VARIANCE = 1e-12  # of the largest; below it, an axis holds only rounding error


class Whitener(NamedTuple):
    """A covariance's principal axes, one a column, and the variance along each."""

    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, covariance: Floats, ridge: float = 0.0) -> "Whitener":
        """With `ridge` added to every variance."""
        variances, axes = np.linalg.eigh(covariance)
        return cls(axes, np.maximum(variances + ridge, _LEAST_VARIANCE * variances[-1]))

    @property
    def matrix(self) -> Floats:
        """Rows times this are whitened, along the principal axes."""
        return self.axes / np.sqrt(self.variances)

    @property
    def symmetric_matrix(self) -> Floats:
        """The same, turned back so that the new columns stay closest to the old ones."""
        return self.matrix @ self.axes.T

    @property
    def log_determinant(self) -> float:
        """Of either matrix."""
        return float(-np.log(self.variances).sum() / 2)
