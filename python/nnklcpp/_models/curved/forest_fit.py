"""The likelihood of one sample under a forest of links, and its derivatives in the axes.

Each child is a curve of its parent plus a Student error, whose log spread is a parabola in the
parent. The roots are jointly normal. A step E changes the columns z to z + E z; the curves are
fitted anew after each, so their own directions are projected out of the Hessian (variable
projection: Golub and Pereyra, 1973).
"""

import numpy as np

from nnklcpp._models.curved.pairs import ROOT, SPREAD_TERMS, basis, basis_slopes, least_squares
from nnklcpp._runtime.types import Floats, Indices, Singles

_COLD_PASSES = 4  # over mean and spread in turn; one is enough from a nearby fit
_SCORING_STEPS = 2
_LOG_SPREAD_RANGE = 6.0
_NORMAL_SPREAD_PER_SIZE = (np.pi / 2) ** 0.5
# Student errors with 8 degrees of freedom, at the width that suits a normal sample, and the mean
# of their kernel on such a sample. They keep a few far rows from steering the axes.
_POWER = 4.5
_SQUARED_WIDTH = 6.7
_NORMAL_KERNEL = 0.57
_DAMPING = 0.5  # stands for the curvature of the roots' likelihood and of the log determinant


def standardised(columns: Floats) -> tuple[Singles, Floats]:
    """Columns with mean 0 and variance 1, and their standard deviations, shaped (columns, 1)."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.square(centred).mean(axis=1, keepdims=True)) + 1e-30
    return (centred / scales).astype(np.float32), scales


class ForestFit:
    """A fit to ``matrix @ sample``, whose columns are rows. `nearby` is one with the same links."""

    def __init__(
        self, sample: Floats, matrix: Floats, parents: Indices, nearby: "ForestFit | None" = None
    ) -> None:
        self._columns, self._scales = standardised(matrix @ sample)
        self._roots = np.flatnonzero(parents == ROOT)
        self._children = np.flatnonzero(parents != ROOT)
        self._parents = parents[self._children]
        used, place = np.unique(self._parents, return_inverse=True)
        self._terms = basis(self._columns[used])[place]
        self._log_spread = np.zeros((len(place), sample.shape[1]), np.float32)
        if nearby is not None:
            self._log_spread = nearby._log_spread
        for _ in range(_COLD_PASSES if nearby is None else 1):
            errors = self._fit_curves()
        precision = np.exp(-self._log_spread)
        sizes = np.abs(errors * precision).mean(axis=1, keepdims=True)
        self._precision = precision / (sizes * _NORMAL_SPREAD_PER_SIZE + 1e-6)
        self._residuals = errors * self._precision
        roots = self._columns[self._roots].astype(np.float64)
        self._covariance = roots @ roots.T / sample.shape[1] + 1e-6 * np.eye(len(roots))
        self._log_jacobian = np.linalg.slogdet(matrix)[1] - np.log(self._scales).sum()

    @property
    def log_likelihood(self) -> float:
        """The mean log density of the sample's rows."""
        kernels = _POWER * np.log1p(self._residuals**2 / _SQUARED_WIDTH) - _NORMAL_KERNEL
        children = (np.log(self._precision) - kernels).mean(axis=1).sum()
        roots = -np.linalg.slogdet(self._covariance)[1] / 2
        normal_entropy = len(self._columns) * np.log(2 * np.pi * np.e) / 2
        return float(children + roots + self._log_jacobian - normal_entropy)

    def derivatives(self) -> tuple[Floats, Floats]:
        """The log likelihood's gradient in the flattened step, and its Gauss-Newton curvature."""
        slopes = basis_slopes(self._terms)
        mean_slopes = (self._mean_coefficients @ slopes)[:, 0] * self._precision
        spread_slopes = (self._spread_coefficients @ slopes[:, :SPREAD_TERMS])[:, 0]
        units = (self._scales.T / self._scales).ravel()  # The step is of unstandardised columns.
        gradient = self._gradient(mean_slopes, spread_slopes).ravel() * units
        return gradient, self._curvature(mean_slopes, spread_slopes) * np.outer(units, units)

    def _fit_curves(self) -> Singles:
        """Fit the means under the present spreads, and then the spreads. Gives the errors."""
        targets = self._columns[self._children, None]
        weights = np.exp(-2 * self._log_spread)
        self._mean_coefficients = least_squares(self._terms, targets, weights)
        errors = (targets - self._mean_coefficients @ self._terms)[:, 0]
        terms = self._terms[:, :SPREAD_TERMS]
        for _ in range(_SCORING_STEPS):  # Fisher scoring for Laplace errors, in bounded steps
            ratios = np.abs(errors) * np.exp(-self._log_spread) + 1e-6
            steps = np.minimum(ratios / ratios.mean(axis=1, keepdims=True) - 1, 5)
            self._spread_coefficients = least_squares(terms, (self._log_spread + steps)[:, None])
            log_spread = (self._spread_coefficients @ terms)[:, 0]
            log_spread -= log_spread.mean(axis=1, keepdims=True)
            self._log_spread = log_spread.clip(-_LOG_SPREAD_RANGE, _LOG_SPREAD_RANGE)
        return np.asarray(errors)

    def _gradient(self, mean_slopes: Singles, spread_slopes: Singles) -> Floats:
        dim, count = self._columns.shape
        pulls = 2 * _POWER * self._residuals / (_SQUARED_WIDTH + self._residuals**2)
        scores = np.zeros((dim, count))  # the log density's derivative along each column
        scores[self._roots] = -np.linalg.inv(self._covariance) @ self._columns[self._roots]
        scores[self._children] = -pulls * self._precision
        on_parents = pulls * mean_slopes + (pulls * self._residuals - 1) * spread_slopes
        scores += (np.arange(dim)[:, None] == self._parents) @ on_parents
        return np.asarray(scores @ self._columns.T / count + np.eye(dim))

    def _curvature(self, mean_slopes: Singles, spread_slopes: Singles) -> Floats:
        columns = self._columns
        dim, count = columns.shape
        curvature = np.zeros((dim, dim, dim, dim))
        for link, (child, parent) in enumerate(zip(self._children, self._parents, strict=True)):
            precision = self._precision[link]
            terms = self._terms[link]
            # How the link's residuals change with its child's axis, and with its parent's.
            changes = np.vstack([columns * precision, columns * -mean_slopes[link]])
            block = _gram_beside(changes, terms * precision).reshape(2, dim, 2, dim)
            block[1, :, 1] += 2 * _gram_beside(columns * spread_slopes[link], terms[:SPREAD_TERMS])
            ends = np.array([child, parent])
            curvature[np.ix_(ends, np.arange(dim), ends, np.arange(dim))] += block
        damping = np.kron(np.eye(dim), _DAMPING * columns @ columns.T)
        return np.asarray(curvature.reshape(dim * dim, -1) + damping) / count


def _gram_beside(changes: Singles, terms: Singles) -> Singles:
    """The sums of products of the changes, less what the terms can absorb of them."""
    rest = changes - least_squares(terms[None], changes[None])[0] @ terms
    return np.asarray(rest @ rest.T)
