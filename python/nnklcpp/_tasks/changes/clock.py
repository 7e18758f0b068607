"""The times of a series' rows, and the columns that only tell the time.

Dates are known by their type. A column of numbers is a time if it never descends, and also has a
name such as "t" or "year", or advances at a steady pace. A total or a population that only grows
stays a channel if its pace changes.
"""

from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, is_instance
from nnklcpp._tables.roles import Role, has_time_name
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes import fits

_MIN_TICKS = 8  # A time moves more often than a setting that is turned up now and then.
# Random intervals give so large a step in their normal scores in about one series of a thousand.
_CHANGE_OF_PACE = 18
# Beside the longest interval, none counts as shorter than this, or fits of lines lose their digits.
_LEAST_INTERVAL = 1e-5


def pandas_index(data: Any) -> Any:
    """The index of a pandas series or frame, else None."""
    is_pandas = is_instance(data, "pandas", "Series") or is_instance(data, "pandas", "DataFrame")
    return data.index if is_pandas else None


def find_time_columns(table: Table, index: Any) -> list[int]:
    """Dates first, then numbers. At least one column is left to be searched."""
    dates = []
    numbers = []
    steady = []
    for column, name in enumerate(table.column_names):
        if column in table.levels:
            continue
        if table.role(column) is Role.TIME:
            dates.append(column)
            continue
        intervals = np.diff(_filled(table, column))
        if np.count_nonzero(intervals) < min(_MIN_TICKS, len(table.rows) // 2 + 1):
            continue
        is_monotone = intervals.min() >= 0 or intervals.max() <= 0
        if is_monotone and (has_time_name(name) or _is_even(np.abs(intervals))):
            numbers.append(column)
        elif intervals.min() > 0 and not _changes_pace(intervals):
            steady.append(column)
    # Uneven numbers without a telling name are the time only if nothing else is.
    columns = dates + numbers or ([] if _holds_times(index) else steady[:1])
    return columns[: table.rows.shape[1] - 1]


def read_times(table: Table, columns: list[int], index: Any) -> Floats:
    """Each row's time, from an index of dates, the time columns, an index of numbers or its place.

    Raises ValueError if there are time columns, but none that ascends.
    """
    if _holds_times(index) and not index.hasnans:
        return np.asarray(index.asi8 - index.asi8[0], dtype=float)
    if columns:
        # Further dates, such as of a birth, may be in any order.
        candidates = (_filled(table, column) for column in columns)
        ascending = [times for times in candidates if (np.diff(times) >= 0).all()]
        if not ascending:
            raise ValueError(
                f"the times in {table.describe_columns(columns)} of series do not ascend; pass its "
                "rows sorted by time, and those of several sensors or users one at a time. If the "
                "order is right, name the column in ignore="
            )
        return max(ascending, key=lambda times: np.count_nonzero(np.diff(times)))
    if index is not None and index.dtype.kind in "iuf" and index.is_monotonic_increasing:
        return _finite(index.to_numpy(dtype=float))
    return np.arange(len(table.rows), dtype=float)


def uneven_clock(times: Floats, rows: Indices) -> Floats | None:
    """The times of some rows, made to ascend strictly; None if they are evenly spaced."""
    intervals = np.diff(times[rows])
    if not len(intervals) or _is_even(intervals):
        return None
    return np.append(0, np.cumsum((intervals / intervals.max()).clip(_LEAST_INTERVAL)))


def _holds_times(index: Any) -> bool:
    return index is not None and (index.dtype.kind in "mM" or hasattr(index, "to_timestamp"))


def _changes_pace(intervals: Floats) -> bool:
    return bool(fits.step_gains(fits.channel_scores(intervals[None])).max() > _CHANGE_OF_PACE)


def _is_even(intervals: Floats) -> bool:
    """Up to rounding, such as that of single precision."""
    return bool(intervals.min() >= 0.99 * intervals.max())


def _filled(table: Table, column: int) -> Floats:
    return _finite(table.rows[:, column])


def _finite(values: Floats) -> Floats:
    """Halved, so that differences do not overflow, and with gaps filled from their neighbours."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) in (0, len(values)):
        return np.nan_to_num(values) / 2
    return np.interp(np.arange(len(values)), known, values[known] / 2)
