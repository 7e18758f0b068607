"""Numbers, dates, labels and changes in words."""

import datetime as dt
import math

from nnklcpp._tables.columns import DURATIONS, ZONED_DATES

_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
# A duration is given in the first unit of which it holds two.
_DURATION_UNITS = (("days", _DAY), ("h", 3600), ("min", 60))
_LONGEST_LABEL = 60
_LARGEST_RATIO = 20  # beyond which a percentage mostly tells how near to zero the start was


def number(value: float, time: str | None = None, digits: int = 3) -> str:
    """A value to some significant digits, and to its whole part at least: "2,400", "0.0312".

    With `time`, which is an entry of `Table.times`, the value is seconds.
    """
    if not math.isfinite(value):
        return str(value)
    if time == DURATIONS:
        unit, seconds = next((u for u in _DURATION_UNITS if abs(value) >= 2 * u[1]), ("s", 1))
        return f"{number(value / seconds, digits=digits)} {unit}"
    if time is not None:
        return _date(value) + " UTC" * (time == ZONED_DATES)
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value:z.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def to_time(seconds: float, time: str) -> dt.datetime | dt.timedelta:
    """The date or duration that a table holds as seconds."""
    elapsed = dt.timedelta(seconds=seconds)
    if time == DURATIONS:
        return elapsed
    return (_EPOCH + elapsed).replace(tzinfo=dt.UTC if time == ZONED_DATES else None)


def percent(share: float) -> str:
    """A share, which reads 0% or 100% only if it is: "5.4%", "82%", "0.031%", "99.97%"."""
    if 0.99 < share < 1:
        return f"{100 - float(f'{100 - 100 * share:.1g}'):.12g}%"
    return f"{number(100 * share, digits=2)}%"


def label(level: object) -> str:
    """A column's name or a level as short text on one line. None is the missing level."""
    text = "missing" if level is None else str(level)
    if not text or not text.isprintable() or text != text.strip():
        text = repr(text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def pvalue(value: float) -> str:
    """A p-value to two digits, as far as the size of a small one means anything."""
    return "< 1e-12" if value < 1e-12 else f"{value:.2g}"


def change(subject: str, before: float, after: float, time: str | None = None) -> str:
    """For example "median price +20%, from 2,400 to 2,880".

    Where a ratio means nothing, as for dates or across zero, the difference stands in its place.
    """
    digits = next((d for d in range(3, 10) if number(before, time, d) != number(after, time, d)), 3)
    if time in (None, DURATIONS) and before > 0 and 0 <= after <= _LARGEST_RATIO * before:
        size = f"{number(100 * abs(after / before - 1), digits=2)}%"
    else:
        size = number(abs(after - before), time and DURATIONS)
    ends = f"from {number(before, time, digits)} to {number(after, time, digits)}"
    return f"{subject} {'-' if after < before else '+'}{size}, {ends}"


def share_change(event: str, before: float, after: float) -> str:
    """For example "price is missing in 82% of rows, up from 1%"."""
    direction = "down" if after < before else "up"
    return f"{event} in {percent(after)} of rows, {direction} from {percent(before)}"


def _date(seconds: float) -> str:
    try:
        moment = _EPOCH + dt.timedelta(seconds=round(seconds))
    except OverflowError:  # NumPy's dates reach beyond the year 9999
        return f"{number(seconds / _DAY)} days from 1970"
    if moment.time() == dt.time():
        return moment.date().isoformat()
    return moment.isoformat(" ", "seconds" if moment.second else "minutes")
