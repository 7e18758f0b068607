"""A column's ranks, scores and density, and the weights of its rows."""

from dataclasses import dataclass

import numpy as np

from nnklcpp._estimators.information.rows import robust_standard
from nnklcpp._models.conditional import curves_of
from nnklcpp._models.maps import column_log_density
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.ranks import normal_scores

TEST_CURVES = 4


@dataclass(frozen=True, eq=False)
class RowMasses:
    """How many observations each row stands for, and its share of the distribution."""

    counts: Floats
    shares: Floats
    is_weighted: bool  # whether the shares say more than the counts do

    @classmethod
    def of(
        cls, n_rows: int, weights: Floats | None = None, counts: Floats | None = None
    ) -> "RowMasses":
        if counts is not None:
            return cls(counts, counts / counts.sum(), is_weighted=False)
        if weights is not None:
            return cls(np.ones(n_rows), weights / weights.sum(), is_weighted=True)
        return cls(np.ones(n_rows), np.full(n_rows, 1 / n_rows), is_weighted=False)

    @lazy
    def variances(self) -> Floats:
        """What each row adds to the variance of a mean, for each unit of its own."""
        return self.shares**2 / self.counts

    @lazy
    def size(self) -> float:
        """The effective number of observations."""
        return float(1 / self.variances.sum())

    def log_density(self, values: Floats) -> Floats:
        """Of a variable without ties, from its spacings."""
        return column_log_density(values, self.shares * len(values) if self.is_weighted else None)

    def standard_errors(self, terms: Floats) -> Floats:
        """Of the mean along the last axis. Two neighbours enter both their terms, hence the 2."""
        deviations = terms - (terms @ self.shares)[..., None]
        return np.asarray(np.sqrt(2 * deviations**2 @ self.variances))


@dataclass(frozen=True, eq=False)
class RankedColumn:
    """A column, with what is worked out once however many pairs it enters."""

    values: Floats
    masses: RowMasses
    is_category: bool = False

    @lazy
    def ranks(self) -> Indices:
        """Each row's place among the distinct values."""
        return np.unique(self.values, return_inverse=True)[1]

    @lazy
    def n_levels(self) -> int:
        return int(self.ranks.max()) + 1

    @lazy
    def distinct_share(self) -> float:
        """Distinct numbers for each observation; 0 for a category."""
        return 0.0 if self.is_category else self.n_levels / float(self.masses.counts.sum())

    @lazy
    def scores(self) -> Floats:
        """Normal scores, with mean 0 and variance 1."""
        scores = normal_scores(self.values, self.masses.shares)
        scores = scores - scores @ self.masses.shares
        return np.asarray(scores / np.sqrt(scores**2 @ self.masses.shares))

    @lazy
    def curves(self) -> Singles:
        """A few smooth functions of the scores, for score tests."""
        return curves_of(self.scores, TEST_CURVES)

    @lazy
    def standard(self) -> Floats:
        """The values in a unit and a range that are safe to square."""
        return robust_standard(self.values)

    @lazy
    def log_density(self) -> Floats:
        """Of the `standard` values."""
        return self.masses.log_density(self.standard)
