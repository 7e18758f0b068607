"""Greedy ridge regression of the class indicators on standardised columns."""

import numpy as np

from nnklcpp._selection.criterion import Labelled
from nnklcpp._types import Floats


class GreedyRidge:
    """What each column would add to the fit, kept up to date by one Cholesky step a choice.

    An infinite penalty ranks columns one by one, like the t-score; none is stepwise discriminant
    analysis.
    """

    def __init__(self, rows: Floats, data: Labelled, penalty: float) -> None:
        self._rows = rows
        means = np.array([rows[at].mean(axis=0) for at in data.classes])
        self._covariances = np.sqrt(data.sizes / len(rows))[:, None] * means
        self._variances = np.full(rows.shape[1], 1 + penalty)
        self._factor = np.empty((0, rows.shape[1]))

    def gains(self) -> Floats:
        """Meaningless for the columns that were added."""
        return (self._covariances**2).sum(axis=0) / self._variances

    def add(self, column: int) -> None:
        rows, root = self._rows, np.sqrt(self._variances[column])
        loadings = (
            rows[:, column] @ rows / len(rows) - self._factor[:, column] @ self._factor
        ) / root
        self._covariances -= np.outer(self._covariances[:, column] / root, loadings)
        self._variances -= loadings**2
        self._factor = np.vstack([self._factor, loadings])
