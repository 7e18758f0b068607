"""Find candidates that are exact linear functions of the chosen columns.

They add no information, but Eq. 34 would count them as one more dimension and reward them for it.
"""

import numpy as np

from nnklcpp._preprocess.columns import dependent_columns, rows_outnumber_columns
from nnklcpp._preprocess.scaling import rescale
from nnklcpp._runtime.types import Indices
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

# A candidate gets the exact test when less than this share of its variance is left unexplained.
_SUSPECT_SHARE = 1e-6


class Redundancy:
    """Keeps count of how much of each column's variance the chosen ones explain."""

    def __init__(self, table: Table) -> None:
        [self._table], shift, scale = rescale([table], per_column=True)
        self._shift, rows = shift * scale, self._table.rows
        self._squares = len(rows) * np.concatenate(
            [rows[:, block].var(axis=0) for block in row_blocks(rows.T)]
        )
        self._explained = np.zeros(rows.shape[1])

    def independent(self, chosen: list[int], offered: Indices) -> Indices:
        """Those of `offered` that can still add something. Call it after each choice."""
        rows = self._table.rows
        if not rows_outnumber_columns([self._with([*chosen, 0])]):
            return offered
        direction = np.linalg.qr(np.column_stack([np.ones(len(rows)), rows[:, chosen]]))[0][:, -1]
        self._explained += (direction @ rows) ** 2
        suspects = offered[(self._explained > (1 - _SUSPECT_SHARE) * self._squares)[offered]]
        dependent = [column for column in suspects.tolist() if self._ends_idle([*chosen, column])]
        return offered[~np.isin(offered, dependent)]

    def _ends_idle(self, columns: list[int]) -> bool:
        return len(columns) - 1 in dependent_columns([self._with(columns)], self._shift[columns])

    def _with(self, columns: list[int]) -> Table:
        return self._table.select(columns)
