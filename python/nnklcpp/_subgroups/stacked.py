"""Two samples as one matrix, in the form that the search works on."""

from dataclasses import dataclass, field, replace

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.rules import Rule
from nnklcpp._subgroups.subgroup import Heading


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

    def inside(self, rule: Rule) -> Mask:
        """The rows that meet a rule by values which are not hidden."""
        return rule.holds(self.rows) & self.visible(*rule.columns)

    def tally(self, classes: np.ndarray, class_count: int, among: Mask | None = None) -> Floats:
        """The mass in each class, for x and for y. Negative classes are left out."""
        masses = self.masses if among is None else self.masses * among
        shifted = classes.astype(np.int64) + 1
        return np.array(
            [np.bincount(shifted[side], masses[side], class_count + 1)[1:] for side in self.sides]
        )

    def hiding(self, column: int, rows: Mask) -> "StackedRows":
        return replace(self, hidden={**self.hidden, column: rows | ~self.visible(column)})

    def thinned(self, strata: np.ndarray, factors: Floats) -> "StackedRows":
        """With the masses in each stratum scaled by a factor for x, and one for y."""
        scales = [factor[strata[side]] for factor, side in zip(factors, self.sides, strict=True)]
        return replace(self, masses=self.masses * np.concatenate(scales))
