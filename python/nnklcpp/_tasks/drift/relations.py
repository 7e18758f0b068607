"""Pairs of related columns, watched through their cross tables."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.archive import require_shape
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tasks.drift.margins import MOST_BINS

NO_BIN = MOST_BINS  # of a value that is missing or at fault, and so says nothing about relations
_ROWS_PER_CELL = 30  # that independent columns would have, so that an empty cell is no accident
_PAIRING_ROWS = 8192
_CANDIDATES = 20  # the columns, by correlation, among which one's partners are sought
_PARTNERS = 3  # at least, for each column
_PAIRS = 60  # narrow tables get more partners, up to about so many pairs
_TOP_SHARE = 0.1  # the tail in which dependence is watched on its own

Bins = dict[int, np.ndarray]  # for each column that has a margin, each row's bin


class Agreement(NamedTuple):
    """For each pair, the rows in which both columns lie on one side of their medians, or not."""

    concordant: Floats
    discordant: Floats


@dataclass(frozen=True, eq=False)
class Relations:
    """What the reference says about each pair."""

    pairs: Indices  # (pairs, 2) columns
    groups: Indices  # (pairs, 2, bins): bins with one number are merged, to fill the cells
    is_rare: Mask  # (pairs, bins, bins): the cells with under half of what independence gives
    correlations: Floats  # Spearman's, of the bins

    def check(self) -> None:
        require_shape(self.pairs, (len(self.correlations), 2), "pairs")
        require_shape(self.groups, (len(self.pairs), 2, MOST_BINS), "groups")
        require_shape(self.is_rare, (len(self.pairs), MOST_BINS, MOST_BINS), "is_rare")

    def cross_tables(self, bins: Bins) -> Indices:
        tables = np.empty(self.is_rare.shape, np.int64)
        for table, (first, second) in zip(tables, self.pairs.tolist(), strict=True):
            table[:] = _core.cross_table(bins[first], bins[second], NO_BIN)
        return tables

    def knowing(self, bins: Bins) -> Self:
        """The same pairs and groups, with the rare cells and correlations of these rows."""
        return self.from_tables(self.cross_tables(bins))

    def from_tables(self, tables: Indices) -> Self:
        # Each of these matrices gives a bin the sum of its group.
        merges = (self.groups[:, :, :, None] == self.groups[:, :, None, :]).astype(float)
        excess = merges[:, 0] @ (tables - _if_independent(tables) / 2) @ merges[:, 1]
        return replace(self, is_rare=excess < 0, correlations=rank_correlations(tables))

    def has_rare_combination(self, pair: tuple[int, ...], bins: Bins) -> Mask:
        """Which rows lie in a rare cell of this pair."""
        is_rare = np.pad(self.is_rare[self.pairs.tolist().index(list(pair))], (0, 1))
        return is_rare[bins[pair[0]], bins[pair[1]]]


def fit_relations(bins: Bins, ordered: set[int]) -> Relations:
    """From rows in random order. Only the bins of `ordered` columns have neighbours to merge."""
    pairs = _choose_pairs({j: column[:_PAIRING_ROWS] for j, column in bins.items()})
    groups = {j: _groups(bins[j]) if j in ordered else np.arange(MOST_BINS) for j in bins}
    return unknown_relations(pairs, groups).knowing(bins)


def unknown_relations(pairs: list[tuple[int, int]], groups: dict[int, Indices]) -> Relations:
    """Pairs of which no rows have been seen yet."""
    return Relations(
        np.array(pairs, np.int64).reshape(-1, 2),
        np.array([(groups[j], groups[k]) for j, k in pairs], np.int64).reshape(-1, 2, MOST_BINS),
        np.zeros((len(pairs), MOST_BINS, MOST_BINS), bool),
        np.zeros(len(pairs)),
    )


def agreement(tables: Indices) -> tuple[Agreement, Agreement]:
    """Among all rows, and among those in the top tenth of either column.

    The medians are the batch's own, so that a shift does not pass for a new relation.
    """
    first_side, first_is_top = _sides(tables.sum(axis=2))
    second_side, second_is_top = _sides(tables.sum(axis=1))
    product = first_side[:, :, None] * second_side[:, None, :]
    in_tails = tables * (first_is_top[:, :, None] | second_is_top[:, None, :])

    def count(cells: Indices) -> Agreement:
        return Agreement(*((cells * (product == sign)).sum(axis=(1, 2)) for sign in (1, -1)))

    return count(tables), count(in_tails)


def rank_correlations(tables: Indices) -> Floats:
    """Spearman's correlation of each table's two bins, or 0 if one is constant."""
    shares = tables / tables.sum(axis=(1, 2), keepdims=True).clip(min=1)

    def standardised_ranks(margins: Floats) -> Floats:
        ranks = margins.cumsum(axis=1) - margins / 2 - 0.5
        return ranks / np.sqrt((margins * ranks**2).sum(axis=1, keepdims=True) + 1e-12)

    first = standardised_ranks(shares.sum(axis=2))
    second = standardised_ranks(shares.sum(axis=1))
    return np.einsum("pi,pij,pj->p", first, shares, second)


def _sides(counts: Indices) -> tuple[np.ndarray, Mask]:
    """For each bin: -1 below the median's bin, 0 at it and 1 above; and whether it is top."""
    total = counts.sum(axis=1, keepdims=True)
    up_to = counts.cumsum(axis=1)
    before = up_to - counts
    sides = (2 * before >= total).astype(np.int8) - (2 * up_to < total)
    return sides, before + counts / 2 >= (1 - _TOP_SHARE) * total


def _choose_pairs(bins: Bins) -> list[tuple[int, int]]:
    """Each column with those that tell most about it; all pairs if there are few."""
    varied = [j for j, values in bins.items() if len(np.unique(values[values != NO_BIN])) > 1]
    if len(varied) < 2:
        return []
    pairs: set[tuple[int, int]] = set()
    likeness = np.abs(np.corrcoef([bins[j] for j in varied]))
    n_partners = max(_PARTNERS, _PAIRS // len(varied))
    for j, correlations in zip(varied, likeness, strict=True):
        closest = np.argsort(-correlations, kind="stable")[: _CANDIDATES + 1]
        others = [varied[at] for at in closest if varied[at] != j]
        others.sort(key=lambda k: -_dependence(_core.cross_table(bins[j], bins[k], NO_BIN)))
        pairs |= {(min(j, k), max(j, k)) for k in others[:n_partners]}
    return sorted(pairs)


def _groups(bins: np.ndarray) -> Indices:
    """Runs of neighbouring bins with about equal shares."""
    counts = np.bincount(bins, minlength=NO_BIN + 1)[:NO_BIN]
    n_groups = max(int(np.sqrt(counts.sum() / _ROWS_PER_CELL)), 2)
    return ((counts.cumsum() - counts / 2) / (counts.sum() + 1) * n_groups).astype(np.int64)


def _dependence(table: Indices) -> float:
    """The G statistic, less what chance gives."""
    filled = table > 0
    statistic = 2 * table[filled] @ np.log(table[filled] / _if_independent(table)[filled])
    return float(statistic - (filled.any(axis=0).sum() - 1) * (filled.any(axis=1).sum() - 1))


def _if_independent(tables: Indices) -> Floats:
    rows = tables.sum(axis=-1, keepdims=True)
    columns = tables.sum(axis=-2, keepdims=True)
    return rows * (columns / columns.sum(axis=-1, keepdims=True).clip(min=1))
