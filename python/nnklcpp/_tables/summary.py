"""Per-sample facts that preparation and model fits share."""

import os
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.convert import row_blocks

Kept = TypeVar("Kept")

# Blocks of this many values stay in the cache while they are worked on.
_CACHED_VALUES = 1 << 16


class ColumnScan(NamedTuple):
    """What sorting each column reveals."""

    low: Floats
    high: Floats
    tied_pairs: Indices  # per column, how many pairs of rows hold the same value
    first_column: Floats  # sorted; samples that share none of its values share no row
    quartiles: Floats  # (2, D), of each column's distinct values


class Summary:
    """The range, ties and moments of one sample's (n, D) rows, each computed on first use.

    The moments can overflow on raw input, but not on prepared rows.
    """

    def __init__(self, rows: Floats) -> None:
        self.rows = rows
        self._kept: dict[Hashable, Any] = {}
        self._locks: dict[int, RLock] = {}  # by process: a fork may copy a lock that is held

    def __reduce__(self) -> tuple[type, tuple[Floats]]:
        return Summary, (self.rows,)

    def once(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """What `make` gives, such as an index or a model, kept for the sample's next comparison."""
        with self._locks.setdefault(os.getpid(), RLock()):
            if key not in self._kept:
                self._kept[key] = make()
            return self._kept[key]

    @lazy
    def scan(self) -> ColumnScan:
        """Column ranges and ties."""
        return scan_columns(self.rows)

    @lazy
    def mean(self) -> Floats:
        """Column means."""
        return np.dot(np.full(len(self.rows), 1 / len(self.rows)), self.rows)

    @lazy
    def scatter(self) -> Floats:
        """The sum of the centred rows' outer products: n times the fitted covariance."""
        scatter = np.zeros((self.rows.shape[1],) * 2)
        for block in row_blocks(self.rows, max(_CACHED_VALUES, scatter.size)):
            centred = self.rows[block] - self.mean
            scatter += np.dot(centred.T, centred)
        return scatter


def scan_columns(rows: Floats) -> ColumnScan:
    """Sort each column once, a few short ones or one long one at a time."""
    n_columns = rows.shape[1]
    low, high = np.empty(n_columns), np.empty(n_columns)
    tied_pairs = np.zeros(n_columns, dtype=np.int64)
    quartiles = np.empty((2, n_columns))
    first_column = np.empty(0)
    for block in row_blocks(rows.T, _CACHED_VALUES):
        columns = rows.T[block].copy()
        columns.sort()
        low[block], high[block] = columns[:, 0], columns[:, -1]
        if block.start == 0:
            first_column = columns[0].copy()
        tied = columns[:, 1:] == columns[:, :-1]
        if np.count_nonzero(tied):
            # Each value pairs with those before it in its run of equal values.
            position = np.arange(1, len(rows))
            run_start = np.maximum.accumulate(np.where(tied, 0, position), axis=1)
            tied_pairs[block] = (position - run_start).sum(axis=1)
            rank = np.cumsum(~tied, axis=1)
            for side, quarters in enumerate((1, 3)):
                wanted = (rank[:, -1:] * quarters + 1) // 4
                at = np.count_nonzero(rank < wanted, axis=1) + (wanted[:, 0] > 0)
                quartiles[side, block] = columns[np.arange(len(columns)), at]
        else:
            for side, quarters in enumerate((1, 3)):
                quartiles[side, block] = columns[:, ((len(rows) - 1) * quarters + 1) // 4]
    return ColumnScan(low, high, tied_pairs, first_column, quartiles)
