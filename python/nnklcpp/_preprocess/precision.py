"""Match values that were stored as float32 in one sample and as float64 in another.

0.1 differs by 1e-9 between the two. Such near misses would split every cell of a grid, and put a
row's twin at a tiny distance instead of zero.
"""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._tables.tables import Table

_LOW_BITS = np.uint64(2**29 - 1)  # the part of a float64 that a float32 lacks


def match_precision(tables: list[Table]) -> list[Table]:
    """Round a column to float32 where that reveals the values of another sample."""
    maybe_single = [_fits_single(table.summary.scan.high) for table in tables]
    if not any(map(np.count_nonzero, maybe_single)):
        return tables
    rounded: dict[int, Floats] = {}
    for column in np.flatnonzero(np.any(maybe_single, axis=0)):
        values = [table.rows[:, column] for table in tables]
        is_single = [bool(_fits_single(own).all()) for own in values]
        if all(is_single) or not any(is_single):
            continue
        singles = np.unique(values[is_single.index(True)])
        for sample, own in enumerate(values):
            if not is_single[sample] and _rounds_onto(np.unique(own), singles):
                if sample not in rounded:
                    rounded[sample] = tables[sample].rows.copy()
                rounded[sample][:, column] = own.astype(np.float32)
    return [replace(t, rows=rounded[i]) if i in rounded else t for i, t in enumerate(tables)]


def _fits_single(values: Floats) -> Mask:
    return values.view(np.uint64) & _LOW_BITS == 0


def _rounds_onto(doubles: Floats, singles: Floats) -> bool:
    """Whether rounding keeps most distinct values apart, and makes many of them shared."""
    if max(-doubles[0], doubles[-1]) > float(np.finfo(np.float32).max):
        return False
    rounded = np.unique(doubles.astype(np.float32))
    gained = np.isin(singles, rounded).sum() - np.isin(singles, doubles).sum()
    return bool(len(rounded) > 0.8 * len(doubles) and gained > min(len(singles), len(doubles)) / 4)
