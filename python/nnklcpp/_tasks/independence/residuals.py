"""What the conditions leave of each column: features whose mean is 0 whatever the conditions are.

If the conditions take few values, each with many observations, the means within those strata are
subtracted, which needs no model. Otherwise the conditional model gives each column's standardised
residual, and features of that are regressed once more, on the `basis`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional import Predictors, fit_conditional
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.ranks import mid_ranks, normal_scores
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.independence.basis import shared_basis

_ORDERS = 3  # features of a number: the residual's normal scores, then cosines of its ranks
_MOST_CONTRASTS = 6  # of a category's levels; each takes a fit
_DETERMINED = 1e-6  # a residual this small, against its target, is rounding error
_OBSERVATIONS_IN_STRATUM = 8  # on average; each stratum costs the test one of them


class ResidualFeatures(NamedTuple):
    """Functions of one variable's residuals, as (rows, features). Order 1 is the monotone one."""

    values: Floats
    orders: Indices


class Residuals(NamedTuple):
    """Of both variables. Arrays have a row for each of the tables'.

    Attributes
    ----------
    x, z
        Their features, at unit variance.
    means
        The ranks of the fitted means: x's first, and z's last.
    leverage
        How much a row moved its own fitted means.
    basis
        Of the second regression.
    """

    x: ResidualFeatures
    z: ResidualFeatures
    means: Floats
    leverage: Floats
    basis: Floats


class _Regression(NamedTuple):
    target: Floats
    mean: Floats
    residuals: Floats
    leverage: Floats


# From a column's values, and whether they are numbers rather than an indicator.
_Regress = Callable[[Floats, bool], _Regression]


def fit_residuals(x: Table, z: Table, given: Table, generator: np.random.Generator) -> Residuals:
    """The tables have the same rows, and no constant columns."""
    weights = given.row_weights
    stratum_of = np.unique(given.rows, axis=0, return_inverse=True)[1].ravel()
    is_stratified = given.size >= _OBSERVATIONS_IN_STRATUM * (stratum_of.max() + 1)
    regress: _Regress = (
        partial(_within_strata, stratum_of, weights)
        if is_stratified
        else partial(_by_model, Predictors(given.rows, given.levels, given.weights))
    )
    x_features, x_regressions = _features(x, regress, generator)
    z_features, z_regressions = _features(z, regress, generator)
    regressions = x_regressions + z_regressions
    means = np.column_stack([mid_ranks(fit.mean, weights) for fit in regressions])
    if is_stratified:
        basis = np.empty((len(weights), 0))
    else:
        basis = shared_basis(means, np.column_stack([fit.target for fit in regressions]), given)

    def centred(features: ResidualFeatures) -> ResidualFeatures:
        values = features.values
        if is_stratified:
            rest = np.column_stack([regress(column, False).residuals for column in values.T])
        else:
            roots = np.sqrt(weights)[:, None]
            rest = values - basis @ (basis.T @ (values * roots)) / roots
        spreads = np.sqrt(np.average(rest**2, axis=0, weights=weights))
        return ResidualFeatures(
            rest / np.where(spreads > _DETERMINED, spreads, np.inf), features.orders
        )

    leverage = np.max([fit.leverage for fit in regressions], axis=0)
    return Residuals(centred(x_features), centred(z_features), means, leverage, basis)


def _features(
    table: Table, regress: _Regress, generator: np.random.Generator
) -> tuple[ResidualFeatures, list[_Regression]]:
    features = []
    orders = []
    regressions = []
    for column, values in enumerate(table.rows.T):
        is_number = column not in table.levels and len(np.unique(values)) > 2
        for target in [values] if is_number else _contrasts(values, generator):
            fit = regress(target, is_number)
            regressions.append(fit)
            orders.append(1)
            if np.std(fit.target - fit.mean) < _DETERMINED * fit.target.std():
                features.append(np.zeros(len(target)))  # ranks would magnify rounding errors
            elif is_number:
                ranks = mid_ranks(fit.residuals, table.weights)
                features.append(normal_scores(fit.residuals, table.weights))
                features += [np.cos(np.pi * order * ranks) for order in range(2, _ORDERS + 1)]
                orders += range(2, _ORDERS + 1)
            else:
                features.append(fit.target - fit.mean)
    return ResidualFeatures(np.column_stack(features), np.array(orders)), regressions


def _within_strata(
    stratum_of: Indices, weights: Floats, values: Floats, is_number: bool
) -> _Regression:
    target = normal_scores(values, weights) if is_number else values
    totals = np.bincount(stratum_of, weights)[stratum_of]
    mean = np.bincount(stratum_of, weights * target)[stratum_of] / totals
    return _Regression(target, mean, target - mean, weights / totals)


def _by_model(predictors: Predictors, values: Floats, is_number: bool) -> _Regression:
    target = _best_scale(values, predictors) if is_number else values
    fit = fit_conditional(target, predictors, spread=is_number)
    return _Regression(target, fit.mean, fit.residuals, fit.leverage)


def _contrasts(values: Floats, generator: np.random.Generator) -> list[Floats]:
    """Indicators of all levels but the rarest; or of random halves of many levels."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) <= _MOST_CONTRASTS + 1:
        return [(codes == code).astype(float) for code in np.argsort(-sizes, kind="stable")[:-1]]
    halves = (generator.permutation(len(sizes)) % 2 for _ in range(_MOST_CONTRASTS))
    return [half[codes].astype(float) for half in halves]


def _best_scale(values: Floats, predictors: Predictors) -> Floats:
    """The values or their normal scores: whichever a linear model finds more likely.

    Scores undo skew and outliers, but bend a sum of conditions that is not normal itself.
    """
    weights = predictors.weights
    scores = normal_scores(values, weights)
    values = _standardised(values)
    inputs = np.column_stack([_standardised(column) for column in predictors.inputs.T])
    design = np.column_stack([np.ones(len(values)), inputs, normal_scores(inputs, weights)])
    design = design[:, : len(values) // 2]
    targets = np.column_stack([values, scores])
    errors = targets - design @ np.linalg.lstsq(design, targets, rcond=None)[0]
    value_variance, score_variance = np.mean(errors**2, axis=0) + 1e-30

    if value_variance < _DETERMINED**2:
        return values

    # The map's slope, over spans of about the square root of the distinct values' number.
    distinct, first, sizes = np.unique(values, return_index=True, return_counts=True)
    places = np.arange(len(distinct))
    reach = max(1, round(len(distinct) ** 0.5 / 2))
    low = np.maximum(places - reach, 0)
    high = np.minimum(places + reach, places[-1])
    rises = scores[first[high]] - scores[first[low]]
    log_slopes = np.log(rises + 1e-12) - np.log(distinct[high] - distinct[low])
    log_likelihood_gain = np.average(log_slopes, weights=sizes)
    log_likelihood_gain += np.log(value_variance / score_variance) / 2
    return scores if log_likelihood_gain > 0 else values


def _standardised(values: Floats) -> Floats:
    centred = values / 2 - np.median(values / 2)  # halves, whose differences cannot overflow
    centred /= np.abs(centred).max()
    return np.asarray(centred / centred.std())
