"""Which estimator gives I(x; z | given) for independent rows.

One column against another goes to the boxes of `pair`. Otherwise the narrower side is predicted
column by column: discrete columns as class labels are, and the rest by the conditional model.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.information.chain import ChainTerms, chain_terms
from nnklcpp._estimators.information.pair import RankedColumn, RowMasses, pair_terms
from nnklcpp._estimators.information.rows import Variable, WeightedRows, robust_standard
from nnklcpp._estimators.pooled.corrected import MAX_CLASSES
from nnklcpp._measures.classes import estimate_information
from nnklcpp._measures.copies import FEW_VALUES
from nnklcpp._preprocess import prepare_columns
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.labels import pool_rare_classes
from nnklcpp._tables.tables import Table, normalised

_ROWS_PER_VALUE = 10  # of a numeric column that counts as discrete
_SLIGHT = 0.01  # nats, by which two classifiers of the same labels differ anyway
_MOST_REPEATS = 20_000  # of aggregated rows, beyond one of each


class Sides(NamedTuple):
    """The columns of a joint table that belong to each argument."""

    x: list[int]
    z: list[int]
    given: list[int]


def ranked_columns(table: Table, columns: list[int]) -> list[RankedColumn]:
    masses = RowMasses.of(len(table.rows), table.weights, table.counts)
    return [RankedColumn(table.rows[:, j], masses, j in table.levels) for j in columns]


def independent_terms(
    table: Table, sides: Sides, settings: Settings, advance: Callable[[int], object]
) -> ChainTerms:
    """`advance` is told of each predicted column that is done."""
    if len(sides.x) == len(sides.z) == 1 and not sides.given:
        x, z = ranked_columns(table, sides.x + sides.z)
        terms = pair_terms(x, z, settings.neighbours)
        advance(1)
        # Ranks resolve no more than this; only a fitted curve gets beyond it.
        is_determined = terms @ x.masses.shares > np.log(x.masses.size)
        return ChainTerms(terms, is_determined=bool(is_determined))
    settings = replace(settings, progress=False)
    if table.counts is None:
        return _predict_narrower_side(table, sides, settings, advance)
    # The fits need ties spread, so an aggregated row is repeated, though only so often.
    repeats = np.ceil(table.counts * min(_MOST_REPEATS / table.size, 1)).astype(np.int64)
    row_of = np.arange(len(repeats)).repeat(repeats)
    repeated = table.with_rows(table.rows[row_of], normalised((table.counts / repeats)[row_of]))
    estimated = _predict_narrower_side(repeated, sides, settings, advance)
    return estimated._replace(terms=np.bincount(row_of, estimated.terms) / repeats)


def _predict_narrower_side(
    table: Table, sides: Sides, settings: Settings, advance: Callable[[int], object]
) -> ChainTerms:
    most_values = min(FEW_VALUES, len(table.rows) / _ROWS_PER_VALUE)
    n_values = np.array([len(np.unique(column)) for column in table.rows.T])
    is_discrete = n_values <= max(most_values, 1)
    is_discrete[list(table.levels)] = True
    # Of two sides of one width, the less discrete is predicted.
    x, z = sorted(sides[:2], key=lambda side: (-len(side), -is_discrete[side].sum()))
    given = list(sides.given)
    terms = np.zeros(len(table.rows))
    for column in (j for j in z if is_discrete[j]):
        step = Sides(x, [column], given)
        terms += _discrete_terms(table, step, bool(is_discrete[given].all()), settings)
        given.append(column)
        advance(1)
    numeric = [j for j in z if not is_discrete[j]]
    if not numeric:
        return ChainTerms(terms)
    estimated = _numeric_terms(table, Sides(x, numeric, given), settings, advance)
    return estimated._replace(terms=terms + estimated.terms)


def _discrete_terms(
    table: Table, sides: Sides, conditions_are_discrete: bool, settings: Settings
) -> Floats:
    """Of one discrete column of z: what a classifier gains from x.

    Under numeric conditions that is the difference of two fits, whose noise would hide a slight
    link and invent one. So the conditional model is asked first, and the higher estimate counts.
    """
    [column] = sides.z
    estimates = []
    if not conditions_are_discrete:
        estimates.append(_numeric_terms(table, sides, settings, lambda _: None).terms)
        if np.average(estimates[0], weights=table.weights) <= _SLIGHT:
            return estimates[0]
    with_x = _class_terms(table, sides.x + sides.given, column, settings)
    estimates.append(with_x - _class_terms(table, sides.given, column, settings))
    return max(estimates, key=lambda terms: terms @ table.row_weights)


def _class_terms(table: Table, known: list[int], column: int, settings: Settings) -> Floats:
    """log(P(value | known columns) / P(value)) for a discrete column. Rare values count as one."""
    codes, members = pool_rare_classes(
        table.rows[:, column], None, fewest=settings.neighbours + 1, most=MAX_CLASSES
    )
    if not known or len(members) < 2:
        return np.zeros(len(codes))
    # Copies are merged already.
    inner = replace(settings, confidence_level=None, n_components=None, fewest_rows=2, ties="count")
    predictors = table.with_rows(table.rows, table.weights).select(known)
    with collect_warnings():
        return estimate_information(predictors, codes, [*range(len(members))], inner).pointwise


def _numeric_terms(
    table: Table, sides: Sides, settings: Settings, advance: Callable[[int], object]
) -> ChainTerms:
    values = table.rows.copy()
    for column in set(range(values.shape[1])) - set(table.levels):
        values[:, column] = robust_standard(values[:, column])
    distinct = prepare_columns(replace(table, rows=values), rng=settings.rng, per_column=True)
    x, z, given = (
        [Variable(values[:, j], distinct[:, j], j in table.levels) for j in side] for side in sides
    )
    return chain_terms(x, z, given, WeightedRows(table.row_weights), settings, advance)
