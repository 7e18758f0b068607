"""Fit a column's mean and spread, each by its own forward selection.

The log spread is a regression of the residuals' sizes, finished by Fisher scoring for Laplace
errors, which outliers sway less than normal ones. Where the spread varies, the mean is fitted again
with the precise rows weighted up (feasible generalised least squares).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional.model import ConditionalModel, error_log_density
from nnklcpp._models.conditional.predictors import ColumnTerms, Predictors
from nnklcpp._models.conditional.selection import Selection, Solution
from nnklcpp._models.conditional.stored import StoredRegression
from nnklcpp._runtime.types import Floats

_MAX_REWEIGHTINGS = 3
_WORTHWHILE_GAIN = 0.02  # nats a row from the spread, below which the mean is not fitted again
_SCORING_STEPS = 4
_SIZE_FLOOR = 0.3  # times the median size: bounds the log of a size below, and so its noise
_FLOORED_SLOPE = 0.7  # of that log's mean in the log spread, for normal errors
_LEAST_SCALE = 1e-6  # of the target's own, which keeps an exact function's density finite
_LEAST_LOCAL_SCALE = 1e-4  # of the mean size; a region of exact fit must not take all the weight
_WIDER_NATS = 3.0  # Too wide a scale at an unseen row costs little, and too narrow a one much.
_MAX_LEVERAGE = 0.9
_DEGREES_OF_FREEDOM = (np.inf, 12.0, 6.0, 4.0, 3.0, 2.3)


@dataclass(frozen=True, eq=False)
class ConditionalFit:
    """A `model`, and what it gives at the rows that it was fitted to.

    Attributes
    ----------
    mean, log_scale, residuals
        In-sample. The residuals are standardised.
    leverage, spread_leverage
        How much each row's target moves its own mean, and its own spread.
    mean_terms, spread_terms
        The terms that were selected, from which a larger model can grow.
    """

    model: ConditionalModel
    mean: Floats
    log_scale: Floats
    residuals: Floats
    leverage: Floats
    spread_leverage: Floats
    mean_terms: Selection
    spread_terms: Selection

    @property
    def parameters(self) -> float:
        """Their effective number in both regressions."""
        return self.mean_parameters + float(self.spread_leverage.sum())

    @property
    def mean_parameters(self) -> float:
        return float(self.leverage.sum())

    @property
    def held_out_residuals(self) -> Floats:
        """The residuals had each row been left out of the mean's least squares."""
        return np.asarray(self.residuals / (1 - np.minimum(self.leverage, _MAX_LEVERAGE)))

    @property
    def held_out_log_density(self) -> Floats:
        """Each row's, had it been left out of both regressions."""
        own_influence = self.spread_leverage * (np.minimum(self.residuals**2, 9) - 1) / 2
        residuals = self.held_out_residuals * np.exp(own_influence)
        log_errors = error_log_density(residuals, self.model.degrees_of_freedom)
        return np.asarray(log_errors - self.log_scale + own_influence)

    @property
    def is_linear(self) -> bool:
        """Whether the mean is a sum of straight lines and levels, and the spread is constant."""
        return self.mean_terms.is_linear and self.spread_terms.parameters == 1


class _Spread(NamedTuple):
    terms: Selection
    regression: StoredRegression
    log_scale: Floats
    leverage: Floats


