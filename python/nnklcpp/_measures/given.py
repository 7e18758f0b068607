"""KL given some columns: the mean, over x, of the KL between the other columns' distributions.

By the chain rule it is KL(all columns) - KL(given columns). Taken as they are, both may be large
and their errors would swamp the difference. So two things are done first, neither of which changes
its true value, however badly it is fitted:

1. Each other number loses its mean and spread given those columns, the same in both samples.
2. The rows of y are weighted so that its given columns look like those of x.

Where only the given columns have moved, what is left are two nearly equal samples.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.methods import METHODS
from nnklcpp._measures.driver import Measure
from nnklcpp._measures.measures import KL, kl_terms
from nnklcpp._models.conditional import Predictors, fit_conditional
from nnklcpp._models.maps import resample_evenly
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.options import listed_names
from nnklcpp._tables.tables import Table, listed, normalised

_FITTED_ROWS = 10_000  # of each sample
# A column in which one value has this share of the rows is left alone. Its residuals would turn
# that value, which is counted exactly, into a thin curve that no classifier follows.
_FREQUENT_SHARE = 0.05
_DETERMINED = 1e-4  # of a column's spread; what is left of it below this is rounding
_MOST_ODDS = 9.0  # Weights stay within this factor of 1, so that y keeps enough effective rows.


def kl_given(tables: list[Table], given: Any, settings: Settings) -> Measure:
    """KL given the columns of these `tables` that the user's option `given` names, if any."""
    wanted = list(dict.fromkeys(listed_names(given)))
    if not wanted:
        return KL
    x = tables[0]
    names = list(x.column_names)
    for name in wanted:
        if name in x.left_out:
            raise ValueError(
                f"given names {name!r}, which was left out of {x.argument}; take it out of "
                "ignore=, or pass ignore=False if it was taken for an identifier"
            )
        if isinstance(name, bool | np.bool_) or name not in names:
            raise ValueError(
                f"given names {name!r}, which is no column of {x.argument}; pass some of "
                f"{listed(names)}"
            )
    if len(wanted) == len(names):
        raise ValueError(
            f"given={given!r} names every column, which leaves none to compare; name fewer"
        )
    if settings.n_components is not None:
        raise ValueError(
            f"n_components={settings.n_components!r} would mix the given columns with the others; "
            "project those yourself, or leave it out"
        )
    return Measure(partial(_terms, sorted(map(names.index, wanted))), KL.needs)


def _terms(
    given: list[int], tables: list[Table], coefficients: Floats, settings: Settings
) -> ClassEstimate:
    if all(table.counts is None for table in tables):  # Counted rows are cells, not points.
        tables = _made_alike(tables, given, "weights" in METHODS[settings.method].options)
    whole = kl_terms(tables, coefficients, settings)
    with collect_warnings():  # The whole has given the same.
        part = kl_terms([table.select(given) for table in tables], coefficients, settings)
    return whole._replace(
        terms=[whole.terms[0] - part.terms[0]], correction=whole.correction - part.correction
    )


def _made_alike(tables: list[Table], given: list[int], may_weigh: bool) -> list[Table]:
    """The samples after the two steps at the head of this file."""
    x, y = tables
    count = len(x.rows)
    rows = np.vstack([x.rows, y.rows])
    is_x = 1.0 * (np.arange(len(rows)) < count)
    fitted = np.concatenate([_fitted_rows(x), count + _fitted_rows(y)])
    weights = np.concatenate([x.row_weights, y.row_weights])[fitted]
    # Each sample counts half, so that the fitted odds are the ratio of the two densities.
    weights /= np.where(is_x[fitted], weights @ is_x[fitted], weights @ (1 - is_x[fitted]))
    categories = [place for place, column in enumerate(given) if column in x.levels]
    # The sample is an input too, or the given columns would stand in for its effect.
    predictors = Predictors(np.column_stack([rows[:, given], is_x])[fitted], categories, weights)
    as_in_y = np.column_stack([rows[:, given], np.zeros(len(rows))])

    for column in range(rows.shape[1]):
        values = rows[fitted, column]
        if column in given or column in x.levels or _has_frequent_value(values):
            continue
        if column not in x.stand_ins and column not in y.stand_ins:
            fit = fit_conditional(values, predictors, all_lines=False)
            if np.exp(fit.log_scale.mean()) > _DETERMINED * values.std():
                rows[:, column] = fit.model.residuals(as_in_y, rows[:, column])
    y_weights = y.weights
    if may_weigh:
        fit = fit_conditional(
            is_x[fitted], predictors, range(len(given)), spread=False, all_lines=False
        )
        shares = fit.model.mean(as_in_y[count:]).clip(
            1 / (1 + _MOST_ODDS), 1 / (1 + 1 / _MOST_ODDS)
        )
        y_weights = normalised(y.row_weights * shares / (1 - shares))
    return [replace(x, rows=rows[:count]), replace(y, rows=rows[count:], weights=y_weights)]


def _fitted_rows(table: Table) -> Indices:
    if len(table.rows) <= _FITTED_ROWS:
        return np.arange(len(table.rows))
    return resample_evenly(np.argsort(_core.hash_rows(table.rows)), _FITTED_ROWS, None)


def _has_frequent_value(values: Floats) -> bool:
    most = np.unique(values, return_counts=True)[1].max()
    return bool(most > max(_FREQUENT_SHARE * len(values), 1))
