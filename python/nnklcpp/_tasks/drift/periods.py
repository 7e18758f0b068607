"""Batches cut from a time column: `period=`."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

_HOUR = 3600
_DAY = 24 * _HOUR
_WEEK = 7 * _DAY
_FIRST_MONDAY = 4 * _DAY  # 5 January 1970
_EPOCH = dt.datetime(1970, 1, 1)
_CLOCK_STEP = 900  # clocks are put forward or back only at whole quarters of an hour

# The spellings of pandas and of polars. "m" and "M" differ, as they do there.
_SECONDS = {
    **dict.fromkeys(["s", "S"], 1),
    **dict.fromkeys(["min", "m", "T"], 60),
    **dict.fromkeys(["h", "H"], _HOUR),
    **dict.fromkeys(["D", "d"], _DAY),
    **dict.fromkeys(["W", "w"], _WEEK),
}
_MONTHS = {
    **dict.fromkeys(["M", "MS", "ME", "mo"], 1),
    **dict.fromkeys(["Q", "QS", "QE", "q"], 3),
    **dict.fromkeys(["Y", "YS", "YE", "y"], 12),
}


@dataclass(frozen=True)
class Period:
    """A length of time, in months or in seconds. Periods are numbered from 1970.

    Those longer than an hour follow the wall clock of the column's time zone, so that a day runs
    from midnight to midnight. Weeks start on Monday.
    """

    months: int = 0
    seconds: float = 0.0

    def numbers(self, times: Floats, zone: dt.tzinfo | None) -> Indices:
        """The period of each time, which is given in seconds since 1970 in UTC."""
        if zone is not None and self._follows_wall_clock:
            steps, position = np.unique(times // _CLOCK_STEP, return_inverse=True)
            moments = (dt.datetime.fromtimestamp(step * _CLOCK_STEP, zone) for step in steps)
            offsets = [(moment.utcoffset() or dt.timedelta()).total_seconds() for moment in moments]
            times = times + np.array(offsets)[position]
        if self.months:
            return np.floor(times).astype("M8[s]").astype("M8[M]").astype(np.int64) // self.months
        return ((times - self._origin) // self.seconds).astype(np.int64)

    def start(self, number: int, zone: dt.tzinfo | None) -> dt.datetime:
        """When a period begins."""
        if self.months:
            years, month = divmod(number * self.months, 12)
            return dt.datetime(1970 + years, month + 1, 1, tzinfo=zone)
        start = _EPOCH + dt.timedelta(seconds=self._origin + number * self.seconds)
        if zone is None or self._follows_wall_clock:
            return start.replace(tzinfo=zone)
        # A fixed offset, or the hour that summer time repeats would equal its twin.
        local = start.replace(tzinfo=dt.UTC).astimezone(zone)
        return local.astimezone(dt.timezone(local.utcoffset() or dt.timedelta()))

    @property
    def _follows_wall_clock(self) -> bool:
        return self.months > 0 or self.seconds > _HOUR

    @property
    def _origin(self) -> int:
        return 0 if self.seconds % _WEEK else _FIRST_MONDAY


def read_period(period: Any) -> Period:
    if isinstance(period, np.timedelta64) and np.datetime_data(period.dtype)[0] not in "YM":
        period = period.astype("m8[us]").item()
    if isinstance(period, dt.timedelta) and period > dt.timedelta():
        return Period(seconds=period.total_seconds())
    spelled = re.fullmatch(r"\s*([1-9]\d*)?\s*(\w+)\s*", period) if type(period) is str else None
    count, unit = (int(spelled[1] or 1), spelled[2]) if spelled else (0, "")
    if unit in _MONTHS:
        return Period(months=count * _MONTHS[unit])
    if unit in _SECONDS:
        return Period(seconds=count * _SECONDS[unit])
    raise ValueError(
        f'period must be a length of time, such as "15min", "1h", "1D", "1W", "1M" or a positive '
        f"timedelta; got {period!r:.60}"
    )
