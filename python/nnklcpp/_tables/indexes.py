"""pandas' indexes. Rows always pair by position, so an index that says otherwise is refused."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnklcpp._runtime.types import is_instance

_TIME_INDEXES = ("DatetimeIndex", "PeriodIndex", "TimedeltaIndex")


def check_same_order(arguments: Mapping[str, Any]) -> None:
    """Refuse paired arguments whose indexes hold the same labels in another order."""
    indexes = {name: data.index for name, data in arguments.items() if _has_index(data)}
    if len(indexes) < 2:
        return
    (first_name, first), *others = indexes.items()
    for name, index in others:
        if len(index) != len(first) or index.equals(first):
            continue
        if index.isin(first).all() and first.isin(index).all():
            raise ValueError(
                f"{first_name} and {name} have the same index labels in another order, and rows "
                f"are paired by position; pass {name}.loc[{first_name}.index] to pair them by "
                "label, or reset_index(drop=True) to keep their positions"
            )


def check_times_ascend(data: Any, argument: str, groups: Any = None) -> None:
    """Refuse a series whose index of times goes back, other than from one group to another."""
    if not _has_index(data):
        return
    index = data.index
    if not any(is_instance(index, "pandas", kind) for kind in _TIME_INDEXES):
        return
    rows = np.arange(len(index)) if groups is None else np.argsort(groups, kind="stable")
    goes_back = index[rows[1:]] < index[rows[:-1]]
    if groups is not None:
        goes_back &= np.diff(groups[rows]) == 0
    if goes_back.any():
        row = rows[1:][goes_back.argmax()]
        raise ValueError(
            f"the index of {argument} goes back in time at row {row} ({index[row]}), but rows are "
            f"read as steps forward; pass {argument}.sort_index()"
        )


def _has_index(data: Any) -> bool:
    return is_instance(data, "pandas", "Series") or is_instance(data, "pandas", "DataFrame")
