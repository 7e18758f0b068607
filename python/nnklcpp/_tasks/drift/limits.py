"""How far each check's share may stray: by sampling, and as ordinary batches do.

A share s departs from its usual value u by the deviation d = sqrt(2 KL(s || u)), whose sampling
variance in n rows is 1 / n whatever u is. The check's score is

    d / sqrt(tolerance^2 + z^2 (1 / min(n, rows of a typical batch) + 1 / rows of the reference)),

and a score above 1 is an alarm. The second term governs small batches: z is the normal quantile
that holds sampling noise to alpha over all checks. The first governs large ones, and is learnt from
the check's own deviations in the reference's batches, so that an odd batch widens no other check:

    tolerance^2 = (t * spread)^2 + slack^2, but enough for the farthest batch to pass.

The spread is the standard deviation between batches beyond sampling, and t is Student's quantile
for a prediction interval (Hahn and Meeker, Statistical Intervals, 1991). The slack is for seasons
that the reference does not show.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, rel_entr, stdtrit

from nnklcpp._runtime.archive import require, require_shape
from nnklcpp._runtime.types import Floats, Indices, Mask

NO_BATCH = -1
NEVER_CAPPED = 2.0**53
# Batches that stray this much beyond sampling in a tenth of the checks get the whole slack.
_UNSTEADY = 0.025
_TRIMMED = 0.1  # the share of batches, each check's farthest, that have no say in that
_HEAVY_TAILS = 8  # degrees of freedom at most: real days have more outliers than normal ones
_MARGIN = 1.1  # by which a limit lies beyond a batch that it must let pass
_POOLED_MARGIN = 1.5  # wider, since it goes by common batches and not by the farthest
_FEWEST_HITS = 5  # an event that happens no more often has no tail to speak of
_BISECTIONS = 40


class ShareCounts(NamedTuple):
    """Arrays with an entry for each check, or for each batch and check."""

    hits: Floats
    totals: Floats  # 0 where a check cannot be made
    expected: Floats  # a share that is ordinary in that batch, if the usual one is lower

    @property
    def shares(self) -> Floats:
        return self.hits / np.where(self.totals > 0, self.totals, 1)

    @property
    def pooled_shares(self) -> Floats:
        """Those of all batches together, as if each check had one more hit and one more miss."""
        return (self.hits.sum(axis=0) + 1) / (self.totals.sum(axis=0) + 2)

    @property
    def typical_totals(self) -> Floats:
        """The median over the batches in which each check could be made, and at least 1."""
        return np.ma.median(np.ma.masked_equal(self.totals, 0), axis=0).filled(1).clip(min=1)

    def deviations(self, usual: Floats) -> Floats:
        """Signed. A share between the usual and the expected one has none."""
        shares = self.shares
        nearest_ordinary = np.maximum(usual, np.minimum(self.expected, shares))
        return np.where(self.totals > 0, deviation(shares, nearest_ordinary), 0)

    def only(self, chosen: Mask) -> "ShareCounts":
        """The same with the other entries unjudged."""
        return ShareCounts(self.hits * chosen, self.totals * chosen, self.expected)


class CheckTraits(NamedTuple):
    """What the limits need to know of each check. See `CheckKind`."""

    two_sided: Mask
    slack: Floats
    least_slack: Floats


@dataclass(frozen=True, eq=False)
class CheckLimits:
    """Each array has an entry for each check."""

    usual: Floats
    tolerance: Floats
    spread: Floats
    two_sided: Mask
    reference_size: Floats  # the rows behind `usual`
    batch_size: Floats  # a typical one, beyond which the reference says nothing about noise
    farthest_batch: Indices
    critical: float  # z

    def check(self) -> None:
        for name, array in vars(self).items():
            if name != "critical":
                require_shape(array, (len(self.usual),), name)
        require(((self.usual > 0) & (self.usual < 1)).all(), "a usual share is no share")
        require((self.reference_size > 0).all() and (self.batch_size >= 1).all(), "a size is 0")
        are_signed = (self.tolerance < 0).any() or (self.spread < 0).any()
        require(self.critical > 0 and not are_signed, "a limit is negative")

    def noise(self, totals: Floats) -> Floats:
        """The sampling variance of the deviation in a batch of this size."""
        return 1 / totals.clip(1, self.batch_size) + 1 / self.reference_size

    def allowed(self, totals: Floats) -> Floats:
        """The largest deviation that is ordinary in a batch of this size."""
        return np.sqrt(self.tolerance**2 + self.critical**2 * self.noise(totals))

    def scores(self, counts: ShareCounts) -> Floats:
        return _departures(counts, self.usual, self.two_sided) / self.allowed(counts.totals)

    def admitting(self, counts: ShareCounts, first_batch: int, rank: int = 1) -> Self:
        """Wide enough for all of these batches to pass, but each check's `rank` - 1 farthest."""
        needed = self._needed(counts)
        batch = np.argsort(-needed, axis=0, kind="stable")[rank - 1]
        tolerance = np.sqrt(np.take_along_axis(needed, batch[None], axis=0)[0].clip(min=0))
        has_happened = counts.hits.any(axis=0)
        is_wider = (tolerance > self.tolerance) | (has_happened & (self.farthest_batch == NO_BATCH))
        return replace(
            self,
            tolerance=np.maximum(self.tolerance, tolerance),
            farthest_batch=np.where(is_wider, first_batch + batch, self.farthest_batch),
        )

    def pooled(self, counts: ShareCounts, members: Mask) -> Self:
        """Wide enough, in each of the `members`, for what is common in any of them.

        The weather fills another subgroup each day, so no single one shows how far all may stray.
        """
        worst = self._needed(counts).max(axis=1, where=members, initial=0)
        common = _POOLED_MARGIN * np.sqrt(np.quantile(worst, 1 - _TRIMMED, method="lower"))
        return replace(self, tolerance=np.maximum(self.tolerance, common * members))

    def _needed(self, counts: ShareCounts) -> Floats:
        """The squared tolerance with which each batch passes."""
        departures = _departures(counts, self.usual, self.two_sided)
        return (_MARGIN * departures) ** 2 - self.critical**2 * self.noise(counts.totals)

    def extended(self, counts: ShareCounts, n_batches: int) -> Self:
        """With more ordinary batches after the `n_batches` that are known. No tolerance narrows."""
        size = self.reference_size + counts.totals.sum(axis=0)
        usual = (self.usual * self.reference_size + counts.hits.sum(axis=0)) / size
        return replace(self, usual=usual, reference_size=size).admitting(counts, n_batches)


