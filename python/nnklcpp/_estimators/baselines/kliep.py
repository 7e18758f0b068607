"""The Kullback-Leibler importance estimation procedure of Sugiyama et al. (2008).

The ratio r is a non-negative sum of Gaussian kernels on rows of x. It maximises mean_x log r
subject to mean_y r = 1, and the estimate is that maximum. With each kernel divided by its mean
over y, the coefficients are the weights of a mixture, which EM finds without a step size.
"""

from collections.abc import Sequence

import numpy as np

from nnklcpp._estimators.baselines.kernels import (
    kernel,
    kernel_blocks,
    mean_kernel,
    to_unit_distance,
)
from nnklcpp._runtime.types import Floats

CENTRES = 100
FOLDS = 5
WIDTHS = (0.18, 0.25, 0.35, 0.5, 0.7, 1.0, 2.0)  # in median distances
_LEAST_ROWS = 0.1
_TUNING_ROWS, _TUNING_STEPS = 1_000, 20
_FITTING_ROWS, _FITTING_STEPS = 20_000, 200


def kliep_terms(
    x: Floats, y: Floats, *, rng: np.random.Generator, widths: Sequence[float] = WIDTHS
) -> Floats:
    """The fitted log ratio at each row of x. Shared records need no care: nothing is searched."""
    x, y = to_unit_distance(x, y)
    shuffled = x[rng.permutation(len(x))[:_FITTING_ROWS]]
    centres = shuffled[:CENTRES]
    masses = {width: kernel_masses(y, centres, width) for width in widths}
    width = max(widths, key=lambda w: _held_out_fit(shuffled[:_TUNING_ROWS], w, masses[w]))
    return fit_log_ratio(x, shuffled, centres, width, masses[width])


def kernel_masses(y: Floats, centres: Floats, width: float) -> Floats:
    """Each kernel's mean over y, with a floor: where y has no rows, r would have no bound."""
    return np.maximum(mean_kernel(y, centres, width), _LEAST_ROWS / len(y))


def fit_log_ratio(
    points: Floats, x: Floats, centres: Floats, width: float, masses: Floats
) -> Floats:
    """log r at `points`, for r fitted to the rows `x`."""
    basis = _basis(kernel(x, centres, width), masses)
    start = np.ones((basis.shape[1], 1))
    weights = _mixture_weights(basis, np.ones((len(x), 1)), start, _FITTING_STEPS)[:, 0]
    blocks = kernel_blocks(points, centres, width)
    return np.log(np.concatenate([_basis(block, masses) @ weights for _, block in blocks]))


def _held_out_fit(x: Floats, width: float, masses: Floats) -> float:
    """Cross-validated mean_x log r, with the first rows of `x` as centres."""
    basis = _basis(kernel(x, x[: len(masses)], width), masses)
    trains = np.arange(len(x))[:, None] % FOLDS != np.arange(FOLDS)
    # A weight that starts at zero stays there, so a held-out row is never a centre.
    start = np.vstack([trains[: len(masses)], np.ones(FOLDS)])
    weights = _mixture_weights(basis, trains.astype(float), start, _TUNING_STEPS)
    return float(np.log((basis @ weights)[~trains]).mean())


def _basis(kernels: Floats, masses: Floats) -> Floats:
    """Functions of mean 1 over y. The constant one keeps log r moderate far from all centres."""
    return np.column_stack([kernels / masses, np.ones(len(kernels))])


def _mixture_weights(basis: Floats, uses_row: Floats, start: Floats, steps: int) -> Floats:
    """EM for several fits at once: a column of `uses_row` and of `start` for each."""
    share, weights = uses_row / uses_row.sum(axis=0), start / start.sum(axis=0)
    for _ in range(steps):
        weights *= basis.T @ (share / (basis @ weights))
    return weights
