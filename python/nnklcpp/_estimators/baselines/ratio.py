"""The penalised density-ratio estimator of Nguyen, Wainwright and Jordan (2007).

g minimises mean_y g - mean_x log g + (penalty / 2) |g|^2 over a Gaussian-kernel space, and the
estimate is mean_x log g. The dual has one variable per row of x, w_i = 1 / g(x_i).
"""

import numpy as np

from nnklcpp._estimators.baselines.kernels import kernel, mean_kernel, to_unit_distance
from nnklcpp._runtime.types import Floats

WIDTH = 1.0  # in median distances
PENALTY = 0.1  # over the size of the smaller sample
_MAX_STEPS = 200


def ratio_terms(x: Floats, y: Floats, *, width: float = WIDTH, penalty: float = PENALTY) -> Floats:
    """The fitted log ratio at each row of x. Shared records need no care: nothing is searched."""
    return fit_log_ratio(*to_unit_distance(x, y), width, penalty / min(len(x), len(y)))


def fit_log_ratio(x: Floats, y: Floats, width: float, penalty: float) -> Floats:
    """Minimise w'Qw / 2 - b'w - sum(log w) by Newton's method, and return -log w."""
    quadratic = kernel(x, x, width)
    quadratic /= len(x) * penalty
    linear = mean_kernel(y, x, width) / penalty

    def objective(w: Floats) -> float:
        return float(w @ (quadratic @ w / 2 - linear) - np.log(w).sum())

    w, factor = np.ones(len(x)), _large_part(quadratic)
    for _ in range(_MAX_STEPS):
        slope = w * (quadratic @ w - linear) - 1  # with respect to relative changes of w
        step = _newton_step(quadratic, factor, w, slope)
        gain = -slope @ step
        length = 0.9 / max(0.9, -step.min())  # w stays positive
        # The objective is self-concordant, so a step with a small predicted gain is always safe.
        if gain > 0.1:
            start = objective(w)
            while objective(w * (1 + length * step)) > start - length * gain / 4:
                length /= 2
        w *= 1 + length * step
        if gain < 1e-10:
            break
    return -np.log(w)


def _newton_step(quadratic: Floats, factor: Floats, w: Floats, slope: Floats) -> Floats:
    """Solve (I + WQW) step = -slope, preconditioned by the exact inverse for Q's large part."""
    from scipy.sparse.linalg import LinearOperator, cg

    scaled = factor * w
    inner = np.linalg.inv(np.eye(len(factor)) + scaled @ scaled.T)
    shape = quadratic.shape
    hessian = LinearOperator(shape, lambda v: v + w * (quadratic @ (w * v)), dtype=float)
    woodbury = LinearOperator(shape, lambda v: v - inner @ (scaled @ v) @ scaled, dtype=float)
    return cg(hessian, -slope, rtol=1e-2, M=woodbury)[0]


def _large_part(quadratic: Floats) -> Floats:
    """F of few rows with F'F near Q: the first steps of a pivoted Cholesky factorisation."""
    factor = np.zeros((2 * int(len(quadratic) ** 0.6), len(quadratic)))
    left = quadratic.diagonal().copy()
    for rank, row in enumerate(factor):
        pivot = left.argmax()
        if left[pivot] < 1e-6 * quadratic[0, 0]:
            return factor[:rank]
        row[:] = (quadratic[pivot] - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(left[pivot])
        left -= row**2
    return factor
