"""Units of dependence that the samples of one comparison share: what is left out together."""

from collections.abc import Sequence

import numpy as np

from nnklcpp._runtime.types import Indices
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.dependence import FEWEST_UNITS
from nnklcpp._tables.tables import Table

# With fewer units nothing can be left out. The rows then stand for themselves, with a warning.
FEWEST_UNITS_TO_LEAVE_OUT = 3


def shared_units(tables: Sequence[Table]) -> list[Indices | None]:
    """Each row's unit, numbered across the samples; None for a sample of independent rows.

    Groups have one number in all samples already. Runs of separate samples are paired by their
    relative position. That costs unrelated chains nothing, and tables that are sorted by the same
    hidden key then leave out the same stretch of it.
    """
    units = [None if table.dependence is None else table.dependence.units for table in tables]
    serial = {
        at: (table.dependence.blocks, table.n_input)
        for at, table in enumerate(tables)
        if table.dependence is not None and table.dependence.blocks is not None
    }
    if len(set(serial.values())) > 1:  # else they are classes of one table, or have equal runs
        counts = {at: int(np.asarray(units[at]).max()) + 1 for at in serial}
        for at, count in counts.items():
            units[at] = np.asarray(units[at]) * min(counts.values()) // count
    return list(map(if_enough_units, units))


def count_distinct(numbers: Indices) -> int:
    """How many different units, or records, there are."""
    return int(np.count_nonzero(np.bincount(numbers)))


def if_enough_units(units: Indices | None) -> Indices | None:
    """`units`, or None if there are too few different ones."""
    if units is None or count_distinct(units) < FEWEST_UNITS_TO_LEAVE_OUT:
        return None
    return units


def left_out_together(
    units: Sequence[Indices | None], records: Sequence[Indices | None], sizes: list[int]
) -> list[Indices]:
    """For each row a number that it shares with its unit, and with its copies in any sample."""
    start = 1 + max((int(known.max()) for known in units if known is not None), default=-1)
    keys = []
    for known, size in zip(units, sizes, strict=True):
        keys.append(np.arange(start, start + size) if known is None else known)
        start += size
    if records[0] is None:
        return keys
    # A record takes the lowest key of its rows, and so a unit's if it is in one.
    pooled_records = np.concatenate([np.asarray(known) for known in records])
    key_of_record = np.full(pooled_records.max() + 1, start)
    np.minimum.at(key_of_record, pooled_records, np.concatenate(keys))
    return [key_of_record[known] for known in records]


def warn_of_few_units(tables: Sequence[Table]) -> None:
    """Warn once if dependence leaves a table too few independent rows to estimate from."""
    for table in tables:
        if table.dependence is None:
            continue
        blocks = table.dependence.blocks
        if blocks is None:
            sizes = np.bincount(table.dependence.units)
            count = count_distinct(table.dependence.units)
            cause = f"has only {count} {'groups' if count > 1 else 'group'}"
            if count >= FEWEST_UNITS and sizes.max() > len(table.rows) / 2:
                count = 1
                cause = f"has {sizes.max() / len(table.rows):.0%} of its rows in one group"
            remedy = "pass more groups, or leave out groups= to compare just these"
        else:
            count = len(table.rows) // blocks.steps
            cause = (
                f"has rows that depend on each other over {blocks.steps:,} steps, which leaves "
                f"about {count} independent ones"
            )
            remedy = "pass a longer series, or block=None if the rows are only sorted"
        if count < FEWEST_UNITS:
            warn(f"{table.argument} {cause}, so the estimate is unreliable; {remedy}")
            return
