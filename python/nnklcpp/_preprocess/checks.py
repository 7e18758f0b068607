"""Warnings that an estimate should not be trusted. None of them depends on the estimator."""

import numpy as np

from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import SupportWarning, UnreliableEstimateWarning, warn

_FEW_ROWS = 20
_EXAMINED_ROWS = 2000
_MAX_LAG = 50
# How often the next row is nearer than a distant one: 0.5 for independent rows, and about this for
# a first-order autoregression with coefficient 0.5.
_NEARER_SHARE = 0.61
_BEYOND_NATS, _BEYOND_SHARE, _BEYOND_ROWS = 3.0, 0.12, 15


def warn_of_unreliable_rows(prepared: Prepared, among: Indices | None = None) -> None:
    """Warn once if a sample is too short for its width, or else if its rows are autocorrelated.

    `among` are the samples to examine; by default all.
    """
    samples = list(zip(prepared.tables, prepared.arrays, strict=True))
    samples = samples if among is None else [samples[at] for at in among]
    for table, rows in samples:
        count, dim = rows.shape
        if count < (needed := max(_FEW_ROWS, 2 * dim + 2)):
            kind = "rows" if count == len(table.rows) else "distinct rows"
            warn(
                UnreliableEstimateWarning(
                    f"{table.argument} has only {count} {kind} for {dim} column{'s' * (dim > 1)}, "
                    f"so the estimate is unreliable and rests on shrinkage; pass at least {needed}"
                )
            )
            return
    for table, rows in samples:
        if is_autocorrelated(rows) and not is_sorted(table.rows):
            warn(
                UnreliableEstimateWarning(
                    f"the rows of {table.argument} are autocorrelated, which inflates the "
                    "estimate; keep only every so many rows, until neighbours in time are unalike"
                )
            )
            return


def is_autocorrelated(rows: Floats) -> bool:
    """Whether a value is clearly more often near the next row's than near a later row's.

    The test is free of the columns' laws. Rows that are merely grouped pass it, because the later
    row is then mostly in the same group.
    """
    rows = rows[:_EXAMINED_ROWS]
    lag = min(max(len(rows) // 20, 4), _MAX_LAG)
    if len(rows) <= lag:
        return False
    now = rows[:-lag]
    nearer = np.abs(rows[1 : 1 - lag] - now) < np.abs(rows[lag:] - now)
    # Columns may be copies of each other, so only the rows count towards significance.
    return bool(
        np.count_nonzero(nearer) > nearer.size * max(_NEARER_SHARE, 0.5 + 2 / len(now) ** 0.5)
    )


def warn_of_poor_overlap(prepared: Prepared, at_x: Floats, at_y: Floats) -> None:
    """Warn if many rows of x lie well beyond all of y, by a smooth log ratio at both's rows."""
    beyond = np.count_nonzero(at_x > at_y.max() + _BEYOND_NATS)
    if beyond >= max(_BEYOND_SHARE * len(at_x), _BEYOND_ROWS):
        x, y = (table.argument for table in prepared.tables)
        warn(
            SupportWarning(
                f"{x} and {y} barely overlap: {beyond / len(at_x):.0%} of {x} lies where {y} has "
                "no rows, so the estimate extrapolates and the true KL may be infinite"
            )
        )


def is_sorted(rows: Floats) -> bool:
    """Sorting independent rows by a column makes them look autocorrelated, and does no harm."""
    earlier, later = rows[:_EXAMINED_ROWS][:-1], rows[1:_EXAMINED_ROWS]
    return bool(((earlier < later).any(axis=0) != (earlier > later).any(axis=0)).any())
