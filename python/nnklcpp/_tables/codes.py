"""Codes for categories and missing values, which keep a table's rows finite numbers."""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._tables.convert import Names
from nnklcpp._tables.tables import Table


def code_missing(table: Table, missing: Mask) -> Table:
    """Make each NaN one more level of a category column, or the stand-in of a numeric one."""
    rows, levels, stand_ins = table.rows.copy(), dict(table.levels), {}
    for column in np.flatnonzero(missing.any(axis=0)).tolist():
        gaps = missing[:, column]
        if column in levels:
            rows[gaps, column] = len(levels[column])
            levels[column] += (None,)
        else:
            rows[gaps, column] = stand_ins[column] = _stand_in(rows[~gaps, column])
    return replace(table, rows=rows, levels=levels, stand_ins=stand_ins)


def share_codes(tables: list[Table]) -> list[Table]:
    """Recode tables with the same columns, so that a number means the same in all of them."""
    rows, levels, stand_ins = [table.rows.copy() for table in tables], {}, {}
    for column in sorted({column for table in tables for column in table.levels}):
        owner = next(table for table in tables if column in table.levels)
        own = [_categories(table, column, owner) for table in tables]
        levels[column] = tuple(dict.fromkeys(label for _, labels in own for label in labels))
        code_of = {label: code for code, label in enumerate(levels[column])}
        for matrix, (codes, labels) in zip(rows, own, strict=True):
            shared = np.array([code_of[label] for label in labels])
            matrix[:, column] = shared[codes.astype(np.int64)]
    for column in sorted({column for table in tables for column in table.stand_ins} - set(levels)):
        observed = [table.rows[~table.is_missing(column), column] for table in tables]
        stand_ins[column] = _stand_in(np.concatenate(observed))
        for matrix, table in zip(rows, tables, strict=True):
            matrix[table.is_missing(column), column] = stand_ins[column]
    return [
        replace(table, rows=matrix, levels=levels, stand_ins=stand_ins)
        for table, matrix in zip(tables, rows, strict=True)
    ]


def _categories(table: Table, column: int, owner: Table) -> tuple[Floats, Names]:
    if column in table.levels:
        return table.rows[:, column], table.levels[column]
    if table.is_missing(column).all():  # an empty column's type is an accident
        return np.zeros(len(table.rows)), (None,)
    raise TypeError(
        f"{table.describe_columns([column])} holds categories in {owner.argument} but numbers in "
        f"{table.argument}; give it the same type in both"
    )


def _stand_in(observed: Floats) -> float:
    """A number above the observed ones, by about their range so that the scale is kept."""
    if not len(observed):
        return 0.0
    low, high = float(observed.min()), float(observed.max())
    step = high - low or abs(high) or 1.0
    value = min(high + step, float(np.finfo(np.float64).max))
    with np.errstate(over="ignore"):
        single = float(np.float32(value))  # so that a float32 column is still recognised as one
    return single if abs(single - value) < step / 2 else value
