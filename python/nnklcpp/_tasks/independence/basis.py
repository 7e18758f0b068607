"""The terms on which the features of both variables' residuals are regressed once more.

A residual's shape may vary with the conditions, as that of a count or of a squared quantity does:
curves of the fitted means take that out. Both variables get the curves of both, which removes from
one what only the other's model has found. Smooth curves of every condition enter too, without
selection, since effects too weak for the model to select still add up to a bias.
"""

from collections.abc import Iterator
from itertools import chain, combinations, islice, zip_longest

import numpy as np

from nnklcpp._models.conditional import curves_of
from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tables.tables import Table

_COSINES = 5  # of each variable
# Each term costs the test a row, and all of them are held in memory.
_ROWS_PER_TERM = 4
_MOST_TERMS = 100
_MOST_VALUES = 1 << 25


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
