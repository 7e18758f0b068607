"""The information between groups of a table's columns, or between its rows and their classes."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators.information import InformationFit, Variable
from nnklcpp._estimators.methods import check_sizes
from nnklcpp._estimators.pooled.corrected import MAX_CLASSES
from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.measures import JS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess import prepare, prepare_columns
from nnklcpp._preprocess.scaling import check_finite, rescale
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import (
    DroppedColumnsWarning,
    collect_warnings,
    warn,
)
from nnklcpp._tables.convert import Levels
from nnklcpp._tables.labels import read_classes
from nnklcpp._tables.tables import Table, normalised
from nnklcpp._tables.weights import effective_size, with_weights

Delayed = tuple[Table, int]  # a table, and how many rows earlier it is read

_FEWEST_ROWS = 10
_ROWS_PER_COLUMN = 5
_FEW_VALUES = 16  # up to which a numeric column is estimated as classes are
_SLIGHT = 0.01  # nats
_ROWS_AT_ONCE = 50_000  # bounds the memory of the fits, and the wait for Ctrl-C


def class_information(
    x: Any, labels: Any, weights: Any, settings: Settings, measure: Measure = JS
) -> DivergenceResult:
    """The information between the user's rows and their class labels."""
    table, codes, classes = read_classes(x, labels, settings.nan_policy, settings.min_rows)
    [weighted] = with_weights([table], weights)
    if len(weighted.rows) < len(codes):  # Rows of weight 0 may take a class with them.
        left = table.expand(codes.astype(float))[weighted.kept]
        present, codes = np.unique(left, return_inverse=True)
        classes = [classes[int(code)] for code in present]
    return estimate_information(weighted, codes, classes, settings, measure)


def estimate_information(
    table: Table,
    codes: Indices,
    classes: list[Hashable],
    settings: Settings,
    measure: Measure = JS,
) -> DivergenceResult:
    """The divergence of the classes of validated rows, with one code for each row."""
    tables = [table.subset(codes == code, f"class {name!r}") for code, name in enumerate(classes)]
    priors = np.bincount(codes, table.weights) / len(codes)
    measure = replace(measure, coefficients=lambda tables: priors, classes_of=table)
    result = estimate(measure, tables, settings)
    facts = {"classes": classes, "omitted_rows": [table.n_input - len(codes)]}
    return replace(result, diagnostics=result.diagnostics | facts)


def estimate_joint(
    parts: list[list[Delayed]], weights: Any, settings: Settings
) -> DivergenceResult:
    """I(x; z | given), of the tables that make up each of the three."""
    if settings.method != "corrected":
        raise ValueError(
            f'method="{settings.method}" needs class labels and no condition; leave it out'
        )
    settings = replace(settings, fewest_rows=max(_FEWEST_ROWS, settings.neighbours + 1))
    delayed = [each for part in parts for each in part]
    widths = [sum(table.rows.shape[1] for table, _ in part) for part in parts]
    terms = partial(_terms, np.split(np.arange(sum(widths)), np.cumsum(widths[:2])))
    measure = Measure(terms, JS.needs, models_memory=any(delay for _, delay in delayed))
    table = side_by_side(delayed)
    check_sizes([table.select([0]), *(part for part, _ in delayed)], settings)
    return estimate(measure, with_weights([table], weights), settings)


def side_by_side(parts: list[Delayed]) -> Table:
    """One table of the rows for which no part lacks its own."""
    first, blocks, names = parts[0][0], [], list[str]()
    levels, stand_ins = Levels(), dict[int, float]()
    for table, delay in parts:
        if table.n_input != first.n_input:
            raise ValueError(
                f"{table.argument} has {table.n_input} entries but {first.argument} has "
                f"{first.n_input} rows; pass one for each row"
            )
        levels |= {len(names) + j: labels for j, labels in table.levels.items()}
        stand_ins |= {len(names) + j: value for j, value in table.stand_ins.items()}
        names += [f"{table.argument}[{j}]" for j in table.names or range(table.rows.shape[1])]
        earlier = table.expand(table.rows)[: table.n_input - delay]
        blocks.append(np.pad(earlier, [(delay, 0), (0, 0)], constant_values=np.nan))
    rows, argument = np.hstack(blocks), f"({', '.join({t.argument: 0 for t, _ in parts})})"
    joint = Table(rows, argument, tuple(names), None, len(rows), levels, stand_ins)
    return joint.subset(np.isnan(rows).sum(axis=1) == 0)


def warn_of_constants(table: Table, columns: list[int]) -> None:
    if columns:
        dropped = table.describe_columns(columns)
        warn(
            f"dropped {dropped}: the same value in every row tells nothing; leave it out",
            DroppedColumnsWarning,
        )


