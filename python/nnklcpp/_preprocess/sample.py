"""What an estimator sees of one table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._preprocess.records import first_places
from nnklcpp._preprocess.units import if_enough_units, left_out_together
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
    records
        For each point, a number that it shares with the same record in other samples. None if no
        record is shared or copied.
    inverse
        For each of the table's rows, its point; atom `a` follows those, at `len(points) + a`.
        None if the rows are the points.
    summary
        Unweighted facts about the points, which a recurring sample works out only once.
    units
        For each point, its unit of dependence, numbered across the samples. None if the points are
        independent.
    """

    points: Floats
    weights: Floats | None
    records: Indices | None
    inverse: Indices | None
    summary: Summary
    units: Indices | None = None

    @property
    def size(self) -> float:
        """How many equal points would tell as much."""
        return len(self.points) if self.weights is None else effective_size(self.weights)

    @property
    def masses(self) -> Floats:
        """Each point's probability."""
        count = len(self.points)
        return np.full(count, 1 / count) if self.weights is None else self.weights / count

    @property
    def first_rows(self) -> Indices:
        """For each point, the first of the table's rows that it stands for."""
        if self.inverse is None:
            return np.arange(len(self.points))
        return first_places(self.inverse)[: len(self.points)]

    def mean(self, values: Floats) -> float:
        """The weighted mean of a value at each point."""
        total = values.sum() if self.weights is None else values @ self.weights
        return float(total) / len(values)

    def duplicates(self, other: "Sample") -> Indices | None:
        """For each point, the point of `other` that is the same record, or -1; None if none is.

        Such a pair is at distance zero: leave it out of a search.
        """
        if self.records is None or other.records is None:
            return None
        point_of = np.full(max(self.records.max(), other.records.max()) + 1, -1)
        point_of[other.records] = np.arange(len(other.records))
        duplicates = point_of[self.records]
        return duplicates if duplicates.max() >= 0 else None

    def once(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """What `make` gives, such as an index or a model, kept for the sample's next comparison."""
        return self.summary.once((key, self.weights is None), make)

    def select(self, points: Indices, columns: list[int]) -> "Sample":
        """Some points and columns, as a sample of their own."""
        chosen = self.points.take(points, axis=0).take(columns, axis=1)
        weights = None if self.weights is None else normalised(self.weights[points])
        records = None if self.records is None else self.records[points]
        return Sample(chosen, weights, records, None, Summary(chosen), self.units_at(points))

    def units_at(self, points: Indices) -> Indices | None:
        """The `units` of some points."""
        return None if self.units is None else if_enough_units(self.units[points])

    def with_units(self, row_units: Indices | None) -> "Sample":
        """The same with a unit for each of the table's rows. A point takes its first row's."""
        if row_units is None or self.inverse is None:
            return replace(self, units=row_units)
        return replace(self, units=if_enough_units(row_units[self.first_rows]))


def fold_keys(samples: list[Sample]) -> list[Indices] | None:
    """For each point a number that it shares with all that must be in its fold, if any must."""
    units = [sample.units for sample in samples]
    records = [sample.records for sample in samples]
    if any(known is not None for known in units):
        return left_out_together(units, records, [len(sample.points) for sample in samples])
    return None if records[0] is None else [np.asarray(known) for known in records]
