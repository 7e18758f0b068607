"""Warnings that an estimate should not be trusted. None of them depends on the estimator."""

import numpy as np

from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import SupportWarning, UnreliableEstimateWarning, warn

_FEW_ROWS = 20
_BEYOND_NATS, _BEYOND_SHARE, _BEYOND_ROWS = 3.0, 0.12, 15


def warn_of_unreliable_rows(prepared: Prepared, among: Indices | None = None) -> None:
    """Warn once if a sample is too short for its width.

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
