"""Split mixed samples into factors to count and parts for an estimator."""

from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.chain.dependence import dependence
from nnklcpp._estimators.chain.factors import Factors, find_factors
from nnklcpp._estimators.chain.strata import choose_strata
from nnklcpp._models.links import linked_groups
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Floats, Indices

# A stratum needs this many rows of each sample, and this many for each numeric column.
_MIN_ROWS, _ROWS_PER_COLUMN = 75, 8
# Factors are counted as one if all but a few rows share their combination of levels with so many.
_POPULATED = 10
_FEW_ROWS = 0.1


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
    first = prepared.tables[0]
    place = {column: at for at, column in enumerate(prepared.columns.tolist())}
    pattern = first.rows.shape[1]  # the extra column that tells which numbers are missing
    numeric = [j for j in place if j != pattern and j not in first.levels]
    fewest = min(sample.size for sample in prepared.samples)
    # The root bounds the number of strata, and lets each grow with the samples.
    size = max(_MIN_ROWS, _ROWS_PER_COLUMN * len(numeric), 2 * min_rows, int(fewest**0.5))
    counted, parts = [], []
    pending = [find_factors(prepared, numeric)]
    while pending:
        factors = pending.pop()
        groups: list[list[int]] = []
        everything = list(range(len(factors.columns)))
        if everything and not numeric and _is_populated(factors, everything):
            groups = [everything]
        elif everything:
            links = dependence(factors)
            if strata := choose_strata(factors, links.sum(axis=1), size, min_rows):
                counted.append(Counted(factors.points, strata))
                pending += _shared_strata(factors, strata)
                continue
            if is_additive:
                groups = _with_all_gaps_or_none(_countable(factors, links), factors, numeric)
        counted += [Counted(factors.points, factors.joint(group)) for group in groups]
        searched = set(factors.columns) - {factors.columns[f] for group in groups for f in group}
        known = _known_columns(factors, numeric)
        if columns := {*known, *(pattern if j in numeric else j for j in searched)}:
            parts.append(Stratum(factors.points, sorted(place[j] for j in columns)))
    return counted, parts


def _shared_strata(factors: Factors, strata: list[Indices]) -> list[Factors]:
    """The factors within each stratum that has points of every sample."""
    shared = set.intersection(*(set(np.flatnonzero(np.bincount(own)).tolist()) for own in strata))
    return [
        factors.subset([np.flatnonzero(own == stratum) for own in strata])
        for stratum in sorted(shared)
    ]


def _known_columns(factors: Factors, numeric: list[int]) -> list[int]:
    """Those with some value. One whose gaps are no factor is missing at all points or at none."""
    is_gap = np.isnan(factors.samples[0].numbers[0]).tolist()
    return [j for j, gap in zip(numeric, is_gap, strict=True) if not gap or j in factors.columns]


def _with_all_gaps_or_none(
    groups: list[list[int]], factors: Factors, numeric: list[int]
) -> list[list[int]]:
    """One column of the points holds all gaps, so they are counted or searched together."""
    gaps = {factor for factor, column in enumerate(factors.columns) if column in numeric}
    if gaps <= {factor for group in groups for factor in group}:
        return groups
    return [group for group in groups if gaps.isdisjoint(group)]


def _is_populated(factors: Factors, group: list[int]) -> bool:
    """Whether a group can be counted as one factor. A single factor always can."""
    if len(group) == 1:
        return True
    counts = np.bincount(np.concatenate(factors.joint(group)))
    return bool(counts[counts < _POPULATED].sum() <= _FEW_ROWS * counts.sum())


def _countable(factors: Factors, links: Floats) -> list[list[int]]:
    """Groups of factors that nothing outside the group depends on, and that can be counted."""
    count = len(links)
    follows_numbers = links[:, count:].sum(axis=1) > 0
    if follows_numbers.all():
        return []
    groups = linked_groups(links[:, :count] > 0)
    groups = [group for group in groups if not follows_numbers[group].any()]
    free = [factor for group in groups for factor in group]
    if len(groups) > 1 and _is_populated(factors, free):
        return [free]
    return [group for group in groups if _is_populated(factors, group)]
