"""Split mixed samples into factors to count and parts for an estimator."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.chain.dependence import dependence
from nnklcpp._models.folds import FOLDS
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.support import is_lone
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.dependence import Dependence
from nnklcpp._tables.tables import Table

# A stratum needs this many rows of each sample, and this many for each numeric column.
_MIN_ROWS, _ROWS_PER_COLUMN = 75, 8
# No test finds all dependence. So a factor that shows none is still split on, once its strata are
# this many times that size.
_AMPLE = 4
# Factors are counted as one if a typical row shares its combination of levels with so many.
_POPULATED = 10
_DENSE_CODES = 16  # Up to so many possible codes a row, counting them is quicker than sorting.


class Counted(NamedTuple):
    """Some points of each sample, and their levels."""

    points: list[Indices]
    levels: list[Indices]


class Stratum(NamedTuple):
    """Some points of each sample, and the points' columns that are left to estimate there."""

    points: list[Indices]
    columns: list[int]


def split_mixed(
    prepared: Prepared, min_rows: int, is_additive: bool
) -> tuple[list[Counted], list[Stratum]]:
    """What to count and what to estimate. Independent factors are set apart if `is_additive`."""
    tables = list(map(_at_points, prepared.tables, prepared.samples))
    place = {column: at for at, column in enumerate(prepared.columns.tolist())}
    pattern = tables[0].rows.shape[1]  # the extra column that tells which numbers are missing
    numeric = [j for j in place if j != pattern and j not in tables[0].levels]
    fewest = min(sample.size for sample in prepared.samples)
    # The root bounds the number of strata, and lets each grow with the samples.
    size = max(_MIN_ROWS, _ROWS_PER_COLUMN * len(numeric), 2 * min_rows, int(fewest**0.5))
    counted, parts = [], []
    pending = [([np.arange(len(table.rows)) for table in tables], tables)]
    while pending:
        points, tables = pending.pop()
        factors = {j: levels for j, levels in _factors(tables).items() if j in place}
        levels, is_gap = list(factors.values()), np.isin(list(factors), numeric)
        links = dependence(tables, levels, numeric) if factors else np.zeros((0, 0))
        groups = _countable(levels, links)
        if numeric or [*map(len, groups)] != [len(levels)]:  # Counting cannot do it all.
            if strata := _choose_strata(tables, levels, links, size, min_rows):
                counted.append(Counted(points, strata))
                for label in set.intersection(*(set(np.unique(own).tolist()) for own in strata)):
                    masks = [own == label for own in strata]
                    inside = [at[mask] for at, mask in zip(points, masks, strict=True)]
                    pending.append((inside, list(map(Table.subset, tables, masks))))
                continue
            # One column holds all gaps, so they are counted or searched together.
            if sum(is_gap[group].sum() for group in groups) < is_gap.sum():
                groups = [group for group in groups if not is_gap[group].any()]
            groups = groups if is_additive else []
        counted += [Counted(points, _joint([levels[f] for f in group])) for group in groups]
        searched = [j for f, j in enumerate(factors) if all(f not in group for group in groups)]
        known = [j for j in numeric if not all(table.is_missing(j).all() for table in tables)]
        if columns := {*known, *(pattern if j in numeric else j for j in searched)}:
            parts.append(Stratum(points, sorted(place[j] for j in columns)))
    return counted, parts


def _at_points(table: Table, sample: Sample) -> Table:
    """The table with one row, of the point's weight, for each of the sample's points."""
    if sample.inverse is None:
        return table
    first_rows = np.unique(sample.inverse, return_index=True)[1][: len(sample.points)]
    dependence = None if sample.units is None else Dependence(sample.units)
    return replace(table.with_rows(table.rows[first_rows], sample.weights), dependence=dependence)


def _factors(tables: list[Table]) -> dict[int, list[Indices]]:
    """By column, each table's levels of the factors that vary."""
    x, factors = tables[0], {}
    for column in sorted((*x.levels, *x.stand_ins)):
        codes = [t.rows[:, column] if column in x.levels else t.is_missing(column) for t in tables]
        levels = _renumbered(codes)
        if any(own.any() for own in levels):
            factors[column] = levels
    return factors


def _renumbered(codes: list[np.ndarray]) -> list[Indices]:
    """Each table's codes, which are whole and not negative, as ranks among those that occur."""
    codes = [own.astype(np.int64, copy=False) for own in codes]
    pooled = np.concatenate(codes)
    if pooled.max() > _DENSE_CODES * len(pooled):
        distinct = np.unique(pooled)
        return [distinct.searchsorted(own) for own in codes]
    rank = (np.bincount(pooled) > 0).cumsum() - 1
    return [rank[own] for own in codes]


