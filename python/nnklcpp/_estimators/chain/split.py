"""Split two mixed tables into counted terms and parts for an estimator."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.chain.counts import level_terms
from nnklcpp._estimators.chain.dependence import dependence
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.support import is_lone
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.tables import Table

# A stratum needs this many rows of each sample, and this many for each numeric column.
_MIN_ROWS, _ROWS_PER_COLUMN = 75, 8
# No test finds all dependence. So a factor that shows none is still split on, once its strata are
# this many times that size.
_AMPLE = 4
# Factors are counted as one if a typical row shares its combination of levels with so many.
_POPULATED = 10
_SAMPLES = (0, 1)


class Part(NamedTuple):
    """Tables whose log density ratio adds to the terms of some of x's rows."""

    x_rows: Indices
    tables: list[Table]
    counted: list[int]  # numeric columns whose missing values are already accounted for


@dataclass(frozen=True)
class _Stratum:
    """Some rows of both tables, with their units of copies and their places in x."""

    tables: list[Table]
    units: list[Indices]
    x_rows: Indices

    def subset(self, chosen: list[Mask]) -> "_Stratum":
        return _Stratum(
            [self.tables[s].subset(chosen[s]) for s in _SAMPLES],
            [self.units[s][chosen[s]] for s in _SAMPLES],
            self.x_rows[chosen[0]],
        )


def split_mixed(prepared: Prepared, min_rows: int) -> tuple[Floats, list[Part]]:
    """What counting gives for each validated row of x, and the parts that are left to estimate."""
    tables = prepared.tables
    numeric = [j for j in prepared.columns.tolist() if j < tables[0].rows.shape[1]]
    numeric = [j for j in numeric if j not in tables[0].levels]
    fewest = min(len(table.rows) for table in tables)
    # The root bounds the number of strata, and lets each grow with the samples.
    size = max(_MIN_ROWS, _ROWS_PER_COLUMN * len(numeric), 2 * min_rows, int(fewest**0.5))
    terms, parts = np.zeros(len(tables[0].rows)), []
    pending = [_Stratum(tables, prepared.units(), np.arange(len(terms)))]
    while pending:
        stratum = pending.pop()
        factors = _factors(stratum.tables)
        levels = list(factors.values())
        links = dependence(stratum.tables, levels, numeric) if factors else np.zeros((0, 0))
        groups = _countable(levels, links)
        is_all_counted = not numeric and len(groups) == 1 and len(groups[0]) == len(levels)
        if (
            factors
            and not is_all_counted
            and (strata := _choose_strata(levels, links, size, min_rows))
        ):
            terms[stratum.x_rows] += level_terms(strata, stratum.units)
            for label in np.intersect1d(strata[0], strata[1]):
                pending.append(stratum.subset([own == label for own in strata]))
            continue
        for group in groups:
            terms[stratum.x_rows] += level_terms(_joint([levels[f] for f in group]), stratum.units)
        searched = {column for f, column in enumerate(factors) if all(f not in g for g in groups)}
        if columns := sorted(searched.union(numeric)):
            counted = [new for new, column in enumerate(columns) if column not in searched]
            parts.append(Part(stratum.x_rows, [t.select(columns) for t in stratum.tables], counted))
    return terms, parts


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
    return np.split(np.unique(np.concatenate(codes), return_inverse=True)[1], [len(codes[0])])


def _joint(factors: list[list[Indices]]) -> list[Indices]:
    """One factor whose levels are the combinations that occur."""
    joint = factors[0]
    for levels in factors[1:]:
        base = max(own.max() for own in levels) + 1
        joint = _renumbered([joint[s] * base + levels[s] for s in _SAMPLES])
    return joint


def _is_populated(factors: list[list[Indices]]) -> bool:
    pooled = np.concatenate(_joint(factors))
    return bool(np.quantile(np.bincount(pooled)[pooled], 0.1) >= _POPULATED)


def _countable(factors: list[list[Indices]], links: Floats) -> list[list[int]]:
    """Groups of factors that nothing outside the group depends on, and that can be counted."""
    from scipy.sparse.csgraph import connected_components

    count = len(factors)
    if not count:
        return []
    _, group_of = connected_components(links[:, :count], directed=False)
    groups = [np.flatnonzero(group_of == group).tolist() for group in np.unique(group_of)]
    groups = [group for group in groups if not links[group, count:].any()]
    free = [f for group in groups for f in group]
    if free and _is_populated([factors[f] for f in free]):
        return [free]
    return [g for g in groups if len(g) == 1 or _is_populated([factors[f] for f in g])]


def _choose_strata(
    factors: list[list[Indices]], links: Floats, size: int, min_rows: int
) -> list[Indices] | None:
    """Each row's stratum by the most dependent factor that parts the rows, if any does."""
    strengths = links.sum(axis=1)
    for f in np.argsort(-strengths, kind="stable"):
        needed = size if strengths[f] else _AMPLE * size
        counts = np.array([np.bincount(own, minlength=_count(factors[f])) for own in factors[f]])
        stratum_of = _merge_levels(counts, needed, min_rows, set_aside=bool(strengths[f]))
        if np.ptp(stratum_of):
            return [stratum_of[own] for own in factors[f]]
    return None


def _count(levels: list[Indices]) -> int:
    return int(max(own.max() for own in levels)) + 1


def _merge_levels(counts: Indices, size: int, min_rows: int, *, set_aside: bool) -> Indices:
    """A stratum for each level: the smallest share one, until it has `size` rows of both samples.

    With `set_aside`, a level that one sample clearly lacks is a stratum too. Counting says all
    that can be known of it.
    """
    fewer = counts.min(axis=0)
    (x, y), share = counts, counts[0].sum() / counts.sum()
    shared = ~((is_lone(x, y, share) | is_lone(y, x, 1 - share)) & set_aside)
    order = np.flatnonzero(shared)[fewer[shared].argsort(kind="stable")]
    gathered = counts[:, order].cumsum(axis=1).min(axis=0)
    stratum_of = np.arange(len(fewer))
    if len(order) and 0 < gathered[-1] < min_rows:
        return np.zeros_like(stratum_of)
    merged = max(np.count_nonzero(fewer[order] < size), np.count_nonzero(gathered < size) + 1)
    stratum_of[order[:merged]] = -1
    return stratum_of + 1
