"""Signs that one sample lies where another has no rows."""

from itertools import combinations

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._runtime.warnings import SupportWarning, warn
from nnklcpp._tables.tables import Table

# Samples whose means are closer than three standard deviations are not examined for a gap.
DISTANT_SQUARED = 9.0
_FALSE_LONE_LEVELS = 0.05  # per column, for samples of one law


def warn_of_support(finding: str) -> None:
    """Warn that the true KL may be infinite, and why."""
    warn(SupportWarning(f"{finding}, so the true KL may be infinite, although the estimate is not"))


def find_support_fault(
    tables: list[Table], columns: Indices, precision: Floats | None
) -> str | None:
    """Describe the first sign found, if any.

    `columns` are the input columns that the tables still have, and `precision` is their
    `pooled_precision`, if it is known.
    """
    ranges = [(table.summary.scan.low, table.summary.scan.high) for table in tables]
    for table, (low, high) in zip(tables, ranges, strict=True):
        if (low == high).any() and len(constant := columns[_is_stuck(table, tables)]):
            return (
                f"{table.argument} is constant in {table.describe_columns(constant)}, where "
                "another sample has other values"
            )
    for (x, (x_low, x_high)), (y, (y_low, y_high)) in combinations(
        zip(tables, ranges, strict=True), 2
    ):
        if len(apart := columns[(x_high < y_low) | (y_high < x_low)]):
            return f"{x.argument} and {y.argument} do not overlap in {x.describe_columns(apart)}"
    if len(tables) == 2 and precision is not None and _plane_separates(tables, precision):
        return f"{tables[0].argument} and {tables[1].argument} do not overlap: a plane parts them"
    return None


def is_lone(own: Indices, other: Indices, share: float) -> Mask:
    """Which levels only one sample has, in more rows than chance gives to its `share` of all."""
    return (other == 0) & (own * np.log(share) < np.log(_FALSE_LONE_LEVELS / len(own)))


def find_lone_level(tables: list[Table]) -> str | None:
    """Describe a category, or a missing value, of the first sample that another sample lacks."""
    x = tables[0]
    for y in tables[1:]:
        for column in (*x.levels, *x.stand_ins):
            labels = x.levels.get(column, (None,))
            own, other = (
                np.bincount(table.rows[:, column].astype(np.int64), minlength=len(labels))
                if column in x.levels
                else table.is_missing(column).sum(keepdims=True)
                for table in (x, y)
            )
            lone = own * is_lone(own, other, len(x.rows) / (len(x.rows) + len(y.rows)))
            if lone.any():
                label = labels[lone.argmax()]
                return (
                    f"{x.describe_columns([column])} is "
                    f"{'missing' if label is None else repr(label)} in {lone.max()} rows of "
                    f"{x.argument} but never in {y.argument}"
                )
    return None


def _is_stuck(table: Table, tables: list[Table]) -> Mask:
    """Which columns are constant in `table`, unless other values are too rare to be expected."""
    low, high = table.summary.scan[:2]
    others = [other.rows for other in tables if other is not table]
    differing = np.sum([np.count_nonzero(rows != low, axis=0) for rows in others], axis=0)
    total = sum(map(len, others))
    beyond_chance = is_lone(differing, np.zeros_like(differing), total / (total + len(table.rows)))
    return (low == high) & (beyond_chance | (differing >= total / 2))


def _plane_separates(tables: list[Table], precision: Floats) -> bool:
    """Whether the samples lie apart along Fisher's discriminant."""
    x, y = tables
    n, m = len(x.rows), len(y.rows)
    if min(n, m) < 2 * len(precision):  # so few rows can often be parted by chance
        return False
    step = y.summary.mean - x.summary.mean
    direction = precision @ step
    # The precision is of the total scatter. Sherman-Morrison gives the distance within samples.
    total = float(direction @ step)
    if (n + m) * total < DISTANT_SQUARED * (1 - total * n * m / (n + m)):
        return False
    return bool((x.rows @ direction).max() < (y.rows @ direction).min())
