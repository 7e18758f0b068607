"""The default's model: greedy ridge regression of the classes on columns and their squares."""

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.selection.criterion import Labelled

# Classes differ in mean more often than in spread, so a square's gain counts for less.
_SQUARE_WEIGHT = 0.5
# A square with no more than this left of its own belongs to a column of two values.
_LEAST_DEVIATION = 1e-6


class GreedyRidge:
    """What each standardised term would add to the fit, updated by one Cholesky step a choice.

    An infinite penalty ranks terms one by one, like the t-score; none is stepwise discriminant
    analysis.
    """

    def __init__(self, rows: Floats, data: Labelled, penalty: float) -> None:
        self._rows = rows
        means = np.array([rows[at].mean(axis=0) for at in data.classes])
        self._covariances = np.sqrt(data.sizes / len(rows))[:, None] * means
        self._variances = np.full(rows.shape[1], 1 + penalty)
        self._factor = np.empty((0, rows.shape[1]))

    def gains(self) -> Floats:
        """Meaningless for the terms that were added."""
        return (self._covariances**2).sum(axis=0) / self._variances

    def add(self, term: int) -> None:
        rows, root = self._rows, np.sqrt(self._variances[term])
        loadings = (rows[:, term] @ rows / len(rows) - self._factor[:, term] @ self._factor) / root
        self._covariances -= np.outer(self._covariances[:, term] / root, loadings)
        self._variances -= loadings**2
        self._factor = np.vstack([self._factor, loadings])


class QuadraticModel:
    """Each standardised column enters with its square, so that spreads count too."""

    def __init__(self, rows: Floats, data: Labelled, penalty: float) -> None:
        self._width = rows.shape[1]
        terms = np.hstack([rows, rows])
        squares = terms[:, self._width :]
        # z (z - skew) - 1 is what a constant and z itself leave of the square.
        squares -= np.einsum("ij,ij,ij->j", rows, rows, rows) / len(rows)
        squares *= rows
        squares -= squares.mean(axis=0)
        deviations = np.sqrt(np.einsum("ij,ij->j", squares, squares) / len(rows))
        squares /= np.where(deviations > _LEAST_DEVIATION, deviations, np.inf)
        self._ridge = GreedyRidge(terms, data, penalty)

    def gains(self) -> Floats:
        linear, square = np.split(self._ridge.gains(), 2)
        return linear + _SQUARE_WEIGHT * square

    def add(self, column: int) -> None:
        self._ridge.add(column)
        self._ridge.add(self._width + column)
