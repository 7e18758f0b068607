"""The regressions that propose the default's next column, from the columns' normal scores."""

import numpy as np

from nnklcpp._models.regression import Regression, TermBasis, curves_of, evidence
from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.selection.search import Labelled

# The ridge penalty is this times log(columns) / rows, which sizes the largest chance correlation.
_PENALTY = 20.0
# Classes differ in mean more often than in spread, so a square's gain counts for less.
_SQUARE_WEIGHT = 0.5
# A square with no more than this left of its own belongs to a column of two values.
_LEAST_DEVIATION = 1e-6
_CURVE_PRICE = 4.0  # in squared z-scores: lines are the more common
_MAX_PAIRED = 1e10  # rows times columns squared, up to which all products of two are tried
_MAX_PARTNERS = 20  # chosen columns that enter products and curves


class RidgeModel:
    """Ridge regression of the classes on each column and its square, so that spreads count too.

    An infinite penalty would rank terms one by one, like the t-score; none would be stepwise
    discriminant analysis. A choice costs one Cholesky step.
    """

    def __init__(self, rows: Floats, data: Labelled) -> None:
        self._terms = np.hstack([rows, rows])
        squares = self._terms[:, rows.shape[1] :]
        # z (z - skew) - 1 is what a constant and z itself leave of the square.
        squares -= np.einsum("ij,ij,ij->j", rows, rows, rows) / len(rows)
        squares *= rows
        squares -= squares.mean(axis=0)
        deviations = np.sqrt(np.einsum("ij,ij->j", squares, squares) / len(rows))
        squares /= np.where(deviations > _LEAST_DEVIATION, deviations, np.inf)
        means = np.array([own.mean(axis=0) for own in data.by_class(self._terms)])
        self._covariances = np.sqrt(data.sizes / len(rows))[:, None] * means
        penalty = _PENALTY * np.log(1 + rows.shape[1]) / len(rows)
        self._variances = np.full(means.shape[1], 1 + penalty)
        self._factor = np.empty((0, means.shape[1]))

    def gains(self) -> Floats:
        """What each column would add to the fit; meaningless for those that are in it."""
        linear, square = np.split((self._covariances**2).sum(axis=0) / self._variances, 2)
        return linear + _SQUARE_WEIGHT * square

    def add(self, column: int) -> float:
        """Take a column in. The information that the fit shows is not known, and given as -inf."""
        terms = self._terms
        for term in (column, terms.shape[1] // 2 + column):
            root, products = np.sqrt(self._variances[term]), terms[:, term] @ terms / len(terms)
            loadings = (products - self._factor[:, term] @ self._factor) / root
            self._covariances -= np.outer(self._covariances[:, term] / root, loadings)
            self._variances -= loadings**2
            self._factor = np.vstack([self._factor, loadings])
        return -np.inf


class CurveModel:
    """Regression of a continuous target on curves of the chosen columns and their products."""

    def __init__(self, rows: Floats, target: Floats) -> None:
        self._columns, self._target = rows.T.astype(np.float32), target
        self._fit, self._chosen = Regression(np.ones(len(rows))), list[int]()
        self._unexplained = np.full(rows.shape[1], float(len(rows)))  # of each column's squares

    def gains(self) -> Floats:
        """Each column's best squared z-score with the residuals, less a price for the choice."""
        columns, residuals = self._columns, self._target - self._fit.fitted(self._target)
        residuals = (residuals / (residuals.std() + 1e-12)).astype(np.float32)
        floor = 0.05 * len(residuals)  # a ridge, so that near copies do not win by their noise
        gains = np.square(columns @ residuals) / (self._unexplained + floor)
        sizes = np.abs(residuals) - np.abs(residuals).mean()
        gains = np.maximum(gains, evidence(sizes, columns) - _CURVE_PRICE)
        for order in range(1, 6):
            curves = np.cos(np.float32(np.pi * order) * (columns.clip(-2.5, 2.5) / 5 + 0.5))
            curves -= curves.mean(axis=1, keepdims=True)
            gains = np.maximum(gains, evidence(residuals, curves) - _CURVE_PRICE)
        # A product of two columns can matter where neither does alone.
        everyone = list(range(len(columns))) if len(columns) * columns.size <= _MAX_PAIRED else []
        for partners in filter(None, (self._chosen[:_MAX_PARTNERS], everyone)):
            scores = evidence(columns[partners] * residuals, columns).max(axis=0)
            gains = np.maximum(gains, scores - 2 * np.log(len(partners)) - _CURVE_PRICE)
        return gains

    def add(self, column: int) -> float:
        """Take a column in, and give the information that the fit shows at least."""
        self._chosen.append(column)
        known, linear = len(self._fit.terms), self._columns[self._chosen[:_MAX_PARTNERS]]
        self._fit = self._fit.including(self._columns[[column]])
        if len(self._chosen) <= _MAX_PARTNERS:
            basis = TermBasis(linear, np.vstack([curves_of(each) for each in linear]))
            self._fit = self._fit.grown(basis, self._target)
        added = self._fit.terms[known:].astype(np.float32)
        self._unexplained -= np.square(self._columns @ added.T).sum(axis=1)
        residuals = self._target - self._fit.fitted(self._target)
        spare = len(residuals) - self._fit.size
        return float(-np.log(residuals @ residuals / spare + 1e-12) / 2) if spare > 0 else -np.inf
