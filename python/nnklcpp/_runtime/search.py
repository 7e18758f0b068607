"""Exact Euclidean neighbours from the core, and what searches cost."""

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Indices


def nearest(
    rows: Floats,
    points: Floats,
    k: int,
    *,
    leave_out: Indices | None = None,
    weights: Floats | None = None,
    threads: int = 1,
) -> tuple[Floats, Indices]:
    """Squared distances to each point's k nearest rows, nearest first, and those rows' numbers.

    `leave_out` names one row per point that its search ignores, or -1. With `weights`, a squared
    distance comes divided by its row's weight to the power 2 / D.
    """
    index = _core.Index(rows, weights=weights, threads=threads)
    order = index.order() if points is rows else np.arange(len(points))
    squared, found = np.empty((len(points), k)), np.empty((len(points), k), dtype=np.int64)
    for chunk in chunks(len(points), threads, search_seconds(len(rows), rows.shape[1], k)):
        at = order[chunk]
        left_out = None if leave_out is None else leave_out[at]
        squared[at], found[at] = index.nearest(points[at], k, leave_out=left_out, threads=threads)
    return squared, found


def search_seconds(n_rows: int, n_terms: int, k: int) -> float:
    """A pessimistic cost of one query: a slow scan with `n_terms` products a row."""
    return 2e-10 * n_rows * (n_terms + 4) + k * (2e-8 * n_terms + 2e-9 * k) + 1e-6


def query_seconds(n_rows: int, dim: int, k: int, *, local: bool) -> float:
    """A pessimistic cost of one point's term, with `n_rows` rows to search in all."""
    if not local:
        return search_seconds(n_rows, dim, k)
    return search_seconds(n_rows, dim * (dim + 3) // 2, k) + metric_seconds(dim)


def metric_seconds(dim: int) -> float:
    """A pessimistic cost of building one point's metric."""
    return 2e-7 * dim**2 + 4e-9 * dim**3
