"""The divergence of all columns, of each alone, and of all but each."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from nnklcpp._preprocess.edited import edited_records
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.tables import Table


class Shares(NamedTuple):
    """The fields of `ColumnComparison` with the same names."""

    joint: float
    marginal: Floats
    unique: Floats


def column_shares(
    tables: list[Table], divergence: Callable[[list[Table]], float], min_rows: int, progress: bool
) -> Shares:
    """Run `divergence` on the subsets of columns. Only the run on all of them may warn."""
    pairs = _independent_pairs(tables, min_rows)

    @cache
    def of(columns: tuple[int, ...]) -> float:
        if not columns:
            return 0.0
        # Halves would share only part of a column's values, which is harder to see than all.
        x, y = (table.rows[:, columns[0]] for table in tables)
        same = len(columns) == 1 and np.array_equal(np.sort(x), np.sort(y))
        used = [tables] if same else pairs
        return sum(divergence([t.select(columns) for t in pair]) for pair in used) / len(used)

    every = tuple(range(tables[0].rows.shape[1]))
    joint, marginal, without = of(every), np.empty(len(every)), np.empty(len(every))
    with collect_warnings():
        for chunk in chunks(len(every), 1, 1.0, progress=progress, unit="column"):
            for j in every[chunk]:
                marginal[j], without[j] = of((j,)), of(every[:j] + every[j + 1 :])
    return Shares(joint, marginal, joint - without)


def _independent_pairs(tables: list[Table], min_rows: int) -> list[list[Table]]:
    """The tables; or, if they hold versions of the same records, each half against the other."""
    x, y = tables
    if (keys := edited_records(x, y)) is None:
        return [tables]
    # Dealt in order of appearance, so that the halves do not depend on the columns' units.
    _, first, record = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    x_side, y_side = np.split(first.argsort().argsort()[record] % 2, [len(x.rows)])
    pairs = [[x.subset(x_side == side), y.subset(y_side != side)] for side in (0, 1)]
    return pairs if all(len(t.rows) >= min_rows for pair in pairs for t in pair) else [tables]
