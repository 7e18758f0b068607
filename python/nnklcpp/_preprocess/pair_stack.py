"""Many small prepared pairs of one shape, which a method may estimate in one loop of the core."""

from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats, Mask, Pairs


class StackTerms(NamedTuple):
    """What `ClassEstimate` holds, for each pair: the terms are shaped (pairs, rows)."""

    terms: list[Floats]
    corrections: Floats


class PairStack(NamedTuple):
    """The pairs' points, and what their single calls would know of them.

    Attributes
    ----------
    weights
        Of x and of y: None, or shaped (pairs, rows) with mean 1 in each pair.
    is_continuous
        Which pairs are known to have had no ties to spread.
    """

    pairs: Pairs
    weights: tuple[Floats | None, Floats | None] = (None, None)
    is_continuous: Mask | bool = False

    @property
    def is_weighted(self) -> bool:
        return any(weights is not None for weights in self.weights)

    def row_weights(self, sample: int) -> Floats:
        """Those of x (0) or y (1), shaped (pairs, rows)."""
        weights = self.weights[sample]
        return (
            np.ones((len(self.pairs), len(self.pairs[0][sample]))) if weights is None else weights
        )

    def mean(self, sample: int, values: Floats) -> Floats:
        """Each pair's weighted mean of (pairs, rows) values."""
        return (values * self.row_weights(sample)).mean(axis=1)

    def means(self, values: list[Floats]) -> Floats:
        """The same of values at x's rows and at y's, shaped (2, pairs)."""
        return np.array([self.mean(sample, at_rows) for sample, at_rows in enumerate(values)])

    def sizes(self, sample: int) -> Floats:
        """Each pair's effective number of rows."""
        weights = self.row_weights(sample)
        return weights.sum(axis=1) ** 2 / np.square(weights).sum(axis=1)
