"""Gaussian mixtures, sized by BIC."""

from dataclasses import replace

import numpy as np

from nnklcpp._models.parametric.densities import GaussianMixture
from nnklcpp._models.parametric.gaussian import gaussians
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.types import Floats

_SIZES = (1, 2, 3, 4, 6, 8)
_ROWS_PER_COLUMN = 5  # in each component, on average
_RIDGE = 1e-4  # in units of each column's spread
_CLIP = 1e3  # spreads; a farther outlier would make its component numerically singular


def fit_mixture(rows: Floats, seed: int) -> GaussianMixture | None:
    """The best mixture of several Gaussians, or None where one Gaussian is better."""
    from sklearn.mixture import GaussianMixture as Fitter

    n_rows, dim = rows.shape
    centre, spread = robust_standardiser(rows)
    standard = ((rows - centre) / spread).clip(-_CLIP, _CLIP)
    best = None
    best_score = np.inf
    for size in _SIZES:
        if size * _ROWS_PER_COLUMN * (dim + 1) > n_rows:
            break
        fitter = Fitter(
            size, reg_covar=_RIDGE, max_iter=1000, init_params="k-means++", random_state=seed
        )
        score = fitter.fit(standard).bic(standard)
        if score < best_score:
            best = fitter
            best_score = score
        elif best is not None and size >= 2 * best.n_components + 1:
            break
    if best is None or best.n_components == 1:
        return None
    # The ridge has already made every component safe to invert, however few its rows.
    parts = gaussians(
        best.means_ * spread + centre,
        best.covariances_ * np.outer(spread, spread),
        np.full(best.n_components, n_rows),
    )
    return replace(parts, log_weights=parts.log_weights + np.log(best.weights_))
