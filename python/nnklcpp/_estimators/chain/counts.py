"""What the level of a row tells about the sample that it is from."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from nnklcpp._runtime.types import Floats, Indices

# Imaginary rows that a level may be smoothed with. The first leaves no trace of its counts.
_PSEUDO_COUNTS = np.geomspace(1e7, 1e-3, 41)
_CHECKED_ROWS = 20_000  # on which the smoothing is chosen
# The mean for equal distributions is a series whose terms fall with the smaller sample's share.
_DECAYS_IN_SERIES = 40
_LONGEST_SERIES = 1 << 22


class RowLevels(NamedTuple):
    """One sample's rows. Those of one unit depend on each other, and are left out together.

    With `repeats`, a row stands for so many separate units, of which one is left out at a time.
    """

    levels: Indices
    units: Indices
    weights: Floats
    repeats: Floats | None = None

    @property
    def total_weights(self) -> Floats:
        """Of each row with all its repeats."""
        return self.weights if self.repeats is None else self.weights * self.repeats


def level_log_ratios(samples: list[RowLevels]) -> Floats:
    """log(p_x / p_y) of each x row's level, seen from the other rows.

    With a and b other rows of the level in x and y, psi(a + 1) - psi(b + 1) is a nearly unbiased
    log odds. What is taken off is its exact mean, given a + b, for samples of one distribution. So
    rare levels add no bias there, whatever the sizes. Weighted rows count by effective size.
    """
    x = samples[0]
    n_levels, n_units = _extent(samples)
    counts, logs, sizes = [], [], []
    for sample in samples:
        unit_weights = np.bincount(sample.units, sample.weights, n_units)
        totals = sample.total_weights
        scale = totals.sum() / (totals @ unit_weights[sample.units])  # to effective rows
        masses = scale * totals
        left_out = scale * unit_weights[x.units]
        count = np.maximum(np.bincount(sample.levels, masses, n_levels)[x.levels] - left_out, 0)
        # A level of heavier rows than usual has a noisier count, whose log is lower on average.
        squares = masses * scale * unit_weights[sample.units]
        variance = np.bincount(sample.levels, squares, n_levels)[x.levels]
        excess = (variance - left_out**2 - count) / (2 * (count + 1) ** 2)
        counts.append(count)
        logs.append(digamma(count + 1) + excess)
        sizes.append(max(masses.sum() - left_out.mean(), 1e-9))
    return logs[0] - logs[1] - _null_mean(counts[0] + counts[1], sizes[0] / sum(sizes))


def _null_mean(totals: Floats, share: float) -> Floats:
    """The mean of psi(a + 1) - psi(b + 1), where a is binomial with this `share` of a + b."""
    needed = min(_DECAYS_IN_SERIES / max(min(share, 1 - share), 1e-12), _LONGEST_SERIES)
    orders = np.arange(1, min(totals.max(), needed) + 2)
    means = np.cumsum((share**orders - (1 - share) ** orders) / orders)
    limit = np.log(share) - np.log1p(-share) if totals.max() > needed else None
    return np.interp(totals, np.append(0, orders), np.append(0.0, means), right=limit)


def level_posteriors(samples: list[RowLevels], priors: Floats) -> list[Floats]:
    """P(own sample | level) at each sample's rows, as (rows, 2): without the row, and with it.

    Counts are smoothed towards the priors, as far as predicts the left-out rows best.
    """
    n_levels, n_units = _extent(samples)
    sizes = [len(sample.levels) for sample in samples]
    labels = np.repeat(np.arange(len(samples)), sizes)
    levels = np.concatenate([sample.levels for sample in samples])
    units = np.concatenate([sample.units for sample in samples])
    shares = (priors / [sample.total_weights.sum() for sample in samples])[labels]
    single = shares * np.concatenate([sample.weights for sample in samples])
    masses = shares * np.concatenate([sample.total_weights for sample in samples])
    effective_rows = 1 / (masses @ _sums_by(units, single))
    single *= effective_rows
    masses *= effective_rows

    own = _sums_by(labels * n_levels + levels, masses)
    total = _sums_by(levels, masses)
    own = np.column_stack([np.maximum(own - _sums_by(labels * n_units + units, single), 0), own])
    total = np.maximum(np.column_stack([total - _sums_by(units, single), total]), own)
    prior = priors[labels, None]
    checked = slice(None, None, 1 + len(levels) // _CHECKED_ROWS)

    def merit(pseudo_count: float) -> float:
        posterior = (own[checked] + pseudo_count * prior[checked]) / (total[checked] + pseudo_count)
        out_of_fold, in_sample = masses[checked] @ np.log(posterior)
        # Without this charge, a few chance pairs among many lone rows would pass for a pattern.
        return float(out_of_fold - np.sqrt(max(in_sample - out_of_fold, 0)))

    pseudo_count = max(_PSEUDO_COUNTS, key=merit)
    return np.split((own + pseudo_count * prior) / (total + pseudo_count), np.cumsum(sizes)[:-1])


def _sums_by(keys: Indices, values: Floats) -> Floats:
    """For each row, the sum over the rows that share its key."""
    group_of = np.unique(keys, return_inverse=True)[1]
    return np.asarray(np.bincount(group_of, values)[group_of], np.float64)


def _extent(samples: list[RowLevels]) -> tuple[int, int]:
    """How many levels and units there are."""
    return max(s.levels.max() for s in samples) + 1, max(s.units.max() for s in samples) + 1
