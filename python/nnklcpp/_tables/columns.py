"""One column of any library as numbers: text becomes codes, and dates and durations seconds."""

import datetime as dt
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnklcpp._runtime.types import Floats, is_instance
from nnklcpp._tables.factors import factorise_column
from nnklcpp._tables.text import DATE, find_measurement

Names: TypeAlias = tuple[Hashable, ...]

DATES, ZONED_DATES, DURATIONS = "dates", "dates with a time zone", "durations"
_EPOCH = dt.datetime(1970, 1, 1)


class DatesAsTextError(TypeError):
    """A column of dates that were not parsed, which a monitor can do without."""


class Column(NamedTuple):
    """Values with NaN where missing. They are codes if there are `labels`, or seconds if `time`."""

    values: Floats
    labels: Names | None = None
    time: str | None = None


def read_column(column: Any) -> Column:
    """Convert a 1-D array or series. A TypeError's text goes on from the column's name."""
    if isinstance(column, np.ma.MaskedArray):
        present = ~np.ma.getmaskarray(column)
        unmasked = read_column(column.data[present])
        values = np.full(len(column), np.nan)
        values[present] = unmasked.values
        return unmasked._replace(values=values)
    dtype = column.dtype if hasattr(column, "dtype") else column.type
    if isinstance(dtype, np.dtype) and dtype.char in "dl":  # the usual case, kept quick
        return Column(np.asarray(getattr(column, "values", column), np.float64))
    type_name = str(dtype)
    if type_name.startswith(("category", "dictionary", "Categorical", "Enum")):
        codes, labels = factorise_column(column)
        return Column(np.where(codes < 0, np.nan, codes), tuple(labels))
    if type_name.lower().startswith(("array", "list", "struct", "large_list", "fixed_size_list")):
        raise TypeError(f"holds nested values ({dtype}); give each its own column")
    if type_name.lower().startswith(("object", "str", "large_string")):
        return _from_objects(column)
    if is_instance(dtype, "pyarrow", "Decimal128Type") and hasattr(column, "cast"):
        column = column.cast("string").cast("double")  # as Python would round it
    if is_instance(column, "polars", "Series") and dtype.is_numeric():
        column = column.cast(float)  # NumPy has no Int128
    is_zoned = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
    # Asked for dates, pandas gives them in UTC as the others do, and not as objects.
    array = np.asarray(column, f"M8[{getattr(dtype, 'unit', 'us')}]" if is_zoned else None)
    if array.dtype.kind in "biuf":
        with np.errstate(over="ignore"):  # a long double may become infinite, and is refused later
            return Column(array.astype(np.float64, copy=False))
    if array.dtype.kind in "Mm":
        time = DURATIONS if array.dtype.kind == "m" else ZONED_DATES if is_zoned else DATES
        return Column(_seconds(array), time=time)
    if array.dtype.kind == "c":
        raise TypeError("holds complex numbers; pass the real and imaginary parts as two columns")
    if array.dtype.kind == "V":
        raise TypeError("holds structured records; pass a plain array or a data frame")
    return _from_objects(array)


def _seconds(times: Any) -> Floats:
    """Whole seconds and their fraction apart, so that all units round alike."""
    whole = times.astype(f"{times.dtype.kind}8[s]")
    return whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s")


def _from_objects(column: Any) -> Column:
    try:
        codes, distinct = factorise_column(column)
    except TypeError as error:
        raise TypeError(f"holds nested values ({error}); give each its own column") from None
    read = [_read_object(value) for value in distinct]
    kinds = {kind: value for value, (_, kind) in zip(distinct[::-1], read[::-1], strict=True)}
    if len(kinds) > 1:
        found = [
            f"{kind} at row {np.argmax(codes == distinct.index(value))} ({value!r:.40})"
            for kind, value in kinds.items()
        ]
        raise TypeError(f"holds {' and '.join(found)}; convert it to one type")
    if "text" not in kinds:
        numbers = np.array([number for number, _ in read] + [np.nan])
        return Column(numbers[codes], time=next(iter(kinds.keys() - {"numbers"}), None))
    if (measurement := find_measurement(distinct)) is not None:
        raise (DatesAsTextError if DATE.fullmatch(measurement) else TypeError)(
            f"holds text that looks like numbers or dates, such as {measurement!r:.60}; convert "
            "it (check the file's separator, decimal mark and header), or give it a category "
            "type if these are labels"
        )
    return Column(np.where(codes < 0, np.nan, codes), tuple(distinct))


def _read_object(value: Any) -> tuple[float, str]:
    """The number that an object stands for, and its kind."""
    if isinstance(value, str | bytes):
        return np.nan, "text"
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_seconds(value)), DATES if value.dtype.kind == "M" else DURATIONS
    if isinstance(value, Real | Decimal | np.bool_):
        try:
            return float(value), "numbers"
        except OverflowError:
            return np.inf, "numbers"
    if is_instance(value, "pandas", "Period"):
        value = value.to_timestamp()
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value, None) - _EPOCH
    if isinstance(value, dt.timedelta):
        return value.total_seconds(), DURATIONS
    if isinstance(value, dt.datetime):
        if value.tzinfo is None:
            return value.replace(tzinfo=dt.UTC).timestamp(), DATES
        return value.timestamp(), ZONED_DATES
    if isinstance(value, dt.date):
        return (value - _EPOCH.date()).total_seconds(), DATES
    raise TypeError(
        f"holds a {type(value).__name__} ({value!r:.40}); encode it as real numbers, give it a "
        "category type, or leave it out"
    )
