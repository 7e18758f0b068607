"""A quick test that spares normal samples the search for a warp and a mixture."""

from functools import cache
from math import comb, sqrt

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

_MAX_COLUMNS = 12  # beyond which the test has little power, and costs as much as the search
_DEVIATIONS = 3.0
_JARQUE_BERA = 11.0


def looks_normal(z: Floats) -> bool:
    """Whether the third and fourth cumulants are within chance, jointly and in each column."""
    count, dim = z.shape
    if dim > _MAX_COLUMNS or count <= 4 * dim:
        return False
    columns = np.ascontiguousarray(z.T)
    columns = columns - columns.sum(axis=1, keepdims=True) / count
    covariance = columns @ columns.T / count
    variances, axes = np.linalg.eigh(covariance)
    if variances[0] <= 1e-12 * variances[-1]:
        return False
    squares, variance = columns * columns, covariance.diagonal()
    skew = np.einsum("dn,dn->d", squares, columns) / (count * variance**1.5)
    kurtosis = np.einsum("dn,dn->d", squares, squares) / (count * variance**2) - 3
    if count * (skew**2 / 6 + kurtosis**2 / 24).max() > _JARQUE_BERA:
        return False
    white = (axes / np.sqrt(variances)).T @ columns
    first, second, weights, normal_moments = _monomials(dim)
    products = white[first] * white[second] * weights
    third, fourth = white @ products.T / count, products @ products.T / count - normal_moments
    chi_square = count * (np.vdot(third, third) / 6 + np.vdot(fourth, fourth) / 24)
    freedom = comb(dim + 2, 3) + comb(dim + 3, 4)
    return bool(chi_square < freedom + _DEVIATIONS * sqrt(2 * freedom))


@cache
def _monomials(dim: int) -> tuple[Indices, Indices, Floats, Floats]:
    """Pairs of columns, weights that count a mixed pair twice in a square, and E[products^2]."""
    first, second = np.triu_indices(dim)
    is_square = first == second
    moments = 2 * np.eye(len(first)) + np.outer(is_square, is_square)
    return first, second, np.where(is_square, 1, sqrt(2))[:, None], moments
