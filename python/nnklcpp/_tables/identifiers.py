"""Columns that tell rows or samples apart, but say nothing about their law."""

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.columns import DURATIONS
from nnklcpp._tables.tables import Table

_FEWEST_ROWS = 30


def is_identifier(values: Floats, is_category: bool) -> bool:
    """Whether most rows have a level of their own, or whole numbers avoid ties beyond chance."""
    values = values[np.isfinite(values)]
    if len(values) < _FEWEST_ROWS or (values[:_FEWEST_ROWS] % 1).any():
        return False
    if is_category:
        return bool(np.sum(np.bincount(values.astype(np.int64)) == 1) > len(values) / 2)
    # Independent draws from so narrow a range would tie 10 times or more.
    is_crowded = values.max() < values.min() + len(values) ** 2 / 20
    return bool(is_crowded and len(np.unique(values.round())) == len(values))


def warn_of_identifiers(table: Table) -> None:
    """Name the columns of row numbers, keys and free text."""
    whole = np.flatnonzero(~(np.modf(table.rows[:_FEWEST_ROWS])[0] > 0).any(axis=0)).tolist()
    columns = table.levels if table.names is None else whole
    if found := [j for j in columns if is_identifier(table.rows[:, j], j in table.levels)]:
        warn(
            f"most rows of {table.argument} have a value of their own in "
            f"{table.describe_columns(found)}, as in an identifier or free text, which tells "
            "any two samples apart; leave it out"
        )


def warn_of_periods(tables: list[Table]) -> None:
    """Name the columns of dates in which most of one sample lies outside another's period."""
    found = []
    for column in (j for j, kind in tables[0].times.items() if kind != DURATIONS):
        dates = [table.rows[~table.is_missing(column), column] for table in tables]
        if all(map(len, dates)):
            start, end = max(map(np.min, dates)), min(map(np.max, dates))
            if any(np.mean((start <= own) & (own <= end)) < 0.5 for own in dates):
                found.append(column)
    if found:
        warn(
            f"the samples cover different periods in {tables[0].describe_columns(found)}, so "
            "the dates merely say which sample a row is from; leave them out, or use a part "
            "such as the hour"
        )
