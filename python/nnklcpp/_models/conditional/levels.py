"""Effects of categories that have too many levels for an indicator each.

They are random effects (Henderson's mixed model equations): a level's effect is shrunk towards zero
by as much as its few rows call for. The equations are solved by conjugate gradients, in which a
product is a group sum, so the cost does not grow with the number of levels.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional.predictors import FLAGGED_LEVELS, Predictors
from nnklcpp._runtime.types import Floats, Indices

_SLIGHT_SHRINKAGE = 0.02
_LEAST_VARIANCE = 1e-6  # of either kind, as a share of the other
_LEAST_Z_SCORE = 2.0  # of the variance between levels, below which they have no effects
_MAX_ITERATIONS = 50


class LevelEffects(NamedTuple):
    """What each of a column's sorted `codes` adds to a regression. Other codes add nothing."""

    column: int
    codes: Floats
    effects: Floats

    def at(self, inputs: Floats) -> Floats:
        values = inputs[:, self.column]
        place = np.minimum(self.codes.searchsorted(values), len(self.codes) - 1)
        return np.where(self.codes[place] == values, self.effects[place], 0.0)


class _Grouping(NamedTuple):
    column: int
    codes: Floats
    level_of_row: Indices
    masses: Floats  # each level's sum of weights
    sizes: Floats  # and its effective number of rows


class LevelFit(NamedTuple):
    effects: list[LevelEffects]
    fitted: Floats
    leverage: Floats


class Levels:
    """The many-levelled categories among some columns."""

    def __init__(self, predictors: Predictors, columns: Sequence[int]) -> None:
        self._weights = predictors.weights
        self._groupings = []
        for column in sorted(predictors.categories.intersection(columns)):
            codes, level_of_row = np.unique(predictors.inputs[:, column], return_inverse=True)
            if len(codes) > FLAGGED_LEVELS:
                masses = np.bincount(level_of_row, self._weights).astype(np.float64) + 1e-100
                sizes = masses**2 / (np.bincount(level_of_row, self._weights**2) + 1e-200)
                self._groupings.append(_Grouping(column, codes, level_of_row, masses, sizes))

    def fit(self, target: Floats, unexplained: Callable[[Floats], Floats]) -> LevelFit:
        """Fit the effects jointly with other terms; `unexplained` takes those out of any values."""
        fitted = np.zeros(len(target))
        leverage = np.zeros(len(target))
        if not self._groupings:
            return LevelFit([], fitted, leverage)
        # The variances come from a fit with hardly any shrinkage, in which other terms cannot
        # stand in for the effects.
        slight = [grouping.masses * _SLIGHT_SHRINKAGE for grouping in self._groupings]
        effects = self._solve(target, unexplained, slight)
        residuals = unexplained(target - self._at_rows(effects))
        penalties = [
            self._penalty(grouping, residuals + effect[grouping.level_of_row])
            for grouping, effect in zip(self._groupings, effects, strict=True)
        ]
        effects = self._solve(target, unexplained, penalties)
        fitted = self._at_rows(effects)
        stored = []
        for grouping, effect, penalty in zip(self._groupings, effects, penalties, strict=True):
            leverage += self._weights / (grouping.masses + penalty)[grouping.level_of_row]
            stored.append(LevelEffects(grouping.column, grouping.codes, effect))
        return LevelFit(stored, fitted, leverage)

    def _penalty(self, grouping: _Grouping, values: Floats) -> Floats:
        """Each level's ridge penalty, from the variances within and between levels."""
        means = self._sums(grouping, values) / grouping.masses
        squares = self._weights @ np.square(values - means[grouping.level_of_row])
        freedom = grouping.masses @ (1 - 1 / grouping.sizes)
        if freedom < 1:  # With one row a level, an effect cannot be told from noise.
            return grouping.masses / _LEAST_VARIANCE
        within = squares / freedom + 1e-100
        between = float(grouping.masses @ (means**2 - within / grouping.sizes)) / len(values)
        chance = within * np.sqrt(2 * np.sum((grouping.masses / grouping.sizes) ** 2)) / len(values)
        if between < _LEAST_Z_SCORE * chance:
            between = 0.0
        ratio = np.clip(between / within, _LEAST_VARIANCE, 1 / _LEAST_VARIANCE)
        return np.asarray(grouping.masses / grouping.sizes / ratio)

    def _solve(
        self, target: Floats, unexplained: Callable[[Floats], Floats], penalties: list[Floats]
    ) -> list[Floats]:
        from scipy.sparse.linalg import LinearOperator, cg

        penalty = np.concatenate(penalties)
        cuts = np.cumsum([len(grouping.codes) for grouping in self._groupings])[:-1]
        diagonal = penalty + np.concatenate([grouping.masses for grouping in self._groupings])

        def level_sums(values: Floats) -> Floats:
            rest = unexplained(values)
            return np.concatenate([self._sums(grouping, rest) for grouping in self._groupings])

        def times(effects: Floats) -> Floats:
            return level_sums(self._at_rows(np.split(effects, cuts))) + penalty * effects

        shape = (len(penalty), len(penalty))
        effects, _ = cg(
            LinearOperator(shape, times, dtype=float),
            level_sums(target),
            M=LinearOperator(shape, lambda sums: sums / diagonal, dtype=float),
            rtol=1e-4,
            maxiter=_MAX_ITERATIONS,
        )
        return np.split(effects, cuts)

    def _sums(self, grouping: _Grouping, values: Floats) -> Floats:
        return np.asarray(np.bincount(grouping.level_of_row, self._weights * values), np.float64)

    def _at_rows(self, effects: Sequence[Floats]) -> Floats:
        pairs = zip(self._groupings, effects, strict=True)
        return np.asarray(np.sum([effect[group.level_of_row] for group, effect in pairs], axis=0))
