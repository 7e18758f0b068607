"""Exact changes of origin and unit that keep squares within the range and precision of float64."""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.anonymity import rounded_outwards
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

# A column further from zero than this many times its range is moved there.
FAR = 2.0**10
# Ranges within 2**-60 to 2**60 are safe even in the fourth powers that the metric involves.
SAFE_EXPONENT = 60
# The same powers of a range over a typical distance overflow beyond this ratio.
_WIDEST_RANGE = 1e70
OUT_OF_RANGE = (
    "the values span too many orders of magnitude for their distances to fit in float64; "
    "drop extreme outliers, or take logarithms"
)


def check_range(tables: list[Table], columns: list[int]) -> None:
    """Refuse any of `columns` in which no unit suits both the extremes and the typical values."""
    for column in columns:
        distinct = [np.unique(table.rows[:, column]).tolist() for table in tables]
        low, high = min(own[0] for own in distinct), max(own[-1] for own in distinct)
        for table, values in zip(tables, distinct, strict=True):
            middle = values[(3 * len(values) - 2) // 4] - values[len(values) // 4]
            if 0 < middle < high / _WIDEST_RANGE - low / _WIDEST_RANGE:
                raise ValueError(
                    f"the values in {table.describe_columns([column])} span too many orders of "
                    f"magnitude: half of {table.argument}'s lie within {middle:.0e}, but all "
                    f"range from {low:.3g} to {high:.3g}; drop extreme outliers, or take logarithms"
                )


def rescale(
    tables: list[Table], *, per_column: bool, ends: tuple[Floats, Floats] | None = None
) -> tuple[list[Table], Floats, Floats]:
    """The tables as `(rows - shift) * scale`, then the shift and the scale of each column.

    The scale is a power of two. It is common to all columns, which keeps the order of Euclidean
    distances, unless `per_column` is set. Only a column over 2**120 times narrower than another,
    which no such distance can see, is raised further so that its variance does not underflow.
    `ends` are the columns' lowest and highest values, if they are known.
    """
    low, high = ends or (
        np.min([table.rows.min(axis=0) for table in tables], axis=0),
        np.max([table.rows.max(axis=0) for table in tables], axis=0),
    )
    with np.errstate(over="ignore"):
        extent = np.minimum(high - low, np.finfo(np.float64).max)
    is_far = np.abs(low) / FAR > extent
    shift = np.where(is_far, low, 0.0)
    is_far &= extent > 0  # A round number serves as well as the lowest value, and may be stored.
    shift[is_far] = rounded_outwards(low[is_far], -1, extent[is_far])
    exponents = np.frexp(extent)[1]
    varying = exponents[extent > 0]
    if np.all(np.abs(varying) <= SAFE_EXPONENT):
        exponents[:] = 0
    elif not per_column:
        common = max((varying.min() + varying.max()) // 2, varying.max() - SAFE_EXPONENT)
        exponents = np.minimum(common, exponents + SAFE_EXPONENT)
    scale = np.ldexp(1.0, -exponents.clip(-1020, 1020))
    if shift.any() or exponents.any():
        tables = [replace(table, rows=_transformed(table.rows, shift, scale)) for table in tables]
    return tables, shift, scale


def robust_standardiser(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and a positive spread that neither outliers nor spikes decide.

    NaN is passed over: a sort puts it last.
    """
    columns = np.arange(rows.shape[1])
    known = len(rows) - np.isnan(rows).sum(axis=0)
    ordered = np.sort(rows, axis=0)
    centre = ordered[(known - 1) // 2, columns] / 2 + ordered[known // 2, columns] / 2
    deviations = np.sort(np.abs(ordered - centre), axis=0)
    at_centre = (deviations == 0).sum(axis=0)
    middle_of_rest = np.minimum((at_centre + known) // 2, known - 1)
    spread = deviations[middle_of_rest, columns]
    return centre, np.where(spread > 0, spread, 1.0)


def _transformed(rows: Floats, shift: Floats, scale: Floats) -> Floats:
    result = np.empty_like(rows)
    for block in row_blocks(rows):
        np.multiply(rows[block] - shift, scale, out=result[block])
    return result


def check_finite(terms: Floats) -> Floats:
    """The last guard against a silent NaN or infinity."""
    if not np.isfinite(terms).all():
        raise ValueError(OUT_OF_RANGE)
    return terms
