"""What an estimator sees of one table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.summary import Kept, Summary
from nnklcpp._tables.tables import normalised
from nnklcpp._tables.weights import effective_size


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct weighted points. A copy of a row is a weight, and so is the user's weight.

    Attributes
    ----------
    points
        Shaped (n, D). They may be the user's memory: never write to them.
    weights
        How much each point counts in the law, with mean 1. None if all count alike.
    units
        For each point, a number that it shares with the same record in other samples. Points of
        one unit fold, permute and are left out together. None if no record is shared or copied.
    inverse
        For each of the table's rows, its point; atom `a` follows those, at `len(points) + a`.
        None if the rows are the points.
    summary
        Unweighted facts about the points, which a recurring sample works out only once.
    """

    points: Floats
    weights: Floats | None
    units: Indices | None
    inverse: Indices | None
    summary: Summary

    @property
    def size(self) -> float:
        """How many equal points would tell as much."""
        return len(self.points) if self.weights is None else effective_size(self.weights)

    @property
    def masses(self) -> Floats:
        """Each point's probability."""
        count = len(self.points)
        return np.full(count, 1 / count) if self.weights is None else self.weights / count

    def mean(self, values: Floats) -> float:
        """The weighted mean of a value at each point."""
        total = values.sum() if self.weights is None else values @ self.weights
        return float(total) / len(values)

    def duplicates(self, other: "Sample") -> Indices | None:
        """For each point, the point of `other` that is the same record, or -1; None if none is.

        Such a pair is at distance zero: leave it out of a search.
        """
        if self.units is None or other.units is None:
            return None
        point_of = np.full(max(self.units.max(), other.units.max()) + 1, -1)
        point_of[other.units] = np.arange(len(other.units))
        duplicates = point_of[self.units]
        return duplicates if duplicates.max() >= 0 else None

    def once(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """What `make` gives, such as an index or a model, kept for the sample's next comparison."""
        return self.summary.once((key, self.weights is None), make)

    def select(self, points: Indices, columns: list[int]) -> "Sample":
        """Some points and columns, as a sample of their own."""
        chosen = self.points[points[:, None], columns]
        weights = None if self.weights is None else normalised(self.weights[points])
        units = None if self.units is None else self.units[points]
        return Sample(chosen, weights, units, None, Summary(chosen))
