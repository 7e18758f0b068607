"""Decide what identical rows mean.

A group of identical rows is one of three things:

chance
    Separate observations that fell in one cell of a grid. Each is a record of its own, and
    spreading parts them.
copies
    One record, seen several times. Spreading would leave a tight cluster that no law has, so the
    record enters each sample once, and its copies are its weight.
an atom
    A point with a probability of its own, such as a default row. Its frequencies say all there is
    to know, so it stays out of the search.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._preprocess.screen import split_like
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.ranks import median
from nnklcpp._tables.tables import Table

# A cell is crowded when this many other rows are expected in it. Near the limit both readings give
# about the same estimate.
_CROWDED = 0.5
# A lone column is a crowded grid where, among this many gaps, the least is near the median.
_GRID_GAPS = 32
_GRID_RATIO = 0.4
# An atom has at least this many rows, and stands this far above what chance or copying gives.
_ATOM_MIN_COUNT = 10
_ATOM_RATIO = 10
# Duplicates and resamples leave a typical repeated row fewer copies than this.
OFTEN = 5
_FEW_GROUPS = 40


class Records(NamedTuple):
    """The reading of the tables' stacked rows. Groups and records are numbered as they appear."""

    group_of: Indices  # for each row, shared with the identical rows
    is_crowded: Mask  # for each group: whether chance explains it
    record_of: Indices  # for each row, shared with its copies in any sample
    source: Indices  # for each record, its first row
    is_atom: Mask  # for each record
    nested: bool  # whether one sample is a part of the other
    is_forced: bool  # whether all ties were read as chance, to leave enough rows

    def observations(self, tables: list[Table]) -> Indices:
        """For each row, a number that only its copies share.

        An atom's rows are no copies, nor are those of a large group that all `tables` repeat.
        """
        counts = group_counts(self.group_of, tables)
        is_shared = (counts > 1).all(axis=0) & (counts.sum(axis=0) >= _ATOM_MIN_COUNT)
        is_own = self.is_atom[self.record_of] | (is_shared[self.group_of] & (len(tables) > 1))
        return _numbered(np.where(is_own, np.arange(len(is_own)), self.source[self.record_of]))[1]


def find_records(
    tables: list[Table], first_identical: Indices, ties: str, min_rows: int
) -> Records:
    """Read identical rows as the option `ties` asks, leaving each sample `min_rows` points."""
    first, group_of = _numbered(first_identical)
    distinct = np.concatenate([table.rows for table in tables]).take(first, axis=0)
    counts = group_counts(group_of, tables)
    total = counts.sum(axis=0)
    expected = _expected_by_chance(distinct, total)
    is_crowded = _find_crowded(distinct, total, expected)
    if ties == "merge":
        is_atom = np.zeros_like(is_crowded)
    elif ties == "count":
        is_atom = _find_atoms(counts, expected) | ((total > 1) & ~is_crowded)
    else:
        is_atom = _find_atoms(counts, expected)
        for groups, count in zip(split_like(group_of, tables), counts, strict=True):
            is_atom |= _find_discrete(groups, count * ~is_crowded)
    is_chance = is_crowded & ~is_atom & (ties != "merge")
    remaining = (np.where(is_chance, counts, counts > 0) * ~is_atom).sum(axis=1)
    if is_forced := bool((remaining < np.minimum(counts.sum(axis=1), min_rows)).any()):
        is_atom, is_chance = np.zeros_like(is_atom), total > 1

    nested = len(tables) == 2 and _is_nested(*counts)
    leader = np.where(is_chance[group_of], np.arange(len(group_of)), first_identical)
    if nested:  # the nth rows of a chance group in either sample are one record
        turns = np.concatenate([turns_within(own) for own in split_like(group_of, tables)])
        keys = group_of * len(group_of) + turns * is_chance[group_of]
        _, leaders, key_of = np.unique(keys, return_index=True, return_inverse=True)
        leader = leaders[key_of]
    source, record_of = _numbered(leader)
    is_atom = is_atom[group_of[source]]
    return Records(group_of, is_crowded, record_of, source, is_atom, nested, is_forced)


def group_counts(group_of: Indices, tables: list[Table]) -> Indices:
    """How many rows each table has in each group."""
    size = group_of.max() + 1
    return np.array([np.bincount(own, minlength=size) for own in split_like(group_of, tables)])


