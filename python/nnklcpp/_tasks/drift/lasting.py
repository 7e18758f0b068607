"""Changes that last, though no single batch need alarm: Page's CUSUM (Biometrika 1954).

Each check's deviations, in units of their ordinary spread, are summed over the batches less an
allowance, and never below 0. A sum that passes a threshold marks a lasting change.
"""

import numpy as np

from nnklcpp._runtime.types import Floats, Mask
from nnklcpp._tasks.drift.limits import CheckLimits, ShareCounts

# The best allowance is half of the shift that is sought, which is two spreads. Of that 1, this much
# is fixed, and the rest is two standard errors of the usual share, as 25 batches leave it.
_ALLOWANCE = 0.6
_LARGEST_STEP = 1.5  # so that neither one outage nor two in a row pass for a lasting change
# The threshold for one check, and its rise with the logarithm of their number. In simulations
# from 1 to 20 columns, they mark about 1 in 17 ordinary stretches of 20 batches.
_THRESHOLD = 2.6
_THRESHOLD_RISE = 0.65
_HEADROOM = 2.0  # above the threshold, so that a mark ends a few batches after the change does
_ALARMS_IN_A_ROW = 3


def steps_of(counts: ShareCounts, limits: CheckLimits, n_batches: int) -> Floats:
    """(2, checks): what a batch adds to the sums for a rise and for a fall.

    The usual shares are those of `n_batches`.
    """
    variance = limits.spread**2 + limits.noise(counts.totals)
    error_of_usual = limits.spread**2 / n_batches + 1 / limits.reference_size
    allowance = _ALLOWANCE + 2 * np.sqrt(error_of_usual / variance)
    standardised = counts.deviations(limits.usual) / np.sqrt(variance)
    return np.minimum(np.array([standardised, -standardised]) - allowance, _LARGEST_STEP)


def has_lasted(steps: Floats) -> Mask:
    """(batches, checks), from the `steps_of` each batch in order."""
    threshold = _THRESHOLD + _THRESHOLD_RISE * np.log(steps.shape[2])
    sums = np.zeros(steps.shape[1:])
    marks = np.empty((len(steps), steps.shape[2]), bool)
    for batch, step in enumerate(steps):
        sums = (sums + step).clip(0, threshold + _HEADROOM)
        marks[batch] = (sums > threshold).any(axis=0)
    return marks


def keep_alarming(alarms: Mask) -> Mask:
    """Which batches are at least the third alarm in a row."""
    in_window = np.convolve(alarms, np.ones(_ALARMS_IN_A_ROW, int))[: len(alarms)]
    return in_window == _ALARMS_IN_A_ROW
