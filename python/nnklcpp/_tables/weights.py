"""The user's weights: how much each row counts in its law."""

from collections.abc import Sequence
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


def effective_size(weights: Floats) -> float:
    """Kish's number of equal rows that would give a mean the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Floats, count: int) -> Indices:
    """`count` rows, each about as often as its weight says (systematic resampling)."""
    order = np.random.default_rng(0).permutation(len(weights))
    total = np.cumsum(weights[order])
    return order[np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)]


def with_weights(tables: list[Table], weights: Any) -> list[Table]:
    """Attach the option `weights`: an array for one table, and a pair for two."""
    if len(tables) == 1:
        return [weighted(tables[0], weights, "weights")]
    parts = zip(tables, pair_of_weights(weights), ("weights[0]", "weights[1]"), strict=True)
    return [weighted(*part) for part in parts]


def pair_of_weights(weights: Any) -> Any:
    if weights is None:
        return None, None
    is_sequence = isinstance(weights, Sequence) or np.ndim(weights) == 2
    if not (is_sequence and len(weights) == 2):
        size = f"length {len(weights)}" if is_sequence else f"shape {np.shape(weights)}"
        raise ValueError(
            "weights must be a pair (weights of x, weights of y), in which either may be None; "
            f"got {type(weights).__name__} of {size}"
        )
    return weights


def weighted(table: Table, data: Any, argument: str) -> Table:
    """The table with one sample's weights, if any. Rows of weight 0 are left out."""
    if data is None:
        return table
    matrix = to_matrix(data, argument)
    if matrix.levels or matrix.times:
        raise TypeError(f"{argument} holds categories, text or dates; pass one number for each row")
    if matrix.rows.shape != (table.n_input, 1):
        raise ValueError(
            f"{argument} has shape {np.shape(data)}, but {table.argument} has {table.n_input} "
            "rows; pass one weight for each row"
        )
    weights = matrix.rows[table.input_rows, 0]
    if len(faulty := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise ValueError(
            f"{argument} is {weights[faulty[0]]} at row {table.input_row(faulty[0])} "
            f"({len(faulty)} in all); weights must be finite and not negative, so pass "
            "np.exp(w - w.max()) for log weights"
        )
    if not weights.any():
        raise ValueError(f"{argument} is 0 for every usable row; give some rows a positive weight")
    if not (counts := weights / weights.max() > _NEGLIGIBLE).all():
        table, weights = table.subset(counts), weights[counts]
    table = replace(table, weights=normalised(weights))
    if table.weights is not None:
        size = effective_size(table.weights)
        if size < min(_FEW_ROWS, len(weights) / 2):
            warn(
                f"{argument} leaves {table.argument} an effective size of only {size:.3g} of "
                f"its {len(weights):,} rows, so the result is unreliable; draw more rows, or "
                "clip the largest weights"
            )
    return table
