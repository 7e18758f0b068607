"""A baseline: one state of the table that counts as ordinary."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import plain, require, require_indices
from nnklcpp._runtime.types import Mask
from nnklcpp._tasks.drift.batches import BatchedTable
from nnklcpp._tasks.drift.checks import (
    Check,
    checks_of,
    share_counts,
    size_check,
)
from nnklcpp._tasks.drift.limits import (
    NO_BATCH,
    CheckLimits,
    ShareCounts,
)
from nnklcpp._tasks.drift.outages import find_outages, is_ordinary
from nnklcpp._tasks.drift.profile import BatchSummary, ReferenceProfile
from nnklcpp._tasks.drift.reference import refuse_defects
from nnklcpp._tasks.drift.schema import BatchRows, Schema


@dataclass(frozen=True, eq=False)
class Baseline:
    """All that is needed to judge a batch."""

    schema: Schema
    profile: ReferenceProfile
    limits: CheckLimits
    subgroup_limits: CheckLimits | None
    unsteadiness: float  # 0 if batches differ by sampling alone, up to 1
    usual_size: float  # rows of a batch
    thinned_sizes: tuple[float, float]  # see `thinned_sizes_of`
    watches_size: bool
    batch_names: list[Any]  # None for one that has no name
    outages: dict[Any, list[Any]]  # for a column's name, or None for whole rows: batch names

    def check(self) -> None:
        require(len(self.profile.companions) == len(self.schema.names), "columns do not match")
        for margin in self.profile.levels:
            n_labels = len(self.schema.labels[margin.column])
            require(len(margin.shares) == n_labels, "labels do not match")
        require(min(self.usual_size, *self.thinned_sizes) >= 1, "the usual batch is empty")
        require(len(self.blank_checks()) == len(self.limits.usual), "limits do not match")
        n_checks = len(self.subgroup_counts(self._empty_summary()).hits)
        n_limits = len(self.subgroup_limits.usual) if self.subgroup_limits else 0
        require(n_checks == n_limits, "the subgroups' limits do not match")
        for limits in filter(None, (self.limits, self.subgroup_limits)):
            require_indices(limits.farthest_batch - NO_BATCH, len(self.batch_names) + 1, "batches")

    def checks(self, summary: BatchSummary, threads: int) -> list[Check]:
        checks = list(checks_of(self.schema, self.profile, summary, self.thinned_sizes, threads))
        return checks + [size_check(summary.n_rows, self.usual_size)] * self.watches_size

    def subgroup_counts(self, summary: BatchSummary) -> ShareCounts:
        if self.profile.subgroups is None:
            return ShareCounts(*np.empty((3, 0)))
        return self.profile.subgroups.share_counts(summary.subgroups)

    def blank_checks(self) -> list[Check]:
        """Every check, with nothing counted."""
        return self.checks(self._empty_summary(), threads=1)

    def _empty_summary(self) -> BatchSummary:
        return self.profile.summarise(BatchRows(np.empty((0, len(self.schema.names))), {}, {}))

    def size_at(self, share: Any) -> Any:
        """The number of rows at which the check of the size has this share."""
        with np.errstate(divide="ignore"):
            return self.usual_size * np.divide(share, 1 - share)

    def extended(self, batches: "BatchCounts") -> Self:
        """With more batches that are ordinary, but for their outages."""
        batches, outages = batches.without_outages(np.zeros(len(batches.keys), bool))
        known = len(self.batch_names)
        subgroups = self.subgroup_limits
        return replace(
            self,
            limits=self.limits.extended(batches.counts, known),
            subgroup_limits=subgroups and subgroups.extended(batches.subgroup_counts, known),
            batch_names=self.batch_names + batches.names,
            outages=named_outages(outages, self.schema, batches.names, self.outages),
        )


class BatchCounts(NamedTuple):
    """The checks of several batches, in order."""

    keys: list[Hashable]
    sizes: list[int]
    checks: list[Check]  # of any one of them, for their kinds and columns
    counts: ShareCounts
    subgroup_counts: ShareCounts

    @property
    def names(self) -> list[Any]:
        """The keys as they may be stored."""
        pairs = zip(self.keys, self.sizes, strict=True)
        return [None if 0 < size < FEWEST_SHARING_ROWS else plain(key) for key, size in pairs]

    def without_outages(self, accepted: Mask) -> tuple[Self, dict[Any, Mask]]:
        """The same with the checks of outages unjudged. No `accepted` batch is an outage."""
        suspected = find_outages(self.checks, self.counts, self.keys)
        outages = {j: out & ~accepted for j, out in suspected.items() if (out & ~accepted).any()}
        ordinary = is_ordinary([check.columns for check in self.checks], outages, len(self.keys))
        subgroup_counts = self.subgroup_counts.only(is_ordinary([()], outages, len(self.keys)))
        kept = self._replace(counts=self.counts.only(ordinary), subgroup_counts=subgroup_counts)
        return kept, outages


def count_batches(baseline: Baseline, table: BatchedTable, threads: int) -> BatchCounts:
    """Count every row of a table that is meant to be ordinary."""
    keys = []
    sizes = []
    counts = []
    subgroup_counts = []
    with_empty_periods = baseline.watches_size
    for batch in table.summarise(
        baseline.schema, baseline.profile, with_empty_periods=with_empty_periods
    ):
        refuse_defects(batch.summary, baseline.schema, table.argument)
        checks = baseline.checks(batch.summary, threads)
        keys.append(batch.key)
        sizes.append(batch.summary.n_rows)
        counts.append(share_counts(checks))
        subgroup_counts.append(baseline.subgroup_counts(batch.summary))
    return BatchCounts(keys, sizes, checks, stacked(counts), stacked(subgroup_counts))


def named_outages(
    outages: dict[Any, Mask], schema: Schema, names: list[Any], known: dict[Any, list[Any]]
) -> dict[Any, list[Any]]:
    """Outages by the names of their columns and batches, after those that are `known`."""
    named = dict(known)
    for j, is_out in outages.items():
        column = None if j is None else schema.names[j]
        named[column] = named.get(column, []) + [names[at] for at in np.flatnonzero(is_out)]
    return named


def stacked(counts: list[ShareCounts]) -> ShareCounts:
    return ShareCounts(*map(np.array, zip(*counts, strict=True)))
