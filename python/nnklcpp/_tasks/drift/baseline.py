"""A baseline: one state of the table that counts as ordinary, and how it is fitted.

The profile is fitted on a sample. Every row is then counted in its batch's summary, and the limits
are learnt from how the batches' checks vary.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import plain, require, require_indices
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tasks.drift.batches import BatchedTable, TableSample
from nnklcpp._tasks.drift.checks import (
    MISSING,
    Check,
    checks_of,
    share_counts,
    size_check,
    thinned_sizes_of,
    traits_of,
)
from nnklcpp._tasks.drift.limits import (
    NO_BATCH,
    CheckLimits,
    CheckTraits,
    ShareCounts,
    batch_limits,
    sampling_limits,
    unsteadiness_of,
)
from nnklcpp._tasks.drift.outages import find_outages, is_ordinary
from nnklcpp._tasks.drift.profile import BatchSummary, ReferenceProfile, fit_profile
from nnklcpp._tasks.drift.reference import fit_schema, refuse_defects
from nnklcpp._tasks.drift.schema import BatchRows, Schema
from nnklcpp._tasks.drift.subgroups import fit_subgroups

_SAMPLE_ROWS = 200_000
_FOLDS = 5
_FEWEST_BATCHES = 3
_SUBGROUPS_SHARE = 0.3  # of alpha; the other checks have the rest
_NEW_COLUMN = 2.0
_BORROWED_QUANTILE = 0.9  # of the earlier limits of a like check


class FitOptions(NamedTuple):
    alpha: float
    watch_size: bool
    ignore: list[Any]
    generator: np.random.Generator
    threads: int


@dataclass(frozen=True, eq=False)
class Baseline:
    """All that is needed to judge a batch."""

    schema: Schema
    profile: ReferenceProfile
    limits: CheckLimits
    subgroup_limits: CheckLimits | None
    unsteadiness: float  # 0 if batches differ by sampling alone, up to 1
    usual_size: float  # rows of a batch
    thinned_sizes: tuple[float, float]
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
        return replace(
            self,
            limits=self.limits.extended(batches.counts, known),
            subgroup_limits=self.subgroup_limits
            and self.subgroup_limits.extended(batches.subgroup_counts, known),
            batch_names=self.batch_names + batches.names,
            outages=_named_outages(outages, self.schema, batches.names, self.outages),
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
        return self._replace(
            counts=self.counts.only(ordinary), subgroup_counts=subgroup_counts
        ), outages


def fewest_batches(alpha: float) -> int:
    """With fewer, an ordinary batch is the farthest yet more often than alpha."""
    return max(math.ceil(1 / alpha - 1 - 1e-9), _FEWEST_BATCHES)


def count_batches(baseline: Baseline, table: BatchedTable, threads: int) -> BatchCounts:
    """Count every row of a table that is meant to be ordinary."""
    keys, sizes, counts, subgroup_counts = [], [], [], []
    for batch in table.summarise(
        baseline.schema, baseline.profile, with_gaps=baseline.watches_size
    ):
        refuse_defects(batch.summary, baseline.schema, table.argument)
        checks = baseline.checks(batch.summary, threads)
        keys.append(batch.key)
        sizes.append(batch.summary.n_rows)
        counts.append(share_counts(checks))
        subgroup_counts.append(baseline.subgroup_counts(batch.summary))
    return BatchCounts(keys, sizes, checks, _stacked(counts), _stacked(subgroup_counts))


def fit_baseline(
    table: BatchedTable,
    options: FitOptions,
    earlier: Baseline | None = None,
    accepted: Sequence[Hashable] = (),
) -> Baseline:
    """Learn a baseline. After a change, an `earlier` one lends what few batches cannot show."""
    sample = table.sample(_SAMPLE_ROWS, int(options.generator.integers(2**53)), options.ignore)
    if table.has_batches and not earlier and len(sample.batches) < fewest_batches(options.alpha):
        raise ValueError(
            f"alpha={options.alpha:g} needs at least {fewest_batches(options.alpha)} batches, but "
            f"by gives {len(sample.batches)}; pass a longer reference, cut shorter batches, or "
            "raise alpha"
        )
    schema, rows = fit_schema(table, sample, options.ignore, _identifiers(earlier))
    parts, part_folds = _held_out_parts(sample, options.generator)
    folds = np.empty(len(rows.values), np.int64)
    for members, fold in zip(parts, part_folds, strict=True):
        folds[members] = fold
    order = options.generator.permutation(len(folds))
    values = rows.take(order).values
    profile, out_of_fold = fit_profile(schema, values, folds[order], options.threads)
    usual_size = sample.scale * float(np.median([*map(len, sample.batches.values())]))
    subgroups = fit_subgroups(schema, profile.numbers, values, usual_size, len(sample.batches))
    unlimited = Baseline(
        schema,
        replace(profile, subgroups=subgroups),
        limits=sampling_limits(ShareCounts(*np.empty((3, 1, 0))), traits_of([]), options.alpha),
        subgroup_limits=None,
        unsteadiness=0.0,
        usual_size=usual_size,
        thinned_sizes=(usual_size, usual_size),
        watches_size=options.watch_size,
        batch_names=[],
        outages={},
    )
    batches = count_batches(unlimited, table, options.threads)

    held_out = []
    for members, fold in zip(parts, part_folds, strict=True):
        blind = replace(unlimited, profile=out_of_fold[fold])
        summary = blind.profile.summarise(rows.take(members))
        held_out.append(share_counts(blind.checks(summary, options.threads)))
    _take_from_held_out(batches, _stacked(held_out), list(sample.batches))

    batches, outages = batches.without_outages(np.array([key in accepted for key in batches.keys]))
    is_random = not (table.has_batches or (earlier and earlier.limits.spread.any()))
    return replace(
        _with_limits(unlimited, batches, options.alpha, is_random, earlier),
        thinned_sizes=thinned_sizes_of(batches.checks, batches.counts.pooled_shares, usual_size),
        batch_names=batches.names,
        outages=_named_outages(outages, schema, batches.names, {}),
    )


def _held_out_parts(
    sample: TableSample, generator: np.random.Generator
) -> tuple[list[Indices], Indices]:
    """The sample's batches, or random parts if it has too few, and the fold of each.

    Neighbouring batches share a fold, since a new batch is further from the reference than they
    are from each other.
    """
    parts = list(sample.batches.values())
    if len(parts) < _FEWEST_BATCHES:
        parts = np.array_split(generator.permutation(sum(map(len, parts))), _FOLDS)
    return parts, np.arange(len(parts)) * min(_FOLDS, len(parts)) // len(parts)


def _take_from_held_out(batches: BatchCounts, held_out: ShareCounts, keys: list[Hashable]) -> None:
    """Overwrite the checks that the reference's own rows pass too easily."""
    counts = batches.counts
    is_higher = held_out.pooled_shares >= counts.pooled_shares
    chosen = is_higher & np.array([check.kind.out_of_fold for check in batches.checks])
    position = {key: at for at, key in enumerate(batches.keys)}
    sampled = np.array([position[key] for key in keys])
    for counted, parts in zip(counts, held_out, strict=True):
        counted[:, chosen] = 0
        if len(parts) != len(keys):  # random parts, which the batches share equally
            parts = np.tile(parts.sum(axis=0) / len(keys), (len(keys), 1))
        counted[np.ix_(sampled, chosen)] = parts[:, chosen]


