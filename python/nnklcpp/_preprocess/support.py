"""Signs that one sample lies where another has no rows."""

from itertools import combinations

import numpy as np

from nnklcpp._preprocess.columns import Reduced
from nnklcpp._preprocess.prepared import Prepared
from nnklcpp._preprocess.screen import ranges
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._runtime.warnings import SupportWarning, warn
from nnklcpp._tables.tables import Table

# Samples whose means are closer than three standard deviations are not examined for a gap.
DISTANT_SQUARED = 9.0
_FALSE_LONE_LEVELS = 0.05  # per column, for samples of one law
# An atom that a sample lacks is remarkable when this many of its rows were to be expected.
_MISSED_ROWS = 5


def check_overlap(prepared: Prepared, reduced: Reduced) -> None:
    """Warn of the first sign that the true KL may be infinite."""
    if not len(prepared.columns):
        return
    finding = _find_lone_level(prepared.tables) if prepared.tables[0].is_mixed else None
    if finding is None and not reduced.scan.is_regular:
        finding = _find_gap(reduced)
    if finding is None and (len(prepared.atoms) or prepared.is_forced):
        finding = _find_lone_atom(prepared)
    if finding is not None:
        warn(
            f"{finding}, so the true KL may be infinite, although the estimate is not; "
            "use js_divergence, which is bounded",
            SupportWarning,
        )


def _find_gap(reduced: Reduced) -> str | None:
    """Describe a column or a plane that parts the samples, if there is one."""
    tables, columns, precision = reduced.tables, reduced.columns, reduced.precision
    ends = list(zip(tables, *ranges(reduced.scan, tables), strict=True))
    for table, low, high in ends:
        if (low == high).any() and len(stuck := columns[(low == high) & _is_stuck(table, tables)]):
            return (
                f"{table.argument} is constant in {table.describe_columns(stuck)}, where "
                "another sample has other values"
            )
    for (x, x_low, x_high), (y, y_low, y_high) in combinations(ends, 2):
        if len(apart := columns[(x_high < y_low) | (y_high < x_low)]):
            return f"{x.argument} and {y.argument} do not overlap in {x.describe_columns(apart)}"
    if len(tables) == 2 and precision is not None and _plane_separates(tables, precision):
        return f"{tables[0].argument} and {tables[1].argument} do not overlap: a plane parts them"
    return None


def is_lone(
    own: np.ndarray, other: np.ndarray, share: float | Floats, n_levels: int | Indices
) -> Mask:
    """Which levels only one sample has, in more rows than chance gives to its `share` of all."""
    return (other == 0) & (own * np.log(share) < np.log(_FALSE_LONE_LEVELS / n_levels))


def _find_lone_level(tables: list[Table]) -> str | None:
    """Describe a category, or a missing value, of the first sample that another sample lacks."""
    x = tables[0]
    for y in tables[1:]:
        share = len(x.rows) / (len(x.rows) + len(y.rows))
        for column in (*x.levels, *x.stand_ins):
            labels = x.levels.get(column, (None,))
            own, other = (
                np.bincount(table.rows[:, column].astype(np.int64), minlength=len(labels))
                if column in x.levels
                else table.is_missing(column).sum(keepdims=True)
                for table in (x, y)
            )
            lone = own * is_lone(own, other, share, len(own))
            if lone.any():
                label = labels[lone.argmax()]
                return (
                    f"{x.describe_columns([column])} is "
                    f"{'missing' if label is None else repr(label)} in {lone.max()} rows of "
                    f"{x.argument} but never in {y.argument}"
                )
    return None


def _find_lone_atom(prepared: Prepared) -> str | None:
    """Describe an atom of the first sample that another sample lacks, if there is one."""
    x, levels = prepared.tables[0], prepared.atom_levels()
    if prepared.is_forced:  # they would all be atoms, had that left enough rows
        levels = [own + 1 for own in prepared.cells or ()]
    for y, other in zip(prepared.tables[1:], levels[1:], strict=True):
        counts = np.bincount(levels[0][~np.isin(levels[0], np.append(other, 0))], minlength=1)
        if counts.max() > 1 and counts.max() * len(y.rows) >= _MISSED_ROWS * len(x.rows):
            row = int(np.argmax(levels[0] == counts.argmax()))
            return (
                f"row {x.input_row(row)} of {x.argument} occurs {counts.max()} times there but "
                f"never in {y.argument}"
            )
    return None


def _is_stuck(table: Table, tables: list[Table]) -> Mask:
    """Where other tables differ from `table`'s first row too often for it to lack such values."""
    others = [other.rows for other in tables if other is not table]
    differing = np.sum([np.count_nonzero(rows != table.rows[0], axis=0) for rows in others], axis=0)
    total = sum(map(len, others))
    share = total / (total + len(table.rows))
    beyond_chance = is_lone(differing, np.zeros_like(differing), share, len(differing))
    return beyond_chance | (differing >= total / 2)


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
