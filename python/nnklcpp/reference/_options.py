"""Settings under which the stages that the reference shares keep out of the core."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices


def plain(read: Callable[..., Settings], **options: Any) -> Settings:
    """Read the options with one thread as the default, and search by brute force."""
    return replace(read(**({"n_jobs": 1} | options)), search=_nearest)


def _nearest(rows: Floats, points: Floats, k: int, *, leave_out: Indices) -> tuple[Floats, Indices]:
    squared, found = np.empty((len(points), k)), np.empty((len(points), k), dtype=np.int64)
    for at, point in enumerate(points):
        distances = ((rows - point) ** 2).sum(axis=1)
        if leave_out[at] >= 0:
            distances[leave_out[at]] = np.inf
        found[at] = np.argsort(distances, kind="stable")[:k]
        squared[at] = distances[found[at]]
    return squared, found
