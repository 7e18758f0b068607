"""What the level of a row tells about the sample that it is from."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from nnklcpp._runtime.types import Floats, Indices

# Imaginary rows that a level may be smoothed with. The first leaves no trace of its counts.
_PSEUDO_COUNTS = np.geomspace(1e7, 1e-3, 41)


class RowLevels(NamedTuple):
    """One sample's rows. Those of one unit are copies of a record, and are left out together."""

    levels: Indices
    units: Indices
    weights: Floats


def level_log_ratios(samples: list[RowLevels]) -> Floats:
    """log(p_x / p_y) of each x row's level, seen from the other rows.

    With a and b other rows of the level in x and y, psi(a + 1) - psi(b + 1) is a nearly unbiased
    log odds. What is taken off is its exact mean, given a + b, for samples of one law. So rare
    levels add no bias there, whatever the sizes. Weighted rows count as their effective number.
    """
    (own_levels, own_units, _), (n_levels, n_units) = samples[0], _extent(samples)
    counts, logs, sizes = [], [], []
    for levels, units, weights in samples:
        by_unit = np.bincount(units, weights, n_units)
        scale = by_unit.sum() / (by_unit @ by_unit)
        masses, left_out = scale * weights, scale * by_unit[own_units]
        count = np.maximum(np.bincount(levels, masses, n_levels)[own_levels] - left_out, 0)
        # A level of heavier rows than usual has a noisier count, whose log is lower on average.
        variance = np.bincount(levels, masses * scale * by_unit[units], n_levels)[own_levels]
        excess = (variance - left_out**2 - count) / (2 * (count + 1) ** 2)
        counts.append(count)
        logs.append(digamma(count + 1) + excess)
        sizes.append(max(masses.sum() - left_out.mean(), 1e-9))
    total, share = counts[0] + counts[1], sizes[0] / sum(sizes)
    orders = np.arange(1, total.max() + 2)
    null_means = np.append(0.0, np.cumsum((share**orders - (1 - share) ** orders) / orders))
    return logs[0] - logs[1] - np.interp(total, np.append(0, orders), null_means)


def level_posteriors(samples: list[RowLevels], priors: Floats) -> list[Floats]:
    """P(own sample | level) at each sample's rows, as (rows, 2): without the row, and with it.

    Counts are smoothed towards the priors, as far as predicts the left-out rows best.
    """
    levels, units = (np.concatenate([sample[at] for sample in samples]) for at in (0, 1))
    sizes, (n_levels, n_units) = [len(sample.levels) for sample in samples], _extent(samples)
    labels = np.repeat(np.arange(len(samples)), sizes)
    masses = np.concatenate(
        [p * s.weights / s.weights.sum() for p, s in zip(priors, samples, strict=True)]
    )
    masses /= np.square(np.bincount(units, masses)).sum()  # in effective rows

    def sums(keys: np.ndarray) -> np.ndarray:
        inverse = np.unique(keys, return_inverse=True)[1]
        return np.bincount(inverse, masses)[inverse]

    own, total = sums(labels * n_levels + levels), sums(levels)
    own = np.column_stack([np.maximum(own - sums(labels * n_units + units), 0), own])
    total = np.maximum(np.column_stack([total - sums(units), total]), own)
    prior, checked = priors[labels, None], slice(None, None, 1 + len(levels) // 20_000)

    def merit(pseudo_count: float) -> float:
        posterior = (own[checked] + pseudo_count * prior[checked]) / (total[checked] + pseudo_count)
        held_out, seen = masses[checked] @ np.log(posterior)
        # Without this charge, a few chance pairs among many lone rows would pass for a pattern.
        return float(held_out - np.sqrt(max(seen - held_out, 0)))

    pseudo_count = max(_PSEUDO_COUNTS, key=merit)
    return np.split((own + pseudo_count * prior) / (total + pseudo_count), np.cumsum(sizes)[:-1])


def _extent(samples: list[RowLevels]) -> tuple[int, int]:
    """How many levels and units there are."""
    return max(s.levels.max() for s in samples) + 1, max(s.units.max() for s in samples) + 1
