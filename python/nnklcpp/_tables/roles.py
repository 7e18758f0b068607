"""What each column is: a measurement, a category, a time, or only a name for rows or samples.

An identifier, or a timestamp of two periods, tells any two samples apart and says nothing about
their distributions. Every function asks here, and leaves such columns out.
"""

import operator
import re
from collections.abc import Hashable, Sequence
from enum import Enum

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tables.columns import DURATIONS, Column

_FEWEST_ROWS = 30  # fewer are all distinct too often by chance
_LARGEST_COUNTER = 2.0**64
# A category with this many levels in each sample, next to none of them shared, names groups.
_FEWEST_GROUPS = 10
_MOST_SHARED_ROWS = 0.05
# Words in a column's name that settle what its values leave open.
_KEY_WORDS = {"id", "uid", "uuid", "key", "index", "rownames"}
_GROUP_WORDS = _KEY_WORDS | {"user", "customer", "account", "session", "patient", "subject"}
_CALENDAR_WORDS = {"year", "quarter", "month", "week", "day", "date", "time", "timestamp", "epoch"}
_TIME_WORDS = _CALENDAR_WORDS | {"t", "ts", "at", "datetime", "elapsed", "hour", "minute", "second"}
_TIME_WORDS |= {f"{word}s" for word in _TIME_WORDS} | {"sec", "secs", "ms", "millis", "unix"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Seconds from 1970 to 2000 and to 2100. Clocks also count thousandths of them, and so on.
_EARLIEST, _LATEST = 9.4e8, 4.1e9
_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)


class Role(Enum):
    """A column's role. The values are as messages give them."""

    NUMBER = "numbers"
    CATEGORY = "categories"
    TIME = "dates"
    IDENTIFIER = "an identifier or free text"
    PERIOD = "dates or counters that only say which sample a row is from"
    GROUP = "the keys of groups that no two samples share"


def role_of(column: Column, name: Hashable = None) -> Role:
    """The role of one sample's column, which may hold NaN: any but `PERIOD` and `GROUP`."""
    if column.time is not None:
        return Role.NUMBER if column.time == DURATIONS else Role.TIME
    if _is_identifier(column, name):
        return Role.IDENTIFIER
    return Role.NUMBER if column.labels is None else Role.CATEGORY


def role_among(samples: Sequence[Column], name: Hashable = None) -> Role:
    """The role of a column in samples that are compared. Categories are matched by label."""
    samples = [sample for sample in samples if not np.isnan(sample.values).all()] or samples[:1]
    # A small sample of many levels looks like an identifier by chance.
    role = role_of(max(samples, key=lambda sample: len(sample.values)), name)
    if role is Role.IDENTIFIER or len(samples) < 2:
        return role
    # Levels that have all changed may be just what the user is looking for, so the name must agree.
    if role is not Role.TIME and _has_word(name, _GROUP_WORDS) and _names_groups(samples):
        return Role.GROUP
    if role is Role.CATEGORY:
        return role
    values = [sample.values[~np.isnan(sample.values)] for sample in samples]
    if role is Role.TIME:
        return Role.PERIOD if _cover_other_periods(values) else role
    if all(map(_is_epoch, values)) and _cover_other_periods(values):
        return Role.PERIOD
    is_counter = _has_word(name, _CALENDAR_WORDS, alone=True) or all(map(is_counter_like, values))
    return Role.PERIOD if is_counter and _follow_each_other(values) else role


def is_counter_like(values: Floats) -> bool:
    """Whether values move one way down the rows, in whole numbers or in equal steps."""
    if len(values) < _FEWEST_ROWS or not np.abs(values).max() < _LARGEST_COUNTER:
        return False
    steps = np.diff(values)
    if not steps.any() or steps.min() < 0 < steps.max():
        return False
    sizes = np.abs(steps[steps != 0])
    multiples = sizes / max(sizes.min(), sizes.max() / _LARGEST_COUNTER)
    is_regular = np.abs(multiples - multiples.round()).max() < 1e-3 and np.median(multiples) < 1.5
    return bool(is_regular or not (values % 1).any())


