"""Missing and infinite values: refused, left out or coded, as `nan_policy` says."""

import numpy as np

from nnklcpp._runtime.types import Mask
from nnklcpp._tables.codes import code_missing
from nnklcpp._tables.tables import Table


def handle_missing(table: Table, nan_policy: str) -> Table:
    """A table of finite rows, from one that may hold NaN."""
    if np.count_nonzero(np.isfinite(table.rows)) == table.rows.size:
        return table
    infinite = np.isinf(table.rows)
    if infinite.any():
        raise ValueError(
            f"{table.argument} has infinity at {_locate(infinite, table)}; drop such rows, or "
            "replace infinities by finite values"
        )
    missing = np.isnan(table.rows)
    if nan_policy == "raise":
        raise ValueError(
            f"{table.argument} has NaN at {_locate(missing, table)}; "
            'pass nan_policy="omit" to drop such rows, or "category" to treat missing as a value'
        )
    if nan_policy == "category":
        return code_missing(table, missing)
    complete = missing.sum(axis=1) == 0
    if not complete.any():
        worst = table.describe_columns([int(missing.sum(axis=0).argmax())])
        raise ValueError(
            f"{table.argument} has no rows left, because each has a missing value (most often in "
            f"{worst}); fill in or leave out such columns"
        )
    return table.subset(complete)


def _locate(faulty: Mask, table: Table) -> str:
    row, column = divmod(int(faulty.argmax()), faulty.shape[1])
    count = int(np.count_nonzero(faulty.any(axis=1)))
    extent = "1 row in all" if count == 1 else f"{count} rows in all"
    if len(columns := np.flatnonzero(faulty.any(axis=0))) > 1:
        extent += f", in {table.describe_columns(columns)}"
    return f"row {row}, {table.describe_columns([column])} ({extent})"
