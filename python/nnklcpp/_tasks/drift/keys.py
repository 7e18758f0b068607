"""Which batch each row belongs to: `by=` and `period=`."""

import datetime as dt
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from nnklcpp._runtime.archive import plain
from nnklcpp._runtime.types import Indices
from nnklcpp._tables.columns import DATES, ZONED_DATES, read_column
from nnklcpp._tables.factors import factorise_column, to_list
from nnklcpp._tables.sources.frames import take_rows
from nnklcpp._tables.tables import listed
from nnklcpp._tasks.drift.periods import Period
from nnklcpp._tasks.drift.schema import read_leniently

_LONGEST_GAP = 100  # empty periods that are listed in a row, so that a stray date adds few


class MissingKeyError(ValueError):
    """A row belongs to no batch."""


@dataclass(frozen=True, order=True)
class PeriodKey:
    """A period's number, which stands for its batch until the batches are in order."""

    number: int
    zone: dt.tzinfo | None = field(compare=False)


def key_columns(by: Any, names: list[Any], n_rows: int | None) -> list[Any] | None:
    """The names of the columns that `by` names, or None if it holds the keys themselves."""
    is_one_name = isinstance(by, str) or not hasattr(by, "__len__")
    if is_one_name or (type(by) is tuple and by in names):
        return known_names([by], names, "by")
    if isinstance(by, list) and 0 < len(by) <= len(names) and len(by) != n_rows:
        return known_names(by, names, "by")
    return None


def known_names(wanted: list[Any], names: list[Any], argument: str) -> list[Any]:
    if unknown := [name for name in wanted if plain(name) not in names]:
        raise ValueError(f"{argument} names {listed(unknown)}, but the columns are {listed(names)}")
    return [plain(name) for name in wanted]


def split_rows(parts: list[Any], period: Period | None) -> dict[Hashable, Indices]:
    """The rows of each key, from the raw columns of `by`."""
    if period is not None and len(parts) > 1:
        raise ValueError(f"period needs one column of times, but by names {len(parts)}")
    coded = [_periods(part, period) if period else _distinct_keys(part) for part in parts]
    codes, keys = coded[0]
    if len(coded) > 1:
        combinations, codes = np.unique([codes for codes, _ in coded], axis=1, return_inverse=True)
        keys = [
            tuple(part_keys[code] for code, (_, part_keys) in zip(row, coded, strict=True))
            for row in combinations.T
        ]
    codes = codes.ravel().astype(np.min_scalar_type(len(keys)))  # narrow ones sort by radix
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(keys, members, strict=True))


def in_order(
    keys: Iterable[Any], period: Period | None, with_empty_periods: bool
) -> dict[Any, Hashable]:
    """The keys in order of time as far as they show it, each with what the user is to see.

    `with_empty_periods` adds the periods in between that have no rows.
    """
    ordered = list(keys)
    with suppress(TypeError):  # keys of several types stay in order of appearance
        ordered = sorted(ordered, key=_natural)
    if period is None:
        return {key: key for key in ordered}
    if with_empty_periods:
        gaps = (range(a.number + 1, b.number)[:_LONGEST_GAP] for a, b in pairwise(ordered))
        zone = ordered[0].zone
        ordered = sorted(ordered + [PeriodKey(number, zone) for gap in gaps for number in gap])
    return {key: period.start(key.number, key.zone) for key in ordered}


def _distinct_keys(part: Any) -> tuple[Indices, list[Any]]:
    column = read_leniently(part)
    if column is None:
        raise TypeError("by holds lists or other nested values; pass one plain key for each row")
    _refuse_gaps(column.values)
    if column.labels is None and np.abs(column.values).max() >= 2**53:  # floats would merge them
        return factorise_column(part)
    _, codes = np.unique(column.values, return_inverse=True)
    first_rows = np.empty(codes.max() + 1, np.int64)
    first_rows[codes] = np.arange(len(codes))
    return codes, to_list(take_rows(part, first_rows))


def _periods(part: Any, period: Period) -> tuple[Indices, list[Any]]:
    try:
        column = read_column(part)
    except TypeError as error:
        raise TypeError(f"period needs times, but by {error}") from None
    if column.time not in (DATES, ZONED_DATES):
        raise TypeError(
            f"period needs times, but by holds values such as {to_list(part[:1])[0]!r:.40}; "
            "convert them to dates, or leave period out"
        )
    _refuse_gaps(column.values)
    zone = _zone(part) if column.time == ZONED_DATES else None
    numbers, codes = np.unique(period.numbers(column.values, zone), return_inverse=True)
    return codes, [PeriodKey(number, zone) for number in numbers.tolist()]


def _zone(times: Any) -> dt.tzinfo:
    """The standard library's form of a column's time zone. pytz's would keep one offset."""
    zone = to_list(take_rows(times, np.zeros(1, np.int64)))[0].tzinfo
    name = getattr(zone, "zone", None)
    return ZoneInfo(name) if name else zone


def _refuse_gaps(values: np.ndarray) -> None:
    gaps = np.flatnonzero(np.isnan(values))
    if len(gaps):
        raise MissingKeyError(
            f"by is missing at row {gaps[0]} ({len(gaps)} in all); drop such rows"
        )


def _natural(key: Any) -> Any:
    """A sort key by which "batch_9" comes before "batch_10"."""
    if isinstance(key, tuple):
        return tuple(map(_natural, key))
    if not isinstance(key, str):
        return key
    pieces = re.split(r"([0-9]{1,30})", key)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], key
