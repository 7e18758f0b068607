"""Two samples as one matrix, in the form that the search works on."""

from dataclasses import dataclass, field, replace

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.rules import Rule
from nnklcpp._subgroups.subgroup import Heading
from nnklcpp._tables.tables import Table

_MAX_COPIES = 10  # more identical rows than this are a frequent row, such as a default one
# Twins in a smaller share of the rows hardly add variance, and may be a fault's own doing: rows
# that lose a column often become equal.
_LEAST_COPIED = 0.2


@dataclass(frozen=True, eq=False)
class StackedRows:
    """The rows of x and then those of y.

    Attributes
    ----------
    rows
        Column-major, with NaN for a missing value.
    masses
        How many observations each row is worth as evidence.
    grains
        The mass of one observation in each row, where users' weights make it differ from 1.
    units
        Rows with the same number may depend on each other. None if all are independent.
    hidden
        For some columns, the rows whose value is disregarded, since its change is known already.
    """

    rows: Floats
    x_count: int
    headings: list[Heading]
    masses: Floats
    grains: Floats | None = None
    units: Indices | None = None
    hidden: dict[int, Mask] = field(default_factory=dict)

    @property
    def is_category(self) -> Mask:
        return np.array([heading.labels is not None for heading in self.headings])

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(self.x_count), slice(self.x_count, None)

    @property
    def counts(self) -> Floats | None:
        """How many observations each row holds, unless each holds one."""
        return None if self.grains is not None or (self.masses == 1).all() else self.masses

    def values(self, column: int) -> Floats:
        return self.rows[:, column]

    def visible(self, *columns: int) -> Mask:
        """The rows in which none of these columns is hidden."""
        is_visible = np.ones(len(self.rows), bool)
        for column in self.hidden.keys() & columns:
            is_visible &= ~self.hidden[column]
        return is_visible

    def known(self, *columns: int) -> Mask:
        """The rows in which none of these columns is hidden or missing."""
        is_known = self.visible(*columns)
        for column in columns:
            is_known &= ~np.isnan(self.values(column))
        return is_known

    def inside(self, rule: Rule) -> Mask:
        """The rows that meet a rule by values which are not hidden."""
        return rule.holds(self.rows) & self.visible(*rule.columns)

    def tally(self, classes: np.ndarray, class_count: int, among: Mask | None = None) -> Floats:
        """The mass in each class, for x and for y. Negative classes are left out."""
        tallies = []
        for side in self.sides:
            chosen = slice(None) if among is None else np.flatnonzero(among[side])
            shifted = np.add(classes[side][chosen], 1, dtype=np.int64, casting="unsafe")
            tallies.append(np.bincount(shifted, self.masses[side][chosen], class_count + 1)[1:])
        return np.array(tallies, float)

    def hiding(self, column: int, rows: Mask) -> "StackedRows":
        return replace(self, hidden={**self.hidden, column: rows | ~self.visible(column)})

    def thinned(self, strata: np.ndarray, factors: Floats) -> "StackedRows":
        """With the masses in each stratum scaled by a factor for x, and one for y."""
        scales = [factor[strata[side]] for factor, side in zip(factors, self.sides, strict=True)]
        return replace(self, masses=self.masses * np.concatenate(scales))


def stack_tables(tables: list[Table]) -> StackedRows:
    """From two samples as `read_samples` gives them."""
    x, y = tables
    rows = np.empty((len(x.rows) + len(y.rows), x.rows.shape[1]), order="F")
    headings = []
    for j, name in enumerate(x.column_names):
        rows[:, j] = np.concatenate([table.column(j).values for table in tables])
        labels = x.levels.get(j)
        if labels is not None and None in labels:
            rows[rows[:, j] == labels.index(None), j] = np.nan
        position = None if x.input_columns is None else x.input_columns[j]
        headings.append(Heading(name, labels, x.times.get(j) or y.times.get(j), position))

    masses = [_masses(table) for table in tables]
    grains = None
    if any(table.weights is not None and table.counts is None for table in tables):
        sizes = zip(masses, tables, strict=True)
        grains = np.concatenate([m if t.counts is None else np.ones(len(m)) for m, t in sizes])
    return StackedRows(rows, len(x.rows), headings, np.concatenate(masses), grains, _units(tables))


def _masses(table: Table) -> Floats:
    if table.counts is not None:
        return table.counts.astype(np.float64)
    # A subgroup that seems empty may lack a few heavy rows by chance. So a weight is counted in
    # units of a typical heavy one, which is more cautious than Kish's effective size.
    weights = table.row_weights
    return weights / np.average(weights, weights=weights**2)


def _units(tables: list[Table]) -> Indices | None:
    """Each row's group or run, numbered within its sample; or else the record that it copies."""
    known = [table.dependence for table in tables if table.dependence is not None]
    if not known:
        return _records(tables)
    # A short sample may hide the memory that the other one shows.
    first = known[0]
    run = 1 if first.blocks is None else len(first.units) // (first.units.max() + 1)
    units = [
        np.arange(len(table.rows)) // run if table.dependence is None else table.dependence.units
        for table in tables
    ]
    return np.concatenate([np.unique(numbers, return_inverse=True)[1] for numbers in units])


def _records(tables: list[Table]) -> Indices | None:
    """A number that copies of one record share, if a sample has more twins than chance gives.

    Chance is measured by the twins that lie in different samples.
    """
    if any(table.counts is not None for table in tables):
        return None
    hashes = np.concatenate([_core.hash_rows(table.rows) for table in tables])
    distinct, records = np.unique(hashes, return_inverse=True)
    sides = np.split(records, [len(tables[0].rows)])
    counts = np.array([np.bincount(side, minlength=len(distinct)) for side in sides], float)
    is_rare = counts.max(axis=0) <= _MAX_COPIES
    sizes = counts.sum(axis=1)
    counts *= is_rare
    with_twin = (counts * (counts > 1)).sum(axis=1) / sizes
    twins = (counts * (counts - 1)).sum(axis=1) / sizes  # of a row, on average
    by_chance = counts[0] @ counts[1] / sizes[::-1]
    if not (
        (with_twin > _LEAST_COPIED + by_chance.clip(max=0.5)) & (twins > 1.5 * by_chance)
    ).any():
        return None
    return np.where(is_rare[records], records, len(distinct) + np.arange(len(records)))
