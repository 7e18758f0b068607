"""What the conditions leave of each column: features whose mean is 0 whatever the conditions are.

The conditional model gives a column's standardised residual. Its shape may still vary with the
conditions, as that of a count or of a squared quantity does. So functions of the residual are
regressed once more, on curves of the fitted means of *both* variables. That also removes from one
variable what only the other's model has found. The second regression takes smooth curves of every
condition too, without selection: effects too weak for the model to select still add up to a bias.
"""

from collections.abc import Iterator
from itertools import chain, combinations, islice, zip_longest
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional import Predictors, curves_of, fit_conditional
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.ranks import mid_ranks, normal_scores
from nnklcpp._tables.tables import Table

ORDERS = 3  # features of a number: the residual's normal scores, then cosines of its ranks
_MOST_CONTRASTS = 6  # of a category's levels; each takes a fit
_DETERMINED = 1e-6  # a residual this small, against its target, is rounding error
_COSINES = 5  # of each variable in the second regression
# Each term of that regression costs the test a row, and all of them are held in memory.
_ROWS_PER_TERM = 4
_MOST_TERMS = 100
_MOST_VALUES = 1 << 25


class Residuals(NamedTuple):
    """Of one variable. Arrays have a row for each of the table's.

    Attributes
    ----------
    features, orders
        Functions of the residuals, and each one's order: 1 if it is monotone.
    targets, means
        What was fitted, and the ranks of its fitted means.
    leverage
        How much a row moved its own fitted means.
    """

    features: Floats
    orders: Indices
    targets: Floats
    means: Floats
    leverage: Floats


def fit_residuals(
    table: Table, predictors: Predictors, generator: np.random.Generator
) -> Residuals:
    """Fit each of the table's columns, none of which is constant."""
    weights = predictors.weights
    features = []
    orders = []
    fitted_targets = []
    means = []
    leverages = []
    for column, values in enumerate(table.rows.T):
        is_number = column not in table.levels and len(np.unique(values)) > 2
        targets = [_best_scale(values, predictors)] if is_number else _contrasts(values, generator)
        for target in targets:
            fit = fit_conditional(target, predictors, spread=is_number)
            fitted_targets.append(target)
            means.append(mid_ranks(fit.mean, weights))
            leverages.append(fit.leverage)
            if np.std(target - fit.mean) < _DETERMINED * target.std():
                features.append(np.zeros(len(target)))  # ranks would magnify rounding errors
                orders.append(1)
            elif is_number:
                ranks = mid_ranks(fit.residuals, weights)
                features.append(normal_scores(fit.residuals, weights))
                features += [np.cos(np.pi * order * ranks) for order in range(2, ORDERS + 1)]
                orders += range(1, ORDERS + 1)
            else:
                features.append(target - fit.mean)
                orders.append(1)
    return Residuals(
        features=np.column_stack(features),
        orders=np.array(orders),
        targets=np.column_stack(fitted_targets),
        means=np.column_stack(means),
        leverage=np.max(leverages, axis=0),
    )


def shared_basis(means: Floats, targets: Floats, given: Table) -> Floats:
    """The terms of the second regression, times the roots of the weights and then orthonormal."""
    n_rows = len(means)
    most = min(n_rows // _ROWS_PER_TERM, _MOST_TERMS, _MOST_VALUES // n_rows)
    of_means = [curves_of(scores, _COSINES) for scores in normal_scores(means, given.weights).T]
    of_conditions = list(islice(_curves_of_conditions(given), most))
    # Each variable's first term, then each one's second, and so on.
    in_turns = chain.from_iterable(zip_longest(*of_means, *of_conditions))
    additive = (term for term in in_turns if term is not None)
    terms = islice(chain(additive, _interactions(of_conditions, targets)), most)
    design = np.array([np.ones(n_rows), *terms]).T * np.sqrt(given.row_weights)[:, None]
    squares, axes = np.linalg.eigh(design.T @ design)
    is_new = squares > 1e-6 * n_rows
    return np.asarray(design @ (axes[:, is_new] / np.sqrt(squares[is_new])))


def _curves_of_conditions(given: Table) -> Iterator[Singles]:
    """For each, shaped (terms, rows). Many levels have none: the model has an effect for each."""
    for column, values in enumerate(given.rows.T):
        levels = np.unique(values)
        if len(levels) <= _COSINES + 2:
            yield (values == levels[1:, None]).astype(np.float32)
        elif column not in given.levels:
            yield curves_of(normal_scores(values, given.weights), _COSINES)


def _interactions(of_conditions: list[Singles], targets: Floats) -> Iterator[Floats]:
    """Products of two conditions' main effects, the strongest first.

    This is Tukey's one degree of freedom for non-additivity, for each pair of conditions.
    """
    if len(of_conditions) < 2:
        return
    design = np.vstack(of_conditions, dtype=np.float64)
    design -= design.mean(axis=1, keepdims=True)
    ridge = np.eye(len(design))  # of one row's worth, since smooth curves are nearly collinear
    slopes = np.linalg.solve(design @ design.T + ridge, design @ (targets / targets.std(axis=0)))
    ends = np.cumsum([len(curves) for curves in of_conditions])[:-1]
    effects = []
    for curves, curve_slopes in zip(np.split(design, ends), np.split(slopes, ends), strict=True):
        on_targets = curves.T @ curve_slopes
        shared_direction = np.linalg.eigh(on_targets.T @ on_targets)[1][:, -1]
        effects.append(on_targets @ shared_direction)
    sizes = [effect.std() + 1e-12 for effect in effects]
    pairs = combinations(range(len(effects)), 2)
    for i, j in sorted(pairs, key=lambda pair: -sizes[pair[0]] * sizes[pair[1]]):
        yield effects[i] * effects[j] / (sizes[i] * sizes[j])


def unexplained(features: Floats, basis: Floats, weights: Floats) -> Floats:
    """The features less their regression on a `shared_basis`, at unit variance."""
    roots = np.sqrt(weights)[:, None]
    rest = features - basis @ (basis.T @ (features * roots)) / roots
    spreads = np.sqrt(weights @ rest**2 / weights.sum())
    # What is left of a function of the conditions is rounding error.
    return np.asarray(rest / np.where(spreads > 1e-4, spreads, np.inf))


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
