"""Spread tied values over their cells, which keeps every divergence; see cpp/preprocess/cells.hpp.

A column's cells are a matrix with a row for each repeated value: where its cell begins and ends,
and how far each of those ends moves to make room for spikes.
"""

from functools import lru_cache

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.options import check_seed
from nnklcpp._runtime.types import Floats, Seed


def core_seed(rng: Seed) -> int:
    """The number from which, with the data, the core derives its draws."""
    return _cached_draw(rng) if type(rng) is int else _draw(rng)


def _draw(rng: Seed) -> int:
    return int(np.random.default_rng(rng).integers(2**63))


_cached_draw = lru_cache(_draw)  # a Generator takes as long to make as a small pair to prepare


def jitter_generator(rng: Seed, rows: Floats) -> np.random.Generator:
    """A stream that depends on the order of the values too, so that no draw recurs in each call."""
    return np.random.default_rng(_core.seed_from_order(rows, core_seed(check_seed(rng))))


def place_in_cells(values: Floats, cells: Floats, uniform: Floats) -> Floats:
    """Map further values as the fitted ones were; `uniform` is each one's place in its cell."""
    at = np.searchsorted(cells[:, 1], values).clip(max=len(cells) - 1)
    low, high, low_moved, high_moved = cells[at].T
    inside = (low + low_moved) * (1 - uniform) + (high + high_moved) * uniform
    outside = values + np.where(values < low, low_moved, high_moved)
    return np.where((low <= values) & (values <= high), inside, outside)


def has_spikes(column: Floats) -> bool:
    """Whether some value is too frequent for its cell, so that spreading makes room for it."""
    unit = np.abs(column).max() or 1.0
    cells = _core.spread_ties(column[:, None] / unit, [0], 0, True)[1]
    return any((own[:, 2] != own[:, 3]).any() for own in cells.values())