def deviation(share: Floats, usual: Floats) -> Floats:
    """The signed root of twice the KL divergence between two coins."""
    divergence = rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)
    return np.sign(share - usual) * np.sqrt(2 * divergence.clip(min=0))


def share_range(usual: Floats, allowed: Floats, two_sided: Mask) -> tuple[Floats, Floats]:
    """The least and the greatest share that have no more than the allowed deviation."""
    return np.where(two_sided, _share_at(usual, allowed, 0), 0), _share_at(usual, allowed, 1)


def sampling_limits(counts: ShareCounts, traits: CheckTraits, alpha: float) -> CheckLimits:
    """The limits for batches that are random samples of the reference's distribution."""
    hits = counts.hits.sum(axis=0)
    size = counts.totals.sum(axis=0)
    has_tails = np.minimum(hits, size - hits) > _FEWEST_HITS
    n_tails = max(np.sum((1 + traits.two_sided) * has_tails), 2)
    return CheckLimits(
        usual=counts.pooled_shares,
        tolerance=traits.least_slack,
        spread=np.zeros(len(size)),
        two_sided=traits.two_sided,
        reference_size=size + 2,
        batch_size=np.full(len(size), NEVER_CAPPED),
        farthest_batch=np.full(len(size), NO_BATCH),
        critical=float(-ndtri(_sidak(alpha, n_tails))),
    )


def batch_limits(
    counts: ShareCounts, traits: CheckTraits, alpha: float, unsteadiness: float, n_effects: int
) -> CheckLimits:
    """The limits for batches that differ as these do.

    The checks of one column move together from batch to batch. So t allows for `n_effects`
    independent ways in which a batch can differ, and not for every check.
    """
    limits = sampling_limits(counts, traits, alpha)
    limits = replace(limits, batch_size=counts.typical_totals)
    excess = _excess_variances(counts, limits)
    n_judged = np.count_nonzero(counts.totals, axis=0)
    spread = np.sqrt((excess.sum(axis=0) / (n_judged - 1).clip(min=1)).clip(min=0))
    n_batches = len(counts.hits)
    quantiles = -stdtrit(np.arange(1, _HEAVY_TAILS + 1), _sidak(alpha, 2 * n_effects))
    degrees_of_freedom = (n_judged - 1).clip(1, _HEAVY_TAILS)
    t = quantiles[degrees_of_freedom - 1] * np.sqrt(1 + 1 / n_judged.clip(min=1))
    slack = np.maximum(unsteadiness * traits.slack, traits.least_slack)
    limits = replace(limits, spread=spread, tolerance=np.hypot(t * spread, slack))
    # With very many batches, each check may leave its share of alpha of them outside.
    return limits.admitting(counts, 0, rank=max(int(alpha * (n_batches + 1) / n_effects), 1))


def unsteadiness_of(counts: ShareCounts, traits: CheckTraits) -> float:
    """From 0 if the batches differ by sampling alone, to 1 if they plainly differ by more."""
    limits = sampling_limits(counts, traits, alpha=0.05)
    excess = np.sort(_excess_variances(counts, limits), axis=0)
    variances = excess[: len(excess) - int(np.ceil(_TRIMMED * len(excess)))].mean(axis=0)
    of_columns = variances[traits.two_sided].clip(min=0)  # their distributions, not their faults
    return min(float(np.sqrt(np.quantile(of_columns, 0.9))) / _UNSTEADY, 1.0)


def _excess_variances(counts: ShareCounts, limits: CheckLimits) -> Floats:
    """Each batch's squared deviation, less what sampling gives."""
    squares = _departures(counts, limits.usual, limits.two_sided) ** 2
    squares *= np.where(limits.two_sided, 1, 2)  # a one-sided check shows half of its spread
    return (squares - 1 / counts.totals.clip(min=1)) * (counts.totals > 0)


def _departures(counts: ShareCounts, usual: Floats, two_sided: Mask) -> Floats:
    deviations = counts.deviations(usual)
    return np.where(two_sided, np.abs(deviations), deviations.clip(min=0))


def _sidak(alpha: float, n_tails: float) -> float:
    """The chance for each of so many independent tails that gives `alpha` for any."""
    return float(-np.expm1(np.log1p(-alpha) / n_tails))


def _share_at(usual: Floats, allowed: Floats, end: float) -> Floats:
    """The share between `usual` and `end` that has the allowed deviation, or `end` if none has."""
    inside = usual
    outside = np.full(len(usual), float(end))
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        is_inside = np.abs(deviation(middle, usual)) <= allowed
        inside = np.where(is_inside, middle, inside)
        outside = np.where(is_inside, outside, middle)
    return outside
