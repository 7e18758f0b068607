"""How high the scores of a series get by chance.

Shuffling the whole series would mix its regimes, and large changes would then hide themselves.
Instead, a stretch as long as two windows is cut into pairs of adjacent blocks, and each pair gives
one block, at random, to either window. No pair spans a candidate change, so both windows get
the same share of every regime, and their score is that of no change.
"""

import numpy as np

from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices
from nnklcpp._tasks.changes.scoring import score_pairs
from nnklcpp._tasks.changes.series import Series

_RESAMPLES = 120  # enough for a median and a spread, which is all that is taken from them
_BLOCK = 0.4  # in windows: long, to keep the series' memory, yet a few to each window


def chance_tail(
    series: Series, candidates: Indices, symmetric: bool, settings: Settings
) -> tuple[float, float]:
    """Where the exponential tail of a score without a change begins, and its scale."""
    if not series.dim:
        return 0.0, 1.0
    rows = resample_windows(series, candidates, make_generator(settings.rng))
    null = score_pairs(series, _RESAMPLES, rows.__getitem__, symmetric, settings)
    # Smooth stretches, such as an interpolated gap, give huge scores that tell nothing of the rest.
    # So the lower quantiles give the spread: in a normal distribution they are 1 sd apart.
    low, centre = np.quantile(null, [0.16, 0.5])
    return float(centre), float(max(centre - low, 1e-9))


def resample_windows(series: Series, cuts: Indices, generator: np.random.Generator) -> Indices:
    """The row numbers of pairs of windows that differ only by chance: (resamples, 2, window)."""
    window = series.window
    block = max(1, round(_BLOCK * window))
    starts = generator.integers(len(series.rows) - 2 * window + 1, size=(_RESAMPLES, 1))
    # Slot i of the two windows takes two rows, so a pair of blocks over the slots from `first` up
    # to `end` covers the stretch from 2 * first up to 2 * end.
    slots = np.arange(window + 1)
    is_cut = np.zeros(len(series.values) + 2, dtype=bool)
    is_cut[cuts - series.embed // 2] = True
    is_edge = (slots + generator.integers(block, size=(_RESAMPLES, 1))) % block == 0
    is_edge |= is_cut[starts + 2 * slots] | is_cut[starts + 2 * slots + 1]
    first = np.maximum.accumulate(np.where(is_edge, slots, 0), axis=1)[:, :-1]
    end = np.minimum.accumulate(np.where(is_edge, slots, window)[:, :0:-1], axis=1)[:, ::-1]
    swapped = np.take_along_axis(generator.random(first.shape) < 0.5, first, axis=1)
    earlier = starts + slots[:-1] + first
    later = starts + slots[:-1] + end
    return np.stack([np.where(swapped, later, earlier), np.where(swapped, earlier, later)], axis=1)