def _joint(factors: list[list[Indices]]) -> list[Indices]:
    """One factor whose levels are the combinations that occur."""
    joint = factors[0]
    for levels in factors[1:]:
        base = _count(levels)
        joint = _renumbered([old * base + new for old, new in zip(joint, levels, strict=True)])
    return joint


def _is_populated(factors: list[list[Indices]]) -> bool:
    pooled = np.concatenate(_joint(factors))
    return bool(np.quantile(np.bincount(pooled)[pooled], 0.1) >= _POPULATED)


def _countable(factors: list[list[Indices]], links: Floats) -> list[list[int]]:
    """Groups of factors that nothing outside the group depends on, and that can be counted."""
    count = len(factors)
    if not count:
        return []
    groups = _linked_groups(links[:, :count] > 0)
    groups = [group for group in groups if not links[group, count:].any()]
    free = [f for group in groups for f in group]
    if free and _is_populated([factors[f] for f in free]):
        return [free]
    return [g for g in groups if len(g) == 1 or _is_populated([factors[f] for f in g])]


def _linked_groups(is_linked: Mask) -> list[list[int]]:
    """The connected components. SciPy's spends longer on checking so small a graph than we do."""
    reaches = is_linked | is_linked.T | np.eye(len(is_linked), dtype=bool)
    for _ in range(len(reaches).bit_length()):
        reaches = reaches @ reaches
    group_of = reaches.argmax(axis=1)
    return [np.flatnonzero(group_of == group).tolist() for group in sorted(set(group_of.tolist()))]


def _choose_strata(
    tables: list[Table], factors: list[list[Indices]], links: Floats, size: int, min_rows: int
) -> list[Indices] | None:
    """Each row's stratum by the most dependent factor that parts the rows, if any does."""
    strengths = links.sum(axis=1)
    for f in np.argsort(-strengths, kind="stable"):
        needed, n_levels = size if strengths[f] else _AMPLE * size, _count(factors[f])
        counts = np.array(
            [_sizes(t, own, n_levels) for t, own in zip(tables, factors[f], strict=True)]
        )
        can_fold = np.all(
            [_can_fold(*pair, n_levels) for pair in zip(tables, factors[f], strict=True)], axis=0
        )
        stratum_of = _merge_levels(counts, can_fold, needed, min_rows, set_aside=bool(strengths[f]))
        if np.ptp(stratum_of):
            return [stratum_of[own] for own in factors[f]]
    return None


def _sizes(table: Table, levels: Indices, n_levels: int) -> Floats:
    """The effective number of rows in each level."""
    if table.weights is None:
        return np.bincount(levels, minlength=n_levels).astype(np.float64)
    weights = table.weights
    sums, squares = (np.bincount(levels, weights**power, n_levels) for power in (1, 2))
    return sums**2 / np.maximum(squares, 1e-300)


def _can_fold(table: Table, levels: Indices, n_levels: int) -> Mask:
    """Which levels have rows of enough units to be validated on, in a stratum of their own."""
    if table.dependence is None:
        return np.ones(n_levels, dtype=bool)
    cells = np.unique(table.dependence.units * n_levels + levels)
    return np.bincount(cells % n_levels, minlength=n_levels) >= FOLDS


def _count(levels: list[Indices]) -> int:
    return int(max(own.max() for own in levels)) + 1


def _merge_levels(
    counts: Floats, can_fold: Mask, size: int, min_rows: int, *, set_aside: bool
) -> Indices:
    """A stratum for each level: the smallest share one, until it has `size` rows of every sample.

    With `set_aside`, a level that clearly belongs to one sample alone is a stratum too. Counting
    says all that can be known of it.
    """
    fewer = counts.min(axis=0) * can_fold
    total = counts.sum(axis=0)
    shared = np.ones(len(total), dtype=bool)
    if set_aside and not fewer.all():
        for own in counts:
            shared &= ~is_lone(own, total - own, own.sum() / total.sum())
    order = np.flatnonzero(shared)[fewer[shared].argsort(kind="stable")]
    gathered = counts[:, order].cumsum(axis=1).min(axis=0)
    stratum_of = np.arange(len(fewer))
    # Too few rows to estimate from, unless one sample alone has them and nothing is left to find.
    if len(order) and gathered[-1] < min_rows and counts[:, order].any(axis=1).sum() > 1:
        return np.zeros_like(stratum_of)
    merged = max(np.count_nonzero(fewer[order] < size), np.count_nonzero(gathered < size) + 1)
    stratum_of[order[:merged]] = -1
    return stratum_of + 1
