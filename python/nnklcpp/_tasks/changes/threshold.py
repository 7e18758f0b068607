"""How high the scores of a series get by chance.

Shuffling the whole series would mix its regimes, and large changes would then hide themselves.
Instead, a stretch as long as two windows is cut into pairs of adjacent blocks, and each pair is
dealt at random, one block to either window. No pair spans a candidate change, so both windows get
the same share of every regime, and their score is that of no change.
"""

import numpy as np

from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.changes.scoring import score_pairs
from nnklcpp._tasks.changes.series import Series

_DEALS = 120
_BLOCK = 0.4  # in windows
# The scale of the scores' exponential tail, in units of their spread, grows with the series'
# persistence and with the share of the series that a window takes, as the spread is then less sure.
# These were set by simulation of stationary series; `bench.changes` checks them on other draws.
_TAIL, _TAIL_PER_PERSISTENCE, _TAIL_PER_SHARE = 0.72, 3.5, 0.8


def chance_threshold(
    series: Series,
    candidates: Indices,
    tests: float,
    alpha: float,
    symmetric: bool,
    settings: Settings,
) -> float:
    """The score that one of `tests` independent scores exceeds with a chance of about `alpha`."""
    if not series.dim:
        return 0.0
    rows = deal_windows(series, candidates, make_generator(settings.rng))
    null = score_pairs(series, _DEALS, rows.__getitem__, symmetric, settings)
    # The scores are skewed, so only the upper half tells of the tail.
    centre = np.median(null)
    spread = np.sqrt(2 * np.mean(np.maximum(null - centre, 0) ** 2))
    tail = _TAIL + _TAIL_PER_SHARE * series.window / len(series.values)
    # Adjacent blocks of a persistent series are more alike than whole windows.
    tail += _TAIL_PER_PERSISTENCE * persistence(series, candidates)
    return float(centre + tail * spread * (np.log(tests) - np.log(alpha)))


def deal_windows(series: Series, cuts: Indices, generator: np.random.Generator) -> Indices:
    """The row numbers of pairs of windows that differ only by chance: (deals, 2, window)."""
    window, block = series.window, max(1, round(_BLOCK * series.window))
    starts = generator.integers(len(series.rows) - 2 * window + 1, size=(_DEALS, 1))
    # Slot i of the two windows takes two rows, so a pair of blocks over the slots from `first` up
    # to `end` covers the stretch from 2 * first up to 2 * end.
    slots = np.arange(window + 1)
    is_cut = np.zeros(len(series.values) + 2, dtype=bool)
    is_cut[cuts - series.embed // 2] = True
    is_edge = (slots + generator.integers(block, size=(_DEALS, 1))) % block == 0
    is_edge |= is_cut[starts + 2 * slots] | is_cut[starts + 2 * slots + 1]
    first = np.maximum.accumulate(np.where(is_edge, slots, 0), axis=1)[:, :-1]
    end = np.minimum.accumulate(np.where(is_edge, slots, window)[:, :0:-1], axis=1)[:, ::-1]
    swapped = np.take_along_axis(generator.random(first.shape) < 0.5, first, axis=1)
    earlier, later = starts + slots[:-1] + first, starts + slots[:-1] + end
    return np.stack([np.where(swapped, later, earlier), np.where(swapped, earlier, later)], axis=1)


def persistence(series: Series, cuts: Indices) -> float:
    """How far a level or a spread drifts from block to block, beside the variation within one.

    It is 0 for independent observations, and near its limit of 1 for a random walk.
    """
    from scipy.stats import rankdata

    # A cycle can mimic drift at one block length, but cancels at another.
    blocks = np.maximum(2, np.round(series.window * np.array([0.22, 0.35, 0.5]))).astype(int)
    drifts = []
    # The values as given, since the noise that spreads ties would hide some of the drift.
    for channel in series.table.rows.T:
        if channel.min() == channel.max():
            continue
        # Mean ranks, so that no outlier decides.
        level = (rankdata(channel) - 1) / len(channel) - 0.5
        drifts.append(
            [[_drift(feature, cuts, b) for b in blocks] for feature in (level, abs(level))]
        )
    excess = (np.mean(drifts, axis=0) - 1 / blocks) * np.sqrt(3 * blocks / series.window)
    return float(excess.min(axis=1).max().clip(0, 1))


def _drift(values: Floats, cuts: Indices, block: int) -> float:
    """The variance between adjacent blocks that no cut parts, over the variance within them."""
    sums = np.cumsum(np.pad([values, values**2], [(0, 0), (1, 0)]), axis=1)
    means, squares = (sums[:, block:] - sums[:, :-block]) / block
    variances = (squares - means**2) * block / (block - 1)
    starts, cuts = np.arange(len(means) - block), np.sort(cuts)
    whole = np.searchsorted(cuts, starts, side="right") == np.searchsorted(cuts, starts + 2 * block)
    between = np.square(means[block:] - means[:-block])[whole].sum()
    within = (variances[block:] + variances[:-block])[whole].sum()
    return float(between / within) if within > 0 else 0.0
