"""Choose a factor to split the points on, and merge its levels into strata of enough rows."""

import numpy as np

from nnklcpp._estimators.chain.factors import Factors
from nnklcpp._models.folds import FOLDS
from nnklcpp._preprocess.support import is_lone
from nnklcpp._runtime.types import Floats, Indices, Mask

# No test finds all dependence. So a factor that shows none is still split on, once its strata are
# this many times the usual size.
_AMPLE = 4


def choose_strata(
    factors: Factors, strengths: Floats, size: int, min_rows: int
) -> list[Indices] | None:
    """Each point's stratum by the most dependent factor that parts the points, if any does.

    A stratum has `size` rows of every sample. Or it is a level of a dependent factor that clearly
    belongs to one sample alone, of which counting says all that can be known.
    """
    factor_of, starts = factors.factor_of, factors.starts
    counts = factors.effective_counts()
    totals = np.add.reduceat(counts, starts[:-1], axis=1)[:, factor_of]
    is_dependent = strengths[factor_of] > 0
    needed = np.where(is_dependent, size, _AMPLE * size)
    n_levels = (starts[1:] - starts[:-1])[factor_of]
    lone = is_lone(counts, counts.sum(axis=0) - counts, totals / totals.sum(axis=0), n_levels)
    is_apart = lone.any(axis=0) & is_dependent
    # Most factors have no level that could be a stratum and leave enough rows for another.
    may_part = is_apart | (np.minimum(counts, totals - counts).min(axis=0) >= needed)
    for factor in sorted(set(factor_of[may_part].tolist()), key=lambda f: (-strengths[f], f)):
        start, end = starts[factor : factor + 2].tolist()
        levels = factors.joint([factor])
        sizes = counts[:, start:end].min(axis=0)
        for sample, level_of in zip(factors.samples, levels, strict=True):
            if sample.units is not None:
                sizes *= _can_fold(level_of, sample.units, end - start)
        stratum_of = _merge_levels(
            counts[:, start:end], sizes, is_apart[start:end], needed[start], min_rows
        )
        if (stratum_of != stratum_of[0]).any():
            return [stratum_of[level_of] for level_of in levels]
    return None


def _can_fold(levels: Indices, units: Indices, n_levels: int) -> Mask:
    """Which levels have rows of enough units to be validated on, in a stratum of their own."""
    cells = np.unique(units * n_levels + levels)
    return np.bincount(cells % n_levels, minlength=n_levels) >= FOLDS


def _merge_levels(
    counts: Floats, sizes: Floats, is_apart: Mask, needed: int, min_rows: int
) -> Indices:
    """A stratum for each level: the smallest share one, until it has enough of every sample.

    `sizes` are the rows that each level could count on by itself.
    """
    order = np.flatnonzero(~is_apart)[sizes[~is_apart].argsort(kind="stable")]
    gathered = counts[:, order].cumsum(axis=1).min(axis=0)
    stratum_of = np.arange(len(sizes))
    # Too few rows to estimate from, unless one sample alone has them and nothing is left to find.
    if len(order) and gathered[-1] < min_rows and counts[:, order].any(axis=1).sum() > 1:
        return np.zeros_like(stratum_of)
    merged = max(np.count_nonzero(sizes[order] < needed), np.count_nonzero(gathered < needed) + 1)
    stratum_of[order[:merged]] = -1
    return stratum_of + 1
