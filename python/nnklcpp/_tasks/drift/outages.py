"""Which batches of the reference were outages, and so must not set a limit.

A batch is odd in a check if it lies far from the median batch, by a spread that odd batches do not
inflate. It is an outage in that column if the check is for faulty rows and many rows are, or if its
distribution is grossly different. Odd batches that follow the calendar, or are many, are ordinary
variety.
"""

from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.columns import read_column
from nnklcpp._tasks.drift.checks import Check
from nnklcpp._tasks.drift.limits import ShareCounts, deviation

_ODD = 4  # robust standard deviations
_MAD_TO_SD = 1.4826
_FAULTY_SHARE = 0.15  # of the rows; a smaller fault is a bad day, and widens its check
# Deviations of a shift. By two standard deviations it is 1.5, and 2.5 leaves hardly any overlap.
_GROSS = 1.0
_DISJOINT = 2.5
_RECURRING_EPISODES = 3  # a gross shift that comes back so often is variety
_MANY = 0.25  # of the batches
_WEEK = 7
# Working weeks, weeks, months of a year, and hours of a day or of a week.
_CALENDAR_CYCLES = (5, _WEEK, 12, 24, 168)
_MONTH_LENGTHS = (28, 31)
_KEPT_DATES = 0.75  # of those that a cycle foresees, so that a holiday does not break it


def find_outages(checks: list[Check], counts: ShareCounts, keys: list[Any]) -> dict[Any, Mask]:
    """For the columns that had outages, in which batches. The column None is whole rows."""
    shares = np.ma.masked_where(counts.totals == 0, counts.shares)
    smoothing = 1 / (counts.totals.sum(axis=0) + 2)
    median = np.ma.median(shares, axis=0).filled(0.5).clip(smoothing, 1 - smoothing)
    ordinary = np.maximum(median, np.minimum(counts.expected, counts.shares))
    distances = np.abs(deviation(counts.shares, ordinary)) * (counts.totals > 0)
    spread = _MAD_TO_SD * np.median(distances, axis=0)
    is_odd = distances > _ODD * np.sqrt(spread**2 + 1 / counts.totals.clip(min=1))

    suspects: dict[Any, Mask] = {}
    for at in np.flatnonzero(is_odd.any(axis=0)):
        check = checks[at]
        if check.kind.is_fault:
            is_severe = np.abs(counts.shares[:, at] - ordinary[:, at]) >= _FAULTY_SHARE
        else:
            recurs = _episodes(is_odd[:, at]) >= _RECURRING_EPISODES
            is_severe = distances[:, at] > (_DISJOINT if recurs else _GROSS)
        for column in check.columns or (None,):
            suspects[column] = suspects.get(column, False) | (is_odd[:, at] & is_severe)

    calendars = _calendars(keys)
    outages = {}
    for column, batches in suspects.items():
        for positions in calendars:
            batches = batches & ~_follow_a_cycle(batches, positions)
        if 0 < batches.mean() < _MANY:
            outages[column] = batches
    return outages


def is_ordinary(columns: list[tuple[int, ...]], outages: dict[Any, Mask], n_batches: int) -> Mask:
    """(batches, checks): whether none of a check's `columns` was out. Whole rows have them all."""
    none_out = np.zeros(n_batches, bool)
    any_out = np.any([none_out, *outages.values()], axis=0)
    if any_out.mean() > 0.5:  # in a wide table some column is always out
        any_out = outages.get(None, none_out)
    is_out = {
        involved: np.any([outages.get(j, none_out) for j in involved], axis=0)
        for involved in set(columns) - {()}
    }
    return ~np.array([is_out.get(involved, any_out) for involved in columns]).T


def _episodes(batches: Mask) -> int:
    return int(np.count_nonzero(np.diff(batches.astype(int), prepend=0) == 1))


def _calendars(keys: list[Any]) -> list[Indices]:
    """The batches' positions in order, and in time if the keys are times or numbers with gaps."""
    in_order = np.arange(len(keys))
    try:
        column = read_column(np.fromiter(keys, object))
    except TypeError:
        return [in_order]
    steps = np.diff(column.values)
    if column.labels is not None or len(keys) < 2 or not (np.isfinite(steps) & (steps > 0)).all():
        return [in_order]
    in_time: Floats = (column.values - column.values[0]) / np.median(steps)
    return [in_order, in_time.round().clip(max=2.0**53).astype(np.int64)]


def _follow_a_cycle(batches: Mask, positions: Indices) -> Mask:
    """Those of the batches that come at the same point of a calendar's cycle, or monthly."""
    regular = np.zeros(len(batches), bool)
    for cycle in _CALENDAR_CYCLES:
        phases = positions % cycle
        dates = np.bincount(phases)
        kept = np.bincount(phases, batches)
        # Two could be chance, but the shortest reference has no third Sunday.
        fewest = 2 if cycle == _WEEK else _RECURRING_EPISODES
        regular |= ((kept >= fewest) & (kept >= _KEPT_DATES * dates))[phases]
    gaps = np.diff(positions[batches & ~regular])
    is_monthly = (
        len(gaps) > 1 and gaps.min() >= _MONTH_LENGTHS[0] and gaps.max() <= _MONTH_LENGTHS[1]
    )
    return batches & (regular | is_monthly)
