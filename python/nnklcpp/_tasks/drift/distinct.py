"""A sample of a batch's distinct rows that adds up over chunks, in any order.

Rows are hashed, and the smallest hashes are kept with their counts: the k-minimum-values sketch
(Beyer et al., SIGMOD 2007). A hash that is among the smallest of the batch is so in every chunk
that holds it, so its count is exact. A batch with few distinct rows is kept whole.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.drift.margins import ValueCounts

_KEPT_HASHES = 16_384  # the number of distinct rows then has a standard error of 0.8%
_KEPT_ROWS = 4096  # enough for the share of the farthest 1%, and for a median to three digits


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """The smallest hashes in ascending order, their counts, and the rows of the first of them."""

    hashes: np.ndarray
    counts: Indices
    rows: Floats

    @classmethod
    def of(cls, hashes: np.ndarray, rows: Floats) -> Self:
        return cls._smallest(ValueCounts.of_ordered(np.sort(hashes)), hashes, rows)

    def __add__(self, other: Self) -> Self:
        counted = ValueCounts(self.hashes, self.counts).merged(
            ValueCounts(other.hashes, other.counts)
        )
        row_hashes = np.r_[self.hashes[:_KEPT_ROWS], other.hashes[:_KEPT_ROWS]]
        return self._smallest(counted, row_hashes, np.vstack([self.rows, other.rows]))

    @classmethod
    def _smallest(cls, counted: ValueCounts, row_hashes: np.ndarray, rows: Floats) -> Self:
        hashes, counts = counted
        wanted = hashes[:_KEPT_ROWS]
        candidates = np.flatnonzero(row_hashes <= wanted.max(initial=0))
        chosen = np.empty(len(wanted), np.int64)
        chosen[np.searchsorted(wanted, row_hashes[candidates])] = candidates
        return cls(hashes[:_KEPT_HASHES].copy(), counts[:_KEPT_HASHES].copy(), rows[chosen])

    @property
    def has_all_rows(self) -> bool:
        return len(self.hashes) <= _KEPT_ROWS

    @property
    def row_counts(self) -> Indices:
        return self.counts[:_KEPT_ROWS]

    @property
    def row_weights(self) -> Floats:
        """How many of the batch's rows each of `rows` stands for."""
        return self.row_counts / (1.0 if self.has_all_rows else self._chance(_KEPT_ROWS))

    @property
    def relative_error(self) -> float:
        """The standard error of the number of distinct rows, over that number."""
        return 0.0 if len(self.hashes) < _KEPT_HASHES else _KEPT_HASHES**-0.5

    def repeated_share(self, n_rows: int, size: float) -> float:
        """The share of rows that repeat an earlier one, in a subsample of at most `size`.

        Rows of discrete columns coincide more often in a larger batch. So it is thinned, in
        expectation: the rarefaction of Hurlbert (Ecology 1971).
        """
        if not n_rows:
            return 0.0
        kept = min(size / n_rows, 1.0)
        distinct = np.sum(1 - (1 - kept) ** self.counts)
        if self.relative_error:
            distinct /= self._chance(_KEPT_HASHES)
        return max(1 - float(distinct) / (kept * n_rows), 0.0)

    def _chance(self, count: int) -> float:
        """That a distinct row is among the first `count`."""
        return float(self.hashes[count - 1]) / 2.0**64