def _terms(
    groups: list[Indices], tables: list[Table], _: Floats, settings: Settings
) -> ClassEstimate:
    """A term for each of the table's independent rows. `groups` are the columns of x, z, given."""
    [whole] = tables
    check_sizes([whole.select([0])], settings)
    table, records = _without_copies(whole, settings)
    n_rows, width = table.rows.shape
    weights = table.row_weights
    if (size := effective_size(weights)) < _ROWS_PER_COLUMN * width:
        warn(
            f"{table.argument} has only {size:.0f} rows for {width} columns, so that weak "
            "dependence goes unseen; pass more rows or fewer columns"
        )
    counts = np.array([len(np.unique(column)) for column in table.rows.T])
    constant = np.flatnonzero(counts == 1).tolist()
    warn_of_constants(table, constant)
    is_discrete = (counts <= min(_FEW_VALUES, n_rows / 10)) | np.isin(
        range(width), list(table.levels)
    )
    *sides, given = (group[counts[group] > 1].tolist() for group in groups)
    # The narrower side is the one that is predicted, and by choice it is not discrete.
    x, z = sorted(sides, key=lambda side: (-len(side), -is_discrete[side].sum()))
    terms, quiet = np.zeros(n_rows), replace(settings, progress=False)
    for column in (j for j in z if is_discrete[j]):
        # Two classifiers differ by more than a slight link is worth, unless they only count.
        counted, steps = is_discrete[given].all(), []
        if not counted:
            steps.append(_numeric_terms(table, [x, [column], given], weights, quiet))
        if counted or np.average(steps[0], weights=weights) > _SLIGHT:
            both = _class_terms(table, x + given, column, quiet)
            steps.append(both - _class_terms(table, given, column, quiet))
        step = max(steps, key=lambda each: each @ weights)
        terms, given = terms + step, [*given, column]
    if z := [j for j in z if not is_discrete[j]]:
        terms += _numeric_terms(table, [x, z, given], weights, settings)
    facts = {
        "omitted_rows": [whole.n_input - len(records)],
        "dropped_columns": constant,
        "merged_copies": [len(records) - n_rows],
    }
    return ClassEstimate([check_finite(terms)[records]], facts)


def _without_copies(table: Table, settings: Settings) -> tuple[Table, Indices]:
    """One weighted row for each record, and the record of each row."""
    with collect_warnings(DroppedColumnsWarning):  # A column may well repeat one of the other side.
        prepared = prepare([table], ties=settings.ties, min_rows=settings.min_rows, per_column=True)
    _, first, records = np.unique(prepared.units()[0], return_index=True, return_inverse=True)
    weights = normalised(np.bincount(records, table.weights).astype(float))
    return replace(
        table, rows=table.rows[first], kept=None, n_input=len(first), weights=weights
    ), records


def _class_terms(table: Table, known: list[int], column: int, settings: Settings) -> Floats:
    """log(P(value | known columns) / P(value)) for a discrete column. Rare values count as one."""
    _, codes, counts = np.unique(table.rows[:, column], return_inverse=True, return_counts=True)
    is_rare = counts <= max([settings.neighbours, *np.sort(counts)[: -MAX_CLASSES + 1]])
    pool = -1 if counts[is_rare].sum() > settings.neighbours else counts.argmax()
    classes, codes = np.unique(np.where(is_rare[codes], pool, codes), return_inverse=True)
    if not known or len(classes) < 2:
        return np.zeros(len(codes))
    inner = replace(settings, block=None, confidence_level=None, n_components=None, fewest_rows=2)
    inner = replace(inner, ties="count")  # Copies are merged already.
    with collect_warnings():
        return estimate_information(table.select(known), codes, classes.tolist(), inner).pointwise


def _numeric_terms(
    table: Table, groups: list[list[int]], weights: Floats, settings: Settings
) -> Floats:
    values = rescale([table], per_column=True)[0][0].rows
    distinct = prepare_columns(table, rng=settings.rng, per_column=True)
    terms, count = np.empty(len(values)), -(-len(values) // _ROWS_AT_ONCE)
    parts = np.array_split(make_generator(settings.rng).permutation(len(values)), count)
    with progress_bar(count * len(groups[1]), "column", shown=settings.progress) as advance:
        for rows in parts:
            fit = InformationFit(weights[rows], settings, advance)
            variables = (
                [Variable(values[rows, j], distinct[rows, j], j in table.levels) for j in group]
                for group in groups
            )
            terms[rows] = fit.terms(*variables)
    if fit.is_determined:
        warn(
            f"in {table.argument}, one variable is all but a function of the others, so the "
            "true information may be infinite, and the value only means 'large'; leave out "
            "columns that were computed from each other"
        )
    return terms
