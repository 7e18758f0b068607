"""The parts of a density ratio that come from counts: rows that recur, and values far from all.

An atom has a probability of its own, so its frequencies are the ratio. A few values beyond a wide
gap, such as a code for "unknown", have no neighbours from which a model could learn: it would
carry the trend of the other rows out to them.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnklcpp._preprocess import Sample
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS, rounded_outwards
from nnklcpp._runtime.archive import NON_FINITE, require, require_shape
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.tables import Table

_FLOAT32_ERROR = 2.0**-23  # relative
_ROUNDING_ERROR = 1e-13  # relative, of a short computation in float64
_MOST_OUTLYING = 0.01  # share of the rows; more are a cluster, which the models learn


class Atoms(NamedTuple):
    """Frequent rows, with codes for levels and NaN for gaps, and the log ratio at each."""

    rows: Annotated[Floats, NON_FINITE]
    log_ratios: Floats

    def check(self) -> None:
        require_shape(self.log_ratios, (len(self.rows),), "the atoms' log ratios")

    def overrule(self, log_ratios: Floats, table: Table) -> Floats:
        """`log_ratios` at a table's rows, but those of the atoms where a row is one."""
        if not len(self.rows):
            return log_ratios
        columns = zip(rows_with_gaps(table).T, self.rows.T, strict=True)
        keys = _row_keys(np.column_stack([_snapped(values, known) for values, known in columns]))
        known_keys = _row_keys(self.rows)
        order = known_keys.argsort()
        atom = order[np.searchsorted(known_keys[order], keys).clip(max=len(order) - 1)]
        return np.where(known_keys[atom] == keys, self.log_ratios[atom], log_ratios)


class Fence(NamedTuple):
    """The few fitted points whose `column`, times `direction`, is above `limit`.

    `log_ratio` is that of their counts. If only one sample has any, it is just a bound.
    """

    column: int
    direction: int
    limit: float
    log_ratio: float
    in_x: bool
    in_y: bool

    def check(self) -> None:
        require(self.column >= 0 and abs(self.direction) == 1, "a fence has no place")

    def overrule(self, log_ratios: Floats, points: Floats) -> Floats:
        """`log_ratios` at some points, brought into line with the counts beyond the fence."""
        lowest = self.log_ratio if self.in_x else -np.inf
        highest = self.log_ratio if self.in_y else np.inf
        is_beyond = self.direction * points[:, self.column] > self.limit
        return np.where(is_beyond, log_ratios.clip(lowest, highest), log_ratios)


def level_log_ratios(tables: list[Table], levels: list[Indices]) -> Floats:
    """The log ratio of each level's probabilities, given the level of each row of x and of y."""
    n_levels = max(map(np.max, levels)) + 1
    x_shares, y_shares = (
        np.bincount(level_of, table.weights, n_levels) / len(level_of)
        for table, level_of in zip(tables, levels, strict=True)
    )
    return _log_ratio_of_shares(x_shares, y_shares, sum(map(len, levels)))


def count_atoms(tables: list[Table], levels: list[Indices]) -> Atoms:
    """The levels from 1 up, each of identical rows, as atoms. Rare ones are left to the models."""
    pooled = np.concatenate(levels)
    present, first, counts = np.unique(pooled, return_index=True, return_counts=True)
    is_kept = (present > 0) & (counts >= FEWEST_SHARING_ROWS)
    rows = np.concatenate([rows_with_gaps(table) for table in tables])[first[is_kept]]
    return Atoms(rows, level_log_ratios(tables, levels)[present[is_kept]])


def find_fences(x: Sample, y: Sample) -> list[Fence]:
    """A fence wherever a few points lie further from the others than these do from each other."""
    n_points = len(x.points) + len(y.points)
    most = min(max(int(_MOST_OUTLYING * n_points), FEWEST_SHARING_ROWS), n_points // 10)
    fences = []
    for column in range(x.points.shape[1]):
        ascending = np.sort(np.concatenate([x.points[:, column], y.points[:, column]]))
        for direction in (1, -1):
            limit = _limit_in_gap(direction * ascending[::direction], most)
            if limit is None:
                continue
            in_x = direction * x.points[:, column] > limit
            in_y = direction * y.points[:, column] > limit
            if min(in_x.sum(), in_y.sum()) < FEWEST_SHARING_ROWS:  # else the models can tell
                ratio = float(_log_ratio_of_shares(x.masses @ in_x, y.masses @ in_y, n_points))
                fences.append(
                    Fence(column, direction, limit, ratio, bool(in_x.any()), bool(in_y.any()))
                )
    return fences


def rows_with_gaps(table: Table) -> Floats:
    """A table's rows with NaN for each missing number."""
    rows = table.rows.copy()
    for column in table.stand_ins:
        rows[table.is_missing(column), column] = np.nan
    return rows


def _limit_in_gap(ascending: Floats, most: int) -> float | None:
    """A round number in the lowest wide gap that has at most `most` values above it."""
    top = ascending[len(ascending) - most - 1 :]
    widths = top[:-1] - ascending[most]  # of the values below each gap, but for the far other end
    wide = np.flatnonzero((np.diff(top) > widths) & (widths > 0))
    if not len(wide):
        return None
    width = widths[wide[0]]
    return float(rounded_outwards(top[wide[0]] + width / 2, 1, width / 4))


def _log_ratio_of_shares(x_share: Floats | float, y_share: Floats | float, n_rows: int) -> Floats:
    half_a_row = 0.5 / n_rows  # keeps the ratio finite where a sample has no rows
    return np.asarray(np.log((x_share + half_a_row) / (y_share + half_a_row)))


def _snapped(values: Floats, known: Floats) -> Floats:
    """Each value, or the known one from which it differs only by rounding or a cast to float32."""
    known = np.unique(known[~np.isnan(known)])
    if not len(known):
        return values
    nearest = known[np.searchsorted(known[:-1] / 2 + known[1:] / 2, values)]
    # Whole numbers may be identifiers or seconds, in which the last digit matters.
    are_whole = (values == np.rint(values)) & (nearest == np.rint(nearest))
    was_cast = _is_float32(values) | _is_float32(nearest)
    tolerance = np.where(was_cast, _FLOAT32_ERROR, _ROUNDING_ERROR) * ~are_whole
    return np.where(
        np.abs(values / 2 - nearest / 2) <= tolerance * abs(nearest / 2), nearest, values
    )


def _is_float32(values: Floats) -> Mask:
    with np.errstate(over="ignore"):
        return np.asarray(values.astype(np.float32) == values)


def _row_keys(rows: Floats) -> NDArray[np.uint64]:
    return hash_rows(np.where(np.isnan(rows), np.inf, rows))  # NaN has many bit patterns
