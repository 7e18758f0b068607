"""The state of a forward selection, which every method reads."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnklcpp._preprocess import prepare
from nnklcpp._preprocess.columns import dependent_columns, rows_outnumber_columns
from nnklcpp._preprocess.scaling import rescale
from nnklcpp._preprocess.screen import has_identical_rows
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

Choices = Iterator[tuple[int, float]]  # each next column, and its score

# A candidate gets the exact test when less than this share of its variance is left unexplained.
_SUSPECT_SHARE = 1e-6


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows sorted by class, each one's class number, and the classes' labels.

    The classes of a continuous `target` are bins of it.
    """

    table: Table
    codes: Indices
    names: list[Hashable]
    target: Floats | None = None

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.codes)

    def by_class(self, rows: Floats) -> list[Floats]:
        return np.split(rows, np.cumsum(self.sizes)[:-1])

    def take(self, rows: Indices) -> "Labelled":
        table = replace(self.table, rows=self.table.rows[rows], kept=None)
        target = None if self.target is None else self.target[rows]
        return Labelled(table, self.codes[rows], self.names, target)


class ForwardSearch:
    """The columns `chosen` so far, and those still `offered`. `advance` moves a progress bar."""

    def __init__(self, data: Labelled, settings: Settings, advance: Callable[[int], Any]) -> None:
        self.data, self.settings, self._advance, self._shown = data, settings, advance, 0
        self.chosen: list[int] = []
        self.offered = np.flatnonzero(~data.table.summary.is_constant)
        self.diagnostics: dict[str, Any] = {}
        [self._scaled], shift, scale = rescale([data.table], per_column=True)
        rows, self._shift = self._scaled.rows, shift * scale
        self._variances = np.concatenate([rows[:, at].var(axis=0) for at in row_blocks(rows.T)])
        self._unexplained = self._variances.copy()

    def add(self, column: int, *, drop_dependent: bool) -> None:
        """Choose a column. Eq. 34 would count linear functions of the chosen ones as dimensions."""
        self.chosen.append(column)
        table, spent = self._scaled, [column]
        if drop_dependent and rows_outnumber_columns([table.select([*self.chosen, 0])]):
            design = np.column_stack([np.ones(len(table.rows)), table.rows[:, self.chosen]])
            self._unexplained -= (np.linalg.qr(design)[0][:, -1] @ table.rows) ** 2 / len(design)
            is_suspect = self._unexplained < _SUSPECT_SHARE * self._variances
            for suspect in self.offered[is_suspect[self.offered]].tolist():
                both = [*self.chosen, suspect]
                if len(self.chosen) in dependent_columns([table.select(both)], self._shift[both]):
                    spent.append(suspect)
        self.offered = self.offered[~np.isin(self.offered, spent)]
        self.report(len(self.chosen))

    def best(self, values: Floats) -> int:
        """The offered column with the highest value."""
        return int(self.offered[values[self.offered].argmax()])

    def chunks(self, count: int, seconds_each: float, most: int) -> Iterator[slice]:
        """One step's work, in short pieces of no more than `most` items."""
        for chunk in chunks(count, self.settings.threads, seconds_each):
            for start in range(chunk.start, chunk.stop, most):
                yield slice(start, min(start + most, chunk.stop))
            self.report(len(self.chosen) + chunk.stop / count)

    def report(self, steps: float) -> None:
        """Show that so many steps are done."""
        done = int(steps * self.data.table.rows.shape[1])
        self._advance(done - self._shown)
        self._shown = done

    def merge_copies(self) -> None:
        """Keep one row of each record, whose copies would be each other's nearest neighbours.

        Where their labels differ, the row is drawn at random, and its label is then a fair one.
        """
        data, settings = self.data, self.settings
        min_rows = min(settings.min_rows, int(data.sizes.min()))
        if has_identical_rows([data.table]):
            with collect_warnings():  # about columns, which selection does not drop
                [units] = prepare([data.table], ties=settings.ties, per_column=True).units()
            order = make_generator(settings.rng).permutation(len(units))
            merged = data.take(np.sort(order[np.unique(units[order], return_index=True)[1]]))
            if np.bincount(merged.codes, minlength=len(data.names)).min() >= min_rows:
                self.data = merged
        self.diagnostics["merged_copies"] = len(data.codes) - len(self.data.codes)
