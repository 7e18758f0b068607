"""How far each event's share may stray: by sampling, and as ordinary batches do.

A share's deviation is d = sqrt(2 KL(share || usual share)), whose sampling variance is 1 / n. Its
score is d / sqrt(tolerance^2 + z^2 / n), and a score above 1 is an alarm. The first term governs
large batches and the second small ones, so that neither alarm more often than alpha.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, rel_entr

from nnklcpp._runtime.types import Floats, Mask

# Batches that stray this much beyond sampling in a quarter of the events get the whole slack.
_UNSTEADY = 0.04
_DISASTER = 3  # the score of a reference batch that cannot be called ordinary


class Tally(NamedTuple):
    """For each event, or each batch and event."""

    hits: Floats
    totals: Floats
    two_sided: Mask
    slack: Floats


class Limits(NamedTuple):
    """Each array has an entry for each event."""

    usual: Floats
    reference_size: Floats
    tolerance: Floats
    critical: float  # z
    largest_size: Floats  # beyond which ordinary batches tell nothing about a batch's noise

    def scores(self, tally: Tally) -> Floats:
        noise = 1 / tally.totals.clip(1, self.largest_size) + 1 / self.reference_size
        return _departure(tally, self.usual) / np.sqrt(self.tolerance**2 + self.critical**2 * noise)


def deviation(share: Floats, usual: Floats) -> Floats:
    """The signed root of twice the KL divergence between two coins."""
    divergence = rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)
    return np.sign(share - usual) * np.sqrt(2 * divergence.clip(min=0))


def fit_limits(tally: Tally, alpha: float, *, is_random: bool) -> Limits:
    """Learn from the reference's batches. Random ones differ by sampling alone."""
    hits, size = tally.hits.sum(axis=0), tally.totals.sum(axis=0)
    usual = (hits + 1) / (size + 2)
    # Sidak's correction. An event that hardly ever happens has no tail to speak of.
    tails = max(np.sum((1 + tally.two_sided[0]) * (np.minimum(hits, size - hits) > 5)), 2)
    critical = float(-ndtri(-np.expm1(np.log1p(-alpha if is_random else -alpha / 2) / tails)))
    if is_random:
        return Limits(usual, size + 2, np.zeros(len(usual)), critical, np.full(len(usual), 2.0**53))

    # Each batch is judged by the others alone, as a new one will be by all of them.
    count, largest = len(tally.hits), np.median(tally.totals, axis=0).clip(min=1)
    rest = size - tally.totals + 2
    squares = _departure(tally, (hits - tally.hits + 1) / rest) ** 2
    noise = 1 / tally.totals.clip(1, largest) + 1 / rest
    # A one-sided event shows only half of its spread.
    excess = np.where(tally.two_sided, squares - noise, 2 * squares - noise) * (tally.totals > 0)
    variance = excess.mean(axis=0).clip(min=0)
    variance_without = ((excess.sum(axis=0) - excess) / (count - 1)).clip(min=0)
    unresolved = 0.5 / largest.max()  # a variance that sampling would hide
    floor = tally.slack.mean(axis=0) * min(np.sqrt(np.quantile(variance, 0.75)) / _UNSTEADY, 1)
    fixed, spread = critical**2 * noise + floor**2, variance_without + unresolved
    needed = ((squares - fixed) / spread).max(axis=1).clip(min=0)
    # The factor is a conformal quantile, with few batches the very worst. One disaster would then
    # blind the monitor, so batches far beyond a limit that most others keep are passed over.
    lax = np.quantile(needed, max(1 - 4 * alpha, 0.5))
    disasters = np.count_nonzero((squares / (fixed + lax * spread)).max(axis=1) > _DISASTER**2)
    factor = np.sort(needed)[-max(int(alpha * (count + 1) + 1e-9), int(disasters) + 1)]
    tolerance = np.sqrt(factor * (variance + unresolved) + floor**2)
    return Limits(usual, size + 2, tolerance, critical, largest)


def _departure(tally: Tally, usual: Floats) -> Floats:
    found = deviation(tally.hits / tally.totals.clip(min=1), usual) * (tally.totals > 0)
    return np.where(tally.two_sided, np.abs(found), found.clip(min=0))
