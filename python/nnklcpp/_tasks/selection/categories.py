"""Categories as numbers, such that levels which say the same about the target lie together.

This is target encoding (Micci-Barreca, 2001): a level's value is its rows' mean of the target,
shrunk as far as their number calls for. Neighbours and regressions then pool small levels that are
alike. A small level's rows get their values from other folds, or each would give its own target
away. A category that tells nothing alone keeps its codes, and with them its interactions.
"""

from collections.abc import Iterable

import numpy as np

from nnklcpp._models.folds import FOLDS
from nnklcpp._runtime.types import Floats, Indices

# A large level's own mean is used, which keeps its rows together. With so many rows, that adds
# 0.01 nats of false information; with such a share of them, levels are too few to overfit.
_LARGE_ROWS = 50
_LARGE_SHARE = 0.1
_LARGE_UNITS = 3  # A level within fewer groups is little more than their name.
_LEAST_Z_SCORE = 3.0  # of the spread between levels, below which they are taken to have no effects


class Category:
    """One column's levels. `units` number the rows, or the groups of rows, that are independent."""

    def __init__(self, codes: Floats, units: Indices, fold_of_unit: Indices) -> None:
        self._levels = np.unique(codes, return_inverse=True)[1]
        self._sizes = np.bincount(self._levels)
        self._cells = self._levels * FOLDS + fold_of_unit[units]
        pairs = np.unique(self._levels * len(fold_of_unit) + units)
        is_small = np.bincount(pairs // len(fold_of_unit)) < _LARGE_UNITS
        is_small |= self._sizes < min(_LARGE_ROWS, _LARGE_SHARE * len(codes))
        self._is_small = is_small[self._levels]

    def effects(self, target: Floats) -> Floats | None:
        """Each row's level's shrunk mean of a standardised target; None if chance explains them."""
        sums = np.bincount(self._levels, target)
        freedom = len(sums) - 1
        excess = float(np.sum(sums**2 / self._sizes)) - freedom
        if excess <= _LEAST_Z_SCORE * np.sqrt(2 * freedom) or not freedom:
            return None
        between = min(excess / len(target), 0.9)  # the share of the variance
        prior_rows = (1 - between) / between
        fold_sums = self._is_small * np.bincount(self._cells, target)[self._cells]
        fold_sizes = self._is_small * np.bincount(self._cells)[self._cells]
        sizes = self._sizes[self._levels] - fold_sizes
        # Rounding noise would tell apart the rows of levels that no other fold has.
        return np.round((sums[self._levels] - fold_sums) / (sizes + prior_rows), 9)

    def encoded(self, targets: Iterable[Floats]) -> Floats | None:
        """The effects on one target. Of several, the one most raised, and then by how much."""
        favourite = np.zeros(len(self._levels))
        strongest = np.full(len(self._levels), -np.inf)
        for number, target in enumerate(targets):
            if (effects := self.effects(target)) is not None:
                favourite[effects > strongest] = number
                strongest = np.maximum(strongest, effects)
        if np.isinf(strongest[0]):
            return None
        return np.asarray(favourite * (1 + np.ptp(strongest)) + strongest)
