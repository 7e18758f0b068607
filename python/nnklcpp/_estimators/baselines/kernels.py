"""Gaussian kernels for the density-ratio baselines."""

from collections.abc import Iterator

import numpy as np

from nnklcpp._runtime.types import Floats

_ROWS_FOR_MEDIAN = 128
_PRODUCTS_AT_ONCE = 1 << 22


def to_unit_distance(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Give columns equal interquartile ranges, and pairs of rows a median distance of 1."""
    from scipy.spatial.distance import pdist

    pooled = np.vstack([x, y])
    low, high = np.percentile(pooled, [25, 75], axis=0)
    pooled /= np.where(high > low, high - low, 1)
    distances = pdist(pooled[:: -(-len(pooled) // _ROWS_FOR_MEDIAN)])
    if distances.any():
        pooled /= np.median(distances[distances > 0])
    return pooled[: len(x)], pooled[len(x) :]


def kernel(a: Floats, b: Floats, width: float) -> Floats:
    """exp(-|a_i - b_j|^2 / width^2)."""
    values = np.empty((len(a), len(b)))
    for at, block in kernel_blocks(a, b, width):
        values[at] = block
    return values


def mean_kernel(a: Floats, b: Floats, width: float) -> Floats:
    """The kernel's mean over the rows of `a`, for each row of `b`."""
    return np.sum([block.sum(axis=0) for _, block in kernel_blocks(a, b, width)], axis=0) / len(a)


def kernel_blocks(a: Floats, b: Floats, width: float) -> Iterator[tuple[slice, Floats]]:
    """The kernel matrix a few rows at a time, which bounds memory and lets Ctrl-C in."""
    from scipy.spatial.distance import cdist

    step = max(1, _PRODUCTS_AT_ONCE // b.size)
    for start in range(0, len(a), step):
        at = slice(start, start + step)
        # The cap keeps products clear of subnormal numbers, which are slow.
        yield at, np.exp(-np.minimum(cdist(a[at], b, "sqeuclidean") / width**2, 200))