def first_places(groups: Indices) -> Indices:
    """For each group, its first row; or the number of rows, if it has none."""
    first = np.full(groups.max() + 1, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    return first


def turns_within(groups: Indices) -> Indices:
    """For each row, how many of its group came before."""
    # One sort of combined keys is several times quicker than a stable argsort.
    ordered, rows = np.divmod(np.sort(groups * len(groups) + np.arange(len(groups))), len(groups))
    turns = np.empty_like(rows)
    turns[rows] = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    return turns


def come_in_runs(groups: Indices) -> bool:
    """Whether identical rows mostly follow each other, as those of a chain or a join do."""
    counts = np.bincount(groups)
    repeated = groups[counts[groups] > 1]
    return bool(np.count_nonzero(np.diff(repeated)) < 2 * np.count_nonzero(counts > 1))


def _numbered(leader: Indices) -> tuple[Indices, Indices]:
    """From each row's first equal: the rows that come first, and each row's place among those."""
    [first] = (leader == np.arange(len(leader))).nonzero()
    place = np.empty_like(leader)
    place[first] = np.arange(len(first))
    return first, place[leader]


def _expected_by_chance(distinct: Floats, total: Indices) -> Floats:
    """For each group, how many other rows its cell would hold if columns were independent.

    The group's own rows are left out, so that copies are no evidence of a grid.
    """
    if distinct.shape[1] == 1:
        order, expected = distinct[:, 0].argsort(), np.empty(len(total))
        expected[order] = np.where(is_crowded_grid(distinct[order, 0]), np.inf, 0.0)
        return expected
    sizes = total.astype(np.float64)
    others = np.maximum(sizes.sum() - sizes, 1)
    expected = others.copy()
    for column in distinct.T:
        expected *= (_core.rank_masses(column, sizes)[1] - sizes) / others
        if not np.count_nonzero(expected):
            break
    return expected


def is_crowded_grid(values: Floats) -> Mask:
    """For each of a lone column's distinct values, whether the gaps around it are regular."""
    gaps = np.diff(values)
    if not len(gaps):
        return np.ones(1, dtype=bool)
    length = min(_GRID_GAPS, len(gaps))
    starts = np.minimum(np.arange(0, len(values), length), len(gaps) - length)
    runs = np.sort(gaps[starts[:, None] + np.arange(length)])
    return np.repeat(runs[:, 0] >= _GRID_RATIO * runs[:, length // 2], length)[: len(values)]


def _find_crowded(distinct: Floats, total: Indices, expected: Floats) -> Mask:
    """The groups that chance explains: one by one, or else all the others together."""
    is_crowded, is_large = expected >= _CROWDED, total >= _ATOM_MIN_COUNT
    # Codes that imply each other, such as a town and its country, crowd into very few cells.
    if is_large.any() and all(map(_holds_codes, distinct.T)):
        is_crowded |= is_large
    # Chance repeats about half as many rows as `expected` adds up to.
    return is_crowded | ((total - 1)[~is_crowded].sum() <= expected[~is_crowded].sum())


def _holds_codes(column: Floats) -> bool:
    """Whether the values are evenly spaced with none skipped, as those of a category are."""
    gaps = np.diff(np.unique(column))
    return bool(np.allclose(gaps, gaps[:1], rtol=1e-6, atol=0))


def _find_atoms(counts: Indices, expected: Floats) -> Mask:
    """Groups too large for chance that recur in another sample, or dwarf the other groups."""
    total = counts.sum(axis=0)
    is_large = (total >= _ATOM_MIN_COUNT) & (total > _ATOM_RATIO * expected)
    is_atom = np.zeros_like(is_large)
    for count in counts if is_large.any() else ():
        # A chain or a resample repeats many rows often, so compare with its top hundredth.
        present = np.sort(count[count > 0])
        frequent = present[max(0, len(present) - 1 - max(5, len(present) // 100))]
        is_atom |= (count >= _ATOM_RATIO * frequent) | ((count > 0) & (count < total))
    return is_atom & is_large


def _find_discrete(groups: Indices, count: Indices) -> Mask:
    """A sample's repeated groups, if they look like draws from a law of few values."""
    repeated = count[count > 1]
    if len(repeated) <= _FEW_GROUPS:
        return (count > 1) & (len(repeated) > 0 and median(repeated) >= OFTEN)
    return (count > 1) & (median(repeated) >= _ATOM_MIN_COUNT and not come_in_runs(groups))


def _is_nested(x_counts: Indices, y_counts: Indices) -> bool:
    """Whether one sample holds every row of the other, and not merely by being much larger."""
    if not ((x_counts <= y_counts).all() or (y_counts <= x_counts).all()):
        return False
    # Between independent samples a group's counts are about as often reversed as equal.
    return bool(np.count_nonzero(x_counts == y_counts) >= min(3, len(x_counts)))
