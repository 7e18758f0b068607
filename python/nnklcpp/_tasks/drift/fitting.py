"""How a baseline is fitted.

The profile is fitted on a sample. Every row is then counted in its batch's summary, and the limits
are learnt from how the batches' checks vary.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.types import Indices
from nnklcpp._tasks.drift.baseline import (
    Baseline,
    BatchCounts,
    count_batches,
    named_outages,
    stacked,
)
from nnklcpp._tasks.drift.batches import BatchedTable, TableSample
from nnklcpp._tasks.drift.borrowing import borrow_for_checks, borrow_for_subgroups
from nnklcpp._tasks.drift.checks import (
    MISSING,
    share_counts,
    thinned_sizes_of,
    traits_of,
)
from nnklcpp._tasks.drift.limits import (
    CheckLimits,
    CheckTraits,
    ShareCounts,
    batch_limits,
    sampling_limits,
    unsteadiness_of,
)
from nnklcpp._tasks.drift.profile import fit_profile
from nnklcpp._tasks.drift.reference import fit_schema
from nnklcpp._tasks.drift.subgroups import fit_subgroups

_SAMPLE_ROWS = 200_000  # which hold a hundred rows of a level that has one row in 2,000
_FOLDS = 5  # each costs a fit of the profile
_FEWEST_BATCHES = 3  # of which a spread can be had
_EMPTY = 0.9  # a column that was missing so often was idle for that reason, and may yet fill
_SUBGROUPS_SHARE = 0.3  # of alpha; the other checks have the rest


class FitOptions(NamedTuple):
    alpha: float
    watch_size: bool
    ignore: list[Any]
    keeps_identifiers: bool
    generator: np.random.Generator
    threads: int


def _fewest_batches(alpha: float) -> int:
    """With fewer, an ordinary batch is the farthest yet more often than alpha."""
    return max(math.ceil(1 / alpha - 1 - 1e-9), _FEWEST_BATCHES)


def fit_baseline(
    table: BatchedTable,
    options: FitOptions,
    earlier: Baseline | None = None,
    accepted: Sequence[Hashable] = (),
) -> Baseline:
    """Learn a baseline. After a change, an `earlier` one lends what few batches cannot show."""
    sample = table.sample(_SAMPLE_ROWS, int(options.generator.integers(2**53)), options.ignore)
    if table.has_batches and not earlier and len(sample.batches) < _fewest_batches(options.alpha):
        raise ValueError(
            f"alpha={options.alpha:g} needs at least {_fewest_batches(options.alpha)} batches, but "
            f"by gives {len(sample.batches)}; pass a longer reference, cut shorter batches, or "
            "raise alpha"
        )
    schema, rows = fit_schema(
        table, sample, options.ignore, _identifiers(earlier), options.keeps_identifiers
    )

    # The profile, from the sample.
    parts, part_folds = _held_out_parts(sample, options.generator)
    folds = np.empty(len(rows.values), np.int64)
    for members, fold in zip(parts, part_folds, strict=True):
        folds[members] = fold
    order = options.generator.permutation(len(folds))
    values = rows.take(order).values
    profile, out_of_fold = fit_profile(schema, values, folds[order], options.threads)
    usual_size = sample.scale * float(np.median([*map(len, sample.batches.values())]))
    subgroups = fit_subgroups(schema, profile.numbers, values, usual_size, len(sample.batches))

    # The checks of each batch, from all rows and from the sample out of fold.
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
    _take_from_held_out(batches, stacked(held_out), list(sample.batches))

    # The limits, from the batches that were ordinary.
    batches, outages = batches.without_outages(np.array([key in accepted for key in batches.keys]))
    is_random = not (table.has_batches or (earlier and earlier.limits.spread.any()))
    return replace(
        _with_limits(unlimited, batches, options.alpha, is_random, earlier),
        thinned_sizes=thinned_sizes_of(batches.checks, batches.counts.pooled_shares, usual_size),
        batch_names=batches.names,
        outages=named_outages(outages, schema, batches.names, {}),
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
    has_enough = not is_random and (not earlier or len(batches.keys) >= _fewest_batches(alpha))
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
        limits = borrow_for_checks(limits, batches, baseline.schema, lender)
    baseline = replace(baseline, limits=limits, unsteadiness=unsteadiness)
    if not watch:
        return baseline

    counts = batches.subgroup_counts
    limits = fit(counts, watch.traits(counts), subgroup_alpha)
    if has_enough:
        limits = limits.pooled(counts, watch.sizes_of_ranges())
    elif lender:
        limits = borrow_for_subgroups(limits, counts, lender)
    return replace(baseline, subgroup_limits=limits)


def _identifiers(baseline: Baseline | None) -> list[Any]:
    """The columns of which only the presence is watched, though they are not empty."""
    if baseline is None:
        return []
    checks = baseline.blank_checks()
    missing = baseline.limits.usual[[check.kind is MISSING for check in checks]]
    columns = zip(baseline.schema.names, baseline.schema.kinds, missing, strict=True)
    return [name for name, kind, share in columns if kind is None and share < _EMPTY]
