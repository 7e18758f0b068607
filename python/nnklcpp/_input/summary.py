"""Per-sample facts that preparation and model fits share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnklcpp._input.convert import row_blocks
from nnklcpp._types import Floats

# Blocks of this many values stay in the cache while they are centred and multiplied.
_CACHED_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Summary:
    """The range, ties and moments of one sample's columns.

    The moments are computed on first use. They can overflow on raw input, but not on prepared rows.

    Attributes
    ----------
    rows
        The sample, (n, D).
    low, high
        Each column's extremes.
    repeats
        For each column, n less the number of distinct values.
    """

    rows: Floats
    low: Floats
    high: Floats
    repeats: np.ndarray

    @cached_property
    def mean(self) -> Floats:
        """Column means."""
        return np.full(len(self.rows), 1 / len(self.rows)) @ self.rows

    @cached_property
    def scatter(self) -> Floats:
        """The sum of the centred rows' outer products: n times the fitted covariance."""
        scatter = np.zeros((self.rows.shape[1],) * 2)
        for block in row_blocks(self.rows, max(_CACHED_VALUES, scatter.size)):
            centred = self.rows[block] - self.mean
            scatter += centred.T @ centred
        return scatter


def summarise(rows: Floats) -> Summary:
    """Sort each column once, which gives its range and its ties."""
    n_rows, n_columns = rows.shape
    low, high = np.empty(n_columns), np.empty(n_columns)
    repeats = np.zeros(n_columns, dtype=np.int64)
    for block in row_blocks(rows.T, _CACHED_VALUES):
        columns = rows.T[block].copy()
        columns.sort()
        low[block], high[block] = columns[:, 0], columns[:, n_rows - 1]
        tied = columns[:, 1:] == columns[:, :-1]
        if tied.any():
            repeats[block] = tied.sum(axis=1)
    return Summary(rows, low, high, repeats)
