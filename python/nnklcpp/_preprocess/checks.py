"""Warnings that an estimate should not be trusted. None of them depends on the estimator."""

import numpy as np

from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import SupportWarning, warn

_FEW_ROWS = 20
NEGLIGIBLE_PRIOR = 0.1  # the rarest classes, up to this much in all, may be short of rows
_BEYOND_NATS, _BEYOND_SHARE, _BEYOND_ROWS = 3.0, 0.12, 15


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


def share_beyond(at_x: Floats, at_y: Floats) -> Floats:
    """The share of x that lies well beyond all of y, by a log ratio at their rows; 0 if small.

    Rows run along the last axis.
    """
    beyond = (at_x > at_y.max(axis=-1, keepdims=True) + _BEYOND_NATS).sum(axis=-1)
    is_telling = beyond >= max(_BEYOND_SHARE * at_x.shape[-1], _BEYOND_ROWS)
    return np.asarray(is_telling * beyond / at_x.shape[-1])


def warn_of_poor_overlap(prepared: Prepared, at_x: Floats, at_y: Floats) -> None:
    """Warn if many rows of x lie well beyond all of y."""
    if share := float(share_beyond(at_x, at_y)):
        x, y = (table.argument for table in prepared.tables)
        warn(
            f"{x} and {y} barely overlap: {share:.0%} of {x} lies where {y} has "
            "no rows, so the estimate extrapolates and the true KL may be infinite; use "
            "js_divergence, which is bounded",
            SupportWarning,
        )
