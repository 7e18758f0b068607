"""Prepared samples, and the way back from them to the user's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._preprocess.records import Grouping, Records
from nnklcpp._preprocess.sample import Sample
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table


@dataclass(frozen=True, eq=False)
class Prepared:
    """Samples that are ready for an estimator.

    Attributes
    ----------
    tables
        The validated input.
    samples
        What estimators see of each table.
    columns
        The input columns that are left. There may be none, and then every divergence is 0.
        Missing values that were kept add one more, which is numbered after the input's.
    scale
        The power of two that each of `columns` was multiplied by.
    diagnostics
        What was done, in plain Python values.
    grouping
        The records behind the prepared rows, or None when no rows were identical.
    atoms
        The atoms' prepared coordinates, one row each.
    """

    tables: list[Table]
    samples: list[Sample]
    columns: Indices
    scale: Floats
    diagnostics: dict[str, Any]
    grouping: Grouping | None
    atoms: Floats

    @property
    def arrays(self) -> list[Floats]:
        """Each sample's points."""
        return [sample.points for sample in self.samples]

    @property
    def log_jacobian(self) -> float:
        """What rescaling added to the entropy."""
        return float(np.log(self.scale).sum())

    @property
    def width(self) -> int:
        """How many columns `columns` is a choice of."""
        return max(self.tables[0].rows.shape[1], int(self.columns.max(initial=0)) + 1)

    def records(self, sample: int) -> Records:
        """A sample's counts, atoms and groups of copies, also when it has no ties."""
        if self.grouping is not None:
            return self.grouping.samples[sample]
        rows = np.arange(len(self.arrays[sample]))
        first_id = sum(map(len, self.arrays[:sample]))
        return Records(first_id + rows, np.ones_like(rows), rows[:0], rows)

    def twins(self, sample: int, other: int) -> Indices | None:
        """For each row of `sample`, the row of `other` that is the same record, or -1.

        None stands for no twins at all. Twins are at distance zero: leave them out of a search.
        """
        return self.samples[sample].twins(self.samples[other])

    def units(self) -> list[Indices]:
        """For each row of each table, a number that it shares with its copies and twins.

        An atom's rows are separate observations, which pair off only between nested samples.
        """
        ends = np.cumsum([len(table.rows) for table in self.tables])
        if self.grouping is None:
            return np.split(np.arange(ends[-1]), ends[:-1])
        grouping, units = self.grouping, []
        counts = np.array([records.atom_counts for records in grouping.samples])
        sizes = counts.max(axis=0) if grouping.nested else counts.sum(axis=0)
        first = len(grouping.source) + np.cumsum(sizes) - sizes
        for records in grouping.samples:
            own = np.append(records.ids, grouping.atoms)[records.position]
            for atom, count in enumerate(records.atom_counts):
                own[records.position == len(records.ids) + atom] = first[atom] + np.arange(count)
            units.append(own)
            first = first + (0 if grouping.nested else records.atom_counts)
        return np.split(np.unique(np.concatenate(units), return_inverse=True)[1], ends[:-1])

    def points(self, sample: int = 0) -> Floats:
        """A sample's prepared rows followed by the atoms: all that its user's rows map to."""
        rows = self.arrays[sample]
        return np.vstack([rows, self.atoms]) if len(self.atoms) else rows

    def expand(self, values: Floats, sample: int = 0) -> Floats:
        """Turn one entry per row of `points(sample)` into one per user's row; NaN if omitted."""
        if self.grouping is not None:
            values = values[self.records(sample).position]
        return self.tables[sample].expand(values)

    def pointwise(self, terms: Floats, sample: int = 0, other: int = 1) -> Floats:
        """Turn log density ratios between prepared samples into those between the user's samples.

        `terms` estimate log(p_sample / p_other) at the prepared rows of `sample`. The result has
        one term per user's row, and its nanmean estimates the KL divergence.
        """
        if self.grouping is not None:
            own, others = self.log_weight(sample), self.log_weight(other)
            terms = np.append(terms + (own - others), self._atom_terms(sample, other))
        return self.expand(terms, sample)

    def log_weight(self, sample: int) -> float:
        """The log of a sample's probability outside the atoms."""
        records = self.records(sample)
        return float(np.log(records.counts.sum() / len(records.position)))

    def _atom_terms(self, sample: int, other: int) -> Floats:
        """Log ratios of the atoms' probabilities, seen from a row that is not counted itself.

        The digamma of a count plus one is a nearly unbiased log of its mean, and is finite at 0.
        """
        if self.grouping is None or not len(self.atoms):
            return np.empty(0)
        from scipy.special import digamma

        x, y = self.records(sample), self.records(other)
        n, m = float(len(x.position)), float(len(y.position))
        x_counts, y_counts = np.maximum(x.atom_counts, 1), y.atom_counts
        if self.grouping.nested:  # rows that have a twin leave it out as well
            y_counts = y_counts - np.minimum(y_counts / x_counts, 1)
            m = m - min(m / n, 1)
        return digamma(x_counts) - digamma(y_counts + 1) + np.log(m / (n - 1))
