"""Coordinates of one side that share most with the other.

They start as canonical variates (Hotelling, 1936), and are bent by the alternating regressions of
Breiman and Friedman, "Estimating optimal transformations" (1985). Being functions of one side, they
can tell no more about the other than that side does.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.information.rows import WeightedRows
from nnklcpp._models.conditional import Predictors, curves_of
from nnklcpp._models.conditional.selection import Selection, Solution
from nnklcpp._runtime.types import Floats

_MAX_VARIATES = 4
_ALTERNATIONS = 2


class Variates(NamedTuple):
    values: list[Floats]
    parameters: float  # that were fitted to find them


def shared_variates(own: Predictors, other: Predictors, rows: WeightedRows) -> Variates:
    """Functions of the numeric columns of `own` that follow `other` most closely."""
    own_axes = _orthonormal(_lines(own), rows)
    other_axes = _orthonormal(_lines(other), rows)
    cross_products = (own_axes * rows.weights) @ other_axes.T
    directions, correlations, _ = np.linalg.svd(cross_products, full_matrices=False)
    # The largest singular value of noise is near the first two terms (Marchenko and Pastur).
    chance = (np.sqrt(len(own_axes)) + np.sqrt(len(other_axes)) + 2) / np.sqrt(rows.size)
    starts = directions.T[correlations > chance] @ own_axes
    if not len(starts):  # Without correlation, a common scale is the likeliest link.
        return Variates([rows.scores(np.square(own.inputs).sum(axis=1))], 0.0)

    variates = []
    parameters = 0.0
    earlier = np.empty((0, len(rows)))
    for variate in starts[:_MAX_VARIATES]:
        for side in (other, own) * _ALTERNATIONS:
            # Each variate must be new, or all would drift to the strongest and its powers.
            variate = rows.standardised(variate - (variate * rows.weights) @ earlier.T @ earlier)
            fit = _regress(variate, side)
            variate = fit.fitted
        variates.append(variate)
        parameters += float(fit.leverage.sum())
        earlier = _orthonormal(np.vstack([earlier, curves_of(rows.standardised(variate), 2)]), rows)
    return Variates(variates, parameters)


def _regress(target: Floats, predictors: Predictors) -> Solution:
    """The conditional model's mean, without its network: the target is still on the move."""
    columns = range(predictors.inputs.shape[1])
    offered = predictors.offered(columns)
    lines = Selection(predictors, columns).including(offered.lines)
    return lines.grown(offered, target, may_use_network=False).solve(target)


def _lines(predictors: Predictors) -> Floats:
    return predictors.offered(range(predictors.inputs.shape[1])).lines.values.astype(np.float64)


def _orthonormal(variables: Floats, rows: WeightedRows) -> Floats:
    """Centred axes of what the variables span, one a row."""
    standard = rows.standardised(variables)
    squares, axes = np.linalg.eigh((standard * rows.weights) @ standard.T)
    kept = squares > 1e-7 * len(rows)  # Any other only repeats these, to single precision.
    return np.asarray((axes[:, kept] / np.sqrt(squares[kept])).T @ standard)
