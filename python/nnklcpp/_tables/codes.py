"""Codes for categories and missing values, which keep a table's rows finite numbers."""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.tables import Table
from nnklcpp._tables.text import respellings, show_respellings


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
        own = [table.levels.get(column, (None,)) for table in tables]  # else it is all missing
        levels[column] = tuple(dict.fromkeys(label for labels in own for label in labels))
        if pairs := respellings(levels[column]):
            warn(
                f"in {tables[0].describe_columns([column])}, {show_respellings(pairs)}, but "
                "count as different levels; spell them alike if they mean the same"
            )
        code_of = {label: code for code, label in enumerate(levels[column])}
        for matrix, labels in zip(rows, own, strict=True):
            shared = np.array([code_of[label] for label in labels])
            matrix[:, column] = shared[matrix[:, column].astype(np.int64)]
    for column in sorted({column for table in tables for column in table.stand_ins} - set(levels)):
        observed = [table.rows[~table.is_missing(column), column] for table in tables]
        stand_ins[column] = _stand_in(np.concatenate(observed))
        for matrix, table in zip(rows, tables, strict=True):
            matrix[table.is_missing(column), column] = stand_ins[column]
    return [
        replace(table, rows=matrix, levels=levels, stand_ins=stand_ins)
        for table, matrix in zip(tables, rows, strict=True)
    ]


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
