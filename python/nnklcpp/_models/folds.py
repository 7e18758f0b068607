"""Folds and subsamples that depend on the rows' values, never on their order."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices

FOLDS = 5  # as in cpp/models/tiles.hpp


class CrossFitted(NamedTuple):
    """A model's values at its training rows: fitted without each row, and fitted with it."""

    out_of_fold: Floats
    in_sample: Floats

    @classmethod
    def of_columns(cls, side_by_side: Floats) -> "CrossFitted":
        """The inverse of `side_by_side`."""
        return cls(side_by_side[..., 0], side_by_side[..., 1])

    @property
    def gap(self) -> Floats:
        """What seeing the row adds."""
        return self.in_sample - self.out_of_fold

    @property
    def midpoint(self) -> Floats:
        """The one falls short of the truth by as much as the other overshoots, to second order."""
        return (self.out_of_fold + self.in_sample) / 2

    def side_by_side(self) -> Floats:
        """One array with a last axis of two, in which the chain rule adds such values up."""
        return np.stack(self, axis=-1)

    def split(self, sizes: Sequence[int]) -> list["CrossFitted"]:
        """The values of each of the stacked samples."""
        return [CrossFitted(self.out_of_fold[at], self.in_sample[at]) for at in slices_of(sizes)]


def next_folds(folds: Indices) -> Indices:
    """For each row a fold whose model was fitted to it, and so gives an in-sample value."""
    return (folds + 1) % FOLDS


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
