"""The smallest ball around a point that holds a row of each of two samples."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices

# Most balls hold a few rows, so only the full ones are searched again, deeper. Stopping at the last
# depth keeps the time near linear when the samples do not overlap and every ball holds all of one.
DEPTHS = (4, 32, 256, 1024)
_NEIGHBOURS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Contents:
    """What one sample has in each point's ball."""

    count: Indices  # from 1 to DEPTHS[-1]
    squared_reach: Floats  # of the last row counted
    available: Indices  # rows of the sample that the point may see


def joint_balls(
    points: Floats,
    samples: tuple[Floats, Floats],
    leave_out: tuple[Indices, Indices],
    threads: int,
) -> tuple[Contents, Contents]:
    """Each sample's rows in the balls; `leave_out` gives a hidden row per point, or -1."""
    hidden = list(zip(samples, leave_out, strict=True))
    closest = [_search(rows, points, DEPTHS[0], skip, threads) for rows, skip in hidden]
    squared_radius = np.maximum(closest[0][:, 0], closest[1][:, 0])
    first, second = (
        _contents(rows, points, skip, squared, squared_radius, threads)
        for (rows, skip), squared in zip(hidden, closest, strict=True)
    )
    return first, second


def _search(rows: Floats, points: Floats, depth: int, leave_out: Indices, threads: int) -> Floats:
    """Squared distances to the `depth` nearest rows, padded with infinity where rows run out."""
    if depth < len(rows):
        return nearest(rows, points, depth, leave_out=leave_out, threads=threads)[0]
    squared, found = nearest(rows, points, len(rows), threads=threads)
    return np.sort(np.where(found == leave_out[:, None], np.inf, squared), axis=1)


def _contents(
    rows: Floats,
    points: Floats,
    leave_out: Indices,
    closest: Floats,
    squared_radius: Floats,
    threads: int,
) -> Contents:
    available = len(rows) - (leave_out >= 0)
    count, reach = _within(closest, squared_radius)
    for searched, depth in pairwise(DEPTHS):
        full = np.flatnonzero((count == searched) & (count < available))
        step = _NEIGHBOURS_AT_ONCE // depth
        for start in range(0, len(full), step):
            at = full[start : start + step]
            squared = _search(rows, points[at], depth, leave_out[at], threads)
            count[at], reach[at] = _within(squared, squared_radius[at])
    return Contents(count, reach, available)


def _within(squared: Floats, squared_radius: Floats) -> tuple[Indices, Floats]:
    count = np.sum(squared <= squared_radius[:, None], axis=1)
    return count, squared[np.arange(len(count)), count - 1]
