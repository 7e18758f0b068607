"""Exact changes of origin and unit that keep squares within the range and precision of float64."""

from dataclasses import replace

import numpy as np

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


def pooled_range(tables: list[Table]) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value in any table."""
    low, high = tables[0].summary.scan[:2]
    for table in tables[1:]:
        scan = table.summary.scan
        low, high = np.minimum(low, scan.low), np.maximum(high, scan.high)
    return low, high


def check_range(tables: list[Table]) -> None:
    """Refuse a column in which no single unit suits both the extremes and the typical values."""
    low, high = (ends.tolist() for ends in pooled_range(tables))
    for table in tables:
        for column, (lower, upper) in enumerate(table.summary.scan.quartiles.T.tolist()):
            if 0 < upper - lower < high[column] / _WIDEST_RANGE - low[column] / _WIDEST_RANGE:
                raise ValueError(
                    f"the values in {table.describe_columns([column])} span too many orders of "
                    f"magnitude: half of {table.argument}'s lie within {upper - lower:.0e}, but "
                    f"all range from {low[column]:.3g} to {high[column]:.3g}; drop extreme "
                    "outliers, or take logarithms"
                )


def is_well_scaled(low: Floats, high: Floats) -> bool:
    """Whether all columns vary, and none needs a shift or a factor."""
    smallest, largest = 2.0**-SAFE_EXPONENT, 2.0**SAFE_EXPONENT
    # Python floats are quicker than NumPy on a few values, and overflow without a warning.
    return all(
        smallest < top - bottom < largest and abs(bottom) <= FAR * (top - bottom)
        for bottom, top in zip(low.tolist(), high.tolist(), strict=True)
    )


def rescale(tables: list[Table], *, per_column: bool) -> tuple[list[Table], Floats, Floats]:
    """The tables as `(rows - shift) * scale`, then the shift and the scale of each column.

    The scale is a power of two. It is common to all columns, which keeps the order of Euclidean
    distances, unless `per_column` is set. Only a column over 2**120 times narrower than another,
    which no such distance can see, is raised further so that its variance does not underflow.
    """
    low, high = pooled_range(tables)
    with np.errstate(over="ignore"):
        extent = np.minimum(high - low, np.finfo(np.float64).max)
    shift = np.where(np.abs(low) / FAR > extent, low, 0.0)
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
    """Each column's median, and a positive spread that neither outliers nor spikes decide."""
    centre = np.median(rows, axis=0)
    deviations = np.sort(np.abs(rows - centre), axis=0)
    at_centre = np.count_nonzero(deviations == 0, axis=0)
    middle_of_rest = np.minimum((at_centre + len(rows)) // 2, len(rows) - 1)
    spread = deviations[middle_of_rest, np.arange(rows.shape[1])]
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