def has_time_name(name: Hashable) -> bool:
    """Whether a column is called something like "t", "created_at" or "elapsedSeconds"."""
    words = _WORD.findall(name) if isinstance(name, str) else []
    return any(word.lower() in _TIME_WORDS for word in words)


def may_only_name_rows(rows: Floats) -> list[int]:
    """A quick screen of numeric columns: those whose first rows are whole, huge or in order."""
    columns = enumerate(rows[:_FEWEST_ROWS].T.tolist())
    return [column for column, first in columns if not _is_plainly_measured(first)]


def _is_plainly_measured(values: list[float]) -> bool:
    """In plain Python, since the first few values of a measurement settle it."""
    later = values[1:]
    turns = any(map(operator.lt, values, later)) and any(map(operator.gt, values, later))
    return turns and values[0] < _EARLIEST and not all(map(float.is_integer, values))


def _is_identifier(column: Column, name: Hashable) -> bool:
    """Whether most rows have a level of their own, or whole numbers avoid ties beyond chance."""
    values = column.values[np.isfinite(column.values)]
    if len(values) < _FEWEST_ROWS or (values[:_FEWEST_ROWS] % 1).any():
        return False
    if column.labels is not None:
        counts = np.bincount(values.astype(np.int64))
        return bool(np.count_nonzero(counts == 1) > len(values) / 2)
    extent = float(values.max()) - float(values.min())
    # Independent draws from so narrow a range would tie 10 times or more.
    is_crowded = extent < len(values) ** 2 / 20
    if extent < len(values) - 1 or not (is_crowded or _has_word(name, _KEY_WORDS)):
        return False
    return len(np.unique(values.round())) == len(values)


def _names_groups(samples: Sequence[Column]) -> bool:
    """Whether each sample has many levels of its own, as the users of two tables are."""
    tallies = []
    for values, labels, _ in samples:
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        keys = levels.tolist() if labels is None else [labels[int(code)] for code in levels]
        tallies.append(dict(zip(keys, counts.tolist(), strict=True)))
    if min(map(len, tallies)) < _FEWEST_GROUPS:
        return False
    for tally in tallies:
        others = [other for other in tallies if other is not tally]
        shared = sum(count for key, count in tally.items() if any(key in t for t in others))
        if shared > _MOST_SHARED_ROWS * sum(tally.values()):
            return False
    return True


def _cover_other_periods(samples: list[Floats]) -> bool:
    """Whether most of some sample lies outside the period that all of them cover."""
    start = max(map(np.min, samples))
    end = min(map(np.max, samples))
    shares = [np.mean((start <= values) & (values <= end)) for values in samples]
    is_telling = start > end or min(map(len, samples)) >= _FEWEST_ROWS
    return bool(is_telling and min(shares) < 0.5)


def _follow_each_other(samples: list[Floats]) -> bool:
    """Whether each sample starts after the last one has ended, or at its last value."""
    ranges = np.array(sorted((values.min(), values.max()) for values in samples))
    if (ranges[1:, 0] > ranges[:-1, 1]).all():
        return True
    return bool((ranges[1:, 0] >= ranges[:-1, 1]).all() and _cover_other_periods(samples))


def _is_epoch(values: Floats) -> bool:
    """Whether numbers lie where timestamps do, and far closer together than measurements there."""
    low = float(values.min())
    high = float(values.max())
    in_range = any(unit * _EARLIEST < low and high < unit * _LATEST for unit in _EPOCH_UNITS)
    return in_range and 0 < high - low < low / 10 and len(values) >= _FEWEST_ROWS


def _has_word(name: Hashable, words: set[str], *, alone: bool = False) -> bool:
    """Whether a column's name ends in one of the words, or with `alone` is one of them."""
    parts = _WORD.findall(name) if isinstance(name, str) else []
    return bool(parts) and parts[-1].lower() in words and (len(parts) == 1 or not alone)
