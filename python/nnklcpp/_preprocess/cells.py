"""Spread the tied values of one column at random over their cells.

Cells do not overlap and are the same for all samples. Within a cell all samples are then uniform,
so the ratio of their densities is that of the value's probabilities, and the KL is kept. Any widths
would do that; these are chosen to make the density even, which is what neighbours estimate best.
"""

import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Indices, Seed

# A cell reaches half-way to the next value, but not across a gap this many times the usual one.
_WIDEST_GAP = 3.0
# A far value, such as a code for "unknown", may always reach this share of its distance from the
# others. A narrower cell would be lost in rounding.
_FAR_REACH = 1e-5
# A spike is this many times as frequent as the values around it, and as dense as the column.
_SPIKE_RATIO = 4.3
_SPIKE_MIN_COUNT = 5
_SPIKE_NEIGHBOURS = 5  # on each side
# Values closer than this share of a column's spread may be one value, computed in two ways.
_NOISE = 1e-9


def merge_rounding_noise(column: Floats) -> Floats:
    """Make 0.1 + 0.2 equal to 0.3: a gap of 1e-17 does as much harm as a gap of zero."""
    values = np.unique(column)
    gaps = np.diff(values)
    lower, upper = values[len(values) // 4], values[3 * len(values) // 4]
    tolerance = max(_NOISE * (upper - lower), 1e-15 * max(abs(lower), abs(upper)))
    is_noise = gaps <= tolerance
    # Gaps of every size belong to a law that spans many magnitudes, not to a grid.
    if not is_noise.any() or is_noise.all() or gaps[~is_noise].min() < 100 * gaps[is_noise].max():
        return column
    merged = values[np.append(True, ~is_noise)]
    return merged[np.searchsorted(merged, column, side="right") - 1]


def jitter_generator(rng: Seed, rows: Floats) -> np.random.Generator:
    """A stream that depends on the order of the values too, so that no draw recurs in every call."""
    digests = [
        zlib.crc32(compare(rows[1:], rows[:-1]).tobytes()) for compare in (np.less, np.greater)
    ]
    return np.random.default_rng([*make_generator(rng).integers(2**63, size=2), *digests])


def spread_ties(column: Floats, generator: np.random.Generator, lone_width: float = 1.0) -> Floats:
    """The column with each repeated value drawn anew from its cell; the order of values is kept.

    `lone_width` is the width of the cell when there is only one value.
    """
    values, value_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) == 1:
        return column + lone_width * (generator.random(len(column)) - 0.5)
    below, above = _cell_reach(values, counts)
    width = below + above
    room = _room_for_spikes(values, counts, width)
    # Values move outwards from the most frequent one, to make that room.
    moved = np.cumsum(room) - room / 2
    centre = values + (moved - moved[counts.argmax()])
    is_tied = counts > 1
    start = np.where(is_tied, centre - below - room / 2, centre)
    width = np.where(is_tied, width + room, 0.0)
    return start[value_of] + width[value_of] * generator.random(len(column))


def has_spikes(column: Floats) -> bool:
    """Whether some value is too frequent for its cell, so that spreading makes room for it."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) == 1:
        return False
    values = values / np.abs(values).max()  # the column may be in any unit
    return bool(_room_for_spikes(values, counts, np.add(*_cell_reach(values, counts))).any())


def _cell_reach(values: Floats, counts: Indices) -> tuple[Floats, Floats]:
    """How far each value's cell extends below and above it."""
    gaps = np.diff(values)
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    nearer = np.minimum(below, above)
    order = nearer.argsort()
    usual = _quantile(nearer[order], counts[order], 0.5)
    # The outermost values have no second gap to show that their first one is a leap.
    nearer[[0, -1]] = np.minimum(nearer[[0, -1]], nearer[[1, -2]])
    limit = _WIDEST_GAP * np.maximum(nearer, usual)
    limit = np.maximum(limit, _FAR_REACH * np.abs(values - values[len(values) // 2]))
    return np.minimum(below, limit) / 2, np.minimum(above, limit) / 2


def _room_for_spikes(values: Floats, counts: Indices, width: Floats) -> Floats:
    """Extra width that brings each spike, such as an excess of zeros, to the column's density."""
    room = np.zeros(len(values))
    if len(values) <= 2 * _SPIKE_NEIGHBOURS:
        return room
    frequent = np.flatnonzero(counts >= _SPIKE_MIN_COUNT)
    windows = sliding_window_view(np.pad(counts, _SPIKE_NEIGHBOURS), 2 * _SPIKE_NEIGHBOURS + 1)
    # The fourth largest count of a window: a spike may have two others beside it.
    spikes = frequent[counts[frequent] > _SPIKE_RATIO * np.sort(windows[frequent])[:, -4]]
    others = counts.copy()
    others[spikes] = 0
    extent = 2 * (_quantile(values, others, 0.75) - _quantile(values, others, 0.25))
    # The floor keeps a spike of nearly all rows from squeezing the others into a sliver.
    wanted = extent * counts[spikes] / max(others.sum(), counts.sum() / 4)
    room[spikes] = np.where(wanted > _SPIKE_RATIO * width[spikes], wanted - width[spikes], 0.0)
    return room


def _quantile(ordered: Floats, counts: Indices, level: float) -> float:
    cumulative = np.cumsum(counts)
    return float(ordered[np.searchsorted(cumulative, level * cumulative[-1])])
