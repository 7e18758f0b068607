"""Per-sample facts that preparation and model fits share."""

import os
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._tables.convert import row_blocks

Kept = TypeVar("Kept")

# Blocks of this many values stay in the cache while they are worked on.
_CACHED_VALUES = 1 << 16


class Summary:
    """Facts about one sample's (n, D) rows, each computed on first use.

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
    def is_constant(self) -> Mask:
        """For each column, whether it holds one value."""
        maybe = np.flatnonzero(self.rows[0] == self.rows[-1])
        is_constant = np.zeros(self.rows.shape[1], dtype=bool)
        is_constant[maybe] = (self.rows[:, maybe] == self.rows[0, maybe]).all(axis=0)
        return is_constant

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