def fit_conditional(
    target: Floats,
    predictors: Predictors,
    columns: Sequence[int] | None = None,
    *,
    spread: bool = True,
    all_lines: bool = True,
    start: ConditionalFit | None = None,
) -> ConditionalFit:
    """Fit the target's mean and spread given some columns of the predictors; by default all.

    Parameters
    ----------
    spread
        Whether the spread may vary. A flag's follows from its mean, so it needs none.
    all_lines
        Whether every column's straight line enters the mean where the rows allow, since many weak
        ones add up. Otherwise lines must be significant, like any other term.
    start
        A fit to the same predictors on fewer columns. Its terms are kept, so that errors which
        have nothing to do with the further columns are the same in both fits.
    """
    columns = range(predictors.inputs.shape[1]) if columns is None else columns
    offered = predictors.offered(columns)
    spread_start = Selection(predictors, columns if spread else [])
    terms = Selection(predictors, columns)
    if start is not None:
        terms = start.mean_terms.moved_to(predictors, columns)
        spread_start = start.spread_terms.moved_to(predictors, columns if spread else [])
    if all_lines and len(offered.lines.terms) < (predictors.size - terms.parameters) / 2:
        terms = terms.including(offered.lines)
    for_spread = offered if spread else predictors.offered([])
    # Selection screens in single precision, which the user's units must not strain.
    unit = float(target.std()) or 1.0
    standard = (target - target.mean()) / unit

    lines_alone = terms
    terms = terms.grown(offered, standard, may_use_network=True)
    mean = terms.solve(target)
    log_scale = np.zeros(len(target))
    for reweighting in range(_MAX_REWEIGHTINGS + 1):
        sizes = np.maximum(np.abs(target - mean.fitted), _LEAST_SCALE * unit)
        fitted = _fit_spread(sizes, log_scale, spread_start, for_spread, predictors)
        gain = _laplace_fit(sizes, fitted.log_scale, predictors)
        gain -= _laplace_fit(sizes, log_scale, predictors)
        log_scale = fitted.log_scale
        if gain < _WORTHWHILE_GAIN or reweighting == _MAX_REWEIGHTINGS:
            break
        precise = predictors.reweighted(np.exp(-2 * (log_scale - log_scale.min())))
        # Terms that only followed the noisiest rows must go. Directions are too costly to redo.
        kept = terms if terms.has_directions else lines_alone
        terms = kept.moved_to(precise, columns).grown(offered, standard, may_use_network=False)
        mean = terms.solve(target)
    return _assemble(target, terms, mean, fitted, predictors)


def _fit_spread(
    sizes: Floats, guess: Floats, start: Selection, offered: ColumnTerms, predictors: Predictors
) -> _Spread:
    """The log of the residuals' standard deviation, from their sizes and a guess at it."""
    ratios = sizes * np.exp(-guess)
    working = guess + np.log(ratios + _SIZE_FLOOR * np.median(ratios)) / _FLOORED_SLOPE
    terms = start.grown(offered, working - working.mean(), may_use_network=False)
    solution = terms.solve(working)
    for _ in range(_SCORING_STEPS if np.ptp(solution.fitted) > 1e-3 else 0):
        ratios = sizes * np.exp(-solution.fitted)
        # The bound keeps a few far rows from making the step overshoot.
        solution = terms.solve(
            solution.fitted + np.minimum(ratios / predictors.mean(ratios) - 1, 5)
        )
    log_scale = np.maximum(solution.fitted, solution.fitted.max() + np.log(_LEAST_LOCAL_SCALE))
    shift = np.log(predictors.mean((sizes * np.exp(-log_scale)) ** 2)) / 2
    solution.total.coefficients[0] += shift  # of the constant
    regression = StoredRegression.of(solution.total, solution.levels)
    return _Spread(terms, regression, log_scale + shift, solution.leverage)


def _laplace_fit(sizes: Floats, log_scale: Floats, predictors: Predictors) -> float:
    """The mean log likelihood of a spread, up to a constant and at its best overall level."""
    return float(-predictors.mean(log_scale) - np.log(predictors.mean(sizes * np.exp(-log_scale))))


def _assemble(
    target: Floats, terms: Selection, mean: Solution, spread: _Spread, predictors: Predictors
) -> ConditionalFit:
    log_scale = spread.log_scale
    residuals = (target - mean.fitted) * np.exp(-log_scale)
    freedom = max(
        _DEGREES_OF_FREEDOM, key=lambda df: predictors.mean(error_log_density(residuals, df))
    )
    scale_range = (float(log_scale.min()), float(log_scale.max()) + _WIDER_NATS)
    of_mean = StoredRegression.of(mean.total, mean.levels)
    return ConditionalFit(
        model=ConditionalModel(of_mean, spread.regression, scale_range, freedom),
        mean=mean.fitted,
        log_scale=log_scale,
        residuals=residuals,
        leverage=mean.leverage,
        spread_leverage=spread.leverage,
        mean_terms=terms,
        spread_terms=spread.terms,
    )
