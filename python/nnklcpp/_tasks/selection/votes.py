"""Mutual information from the classes of each row's nearest neighbours.

Eq. 34 estimates log(P(class | row) / P(class)) from two distances, raised to the power of the
dimension. Counts estimate the same ratio without it. So their terms are bounded, ties do no harm,
and columns that nearly repeat each other are not mistaken for further dimensions.
"""

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices, Singles


def to_tiles(columns: Singles) -> Singles:
    """(rows, columns) in the core's layout, padded with copies of the last column."""
    padded = np.pad(columns, [(0, 0), (0, -columns.shape[1] % _core.VOTE_TILE)], mode="edge")
    return np.ascontiguousarray(padded.reshape(len(columns), -1, _core.VOTE_TILE).swapaxes(0, 1))


class Votes:
    """Terms whose mean over the rows is 0 in expectation where the label is independent.

    With `units`, a row's voters are from units other than its own.
    """

    def __init__(self, codes: Indices, k: int, threads: int, units: Indices | None = None) -> None:
        self._codes = codes
        self._k = k
        self._threads = threads
        self._units = units
        n_rows = len(codes)
        counts = np.arange(1, n_rows)
        # With m of v voters in a class of probability p, H(m) - H(v) has the mean
        # -sum((1 - p)^t / t for t in 1..v), which is the series of log p. H is the harmonic number.
        self._harmonic = np.append(0, np.cumsum(1 / counts))
        # The same for voters drawn at random from the other rows takes the place of log P(class).
        sizes, self._size_of = np.unique(np.bincount(codes)[codes], return_inverse=True)
        strangers = np.maximum(n_rows - sizes[:, None] - counts + 1, 0)
        series = np.cumprod(strangers / (n_rows - counts), axis=1) / counts
        self._by_chance = self._harmonic - np.pad(np.cumsum(series, axis=1), [(0, 0), (1, 0)])

    def terms(self, chosen: Floats, tiles: Singles, rows: slice) -> Floats:
        """A term for each of `rows` and each tiled candidate, taken with the chosen columns."""
        numbers = np.arange(rows.start, rows.stop)
        voters, own_class = _core.count_votes(
            chosen, tiles, self._codes, numbers, self._k, units=self._units, threads=self._threads
        )
        return self._harmonic[own_class] - self._by_chance[self._size_of[rows, None], voters]
