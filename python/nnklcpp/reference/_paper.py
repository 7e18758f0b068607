"""Algorithm 1, one equation a function."""

from collections.abc import Sequence

import numpy as np

from nnklcpp._models.parametric import GaussianMixture, Model
from nnklcpp._preprocess import Sample
from nnklcpp._runtime.types import Floats, Indices

NUMERICAL_FLOOR = 1e-14  # smaller eigenvalues, beside the largest, are rounding noise
CANCELLED = 1e-10  # so is a B this much smaller than its two terms


def density_terms(model: Model, point: Floats) -> tuple[float, Floats]:
    """log p and (Hessian of p) / p at a point: Eq 29 or 30, for a mixture of any size."""
    z = point - model.means
    if isinstance(model, GaussianMixture):
        scores = -(model.precisions @ z[:, :, None])[:, :, 0]
        log_parts = model.log_weights + (scores * z).sum(axis=1) / 2
        curvatures = -model.precisions
    else:
        power, width = model.dfs + 1, model.dfs * model.squared_scales
        total = width + z**2
        scores = -power * z / total
        log_parts = model.log_weights - (power * np.log1p(z**2 / width)).sum(axis=1) / 2
        curvatures = (-power * (width - z**2) / total / total)[:, None] * np.eye(len(point))
    hessians = scores[:, :, None] * scores[:, None] + curvatures
    if len(hessians) == 1:
        return log_parts[0], hessians[0]
    log_density = np.logaddexp.reduce(log_parts)
    return log_density, np.tensordot(np.exp(log_parts - log_density), hessians, 1)


def bias_matrix(point: Floats, models: Sequence[Model], counts: tuple[float, float]) -> Floats:
    """B of Eq 26-27, up to a positive factor. `counts` are the rows searched in each sample."""
    (log_p1, hessian1), (log_p2, hessian2) = (density_terms(model, point) for model in models)
    log_weights = -2 / len(point) * (np.log(counts) + np.array([log_p1, log_p2]))
    weight1, weight2 = np.exp(log_weights - log_weights.max())
    first, second = weight1 * hessian1, weight2 * hessian2
    bias = first - second
    is_real = np.abs(bias).sum() > CANCELLED * (np.abs(first) + np.abs(second)).sum()
    return bias if is_real else np.zeros_like(bias)


def metric_from_bias(bias: Floats, regularization: float = 0.0) -> Floats:
    """A factor L of the metric A = L L' of Eq 28, which has determinant 1."""
    values, vectors = np.linalg.eigh(bias)
    noise = NUMERICAL_FLOOR * max(-values[0], values[-1])
    if noise == 0:
        return np.eye(len(bias))
    positive, negative = np.count_nonzero(values > noise), np.count_nonzero(values < -noise)
    values *= np.where(values > 0, positive, -negative)
    values = np.maximum(values / values.max(), max(regularization, NUMERICAL_FLOOR))
    return vectors * np.sqrt(values / np.exp(np.log(values).sum() / len(values)))


def log_spacing(
    sample: Sample, point: Floats, factor: Floats | None, leave_out: int, k: int
) -> float:
    """The mean log of u (Eq 3 and 22) over the k nearest points, but for `leave_out`.

    Weighted points are ranked by the volume of their ball over their share of the weight.
    """
    steps = sample.points - point if factor is None else (sample.points - point) @ factor
    squared, weights = np.einsum("ij,ij->i", steps, steps), sample.weights
    if weights is not None:
        squared /= weights ** (2 / len(point))
    if leave_out >= 0:
        squared[leave_out] = np.inf
    nearest = squared.min(keepdims=True) if k == 1 else np.partition(squared, k - 1)[:k]
    return len(point) / 2 * np.log(nearest).sum() / k + np.log(searched(sample, leave_out)[0])


def searched(sample: Sample, leave_out: int) -> tuple[float, float]:
    """The weight of the points that a search chooses from, and their effective number."""
    if sample.weights is None:
        return (len(sample.points) - (leave_out >= 0),) * 2
    weights = sample.weights if leave_out < 0 else np.delete(sample.weights, leave_out)
    return weights.sum(), weights.sum() ** 2 / (weights @ weights)


def neighbour_terms(
    x: Sample,
    y: Sample,
    duplicates: Indices | None,
    models: Sequence[Model],
    k: int,
    regularization: float,
    rows: Sequence[int] | None = None,
) -> Floats:
    """log(u2 / u1) of Eq 3 at all points of x, or at some. Without models, A is the identity."""
    terms = []
    for row in range(len(x.points)) if rows is None else rows:
        point, duplicate, factor = (
            x.points[row],
            -1 if duplicates is None else int(duplicates[row]),
            None,
        )
        if models:
            counts = searched(x, row)[1], searched(y, duplicate)[1]
            factor = metric_from_bias(bias_matrix(point, models, counts), regularization)
        terms.append(
            log_spacing(y, point, factor, duplicate, k) - log_spacing(x, point, factor, row, k)
        )
    return np.array(terms)
