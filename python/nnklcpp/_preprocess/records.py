"""Decide what identical rows mean.

A group of identical rows is one of three things:

chance
    Separate observations that fell in one cell of a crowded grid. Each is a record of its own, and
    spreading parts them.
copies
    One record, seen several times. Spreading would leave a tight cluster that no law has, so the
    record enters each sample once, with a count. In two samples it is a pair of twins.
an atom
    A point with a probability of its own, such as a default row. Its frequencies say all there is
    to know, so it stays out of the search.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.types import Floats, Indices, Mask

# A cell is crowded when this many other rows are expected in it. Near the limit both readings give
# about the same estimate.
_CROWDED = 0.5
# A lone column is a crowded grid where, among this many gaps, the least is near the median.
_GRID_GAPS = 32
_GRID_RATIO = 0.4
# An atom has at least this many rows, and stands this far above what chance or copying gives.
_ATOM_MIN_COUNT = 10
_ATOM_RATIO = 10


@dataclass(frozen=True, eq=False)
class Records:
    """How one sample's validated rows became its prepared rows.

    Attributes
    ----------
    ids
        For each prepared row, a number that its twins in other samples share.
    counts
        For each prepared row, how many validated rows it stands for.
    atom_counts
        The same for each atom. All samples list the same atoms, so a count may be 0.
    position
        For each validated row, its prepared row; atom `a` comes after those, at `len(ids) + a`.
    """

    ids: Indices
    counts: Indices
    atom_counts: Indices
    position: Indices


@dataclass(frozen=True, eq=False)
class Grouping:
    """The records of all samples.

    Attributes
    ----------
    samples
        Each sample's records.
    source
        For each record id, a pooled row that holds its values.
    atoms
        The ids of the atoms.
    nested
        Whether one sample is a part of the other.
    has_chance_ties
        Whether different records have identical rows.
    """

    samples: list[Records]
    source: Indices
    atoms: Indices
    nested: bool
    has_chance_ties: bool


def group_rows(pooled: Floats, sizes: list[int], min_rows: int) -> Grouping:
    """Find the records among the samples' stacked rows.

    If merging would leave a sample with fewer than `min_rows`, all ties are read as chance.
    """
    keys, group_of = np.unique(hash_rows(pooled), return_inverse=True)
    groups = np.split(group_of, np.cumsum(sizes)[:-1])
    counts = [np.bincount(group, minlength=len(keys)) for group in groups]
    total = np.bincount(group_of)
    first = _representatives(group_of)
    expected = _expected_by_chance(pooled, first, total)
    is_atom = _find_atoms(counts, total, expected)
    is_chance = expected >= _CROWDED
    # Codes that imply each other, such as a town and its country, crowd into very few cells.
    if (is_large := total >= _ATOM_MIN_COUNT).any() and all(map(_holds_codes, pooled[first].T)):
        is_chance |= is_large
    is_chance &= ~is_atom
    for count, size in zip(counts, sizes, strict=True):
        remaining = np.where(is_chance, count, count > 0)[~is_atom].sum()
        if remaining < min(min_rows, size):
            is_atom, is_chance = np.zeros_like(is_atom), total > 1

    nested = len(counts) == 2 and _is_nested(*counts)
    # The nth row of a chance group is its nth record. Nested samples count side by side, which
    # pairs their rows off as twins.
    turns = [_turns(group, is_chance) for group in (groups if nested else [group_of])]
    n_records = np.where(is_chance, np.maximum(*counts) if nested else total, 1)
    first_id = np.cumsum(n_records) - n_records
    record_of = first_id[group_of] + np.concatenate(turns)
    # Ids follow the rows, not their hashes, so that a change of unit keeps each record's jitter.
    source = _representatives(record_of)
    is_first = np.zeros(len(pooled), dtype=bool)
    is_first[source] = True
    renumbered = (np.cumsum(is_first) - 1)[source]
    atoms = np.sort(renumbered[first_id[is_atom]])
    samples = [
        _sample_records(ids, atoms, len(source))
        for ids in np.split(renumbered[record_of], np.cumsum(sizes)[:-1])
    ]
    return Grouping(samples, np.flatnonzero(is_first), atoms, nested, len(source) > len(keys))


def _representatives(group_of: Indices) -> Indices:
    """The first member of each group."""
    first = np.full(group_of.max() + 1, len(group_of))
    np.minimum.at(first, group_of, np.arange(len(group_of)))
    return first


def _expected_by_chance(pooled: Floats, first: Indices, total: Indices) -> Floats:
    """For each repeated group, how many rows its cell would hold if columns were independent.

    The group's own rows are left out, so that copies are no evidence of a grid.
    """
    expected = np.zeros(len(total))
    if pooled.shape[1] == 1:
        order = pooled[first, 0].argsort()
        expected[order] = np.where(_is_crowded_grid(pooled[first[order], 0]), np.inf, 0.0)
        return np.where(total > 1, expected, 0.0)
    repeated = np.flatnonzero(total > 1)
    others = np.maximum(len(pooled) - total, 1)
    expected[repeated] = others[repeated]
    for column in pooled.T:
        if not len(repeated):
            break
        values, counts = np.unique(column, return_counts=True)
        sharing = counts[np.searchsorted(values, column[first[repeated]])] - total[repeated]
        expected[repeated] *= sharing / others[repeated]
        repeated = repeated[sharing > 0]
    return expected


def _is_crowded_grid(values: Floats) -> Mask:
    """For each of a lone column's distinct values, whether the gaps around it are regular."""
    gaps = np.diff(values)
    if not len(gaps):
        return np.ones(1, dtype=bool)
    length = min(_GRID_GAPS, len(gaps))
    starts = np.minimum(np.arange(0, len(values), length), len(gaps) - length)
    runs = np.sort(gaps[starts[:, None] + np.arange(length)])
    return np.repeat(runs[:, 0] >= _GRID_RATIO * runs[:, length // 2], length)[: len(values)]


def _holds_codes(column: Floats) -> bool:
    """Whether the values are evenly spaced with none skipped, as those of a category are."""
    gaps = np.diff(np.unique(column))
    return bool(np.allclose(gaps, gaps[:1], rtol=1e-6, atol=0))


def _find_atoms(counts: list[Indices], total: Indices, expected: Floats) -> Mask:
    """Groups too large for chance that recur in another sample, or dwarf the other groups."""
    is_large = (total >= _ATOM_MIN_COUNT) & (total > _ATOM_RATIO * expected)
    is_atom = np.zeros_like(is_large)
    if not is_large.any():
        return is_atom
    for count in counts:
        # A chain or a resample repeats many rows often, so compare with its top hundredth.
        present = np.sort(count[count > 0])
        frequent = present[max(0, len(present) - 1 - max(5, len(present) // 100))]
        is_atom |= (count >= _ATOM_RATIO * frequent) | ((count > 0) & (count < total))
    return is_atom & is_large


def _is_nested(x_counts: Indices, y_counts: Indices) -> bool:
    """Whether one sample holds every row of the other, and not merely by being much larger."""
    if not (np.all(x_counts <= y_counts) or np.all(y_counts <= x_counts)):
        return False
    # Between independent samples a group's counts are about as often reversed as equal.
    return bool(np.count_nonzero(x_counts == y_counts) >= min(3, len(x_counts)))


def _turns(group_of: Indices, is_chance: Mask) -> Indices:
    """For each row of a chance group, how many of its group came before; 0 for other rows."""
    turns = np.zeros(len(group_of), dtype=np.int64)
    rows = np.flatnonzero(is_chance[group_of])
    # One sort of combined keys is several times quicker than a stable argsort.
    groups, rows = np.divmod(np.sort(group_of[rows] * len(group_of) + rows), len(group_of))
    turns[rows] = np.arange(len(rows)) - np.searchsorted(groups, groups)
    return turns


def _sample_records(record_of: Indices, atoms: Indices, n_records: int) -> Records:
    counts = np.bincount(record_of, minlength=n_records)
    is_first = np.zeros(len(record_of) + 1, dtype=bool)  # absent records point past the end
    is_first[_representatives(record_of)] = True
    ids = record_of[is_first[:-1]]
    ids = ids[~np.isin(ids, atoms)]
    position = np.empty(n_records, dtype=np.int64)
    position[np.append(ids, atoms)] = np.arange(len(ids) + len(atoms))
    return Records(ids, counts[ids], counts[atoms], position[record_of])
