"""What preparation fitted, as a function of rows that it has not seen."""

from dataclasses import dataclass, field

import numpy as np

from nnklcpp._preprocess.cells import place_in_cells
from nnklcpp._preprocess.filling import Copula
from nnklcpp._preprocess.mixed import Slices, missing_patterns
from nnklcpp._preprocess.projection import Projection
from nnklcpp._runtime.archive import require, require_shape
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import Table

_FARTHEST = 1e100  # beyond all fitted rows, and with a square that does not overflow


@dataclass(frozen=True, eq=False)
class Encoder:
    """The map from validated rows to the space of `Sample.points`.

    Attributes
    ----------
    columns
        The input columns that are left. The other fields count columns among these.
    shift, scale
        A number becomes `(value - shift) * scale`.
    cells
        Those of each numeric column with ties.
    slices
        Those of each category column. A last one may be for the pattern of missing values.
    in_pattern
        The columns that make up that pattern.
    projection
        What comes before all of this, if anything.
    copula
        From which missing values are filled. Only an encoder that is kept is given one.
    """

    columns: Indices
    shift: Floats
    scale: Floats
    cells: dict[int, Floats] = field(default_factory=dict)
    slices: dict[int, Slices] = field(default_factory=dict)
    in_pattern: list[int] = field(default_factory=list)
    projection: Projection | None = None
    copula: Copula | None = None

    def check(self) -> None:
        width = len(self.columns)
        require((self.columns >= 0).all(), "a column is negative")
        require_shape(self.shift, (width,), "shift")
        require_shape(self.scale, (width,), "scale")
        for slices in self.slices.values():
            require_shape(slices.start, (len(slices.labels),), "the slices' starts")
            require_shape(slices.width, (len(slices.labels),), "the slices' widths")
        if self.copula is not None:
            require_shape(self.copula.ordered, (None, width), "the copula's quantiles")
            require_shape(self.copula.precision, (width, width), "the copula's precision")

    def encode(self, table: Table) -> Floats:
        """A point for each row of a table whose columns have the fitted order and kinds.

        Levels are matched by label, and a new one lies in the middle. A tied value takes the middle
        of its cell and a missing one its conditional median, so a point depends on its row alone.
        """
        if self.projection is not None:
            [table] = self.projection.apply([table])
        middle = np.full(len(table.rows), 0.5)
        points = self.rescaled(table)
        missing = np.isnan(points)
        for at, cells in self.cells.items():
            points[:, at] = place_in_cells(points[:, at], cells, middle)
        for at, column in enumerate(self.columns.tolist()):
            if at in self.slices:
                level_of = self.slices[at].find(table.levels[column])
                codes = points[:, at].astype(np.int64)
                points[:, at] = self.slices[at].place(level_of[codes], middle)
        if missing.any():
            assert self.copula is not None
            self.copula.fill(points)
        if not self.in_pattern:
            return points
        labels, pattern_of = missing_patterns(missing[:, self.in_pattern])
        slices = self.slices[len(self.columns)]
        return np.column_stack([points, slices.place(slices.find(labels)[pattern_of], middle)])

    def rescaled(self, table: Table) -> Floats:
        """The columns that are left: rescaled numbers or NaN, and the codes of categories."""
        with np.errstate(over="ignore"):
            rows = (table.rows.take(self.columns, axis=1) - self.shift) * self.scale
        rows.clip(-_FARTHEST, _FARTHEST, out=rows)
        for at, column in enumerate(self.columns.tolist()):
            if column in table.levels:
                rows[:, at] = table.rows[:, column]
            elif column in table.stand_ins:
                rows[table.is_missing(column), at] = np.nan
        return rows
