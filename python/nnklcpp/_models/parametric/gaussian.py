"""Maximum-likelihood Gaussians, many at a time."""

import numpy as np

from nnklcpp._models.parametric.densities import GaussianMixture
from nnklcpp._preprocess.scaling import OUT_OF_RANGE
from nnklcpp._runtime.types import Floats, Indices

# A correlation matrix with a smaller eigenvalue has an inverse of mostly rounding noise.
_SINGULAR = 1e-12
_NARROWEST = 1e-145  # a smaller deviation has a precision that may overflow


def has_few_rows(n_rows: float | Floats | Indices, dim: int) -> bool | np.ndarray:
    """Whether a covariance from this many rows is too noisy to invert as it is."""
    return n_rows < 1.5 * dim + 2


def gaussians(means: Floats, covariances: Floats, n_rows: Floats | Indices) -> GaussianMixture:
    """One component of weight 1 for each of a stack of moments, whose variances are positive.

    A covariance that is singular, or nearly, is shrunk towards its diagonal as if that were D more
    rows. Working on correlations makes the fit independent of the columns' units.
    """
    dim = means.shape[1]
    deviations = np.sqrt(np.einsum("cjj->cj", covariances))
    if not deviations.min() > _NARROWEST:
        raise ValueError(OUT_OF_RANGE)
    values, vectors = np.linalg.eigh(covariances / deviations[:, None] / deviations[:, :, None])
    unstable = (values[:, 0] < _SINGULAR) | has_few_rows(n_rows, dim)
    shrinkage = unstable * dim / (n_rows + dim)
    values += shrinkage[:, None] * (1 - values)
    factors = vectors / np.sqrt(values)[:, None] / deviations[:, :, None]
    log_weights = -0.5 * np.log(2 * np.pi * values * deviations**2).sum(axis=1)
    return GaussianMixture(log_weights, means, factors @ factors.swapaxes(1, 2), shrinkage)
