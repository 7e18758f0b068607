"""Folds and subsamples that depend on the rows' values, never on their order."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices

FOLDS = 5  # as in cpp/models/tiles.hpp


def slices_of(sizes: Sequence[int]) -> list[slice]:
    """Where samples of these sizes lie when they are stacked."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def thin(order: Indices, limit: int) -> Indices:
    """About `limit` rows at most, evenly along `order` and evenly from all folds."""
    return order if len(order) <= limit else _core.subsample(order, limit)[0]


def subsample(order: Indices, limit: int, weights: Floats | None) -> tuple[Indices, Floats]:
    """`thin` for weighted rows, preferring heavy ones: the rows, and their `kish_weights`."""
    return _core.subsample(order, limit, weights)


def kish_weights(weights: Floats | None, count: int) -> Floats:
    """Weights that sum to their effective size, so that a likelihood claims no more than that."""
    if weights is None:
        return np.ones(count)
    return np.asarray(weights * (weights.sum() / np.square(weights).sum()))
