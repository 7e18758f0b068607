"""Folds and subsamples that depend on the rows' values, never on their order."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

FOLDS = 5


def deal(
    samples: Sequence[Floats], ids: Sequence[Indices] | None
) -> tuple[list[Indices], list[Indices]]:
    """An order of each standardised sample's rows, and their folds, dealt like cards along it.

    Rows that share an id share a fold, so that a row's twin is held out with it.
    """
    # A distance from a point off the centre: columns can swap, and mirror images do not tie.
    keys = [np.square(np.arcsinh(z) - 0.3183).sum(axis=1) for z in samples]
    orders = [np.argsort(key) for key in keys]
    folds = [np.empty(len(order), dtype=np.int64) for order in orders]
    dealt = np.full(0 if ids is None else max(own.max() for own in ids) + 1, -1)
    for sample, (order, fold) in enumerate(zip(orders, folds, strict=True)):
        if ids is not None:
            fold[:] = dealt[ids[sample]]
            order = order[fold[order] < 0]
        fold[order] = np.arange(len(order)) % FOLDS
        if ids is not None:
            dealt[ids[sample]] = fold
    return orders, folds


def slices_of(sizes: Sequence[int]) -> list[slice]:
    """Where samples of these sizes lie when they are stacked."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def thin(order: Indices, limit: int) -> Indices:
    """About `limit` rows at most, evenly along `order` and evenly from all folds."""
    if len(order) <= limit:
        return order
    hands = max(limit // FOLDS, 1)
    first = ((np.arange(hands) + 0.5) * (len(order) // FOLDS) / hands).astype(np.int64) * FOLDS
    return order[(first[:, None] + np.arange(FOLDS)).ravel()]
