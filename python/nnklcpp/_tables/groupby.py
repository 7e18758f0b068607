"""The groups of a frame's group-by, as samples."""

import datetime as dt
from typing import Any

_GROUP_BYS = ("GroupBy", "Resampler")


def split_groups(grouped: Any) -> Any:
    """A pandas or polars group-by as a dict, without the columns of its keys; else the argument."""
    kind = type(grouped)
    if not kind.__name__.endswith(_GROUP_BYS):
        return grouped
    library = kind.__module__.partition(".")[0]
    if library == "pandas":
        keys = list(getattr(grouped, "exclusions", ()))
        groups = {key: group for key, group in grouped if len(group)}
        return {key: group.drop(columns=keys, errors="ignore") for key, group in groups.items()}
    if library == "polars" and hasattr(grouped, "df"):
        return _split_polars(grouped)
    raise TypeError(
        f"{library}'s {kind.__name__} does not list its groups; group a pandas or polars frame "
        "that is in memory, or pass a dict of samples"
    )


def _split_polars(grouped: Any) -> dict[Any, Any]:
    groups = {_unambiguous(key): group for key, group in grouped if len(group)}
    order = list(groups)
    if not getattr(grouped, "maintain_order", True):  # It would be another in every call.
        keys = grouped.agg()
        nulls_last = [part for key in keys.get_columns() for part in (key.is_null(), key)]
        order = [_unambiguous(key) for key in keys.sort(*nulls_last).rows()]
    dropped = [name for name in grouped.df.columns if _holds_a_key(groups, name)]
    if isinstance(window := getattr(grouped, "time_column", None), str):
        dropped.append(window)
    return {key: groups[key].drop(dropped) for key in order}


def _holds_a_key(groups: dict[Any, Any], name: str) -> bool:
    """Whether a column is one of the keys, under any name, and not only what one is made of."""
    places = None
    for key, group in groups.items():
        if group[name].n_unique() > 1:
            return False
        [value] = _unambiguous((group[name][0],))
        matching = {place for place, part in enumerate(key) if part == value}
        places = matching if places is None else places & matching
    return bool(places)


def _unambiguous(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """Python finds the two hours at the end of summer time equal, unless offsets are fixed."""
    return tuple(
        part.replace(tzinfo=dt.timezone(offset))
        if isinstance(part, dt.datetime) and (offset := part.utcoffset()) is not None
        else part
        for part in key
    )
