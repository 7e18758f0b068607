"""Warnings that an estimate should not be trusted. None of them depends on the estimator."""

import numpy as np

from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Indices
from nnklcpp._runtime.warnings import warn

_FEW_ROWS = 20
NEGLIGIBLE_PRIOR = 0.1  # the rarest classes, up to this much in all, may be short of rows


def rows_needed(dim: int) -> int:
    """What a sample of `dim` columns needs for a reliable fit."""
    return max(_FEW_ROWS, 2 * dim + 2)


def warn_of_unreliable_rows(prepared: Prepared, among: Indices | None = None) -> None:
    """Warn once if a sample is too short for its width.

    `among` are the samples to examine; by default all.
    """
    for at in range(len(prepared.samples)) if among is None else among:
        table, (count, dim) = prepared.tables[at], prepared.samples[at].points.shape
        needed = rows_needed(dim)
        if count < needed and np.mean(prepared.atom_levels()[at] == 0) > NEGLIGIBLE_PRIOR:
            columns = "columns" if dim > 1 else "column"
            kind = "rows" if count == len(table.rows) else "distinct rows"
            warn(
                f"{table.argument} has only {count} {kind} for {dim} {columns}, "
                f"so the estimate is unreliable and rests on shrinkage; pass at least {needed}"
            )
            return
