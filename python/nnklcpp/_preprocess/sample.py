"""What an estimator sees of one table."""

from dataclasses import dataclass

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.summary import Summary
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
