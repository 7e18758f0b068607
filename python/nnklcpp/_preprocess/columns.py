"""Drop columns that are constant, or exact linear combinations of earlier ones.

Moments give a cheap screen, but they square the rounding error and one outlier can make any columns
look alike. So the verdict comes from a QR factorisation of the rows, in which a column is dependent
only if what remains of it is as small as the rounding of the values it was made from.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._preprocess.scaling import check_range, rescale, robust_standardiser
from nnklcpp._preprocess.screen import ranges, scan_tables
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.tables import Table

_MIN_ROWS_PER_COLUMN = 5
# A column is examined when the others leave less than this share of its variance unexplained.
_SUSPECT_SHARE = 1e-6
# Relative errors that a short calculation leaves in each precision.
_ROUNDING_64 = 64 * float(np.finfo(np.float64).eps)
_ROUNDING_32 = 2 * float(np.finfo(np.float32).eps)
_STANDARDISER_ROWS = 1000


class Reduced(NamedTuple):
    """Tables without degenerate columns. They keep all names, so messages give input columns."""

    given: list[Table]  # with all columns, and only their rounding noise merged
    tables: list[Table]
    scan: _core.SampleScan  # of `tables`, if any column is left
    columns: Indices
    shift: Floats
    scale: Floats
    precision: Floats | None = None  # `pooled_precision`, where it had to be computed


def reduce_columns(tables: list[Table], per_column: bool, threads: int = 1) -> Reduced:
    """Merge rounding noise, rescale where float64 needs it, and drop what tells nothing."""
    given, scan = scan_tables(tables, threads)
    width = given[0].rows.shape[1]
    if scan.is_regular:
        return Reduced(given, given, scan, np.arange(width), np.zeros(width), np.ones(width))
    check_range(given, scan.extreme)
    lows, highs = ranges(scan, given)
    low, high = lows.min(axis=0), highs.max(axis=0)
    columns, precision = np.flatnonzero(low < high), None
    tables = _drop(given, np.arange(width), low == high, "the same value in every row")
    ends = low[columns], high[columns]
    tables, shift, scale = rescale(tables, per_column=per_column, ends=ends)
    if len(columns) > 1 and rows_outnumber_columns(tables):
        precision = pooled_precision(tables)
        if precision is None and (dependent := dependent_columns(tables, shift * scale)):
            left = ~np.isin(np.arange(len(columns)), dependent)
            tables = _drop(tables, columns, ~left, "an exact linear function of earlier columns")
            columns, shift, scale = columns[left], shift[left], scale[left]
            precision = pooled_precision(tables)
    if tables is not given and len(columns):
        scan = _core.scan([table.rows for table in tables], threads)
    return Reduced(given, tables, scan, columns, shift, scale, precision)


def _drop(tables: list[Table], columns: Indices, dropped: Mask, reason: str) -> list[Table]:
    if not dropped.any():
        return tables
    named = tables[0].describe_columns(columns[dropped])
    warn(
        f"dropped {named}: {reason} tells nothing about how samples differ; leave it out",
        DroppedColumnsWarning,
    )
    return [replace(table, rows=table.rows.compress(~dropped, axis=1)) for table in tables]


def rows_outnumber_columns(tables: list[Table]) -> bool:
    """Whether there are enough rows for a linear relation among them to mean something."""
    n_rows = sum(len(table.rows) for table in tables)
    return n_rows >= _MIN_ROWS_PER_COLUMN * (tables[0].rows.shape[1] + 1)


def pooled_precision(tables: list[Table]) -> Floats | None:
    """The inverse of all rows' scatter matrix, or None when that is close to singular."""
    first = tables[0].summary
    n_rows, mean, scatter = len(first.rows), first.mean, first.scatter
    for table in tables[1:]:
        step = table.summary.mean - mean
        share = len(table.rows) / (n_rows + len(table.rows))
        scatter = scatter + table.summary.scatter + (n_rows * share * step)[:, None] * step
        n_rows, mean = n_rows + len(table.rows), mean + share * step
    root = np.sqrt(scatter.diagonal())
    if not min(root.tolist()) > 1e-140:  # the squares of a tiny column have underflowed
        return None
    units = root[:, None] * root
    try:
        inverse = np.linalg.inv(scatter / units)
    except np.linalg.LinAlgError:
        return None
    if all(0 < inflation < 1 / _SUSPECT_SHARE for inflation in inverse.diagonal().tolist()):
        return inverse / units
    return None


def dependent_columns(tables: list[Table], shift: Floats) -> list[int]:
    """Columns that a constant and earlier columns determine, in all tables alike.

    `shift` is what was taken off each column, in its present unit: rounding happened before that.
    """
    triangle, noise = _factorise(tables, shift)
    size = len(noise)
    basis, recipes = np.zeros((size, size)), np.zeros((size, size))
    dependent = []
    for column in range(size):  # Gram-Schmidt; `recipes` gives the basis in terms of the columns
        residual, recipe = triangle[:, column].copy(), np.eye(1, size, column)[0]
        for _ in range(2):  # the second pass removes the rounding error of the first
            overlap = basis @ residual
            residual -= overlap @ basis
            recipe -= overlap @ recipes
        length = np.linalg.norm(residual)
        largest_noise = np.sqrt(_SUSPECT_SHARE) * np.linalg.norm(triangle[:, column])
        if length <= min(np.linalg.norm(recipe * noise), largest_noise):
            dependent.append(column - 1)
        else:
            basis[column], recipes[column] = residual / length, recipe / length
    return dependent


def _factorise(tables: list[Table], shift: Floats) -> tuple[Floats, Floats]:
    """The R factor of a constant and the standardised columns, and each one's rounding error."""
    centre, spread = robust_standardiser(
        np.vstack([table.rows[:: 1 + len(table.rows) // _STANDARDISER_ROWS] for table in tables])
    )
    spread = np.maximum(spread, 1e-100)  # so that no outlier overflows
    size = len(centre) + 1
    triangle, squared_noise = np.zeros((size, size)), np.zeros(size)
    for table in tables:
        for block in row_blocks(table.rows):
            rows = table.rows[block]
            design = np.column_stack([np.ones(len(rows)), (rows - centre) / spread])
            weight = 1 / np.abs(design).max(axis=1, keepdims=True)  # so no outlier dominates
            triangle[:] = np.linalg.qr(np.vstack([triangle, design * weight]), mode="r")
            original = rows + shift
            noise = _rounding(original) * (np.abs(original) / spread + 1) * weight
            squared_noise[1:] += np.square(noise).sum(axis=0)
    return triangle, np.sqrt(squared_noise)


def _rounding(rows: Floats) -> Floats:
    """Each column's relative error. Short fractions, such as counts, fit float32 but are exact."""
    fraction = np.frexp(rows)[0]
    fits_single = np.all(fraction * 2**24 % 1 == 0, axis=0)
    is_exact = np.all(fraction * 2**16 % 1 == 0, axis=0) | np.all(rows % 1 == 0, axis=0)
    return np.where(fits_single & ~is_exact, _ROUNDING_32, _ROUNDING_64)
