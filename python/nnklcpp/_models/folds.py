"""Folds and subsamples that depend on the rows' values, never on their order."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

FOLDS = 5


def assign_folds(
    keys: Floats, parts: Sequence[slice], ids: Sequence[Indices] | None
) -> tuple[Indices, Indices]:
    """The stacked rows' order by key within each sample, and folds that take turns along it.

    Rows that share an id share a fold, so that they are held out together.
    """
    order = np.concatenate([keys[part].argsort() + part.start for part in parts])
    folds = np.empty_like(order)
    if ids is None:
        folds[order] = np.arange(len(order)) % FOLDS
        return order, folds
    records = np.concatenate(ids)
    by_record = np.full(records.max() + 1, -1)
    for part in parts:
        new = records[order[part]]
        new = new[by_record[new] < 0]
        by_record[new] = np.arange(part.start, part.start + len(new)) % FOLDS
    return order, by_record[records]


def slices_of(sizes: Sequence[int]) -> list[slice]:
    """Where samples of these sizes lie when they are stacked."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def thin(order: Indices, limit: int) -> Indices:
    """About `limit` rows at most, evenly along `order` and evenly from all folds."""
    if len(order) <= limit:
        return order
    runs = max(limit // FOLDS, 1)
    first = ((np.arange(runs) + 0.5) * (len(order) // FOLDS) / runs).astype(np.int64) * FOLDS
    return order[(first[:, None] + np.arange(FOLDS)).ravel()]


def subsample(order: Indices, limit: int, weights: Floats | None) -> tuple[Indices, Floats]:
    """`thin` for weighted rows, preferring heavy ones: the rows, and their `kish_weights`."""
    if weights is None or len(order) <= limit:
        rows = thin(order, limit)
        return rows, kish_weights(None if weights is None else weights[rows], len(rows))
    by_fold = np.concatenate([order[fold::FOLDS] for fold in range(FOLDS)])
    places, counts = np.unique(resample(weights[by_fold], limit), return_counts=True)
    return by_fold[places], kish_weights(counts.astype(np.float64), len(places))


def resample(weights: Floats, count: int) -> Indices:
    """`count` positions in ascending order, each as often as its weight calls for."""
    total = weights.cumsum()
    return total.searchsorted((np.arange(count) + 0.5) * (total[-1] / count))


def kish_weights(weights: Floats | None, count: int) -> Floats:
    """Weights that sum to their effective size, so that a likelihood claims no more than that."""
    return (
        np.ones(count) if weights is None else weights * (weights.sum() / np.square(weights).sum())
    )


def sort_columns(rows: Floats, weights: Floats | None = None) -> Floats:
    """Each column's values in ascending order, as (D, n). Weights repeat some and skip others."""
    columns = rows.T.copy()
    if weights is None:
        columns.sort()
        return columns
    for column in columns:
        order = column.argsort()
        column[:] = column[order[resample(weights[order], len(order))]]
    return columns
