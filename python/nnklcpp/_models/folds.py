"""Folds and subsamples that depend on the rows' values, never on their order."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

FOLDS = 5


def assign_folds(
    keys: Sequence[Floats], ids: Sequence[Indices] | None
) -> tuple[list[Indices], list[Indices]]:
    """The order of each sample's rows by their keys, and their folds, which take turns along it.

    Rows that share an id share a fold, so that they are held out together.
    """
    orders = [key.argsort() for key in keys]
    folds = [np.empty_like(order) for order in orders]
    by_id = None if ids is None else np.full(max(own.max() for own in ids) + 1, -1)
    for sample, (order, fold) in enumerate(zip(orders, folds, strict=True)):
        if ids is not None and by_id is not None:
            fold[:] = by_id[ids[sample]]
            order = order[fold[order] < 0]
        fold[order] = np.arange(len(order)) % FOLDS
        if ids is not None and by_id is not None:
            by_id[ids[sample]] = fold
    return orders, folds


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
    return np.ones(count) if weights is None else weights * (weights.sum() / (weights @ weights))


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