def _with_limits(
    baseline: Baseline,
    batches: BatchCounts,
    alpha: float,
    is_random: bool,
    earlier: Baseline | None,
) -> Baseline:
    """Learnt from the batches if there are enough; else those of sampling, and what is lent."""
    traits = traits_of(batches.checks)
    has_enough = not is_random and (not earlier or len(batches.keys) >= fewest_batches(alpha))
    lender = None if has_enough or is_random else earlier
    unsteadiness = unsteadiness_of(batches.counts, traits) if has_enough else 0.0

    def fit(counts: ShareCounts, traits: CheckTraits, alpha: float) -> CheckLimits:
        if has_enough:
            return batch_limits(counts, traits, alpha, unsteadiness, len(baseline.schema.names))
        return sampling_limits(counts, traits, alpha)

    watch = baseline.profile.subgroups
    subgroup_alpha = _SUBGROUPS_SHARE * alpha if watch else 0
    limits = fit(batches.counts, traits, alpha - subgroup_alpha)
    if lender:
        unsteadiness = lender.unsteadiness
        families = _families(batches.checks, baseline.schema)
        lent = _families(lender.blank_checks(), lender.schema)
        limits = _borrowing(limits, batches.counts, families, lender.limits, lent)
    baseline = replace(baseline, limits=limits, unsteadiness=unsteadiness)
    if not watch:
        return baseline

    counts = batches.subgroup_counts
    limits = fit(counts, watch.traits(counts), subgroup_alpha)
    if has_enough:
        limits = limits.pooled(counts, watch.sizes_of_ranges())
    elif lender:  # sizes are two-sided and events are not, and each borrow from their like
        lent_limits = lender.subgroup_limits or lender.limits
        families = [(is_size,) for is_size in limits.two_sided.tolist()]
        lent = [(is_size,) for is_size in lent_limits.two_sided.tolist()]
        limits = _borrowing(limits, counts, families, lent_limits, lent)
    return replace(baseline, subgroup_limits=limits)


