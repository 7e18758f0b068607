"""The reference's schema: which of its columns can be watched, and in what way."""

from collections import Counter
from typing import Any

import numpy as np

from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.columns import Column, DatesAsTextError, read_column
from nnklcpp._tables.roles import Role, role_among, role_of
from nnklcpp._tables.tables import listed
from nnklcpp._tasks.drift.batches import BatchedTable, TableSample
from nnklcpp._tasks.drift.profile import BatchSummary
from nnklcpp._tasks.drift.schema import (
    INFINITY,
    BatchRows,
    Schema,
    kind_of,
    plain_label,
)

_FEWEST_ROWS = 20
_CALENDAR = ("year", "quarter", "month", "week", "day")
_NEARLY_ALL = 0.9  # of the batches, so that a late file does not hide a counter
_FEWEST_IN_A_TREND = 8  # batches; fewer rise by chance
_TREND = 0.7  # a rank correlation with the batch, which 19 batches give by chance 1 time in 1,000


def fit_schema(
    table: BatchedTable,
    sample: TableSample,
    ignore: list[Any],
    identifiers: list[Any],
    keeps_identifiers: bool,
) -> tuple[Schema, BatchRows]:
    """The schema, and the sample's rows in it. `identifiers` are known to be such."""
    names = table.column_names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{table.argument} repeats the column names {listed(repeated)}; rename them"
        )
    skipped = table.key_names + ignore
    watched = [name for name in names if name not in skipped]
    if not watched:
        raise ValueError(f"by and ignore leave {table.argument} no columns; keep at least one")
    batches = list(sample.batches.values())
    n_rows = sum(map(len, batches))
    if n_rows < _FEWEST_ROWS:
        raise ValueError(f"{table.argument} has {n_rows} rows; pass at least {_FEWEST_ROWS}")

    def is_idle(name: Any, column: Column) -> bool:
        if _is_empty(column) or name in identifiers:
            return True
        return not keeps_identifiers and _says_nothing(name, column, batches)

    schema = Schema(names if table.names else None, skipped, watched, [], [])
    for name, column in _read_strictly(sample, watched, table.argument).items():
        if column is None or is_idle(name, column):
            schema.kinds.append(None)
            schema.labels.append([])
        else:
            schema.kinds.append(kind_of(column))
            schema.labels.append(_shared_labels(column))
    columns = zip(watched, schema.kinds, strict=True)
    if idle := [name for name, kind in columns if kind is None and name not in identifiers]:
        warn(
            f"only missing values are watched in {listed(idle)}: they are empty, or identify "
            "rows or their time, and so differ in every batch; pass them in ignore= to leave "
            "them out altogether, or ignore=False to watch their values",
            DroppedColumnsWarning,
        )
    return schema, schema.read(dict(enumerate(sample.columns[name] for name in watched)), n_rows)


def refuse_defects(summary: BatchSummary, schema: Schema, argument: str) -> None:
    """What would always alarm cannot be ordinary. The sample may have missed it."""
    for column, what in summary.defects:
        name = schema.names[column]
        if what == INFINITY:
            raise ValueError(f"{argument} has infinity in {name!r}; replace it by NaN")
        raise TypeError(f"column {name!r} of {argument} is not of one type ({what}); convert it")


def _read_strictly(
    sample: TableSample, names: list[Any], argument: str
) -> dict[Any, Column | None]:
    """None for dates as text, whose gaps can still be watched."""
    columns: dict[Any, Column | None] = {}
    faults = []
    for name in names:
        try:
            column = read_column(sample.columns[name])
        except DatesAsTextError:
            columns[name] = None
        except TypeError as error:
            faults.append(f"column {name!r} of {argument} {error}")
        else:
            if np.isinf(column.values).any():
                raise ValueError(f"{argument} has infinity in {name!r}; replace it by NaN")
            columns[name] = column
    if faults:
        raise TypeError("\n".join(faults))
    return columns


def _shared_labels(column: Column) -> list[Any]:
    """Those that many rows share, by falling frequency. Ties do not depend on the rows' order."""
    if column.labels is None:
        return []
    codes = column.values[~np.isnan(column.values)].astype(np.int64)
    counts: Counter[Any] = Counter()
    for label, count in zip(column.labels, np.bincount(codes).tolist(), strict=False):
        counts[plain_label(label)] += count
    shared = [label for label, count in counts.items() if count >= FEWEST_SHARING_ROWS]
    return sorted(shared, key=lambda label: (-counts[label], repr(label)))


def _is_empty(column: Column) -> bool:
    return bool(np.count_nonzero(~np.isnan(column.values)) < FEWEST_SHARING_ROWS)


def _says_nothing(name: Any, column: Column, batches: list[Indices]) -> bool:
    """Whether a column is an identifier, or moves on from batch to batch by its nature."""
    present = ~np.isnan(column.values)
    role = role_of(column, name)
    if role is Role.IDENTIFIER:
        return True
    batches = [rows[present[rows]] for rows in batches if present[rows].any()]
    parts = [column.values[rows] for rows in batches]
    is_date = role is Role.TIME
    if len(parts) < 2:
        return is_date
    if str(name).lower() in _CALENDAR and all(part.min() == part.max() for part in parts):
        return True
    # What only tells the first batches from the last will do the same for later ones.
    third = max(len(parts) // 3, 1)
    ends = [column._replace(values=np.concatenate(end)) for end in (parts[:third], parts[-third:])]
    if role_among(ends, name) in (Role.PERIOD, Role.GROUP):
        return True
    if role is Role.CATEGORY:
        return _has_labels_of_one_batch(parts)
    lows = np.array([part.min() for part in parts])
    highs = np.array([part.max() for part in parts])
    # Names need not sort in order of time, but then the rows may, or the ranges show it.
    orders = np.arange(len(parts)), np.argsort([rows[0] for rows in batches])
    if any(_keeps_rising(highs[order], is_date) for order in orders):
        return True
    return _follow_each_other(lows, highs, is_date)


def _has_labels_of_one_batch(parts: list[Floats]) -> bool:
    """Whether most rows have a label that no other batch has, as a run's or a file's name is."""
    n_batches = np.bincount(np.concatenate([np.unique(part) for part in parts]).astype(np.int64))
    return bool(np.mean(n_batches[np.concatenate(parts).astype(np.int64)] == 1) > 0.5)


def _keeps_rising(highs: Floats, is_date: bool) -> bool:
    """Whether the batches' greatest values move on, as those of a counter or a sign-up date do."""
    from scipy.stats import spearmanr

    if len(highs) < _FEWEST_IN_A_TREND or highs.min() == highs.max():
        return False
    if is_date and spearmanr(highs, np.arange(len(highs))).statistic > _TREND:
        return True
    # Later than the batch before the last, so that neighbours may overlap.
    return bool(np.mean(highs[2:] > highs[:-2]) > _NEARLY_ALL)


def _follow_each_other(lows: Floats, highs: Floats, is_date: bool) -> bool:
    """Whether the batches' ranges lie end to end, in some order."""
    order = np.argsort(lows)
    lows = lows[order] / 2  # halves cannot overflow
    highs = highs[order] / 2
    if len(lows) < 3 or np.mean(lows[2:] > highs[:-2]) <= _NEARLY_ALL:
        return False
    # A measurement that is taken once a batch has such ranges too, but they fill nothing.
    return is_date or bool(np.quantile(highs - lows, 0.5) >= np.quantile(np.diff(lows), 0.5) / 2)
