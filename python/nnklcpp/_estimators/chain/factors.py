"""The factors of some points in each sample.

Levels are numbered through all factors: the first factor's, then the second's, and so on. One
count then serves them all, which matters since a table is tallied anew in each of its strata.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table, normalised

_DENSE_CODES = 16  # Up to so many possible codes a row, counting them is quicker than sorting.


class MixedRows(NamedTuple):
    """Some of a sample's points, with the values that they had in its table."""

    points: Indices
    levels: Indices  # (factors, points)
    numbers: Floats  # (points, numeric columns), with NaN where missing
    weights: Floats | None
    units: Indices | None

    def subset(self, chosen: Indices) -> "MixedRows":
        return MixedRows(
            self.points[chosen],
            self.levels.take(chosen, axis=1),
            self.numbers.take(chosen, axis=0),
            None if self.weights is None else normalised(self.weights[chosen]),
            None if self.units is None else self.units[chosen],
        )


class Factors(NamedTuple):
    """Those that vary, with only the levels that occur."""

    samples: list[MixedRows]
    columns: list[int]  # each factor's, in the tables
    factor_of: Indices  # for each level
    starts: Indices  # each factor's first level, and then the number of all levels
    counts: Indices  # of points, shaped (samples, levels)

    @property
    def points(self) -> list[Indices]:
        return [sample.points for sample in self.samples]

    def subset(self, chosen: list[Indices]) -> "Factors":
        """Among some points of each sample."""
        samples = list(map(MixedRows.subset, self.samples, chosen))
        return _tallied(samples, self.columns, self.factor_of)

    def effective_counts(self) -> Floats:
        """How many points of equal weight would tell as much as each of `counts`."""
        sizes = self.counts.astype(np.float64)
        for at, sample in enumerate(self.samples):
            if sample.weights is not None:
                levels = sample.levels.ravel()
                weights = np.tile(sample.weights, len(self.columns))
                sums = np.bincount(levels, weights, len(self.factor_of))
                squares = np.bincount(levels, weights * weights, len(self.factor_of))
                sizes[at] = sums**2 / np.maximum(squares, 1e-300)
        return sizes

    def joint(self, factors: list[int]) -> list[Indices]:
        """For each sample's points, their combination of levels, numbered from 0 without a gap."""
        joint = [sample.levels[factors[0]] - self.starts[factors[0]] for sample in self.samples]
        for factor in factors[1:]:
            start, end = self.starts[factor : factor + 2].tolist()
            pairs = zip(joint, self.samples, strict=True)
            joint = _renumbered([old * (end - start) + s.levels[factor] for old, s in pairs])
        return joint


def find_factors(prepared: Prepared, numeric: list[int]) -> Factors:
    """Among all points. `numeric` are the tables' columns of numbers."""
    first = prepared.tables[0]
    left = set(prepared.columns.tolist())
    columns = [j for j in sorted((*first.levels, *first.stand_ins)) if j in left]
    n_levels = [len(first.levels[j]) if j in first.levels else 2 for j in columns]
    factor_of = np.arange(len(columns)).repeat(n_levels)
    starts = dict(zip(columns, factor_of.searchsorted(range(len(columns))).tolist(), strict=True))
    pairs = zip(prepared.tables, prepared.samples, strict=True)
    samples = [_read_points(table, sample, starts, numeric) for table, sample in pairs]
    return _tallied(samples, columns, factor_of)


def _read_points(
    table: Table, sample: Sample, starts: dict[int, int], numeric: list[int]
) -> MixedRows:
    """`starts` has the first level of each factor's column."""
    if sample.inverse is None:
        rows = table.rows
        units = None if table.dependence is None else table.dependence.units
    else:
        rows = table.rows.take(sample.first_rows, axis=0)
        units = sample.units
    numbers = rows.take(numeric, axis=1)
    levels = np.empty((len(starts), len(rows)), dtype=np.int64)
    for factor, (column, start) in enumerate(starts.items()):
        codes = rows[:, column]
        if column not in table.levels:
            codes = codes == table.stand_ins.get(column, np.nan)
            numbers[codes, numeric.index(column)] = np.nan
        levels[factor] = start + codes
    return MixedRows(np.arange(len(rows)), levels, numbers, sample.weights, units)


def _tallied(samples: list[MixedRows], columns: list[int], factor_of: Indices) -> Factors:
    """Count the levels. Drop those that do not occur, and the factors that are left with one."""
    counts = np.array([np.bincount(s.levels.ravel(), minlength=len(factor_of)) for s in samples])
    occurs = counts.any(axis=0)
    varies = np.bincount(factor_of[occurs], minlength=len(columns)) > 1
    is_kept = occurs & varies[factor_of]
    if not is_kept.all():
        new_level = is_kept.cumsum() - 1
        samples = [s._replace(levels=new_level.take(s.levels[varies])) for s in samples]
        columns = [columns[factor] for factor in np.flatnonzero(varies)]
        factor_of = (varies.cumsum() - 1)[factor_of[is_kept]]
        counts = counts[:, is_kept]
    starts = factor_of.searchsorted(np.arange(len(columns) + 1))
    return Factors(samples, columns, factor_of, starts, counts)


def _renumbered(codes: list[Indices]) -> list[Indices]:
    """Each sample's codes, which are not negative, as ranks among those that occur."""
    pooled = np.concatenate(codes)
    if pooled.max() > _DENSE_CODES * len(pooled):
        distinct = np.unique(pooled)
        return [distinct.searchsorted(own) for own in codes]
    rank = (np.bincount(pooled) > 0).cumsum() - 1
    return [rank[own] for own in codes]
