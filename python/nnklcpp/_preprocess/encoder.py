"""What preparation fitted, as a function of rows that it has not seen."""

from dataclasses import dataclass, field

import numpy as np

from nnklcpp._preprocess.cells import place_in_cells
from nnklcpp._preprocess.filling import Copula
from nnklcpp._preprocess.mixed import Slices, missing_patterns
from nnklcpp._preprocess.projection import Projection
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._tables.tables import Table

_COPULA_ROWS = 5000  # of each part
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
    points
        The fitted points, in one or more parts, from whose law missing values are filled.
    cells
        Those of each numeric column with ties.
    slices
        Those of each category column. A last one may be for the pattern of missing values.
    in_pattern
        The columns that make up that pattern.
    projection
        What comes before all of this, if anything.
    """

    columns: Indices
    shift: Floats
    scale: Floats
    points: list[Floats] = field(default_factory=list)
    cells: dict[int, Floats] = field(default_factory=dict)
    slices: dict[int, Slices] = field(default_factory=dict)
    in_pattern: list[int] = field(default_factory=list)
    projection: Projection | None = None

    def encode(self, table: Table, rng: Seed = None) -> Floats:
        """A point for each row of a table whose columns have the fitted order and kinds.

        Levels are matched by label, and a new one may lie anywhere. With `rng`, ties are spread and
        missing values drawn, as those of the fitted rows were. Without, each takes the middle of
        its law, and a point depends on its own row alone.
        """
        if self.projection is not None:
            [table] = self.projection.apply([table])
        generator = None if rng is None else make_generator(rng)

        def uniform() -> Floats:
            count = len(table.rows)
            return np.full(count, 0.5) if generator is None else generator.random(count)

        points = self.rescaled(table)
        missing = np.isnan(points)
        for at, cells in self.cells.items():
            points[:, at] = place_in_cells(points[:, at], cells, uniform())
        for at, column in enumerate(self.columns.tolist()):
            if at in self.slices:
                level_of = self.slices[at].find(table.levels[column])
                codes = points[:, at].astype(np.int64)
                points[:, at] = self.slices[at].place(level_of[codes], uniform())
        if missing.any():
            self._copula.fill(points, generator)
        if not self.in_pattern:
            return points
        labels, pattern_of = missing_patterns(missing[:, self.in_pattern])
        slices = self.slices[len(self.columns)]
        return np.column_stack([points, slices.place(slices.find(labels)[pattern_of], uniform())])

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

    @lazy
    def _copula(self) -> Copula:
        some = [own[:: 1 + len(own) // _COPULA_ROWS, : len(self.columns)] for own in self.points]
        return Copula.fit(np.concatenate(some))
