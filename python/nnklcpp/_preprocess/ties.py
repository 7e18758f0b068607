"""What the user is told about ties: the error of `ties="raise"`, and warnings of a guess."""

from typing import NoReturn

import numpy as np

from nnklcpp._preprocess.records import OFTEN, Records, come_in_runs, group_counts
from nnklcpp._preprocess.screen import split_like, tied_columns
from nnklcpp._runtime.types import Indices
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.ranks import median
from nnklcpp._tables.tables import Table

TIE_POLICIES = ("auto", "count", "merge", "raise")
_REMEDY = 'pass ties="auto" to have ties handled'
# Nobody means this few records as a sample, and this share of the rows decides no answer.
_PLAINLY_FEW = 12
_TELLING_SHARE = 0.1
_CROWD = 20  # rows in the group of a typical row, where a few values are far the most common


def refuse_tied_columns(table: Table, tied: Indices) -> NoReturn:
    """Raise the error of `ties="raise"` for input columns with tied values."""
    raise ValueError(
        f"{table.argument} has tied values in {table.describe_columns(tied)}; {_REMEDY}"
    )


def refuse_ties(tables: list[Table], columns: Indices, first_identical: Indices | None) -> None:
    """Raise the error of `ties="raise"`, if the tables have tied columns or identical rows."""
    for table in tables:
        if tied := tied_columns(table):
            refuse_tied_columns(table, columns[tied])
    if first_identical is not None:
        is_commonest = first_identical == np.bincount(first_identical).argmax()
        places = [
            f"row {table.input_row(row)} of {table.argument}"
            for table, own in zip(tables, split_like(is_commonest, tables), strict=True)
            for row in np.flatnonzero(own)[:2]
        ]
        raise ValueError(f"{places[0]} is tied with {places[1]}: they are identical; {_REMEDY}")


def warn_of_reading(tables: list[Table], records: Records, ties: str) -> None:
    """Warn if identical rows could not be read as asked, or if a guess decides the answer."""
    if ties == "merge" and records.is_forced:
        warn(
            'ties="merge" would leave too few distinct rows, so identical rows were counted as '
            'separate observations; pass more distinct rows, or ties="count"'
        )
    if ties != "auto" or records.nested:
        return
    counts = group_counts(records.group_of, tables)
    # What several samples repeat is a value of their laws.
    is_open = (counts > 1) & ~records.is_crowded & (np.count_nonzero(counts > 1, axis=0) == 1)
    parts = zip(tables, split_like(records.group_of, tables), counts, is_open, strict=True)
    for table, groups, count, own in parts:
        if not _is_ambiguous(table, groups, count[own]):
            continue
        is_merged = ~records.is_atom & own[records.group_of[records.source]]
        guess = (
            "copies of one record each"
            if is_merged.any() and not records.is_forced
            else "separate observations"
        )
        warn(
            f"{count[own].sum():,} of the {len(groups):,} rows of {table.argument} repeat only "
            f"{own.sum():,} distinct rows, which were taken for {guess}, and the result "
            'depends on that; pass ties="count" if each row is an observation of its own, or '
            'ties="merge" if identical rows are copies'
        )
        return


def _is_ambiguous(table: Table, groups: Indices, sizes: Indices) -> bool:
    """Whether groups of these sizes may as well be copies as draws from a discrete law."""
    if len(sizes) <= _PLAINLY_FEW or sizes.sum() < _TELLING_SHARE * len(groups):
        return False
    if median(sizes) < OFTEN and median(sizes.repeat(sizes)) < _CROWD:
        return False
    # A chain stays at a row for an uneven number of steps. So does a sorted table.
    is_sorted = (table.rows[1:] >= table.rows[:-1]).all(axis=0) | (
        table.rows[1:] <= table.rows[:-1]
    ).all(axis=0)
    return bool(is_sorted.any() or sizes.std() < sizes.mean() / 2 or not come_in_runs(groups))
