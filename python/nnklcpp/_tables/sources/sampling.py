"""A uniform sample of a source, in one pass.

Each row gets a random priority from a hash of its number, and the rows of the lowest priorities are
kept (bottom-k sampling; Cohen and Kaplan, 2007). So every row has the same chance, and the sample
does not depend on how the rows were cut into chunks. The rows of a group, or of a run of dependent
rows, share one priority, and are kept or left together.
"""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.factors import factorise_column
from nnklcpp._tables.sources.frames import concatenate, take_rows
from nnklcpp._tables.sources.source import Columns, Source

_SLACK = 1.25  # times `max_rows` that may gather before the highest priorities are dropped
# Where the number of rows is known, a priority this many times the expected limit is dropped at
# once, so that it does not travel. Groups may differ much in size, and need a wide margin.
_MARGIN, _GROUP_MARGIN = 1.1, 4.0
_SPARE_UNITS = 200


class Drawn(NamedTuple):
    """A sample as one frame, in the source's order."""

    frame: Any
    positions: Indices  # of its rows in the source
    n_source: int

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == self.n_source


def draw_sample(
    source: Source,
    max_rows: int,
    columns: Columns = None,
    *,
    seed: int = 0,
    group_columns: Sequence[Hashable] = (),
    groups: Indices | None = None,
    run_length: Callable[[Any], int] | None = None,
    progress: bool = False,
) -> Drawn:
    """At most `max_rows` rows; all of them, if the source has no more.

    Groups are given by the names of their key columns, or by a number for each of the source's
    rows. Without any, `run_length` tells from the first rows how many in a row belong together.
    """

    def plan(first_rows: Any, n_source: int | None) -> _Sampler:
        is_grouped = bool(group_columns) or groups is not None
        length = 1 if is_grouped or run_length is None else run_length(first_rows)
        limit = np.inf
        if n_source is not None:
            margin = _GROUP_MARGIN if is_grouped else _MARGIN
            limit = (margin * max_rows + _SPARE_UNITS * length) / n_source
        return _Sampler(seed, tuple(group_columns), groups, length, limit)

    merge = partial(_merge, max_rows)
    kept = source.reduce_placed(plan, merge, columns, progress=progress).lowest(max_rows)
    if not kept.size:
        raise ValueError(
            f"a group of {source.argument} has more than max_rows={max_rows:,} rows, and groups "
            "are kept whole; raise max_rows"
        )
    return _drawn(kept)


def draw_positions(n_rows: int, max_rows: int, *, seed: int = 0) -> Indices:
    """The rows that `draw_sample` would take from a source of this length."""
    every_row = _Sampler(seed, (), None, 1, np.inf)(np.arange(n_rows), 0)
    return every_row.lowest(max_rows).pieces[0].positions


def take_positions(source: Source, positions: Indices, columns: Columns = None) -> Drawn:
    """The rows at some rising positions, such as those that were drawn from a paired source."""
    summarise = partial(_at_positions, positions)
    merge = partial(_merge, len(positions))
    return _drawn(source.reduce_placed(lambda first_rows, n_source: summarise, merge, columns))


class _Piece(NamedTuple):
    frame: Any
    positions: Indices
    priorities: Floats

    def below(self, limit: float) -> "_Piece":
        rows = np.flatnonzero(self.priorities < limit)
        if len(rows) == len(self.positions):
            return self
        return _Piece(take_rows(self.frame, rows), self.positions[rows], self.priorities[rows])


@dataclass(frozen=True)
class _Reservoir:
    """Of `n_source` rows, those whose priority is below `limit`."""

    pieces: list[_Piece]
    limit: float
    n_source: int

    @property
    def size(self) -> int:
        return sum(len(piece.positions) for piece in self.pieces)

    def lowest(self, count: int) -> "_Reservoir":
        if self.size <= count:
            return self
        priorities = np.concatenate([piece.priorities for piece in self.pieces])
        limit = float(np.partition(priorities, count)[count])
        return _Reservoir([piece.below(limit) for piece in self.pieces], limit, self.n_source)


@dataclass(frozen=True, eq=False)
class _Sampler:
    """Gives a chunk's rows their priorities, which are uniform between 0 and 1."""

    seed: int
    group_columns: tuple[Hashable, ...]
    groups: Indices | None
    run_length: int
    limit: float

    def __call__(self, chunk: Any, start: int) -> _Reservoir:
        positions = np.arange(start, start + len(chunk))
        if self.group_columns:
            units = [_hash_keys(chunk[name], positions) for name in self.group_columns]
        elif self.groups is not None:
            units = [self.groups.take(positions, mode="clip")]  # The caller checks the length.
        else:
            units = [positions // self.run_length]
        keys = np.column_stack([np.full(len(chunk), float(self.seed % 2**53)), *units])
        piece = _Piece(chunk, positions, _core.hash_rows(keys) / 2.0**64)
        return _Reservoir([piece.below(self.limit)], self.limit, len(chunk))


def _hash_keys(column: Any, positions: Indices) -> Indices:
    """The same number for the same key in any chunk. A row without a key has one of its own."""
    codes, keys = factorise_column(column)
    # In a chunk that has a gap, pandas turns whole numbers to floats.
    hashes = [zlib.crc32(str(key).removesuffix(".0").encode()) for key in keys]
    return np.where(codes < 0, -1 - positions, np.array([*hashes, 0])[codes])


def _at_positions(wanted: Indices, chunk: Any, start: int) -> _Reservoir:
    first, last = np.searchsorted(wanted, [start, start + len(chunk)])
    positions = wanted[first:last]
    piece = _Piece(take_rows(chunk, positions - start), positions, np.zeros(len(positions)))
    return _Reservoir([piece], np.inf, len(chunk))


def _merge(max_rows: int, earlier: _Reservoir, later: _Reservoir) -> _Reservoir:
    limit = min(earlier.limit, later.limit)
    pieces = []
    for part in (earlier, later):
        pieces += part.pieces if part.limit == limit else [p.below(limit) for p in part.pieces]
    merged = _Reservoir(pieces, limit, earlier.n_source + later.n_source)
    return merged.lowest(max_rows) if merged.size > _SLACK * max_rows else merged


def _drawn(reservoir: _Reservoir) -> Drawn:
    frame = concatenate([piece.frame for piece in reservoir.pieces])
    positions = np.concatenate([piece.positions for piece in reservoir.pieces])
    return Drawn(frame, positions, reservoir.n_source)
