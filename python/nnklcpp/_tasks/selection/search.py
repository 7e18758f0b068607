"""The state of a forward selection, which every method reads."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nnklcpp._preprocess import prepare
from nnklcpp._preprocess.columns import dependent_columns, rows_outnumber_columns
from nnklcpp._preprocess.scaling import rescale
from nnklcpp._preprocess.screen import has_identical_rows
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tasks.selection.candidates import Candidates

Choices = Iterator[tuple[int, float]]  # each next column, and its score

# A candidate gets the exact test when less than this share of its variance is left unexplained.
_SUSPECT_SHARE = 1e-6
_ROWS_PER_KNOWN_LEVEL = 20  # from which a level's own rows tell most of what it means


class ForwardSearch:
    """The columns `chosen` so far, and those still `offered`. `advance` moves a progress bar.

    A method may replace the `candidates` by a version that suits it, and settle `k`.
    """

    def __init__(
        self, candidates: Candidates, settings: Settings, advance: Callable[[int], Any]
    ) -> None:
        self.candidates = candidates
        self.settings = settings
        self.k = settings.k
        self.chosen: list[int] = []
        self.offered = np.flatnonzero(~candidates.table.summary.is_constant)
        self.diagnostics: dict[str, Any] = {}
        self._advance = advance
        self._shown = 0
        [self._scaled], shift, scale = rescale([candidates.table], per_column=True)
        self._shift = shift * scale
        rows = self._scaled.rows
        self._variances = np.concatenate([rows[:, at].var(axis=0) for at in row_blocks(rows.T)])
        self._unexplained = self._variances.copy()

    def add(self, column: int, *, drop_dependent: bool) -> None:
        """Choose a column. With `drop_dependent`, those that now add nothing are not offered."""
        self.chosen.append(column)
        spent = [column]
        if drop_dependent:
            spent += self._linear_functions() + self._functions_of_category(column)
        self.offered = self.offered[~np.isin(self.offered, spent)]
        self.report(len(self.chosen))

    def _linear_functions(self) -> list[int]:
        """Of the chosen columns. Eq. 34 would count them as further dimensions."""
        table = self._scaled
        if not rows_outnumber_columns([table.select([*self.chosen, 0])]):
            return []
        design = np.column_stack([np.ones(len(table.rows)), table.rows[:, self.chosen]])
        newest_axis = np.linalg.qr(design)[0][:, -1]
        self._unexplained -= (newest_axis @ table.rows) ** 2 / len(design)
        is_suspect = self._unexplained < _SUSPECT_SHARE * self._variances
        functions = []
        for suspect in self.offered[is_suspect[self.offered]].tolist():
            columns = [*self.chosen, suspect]
            if len(self.chosen) in dependent_columns([table.select(columns)], self._shift[columns]):
                functions.append(suspect)
        return functions

    def _functions_of_category(self, column: int) -> list[int]:
        """The columns that are constant within its levels, such as its code or its region."""
        if column not in self._scaled.levels:
            return []
        rows = self._scaled.rows
        _, first, levels = np.unique(rows[:, column], return_index=True, return_inverse=True)
        is_function = np.ones(rows.shape[1], dtype=bool)
        for block in row_blocks(rows):
            is_function &= (rows[block] == rows[first[levels[block]]]).all(axis=0)
        functions = self.offered[is_function[self.offered]].tolist()
        if len(rows) >= _ROWS_PER_KNOWN_LEVEL * len(first):
            return functions
        # Little is known of small levels, so what they share still helps. Another name does not.
        categories = [j for j in functions if j in self._scaled.levels]
        return [j for j in categories if len(np.unique(rows[:, j])) == len(first)]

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
        done = int(steps * self.candidates.table.rows.shape[1])
        self._advance(done - self._shown)
        self._shown = done

    def merge_copies(self) -> None:
        """Keep one row of each record, whose copies would be each other's nearest neighbours.

        Where their labels differ, the row is drawn at random, and its label is then a fair one.
        """
        candidates = self.candidates
        table = candidates.table
        if has_identical_rows([table]):
            with collect_warnings():  # about columns, which selection does not drop
                [records] = prepare([table], ties=self.settings.ties, per_column=True).records()
            order = make_generator(self.settings.rng).permutation(len(records))
            merged = candidates.take(
                np.sort(order[np.unique(records[order], return_index=True)[1]])
            )
            sizes = np.bincount(merged.codes, minlength=len(candidates.classes))
            if sizes.min() >= min(self.settings.min_rows, candidates.sizes.min()):
                self.candidates = merged
        self.diagnostics["merged_copies"] = len(candidates.codes) - len(self.candidates.codes)
