"""Rows that two tables share, repeat or nearly copy.

A generator that memorises its training rows matches their distribution perfectly, so no divergence
shows it. A row nearly copies one of the reference if it is much closer to that one than to any
other, which is Lowe's ratio test (2004). The reference's own rows show how often chance does that.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._display import wording
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._subgroups.stacked import StackedRows
from nnklcpp._tables.tables import Table

_NEAR_RATIO = 1 / 3  # of the distances to the nearest row and to the next
_EXAMINED_ROWS = 1000  # of each sample, which gives a share to about 0.01
_LEVEL_DIMENSIONS = 3  # levels are random points, and so seldom close by chance


@public
@dataclass(frozen=True, eq=False)
class Copies:
    """How many rows are copies. It prints as a sentence.

    Attributes
    ----------
    x_rows, y_rows : int
        The rows of each table.
    shared : int
        The rows of x that are also in y.
    near : int
        The rows of x that nearly copy one of y, estimated from 1,000 of them.
    shared_by_chance, near_by_chance : int
        What these two would be for fresh rows from y's distribution, judging by y's own.
    x_repeated, y_repeated : int
        The rows that repeat an earlier one of the same table.
    """

    x_rows: int
    y_rows: int
    shared: int
    shared_by_chance: int
    near: int
    near_by_chance: int
    x_repeated: int
    y_repeated: int

    @property
    def is_copied(self) -> bool:
        """Whether x has clearly more of y's rows, or of their near copies, than chance gives."""
        chance = self.shared_by_chance + self.near_by_chance
        excess = self.shared + self.near - chance
        rows_per_examined = max(self.x_rows / _EXAMINED_ROWS, 1)
        noise = np.sqrt((2 * chance + rows_per_examined) * rows_per_examined)
        return bool(excess > 4 * noise + 0.01 * self.x_rows)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON."""
        return {**asdict(self), "is_copied": self.is_copied}

    def __repr__(self) -> str:
        def rows(count: int, among: int) -> str:
            return f"{count:,} ({wording.percent(count / among)})" if count else "none"

        chance = "no more than chance gives"
        if self.is_copied:
            chance = f"where chance gives {self.shared_by_chance:,} and {self.near_by_chance:,}"
        return (
            f"New rows that are in the reference: {rows(self.shared, self.x_rows)}, and nearly so: "
            f"{rows(self.near, self.x_rows)}, {chance}. Repeated rows: "
            f"{rows(self.x_repeated, self.x_rows)} of the new ones, and "
            f"{rows(self.y_repeated, self.y_rows)} of the reference's."
        )


def count_copies(tables: list[Table], stacked: StackedRows, threads: int) -> Copies:
    x_hashes, y_hashes = (_core.hash_rows(table.rows) for table in tables)
    distinct, first, counts = np.unique(y_hashes, return_index=True, return_counts=True)
    is_shared = np.isin(x_hashes, distinct)
    x_rows = len(x_hashes)
    lone_share = np.count_nonzero(counts == 1) / len(y_hashes)

    near_share = chance_share = 0.0
    if len(distinct) > 3:
        generator = np.random.default_rng(0)
        points = _points(stacked, generator)
        reference = points[x_rows + first]
        index = _core.Index(reference, threads=threads)
        fresh = generator.permutation(np.flatnonzero(~is_shared))[:_EXAMINED_ROWS]
        lone = generator.permutation(np.flatnonzero(counts == 1))[:_EXAMINED_ROWS]
        near_share = _near_share(index, points[fresh], None, threads) * np.mean(~is_shared)
        chance_share = _near_share(index, reference[lone], lone, threads) * lone_share
    return Copies(
        x_rows=x_rows,
        y_rows=len(y_hashes),
        shared=int(is_shared.sum()),
        shared_by_chance=round(x_rows * (1 - lone_share)),
        near=round(x_rows * near_share),
        near_by_chance=round(x_rows * chance_share),
        x_repeated=x_rows - len(np.unique(x_hashes)),
        y_repeated=len(y_hashes) - len(distinct),
    )


def _near_share(index: Any, points: Floats, themselves: Indices | None, threads: int) -> float:
    if not len(points):
        return 0.0
    squares, _ = index.nearest(points, 2, leave_out=themselves, threads=threads)
    return float(np.mean(squares[:, 0] < _NEAR_RATIO**2 * squares[:, 1]))


def _points(stacked: StackedRows, generator: np.random.Generator) -> Floats:
    """The rows with each column at about unit variance."""
    coordinates = []
    for values, heading in zip(stacked.rows.T, stacked.headings, strict=True):
        is_missing = np.isnan(values)
        if heading.labels is not None:
            count = len(heading.labels)
            places = generator.normal(size=(_LEVEL_DIMENSIONS, count + 1)) / _LEVEL_DIMENSIONS**0.5
            coordinates += [*places[:, np.fmin(values, count).astype(np.int64)]]
            continue
        if is_missing.any():
            coordinates.append(is_missing.astype(np.float64))
        values = np.where(is_missing, values[np.argmin(is_missing)], values)
        values = np.nan_to_num(values - values[0])
        values /= np.abs(values).max() or 1.0
        coordinates.append(values / (values.std() or 1.0))
    return np.column_stack(coordinates)
