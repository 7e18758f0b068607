"""Limits after a change that only a few batches show.

Those batches give the usual shares, but not how far batches stray from them. That is borrowed from
the like checks of the baseline before the change.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.drift.baseline import Baseline, BatchCounts
from nnklcpp._tasks.drift.checks import (
    Check,
)
from nnklcpp._tasks.drift.limits import (
    CheckLimits,
    ShareCounts,
)
from nnklcpp._tasks.drift.schema import Schema

_LENT_QUANTILE = 0.9  # of a family's limits, since it is unknown which check answers to which
_NEW_COLUMN = 2.0  # times those of other columns, than which it may well be less steady

Families = list[tuple[Hashable, ...]]  # for each check those that it is in, the narrowest first


def borrow_for_checks(
    limits: CheckLimits, batches: BatchCounts, schema: Schema, lender: Baseline
) -> CheckLimits:
    """A check is like those of its kind, and most of all those in the same columns."""

    def families(checks: list[Check], names: list[Any]) -> Families:
        return [((c.kind, *(names[j] for j in c.columns)), c.kind) for c in checks]

    borrowers = families(batches.checks, schema.names)
    lenders = families(lender.blank_checks(), lender.schema.names)
    return _borrow(limits, batches.counts, borrowers, lender.limits, lenders)


def borrow_for_subgroups(limits: CheckLimits, counts: ShareCounts, lender: Baseline) -> CheckLimits:
    """Sizes, which are two-sided, are like sizes, and events like events."""
    lent = lender.subgroup_limits or lender.limits
    borrowers: Families = [(is_size,) for is_size in limits.two_sided.tolist()]
    lenders: Families = [(is_size,) for is_size in lent.two_sided.tolist()]
    return _borrow(limits, counts, borrowers, lent, lenders)


def _borrow(
    limits: CheckLimits,
    counts: ShareCounts,
    borrowers: Families,
    lent: CheckLimits,
    lenders: Families,
) -> CheckLimits:
    members = defaultdict(list)
    for at, families in enumerate(lenders):
        for family in families:
            members[family].append(at)

    def borrowed(values: Floats) -> Floats:
        of_family = {key: np.quantile(values[at], _LENT_QUANTILE) for key, at in members.items()}
        median = np.median(values)
        chosen = []
        for families in borrowers:
            otherwise = _NEW_COLUMN * of_family.get(families[-1], median)
            chosen.append(of_family.get(families[0], otherwise))
        return np.array(chosen)

    error_of_usual = np.sqrt(1 + 1 / len(counts.hits))
    return replace(
        limits,
        tolerance=np.maximum(limits.tolerance, error_of_usual * borrowed(lent.tolerance)),
        spread=borrowed(lent.spread),
        batch_size=counts.typical_totals,
    ).admitting(counts, 0)
