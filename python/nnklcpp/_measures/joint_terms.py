"""Which estimator gives I(x; z | given) for independent rows.

One column against another goes to the boxes of `pair`. Otherwise the narrower side is predicted
column by column: discrete columns as class labels are, and the rest by the conditional model.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.information.chain import ChainTerms, chain_terms
from nnklcpp._estimators.information.gaussian import FEW_VALUES
from nnklcpp._estimators.information.pair import counted_terms, pair_terms
from nnklcpp._estimators.information.ranked import RankedColumn, RowMasses
from nnklcpp._estimators.information.rows import Variable, WeightedRows, robust_standard
from nnklcpp._estimators.pooled.corrected import MAX_CLASSES
from nnklcpp._measures.classes import estimate_information
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.labels import pool_rare_classes
from nnklcpp._tables.tables import Table, normalised

_ROWS_PER_VALUE = 10  # of a numeric column that counts as discrete
_ROWS_PER_CODE = 3  # on average, from which a value or a cell is a group of its own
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
        terms += _discrete_terms(table, step, is_discrete, settings)
        given.append(column)
        advance(1)
    numeric = [j for j in z if not is_discrete[j]]
    if not numeric:
        return ChainTerms(terms)
    estimated = _numeric_terms(table, Sides(x, numeric, given), settings, advance)
    return estimated._replace(terms=terms + estimated.terms)


def _discrete_terms(table: Table, sides: Sides, is_discrete: Mask, settings: Settings) -> Floats:
    """Of one discrete column of z: what a classifier gains from x.

    Under conditions that is the difference of two fits, whose noise would hide a slight link and
    invent one. So a steadier estimate comes first: from counts where the cells have rows enough, or
    else from the conditional model. Classifiers are asked only if it finds a link.
    """
    [column] = sides.z
    if not sides.given:
        return _class_terms(table, sides.x, column, settings)
    masses = RowMasses.of(len(table.rows), table.weights)
    n_cells = _cells(table, sides.x + sides.given).max() + 1
    if is_discrete[sides.x + sides.given].all() and n_cells * _ROWS_PER_CODE <= len(table.rows):
        first = ChainTerms(_terms_within_strata(table, sides))
    else:
        first = _numeric_terms(table, sides, settings, lambda _: None)
    noise = _SLIGHT + 2 * float(masses.standard_errors(first.terms))
    if first.terms @ masses.shares <= noise:
        return first.terms
    with_x = _class_terms(table, sides.x + sides.given, column, settings)
    classified = with_x - _class_terms(table, sides.given, column, settings)
    # Curves fitted to a few spread-out values can overshoot; lines and counts only miss things.
    if first.is_linear and (first.terms - classified) @ masses.shares > 0:
        return first.terms
    return classified


def _cells(table: Table, columns: list[int]) -> Indices:
    """For each row, a number that it shares with the rows that agree in these columns."""
    return np.unique(hash_rows(table.rows[:, columns]), return_inverse=True)[1]


def _terms_within_strata(table: Table, sides: Sides) -> Floats:
    """For discrete columns: the cells of x against z, counted in each cell of the conditions."""
    x, z, strata = (_cells(table, side) for side in sides)
    terms = np.zeros(len(strata))
    for rows in np.split(strata.argsort(), np.bincount(strata).cumsum()[:-1]):
        masses = RowMasses.of(len(rows), None if table.weights is None else table.weights[rows])
        terms[rows] = counted_terms(x[rows], z[rows], masses)
    return terms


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
    # Numbers that recur may be codes, such as shop numbers, so each value may have its own effect.
    for variable in list(given):
        n_values = len(np.unique(variable.values))
        if not variable.is_category and FEW_VALUES < n_values <= len(values) / _ROWS_PER_CODE:
            given.append(variable._replace(is_category=True))
    return chain_terms(x, z, given, WeightedRows(table.row_weights), settings, advance)
