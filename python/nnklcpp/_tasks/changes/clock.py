"""The times of a series' rows, and the columns that only tell the time.

Dates are known by their type. A column of numbers is a time if it has a name such as "t" or "year"
and moves one way, or if it advances at a steady pace. A total or a population that only grows stays
a channel if its pace changes.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, is_instance
from nnklcpp._tables.roles import Role, has_time_name
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes import fits

_CALENDAR_PART = re.compile("second|minute|hour|day|week|month|quarter", re.IGNORECASE)
_ONE_WAY = 0.75  # the share of a time's moves: a quarter starts again every fourth time
# Random intervals give so large a step in their normal scores in about one series of a thousand.
_CHANGE_OF_PACE = 18
# Beside the longest interval, none counts as shorter than this, or fits of lines lose their digits.
_LEAST_INTERVAL = 1e-5


def pandas_index(data: Any) -> Any:
    """The index of a pandas series or frame, else None."""
    is_pandas = is_instance(data, "pandas", "Series") or is_instance(data, "pandas", "DataFrame")
    return data.index if is_pandas else None


class TimeColumns(NamedTuple):
    """`clocks` may give the rows' times. `others` are row numbers and parts such as the hour."""

    clocks: list[int]
    others: list[int]


def find_time_columns(table: Table, index: Any) -> TimeColumns:
    """At least one column is left to be searched."""
    clocks = []
    parts: list[int] = []
    counters = []
    steady = []
    for column, name in enumerate(table.column_names):
        if column in table.levels:
            continue
        values = _finite(table.rows[:, column])
        intervals = np.diff(values)
        if table.role(column) is Role.TIME:
            clocks.append(column)
        elif not intervals.any():
            continue
        elif has_time_name(name) and _moves_like_a_time(values):
            is_part = _CALENDAR_PART.search(str(name)) and intervals.min() < 0 < intervals.max()
            (parts if is_part else clocks).append(column)
        elif _is_even(intervals) or _is_even(-intervals):
            counters.append(column)
        elif intervals.min() > 0 and not _changes_pace(intervals):
            steady.append(column)

    # Numbers without a telling name are the time only if nothing else is.
    if clocks or _holds_times(index):
        columns = TimeColumns(clocks, parts + counters)
    else:
        columns = TimeColumns(counters or steady[:1], parts)
    if len(columns.clocks) + len(columns.others) == table.rows.shape[1]:
        (columns.clocks or columns.others).pop()
    return columns


def read_times(table: Table, clocks: list[int], index: Any) -> Floats:
    """Each row's time, from an index of dates, the clocks, an index of numbers or its place.

    Raises ValueError if there are clocks, but none that ascends.
    """
    if _holds_times(index) and not index.hasnans:
        return np.asarray(index.asi8 - index.asi8[0], dtype=float)
    if clocks:
        # Further dates, such as of a birth, may be in any order.
        candidates = (_finite(table.rows[:, column]) for column in clocks)
        ascending = [times for times in candidates if (np.diff(times) >= 0).all()]
        if not ascending:
            raise ValueError(
                f"the times in {table.describe_columns(clocks)} of series do not ascend; pass its "
                "rows sorted by time, and those of several sensors or users one at a time. If the "
                "order is right, name the column in ignore=, or pass ignore=False to search it too"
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


def _moves_like_a_time(values: Floats) -> bool:
    """Mostly one way, or through evenly spaced values in any order. A duration does neither."""
    intervals = np.diff(values)
    rising = np.count_nonzero(intervals > 0) / np.count_nonzero(intervals)
    return bool(max(rising, 1 - rising) >= _ONE_WAY) or _is_even(np.diff(np.sort(values)))


def _changes_pace(intervals: Floats) -> bool:
    return bool(fits.step_gains(fits.channel_scores(intervals[None])).max() > _CHANGE_OF_PACE)


def _is_even(intervals: Floats) -> bool:
    """Up to rounding, such as that of single precision."""
    return bool(intervals.min() >= 0.99 * intervals.max() >= 0)


def _finite(values: Floats) -> Floats:
    """Halved, so that differences do not overflow, and with gaps filled from their neighbours."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) in (0, len(values)):
        return np.nan_to_num(values) / 2
    return np.interp(np.arange(len(values)), known, values[known] / 2)
