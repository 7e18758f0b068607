"""What a fitted ratio remembers of its table's columns, so that it can read further rows."""

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS, short_hash
from nnklcpp._runtime.archive import plain, require, require_indices
from nnklcpp._runtime.types import Indices
from nnklcpp._runtime.warnings import SupportWarning, collect_warnings, warn
from nnklcpp._tables.convert import Levels
from nnklcpp._tables.matching import match_columns
from nnklcpp._tables.reading import read_table
from nnklcpp._tables.tables import Table, listed


class FittedColumns(NamedTuple):
    """The columns in the fitted order.

    Attributes
    ----------
    names, times, left_out
        As in `Table`.
    positions
        Where each stood in the user's input.
    level_hashes
        For each category column, the `short_hash` of each level's label.
    common_labels
        Those labels that many rows share, for messages.
    """

    names: tuple[Any, ...] | None
    positions: tuple[int, ...]
    times: dict[int, str]
    left_out: tuple[Any, ...]
    level_hashes: dict[int, Indices]
    common_labels: dict[int, tuple[Any, ...]]

    def check(self) -> None:
        width = len(self.positions)
        require(self.names is None or len(self.names) == width, "the names do not fit the columns")
        require(self.common_labels.keys() == self.level_hashes.keys(), "the levels are incomplete")
        require_indices([*self.level_hashes, *self.times], width, "the categories and times")

    def read(self, rows: Any, nan_policy: str) -> Table:
        """The user's rows with the fitted columns, `coded`."""
        with collect_warnings():  # they speak of samples, and these rows need not be one
            table = read_table(rows, "rows", nan_policy, self._ignored_in(rows))
            table = replace(table, names=table.names and plain(table.names))
            _, table = match_columns([self.blank_row(), table])
        for column, labels in table.levels.items():
            is_new = self._codes(column, labels) == len(self.level_hashes[column])
            new = [label for label in compress(labels, is_new) if label is not None]
            if new:
                warn(
                    f"neither x nor y had {listed(new)} in {table.describe_columns([column])}, "
                    "so that was read as a typical level; check its spelling, or fit anew",
                    SupportWarning,
                )
        return self.coded(table)

    def coded(self, table: Table) -> Table:
        """The table with numbers for labels: the fitted levels' own, and the next for any other."""
        if not table.levels:
            return table
        rows = table.rows.copy()
        levels: Levels = {}
        for column, labels in table.levels.items():
            rows[:, column] = self._codes(column, labels)[rows[:, column].astype(np.int64)]
            levels[column] = tuple(range(len(self.level_hashes[column]) + 1))
        return replace(table, rows=rows, levels=levels)

    def blank_row(self) -> Table:
        """A table of zeros and missing labels, which shows each column's name and kind."""
        levels = {column: (*labels, None) for column, labels in self.common_labels.items()}
        rows = np.zeros((1, len(self.positions)))
        return Table(rows, "x", self.names, None, 1, levels, times=self.times)

    def _codes(self, column: int, labels: tuple[Any, ...]) -> Indices:
        hashes = self.level_hashes[column].tolist()
        code_of = {key: code for code, key in enumerate(hashes)}
        return np.array([code_of.get(short_hash(label), len(hashes)) for label in labels])

    def _ignored_in(self, rows: Any) -> tuple[Any, ...]:
        """A frame may hold the columns that were left out. An array holds all of them or none."""
        if not (self.left_out and isinstance(rows, np.ndarray | list | tuple)):
            return self.left_out
        width = len(self.positions) + len(self.left_out)
        has_all = len(rows) > 0 and np.size(rows[0]) == width
        return tuple(sorted(set(range(width)) - set(self.positions))) if has_all else ()


def remember_columns(tables: list[Table]) -> FittedColumns:
    """Of samples that share their columns and codes."""
    first = tables[0]
    level_hashes = {}
    common_labels = {}
    for column, labels in first.levels.items():
        codes = np.concatenate([table.rows[:, column] for table in tables]).astype(np.int64)
        counts = np.bincount(codes, minlength=len(labels))
        level_hashes[column] = np.array([short_hash(label) for label in labels])
        common = np.flatnonzero(counts >= FEWEST_SHARING_ROWS)
        common_labels[column] = plain([labels[code] for code in common])
    return FittedColumns(
        names=first.names and plain(first.names),
        positions=first.input_columns or tuple(range(first.rows.shape[1])),
        times=first.times,
        left_out=plain(list(dict.fromkeys(name for table in tables for name in table.left_out))),
        level_hashes=level_hashes,
        common_labels=common_labels,
    )
