"""Prepared samples, and the way back from them to the user's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._preprocess.encoder import Encoder
from nnklcpp._preprocess.records import turns_within
from nnklcpp._preprocess.sample import Sample
from nnklcpp._preprocess.screen import split_like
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
    encoder
        The map from further rows to points.
    diagnostics
        What was done, in plain Python values.
    atoms
        The atoms' prepared coordinates, one row each. All samples list the same atoms.
    nested
        Whether one sample is a part of the other.
    cells
        For each row of each table, a number that it shares with the identical rows. None if there
        are none, or if many of them were read as copies.
    is_forced
        Whether identical rows were spread only because too few other rows were left. They then lie
        on no grid, and counting tells more than the points do.
    """

    tables: list[Table]
    samples: list[Sample]
    columns: Indices
    encoder: Encoder
    diagnostics: dict[str, Any]
    atoms: Floats
    nested: bool = False
    cells: list[Indices] | None = None
    is_forced: bool = False

    @property
    def arrays(self) -> list[Floats]:
        """Each sample's points."""
        return [sample.points for sample in self.samples]

    @property
    def is_plain(self) -> bool:
        """Whether the points are the rows: numeric, distinct, unweighted and independent."""
        return (
            len(self.columns) > 0
            and not self.tables[0].is_mixed
            and all(
                s.inverse is None and s.weights is None and s.units is None for s in self.samples
            )
        )

    @property
    def log_jacobian(self) -> float:
        """What rescaling added to the entropy."""
        return float(np.log(self.encoder.scale).sum())

    @property
    def width(self) -> int:
        """How many columns `columns` is a choice of."""
        return max(self.tables[0].rows.shape[1], int(self.columns.max(initial=0)) + 1)

    def atom_levels(self) -> list[Indices]:
        """For each row of each table, its atom counted from 1, or 0 if it is in none."""
        return [
            np.zeros(len(own.points), dtype=np.int64)
            if own.inverse is None
            else np.maximum(own.inverse - len(own.points) + 1, 0)
            for own in self.samples
        ]

    def records(self) -> list[Indices]:
        """For each row of each table, a number that it shares with its copies and duplicates.

        An atom's rows are separate observations, which pair off only between nested samples.
        """
        count = sum(len(table.rows) for table in self.tables)
        records = split_like(np.arange(count), self.tables)
        if self.samples[0].inverse is None:
            return records
        by_sample = zip(records, self.samples, self.atom_levels(), strict=True)
        for record_of, sample, levels in by_sample:
            in_atom = levels > 0
            atoms = levels[in_atom]
            record_of[~in_atom] = np.asarray(sample.records)[np.asarray(sample.inverse)[~in_atom]]
            within_atom = turns_within(atoms) if self.nested else record_of[in_atom]
            record_of[in_atom] = atoms * count + within_atom
        return split_like(np.unique(np.concatenate(records), return_inverse=True)[1], self.tables)

    def points(self, sample: int = 0) -> Floats:
        """A sample's prepared rows followed by the atoms: all that its user's rows map to."""
        rows = self.arrays[sample]
        return np.vstack([rows, self.atoms]) if len(self.atoms) else rows

    def expand(self, values: Floats, sample: int = 0) -> Floats:
        """Turn one entry per row of `points(sample)` into one per user's row; NaN if omitted."""
        inverse = self.samples[sample].inverse
        return self.tables[sample].expand(values if inverse is None else values[inverse])
