"""Rules that are fixed on a reference, and then counted in any batch.

A search would find other rules in each batch. Fixed ones can each be given a limit from ordinary
batches, and their counts add up over chunks. They are the frequent conjunctions, built level by
level as in Apriori (Agrawal and Srikant 1994).
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import require, require_indices, require_shape
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.bins import Bins, encode, level_bins, range_bins, sizes_of
from nnklcpp._subgroups.rules import Rule

_MAX_SHARE = 0.6  # a larger one shows in the checks of whole columns
_MAX_CONDITIONS = 300  # bounds the pairs that are tried
_NEAR_COPY = 0.9  # a rule with this share of a shorter one's rows adds nothing to it
_RANGE_BINS = 12  # so that thirds, and tails of about 8%, are made of whole bins
_FITTED_ROWS = 50_000  # enough to tell a share of 0.4%
_DEPTH = 3


@dataclass(frozen=True, eq=False)
class Catalog:
    """`ranges` has a (column, first code, last code) for each condition, and `rules` the positions
    of each rule's three conditions. A shorter rule repeats its last."""

    bins: list[Bins]
    ranges: Indices
    rules: Indices

    def __len__(self) -> int:
        return len(self.rules)

    def rule(self, position: int) -> Rule:
        ranges = sorted(self.ranges[np.unique(self.rules[position])].tolist())
        return Rule(
            tuple(
                self.bins[column].condition(column, list(range(first, last + 1)))
                for column, first, last in ranges
            )
        )

    def uses(self, column: int) -> Mask:
        """Which rules have a condition on the column."""
        return (self.ranges[self.rules, 0] == column).any(axis=1)

    def count(self, rows: Floats, events: Mask | None = None) -> Indices:
        """For each rule, the rows inside it, and then those of them with each of (n, E) events."""
        codes = encode(rows, self.bins)
        sizes = sizes_of(self.bins)
        rules = self.ranges[self.rules]
        subsets = [codes]
        if events is not None:
            subsets += [codes.compress(hits, axis=0) for hits in events.T]
        return np.column_stack([_core.count_rules(subset, sizes, rules) for subset in subsets])

    def check(self) -> None:
        require_shape(self.ranges, (None, 3), "ranges")
        require_shape(self.rules, (None, _DEPTH), "rules")
        require_indices(self.rules, len(self.ranges), "rules")
        column, first, last = self.ranges.T
        require_indices(column, len(self.bins), "the columns of ranges")
        fits = (first >= 0) & (first <= last) & (last < sizes_of(self.bins)[column])
        require(fits.all(), "a range of codes is out of bounds")


def fit_catalog(
    rows: Floats,
    is_category: Mask,
    is_time: Mask | None = None,
    *,
    least_share: float = 0.01,
    most_rules: int = 3000,
) -> Catalog:
    """Choose rules on the reference. Where there are too many, levels go before ranges.

    No rule selects missing values.
    """
    if len(rows) > _FITTED_ROWS:
        rows = rows[np.random.default_rng(0).choice(len(rows), _FITTED_ROWS, replace=False)]
    bins = [
        level_bins(values)
        if is_category[j]
        else range_bins(values, _RANGE_BINS, is_time=is_time is not None and is_time[j])
        for j, values in enumerate(rows.T)
    ]
    codes = encode(rows, bins)
    ranges = np.array(
        [(j, *ends) for j, column_bins in enumerate(bins) for ends in _ranges(column_bins)],
        np.int64,
    ).reshape(-1, 3)
    fewest = max(least_share * len(rows), FEWEST_SHARING_ROWS)

    def count(rules: Indices) -> Indices:
        return _core.count_rules(codes, sizes_of(bins), ranges[_padded(rules)])

    counts = count(np.arange(len(ranges))[:, None])
    is_range = ~np.asarray(is_category)[ranges[:, 0]]
    order = np.lexsort((-counts, is_range))
    order = order[(counts[order] >= fewest) & (counts[order] < _NEAR_COPY * len(rows))]
    order = order[:_MAX_CONDITIONS]
    ranges = ranges[order]
    is_range = is_range[order]
    single_counts = counts[order]

    rules = np.arange(len(ranges))[:, None]
    counts = single_counts
    chosen = []
    for length in range(1, _DEPTH + 1):
        if length > 1:
            parent, added = _extensions(rules, ranges[:, 0], ~is_range if length == 3 else None)
            smallest_part = np.minimum(counts[parent], single_counts[added])
            rules = np.column_stack([rules[parent], added])
            counts = count(rules)
            is_new = (counts >= fewest) & (counts < _NEAR_COPY * smallest_part)
            rules = rules[is_new]
            counts = counts[is_new]
        # Single conditions, pairs of levels, a level with a range, three levels, and two ranges.
        priority = np.where(length == 1, 0, length + 0.75 * is_range[rules].sum(axis=1))
        is_small = counts <= _MAX_SHARE * len(rows)
        chosen.append((_padded(rules)[is_small], priority[is_small], counts[is_small]))
    rules, priority, counts = (np.concatenate(parts) for parts in zip(*chosen, strict=True))
    return Catalog(bins, ranges, rules[np.lexsort((-counts, priority))[:most_rules]])


def _ranges(bins: Bins) -> list[tuple[int, int]]:
    """Each level or value; or, of a column with many values, its thirds and its two tails."""
    last = len(bins) - 1
    if bins.is_category or np.array_equal(bins.lows[1:-1], bins.highs[1:-1]):
        return [(code, code) for code in range(len(bins))]
    third = len(bins) // 3
    thirds = [(0, third - 1), (third, last - third), (last - third + 1, last)]
    return sorted({*thirds, (0, 0), (last, last)})


def _extensions(rules: Indices, columns: Indices, usable: Mask | None) -> tuple[Indices, Indices]:
    """Pairs of a rule and a later condition on another column, made of `usable` ones alone."""
    is_possible = np.arange(len(columns)) > rules[:, -1:]
    is_possible &= (columns[rules][:, :, None] != columns).all(axis=1)
    if usable is not None:
        is_possible &= usable & usable[rules].all(axis=1, keepdims=True)
    parent, added = np.nonzero(is_possible)
    return parent, added


def _padded(rules: Indices) -> Indices:
    return np.pad(rules, ((0, 0), (0, _DEPTH - rules.shape[1])), mode="edge")