def _families(checks: list[Check], schema: Schema) -> list[tuple[Any, ...]]:
    """For each check, what its like have in common, from the most to the least."""
    return [((c.kind, *(schema.names[j] for j in c.columns)), c.kind) for c in checks]


def _borrowing(
    limits: CheckLimits,
    counts: ShareCounts,
    families: list[tuple[Any, ...]],
    lender: CheckLimits,
    lender_families: list[tuple[Any, ...]],
) -> CheckLimits:
    """Limits from a few batches, with the tolerance and spread of the lender's like checks."""
    members = defaultdict(list)
    for at, nested in enumerate(lender_families):
        for family in nested:
            members[family].append(at)

    def lent(values: Floats) -> Floats:
        typical = {f: np.quantile(values[at], _BORROWED_QUANTILE) for f, at in members.items()}
        median = np.median(values)
        # A new column may be less steady than any of the old ones.
        otherwise = (_NEW_COLUMN * typical.get(nested[-1], median) for nested in families)
        return np.array(
            [typical.get(nested[0], rest) for nested, rest in zip(families, otherwise, strict=True)]
        )

    error_of_usual = np.sqrt(1 + 1 / len(counts.hits))
    return replace(
        limits,
        tolerance=np.maximum(limits.tolerance, error_of_usual * lent(lender.tolerance)),
        spread=lent(lender.spread),
        batch_size=np.median(counts.totals, axis=0).clip(min=1),
    ).admitting(counts, 0)


def _identifiers(baseline: Baseline | None) -> list[Any]:
    """The columns of which only the presence is watched, though they are not empty."""
    if baseline is None:
        return []
    checks = baseline.blank_checks()
    missing = baseline.limits.usual[[check.kind is MISSING for check in checks]]
    columns = zip(baseline.schema.names, baseline.schema.kinds, missing, strict=True)
    return [name for name, kind, share in columns if kind is None and share < 0.9]


def _named_outages(
    outages: dict[Any, Mask], schema: Schema, names: list[Any], known: dict[Any, list[Any]]
) -> dict[Any, list[Any]]:
    named = dict(known)
    for j, is_out in outages.items():
        column = None if j is None else schema.names[j]
        named[column] = named.get(column, []) + [names[at] for at in np.flatnonzero(is_out)]
    return named


def _stacked(counts: list[ShareCounts]) -> ShareCounts:
    return ShareCounts(*map(np.array, zip(*counts, strict=True)))
