"""The user's log density, called once and checked."""

from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tables.tables import Table

_FAULTS = (
    (np.isnan, "NaN", "it must return a log density at every row"),
    (np.isposinf, "+inf", "a density that is infinite at a row cannot be compared; drop such rows"),
    (
        np.isneginf,
        "-inf",
        "the divergence is infinite if those rows are impossible under it. If the density only "
        "underflowed, compute it in logs; else drop such rows",
    ),
)


def evaluate_logpdf(logpdf: Any, table: Table) -> Floats:
    """One finite value for each of the table's rows."""
    if not callable(logpdf):
        remedy = "pass its .logpdf" if hasattr(logpdf, "logpdf") else "pass a function"
        raise TypeError(
            f"logpdf must be callable, but is of type {type(logpdf).__name__}; {remedy}, which "
            "takes an (n, D) array and returns n log densities"
        )
    returned = logpdf(table.rows.copy())  # The rows may be the user's memory.
    values = np.asarray(returned)
    count = len(table.rows)
    if values.dtype.kind not in "fiu":
        raise TypeError(
            f"logpdf returned {type(returned).__name__} with values of type {values.dtype}; it "
            "must return real numbers, one for each row"
        )
    if values.shape not in ((count,), (count, 1), (1, count)):
        is_by_column = values.shape == table.rows.shape
        remedy = "; for independent columns, sum over axis 1" if is_by_column else ""
        raise ValueError(
            f"logpdf returned shape {values.shape} for rows of shape {table.rows.shape}; it must "
            f"return one value for each row, shape ({count},){remedy}"
        )
    values = np.where(np.ma.getmask(returned), np.nan, values).astype(np.float64).ravel()
    for is_faulty, name, advice in _FAULTS:
        if len(faulty := np.flatnonzero(is_faulty(values))):
            raise ValueError(
                f"logpdf returned {name} at row {table.input_row(faulty[0])} of {table.argument} "
                f"({len(faulty)} {'rows' if len(faulty) > 1 else 'row'} in all); {advice}"
            )
    return values
