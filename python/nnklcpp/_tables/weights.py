"""The user's weights and counts: how much each row counts, and how often it was observed."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.convert import to_matrix
from nnklcpp._tables.tables import Table, normalised

# A row this much lighter than the heaviest changes no sum, and its square would underflow.
_NEGLIGIBLE = 1e-15
_FEW_ROWS = 100
_CELLS_PER_ROW = 2  # distinct rows that fill so much of their grid are no sample of it


def effective_size(weights: Floats) -> float:
    """Kish's number of equal rows that would give a mean the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Floats, count: int) -> Indices:
    """`count` rows, each about as often as its weight says (systematic resampling)."""
    order = np.random.default_rng(0).permutation(len(weights))
    total = np.cumsum(weights[order])
    return order[np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)]


def weighted(table: Table, data: Any, argument: str) -> Table:
    """The table with one sample's weights, if any. Rows of weight 0 are left out."""
    if data is None:
        return table
    remedy = "weights must be finite and not negative, so pass np.exp(w - w.max()) for log weights"
    weights = _read_amounts(table, data, argument, remedy)
    if not (is_heavy := weights / weights.max() > _NEGLIGIBLE).all():
        table = table.subset(is_heavy)
        weights = weights[is_heavy]
    table = replace(table, weights=normalised(weights))
    if table.weights is None:
        return table
    if _lists_its_levels(table):
        raise ValueError(
            f"{table.argument} lists each of its {len(weights):,} values once, so {argument} looks "
            "like how often they occurred, but weights only reweigh the rows of a sample; pass "
            "the numbers of observations as counts="
        )
    if table.size < min(_FEW_ROWS, len(weights) / 2):
        warn(
            f"{argument} leaves {table.argument} an effective size of only {table.size:.3g} of "
            f"its {len(weights):,} rows, so the result is unreliable; draw more rows, or "
            "clip the largest weights"
        )
    return table


def counted(table: Table, data: Any, argument: str) -> Table:
    """The table with one sample's counts, if any. Rows that were never observed are left out."""
    if data is None:
        return table
    remedy = "counts must be whole numbers of observations; pass any other amounts as weights="
    counts = _read_amounts(table, data, argument, remedy, whole=True)
    if not counts.all():
        table = table.subset(counts > 0)
        counts = counts[counts > 0]
    return replace(table, counts=counts, weights=normalised(counts))


def _read_amounts(
    table: Table, data: Any, argument: str, remedy: str, *, whole: bool = False
) -> Floats:
    """A number that is not negative for each of the table's rows."""
    matrix = to_matrix(data, argument)
    if matrix.levels or matrix.times:
        raise TypeError(f"{argument} holds categories, text or dates; pass one number for each row")
    if matrix.rows.shape != (table.n_input, 1):
        raise ValueError(
            f"{argument} has shape {np.shape(data)}, but {table.argument} has {table.n_input} "
            f"rows; pass one {'count' if whole else 'weight'} for each row"
        )
    amounts = matrix.rows[table.input_rows, 0]
    is_valid = np.isfinite(amounts) & (amounts >= 0)
    if whole:
        is_valid &= amounts == amounts.round()
    if len(faulty := np.flatnonzero(~is_valid)):
        raise ValueError(
            f"{argument} is {amounts[faulty[0]]} at row {table.input_row(faulty[0])} "
            f"({len(faulty)} in all); {remedy}"
        )
    if not amounts.any():
        raise ValueError(f"{argument} is 0 for every usable row; give some rows a positive one")
    return amounts


def _lists_its_levels(table: Table) -> bool:
    """Whether the rows are distinct cells that fill a grid of levels, as `value_counts` gives."""
    rows = table.rows
    if (rows[0] % 1).any() or (rows % 1).any():
        return False
    cells = 1.0
    for column, values in enumerate(rows.T):
        cells *= len(np.unique(values)) if column in table.levels else float(np.ptp(values)) + 1
    return cells <= _CELLS_PER_ROW * len(rows) and len(np.unique(rows, axis=0)) == len(rows)
