"""Jumps that dwarf the noise, which a few rows on each side are enough to show.

Ranks cannot say how large a jump is, so in a dozen rows they never give much evidence. The values
can, but skewed noise would mislead them. So they are asked only where every row on one side lies
above every row on the other.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tasks.changes import fits
from nnklcpp._tasks.changes.splits import Split, Stretch, log_mean_exp

JUMP_EDGE = 4  # rows on each side: fewer are outliers to `fits.despike`
# The gap between the levels must be this many median steps, times the root of the log of the
# series' size, as the gaps of chance grow: 1.4 standard deviations of normal noise in 20 rows.
_LEAST_GAP = 0.87
_MAX_JUMPS = 20  # in a channel: more are its pattern, as in a square wave or a heartbeat
_CLEAR_JUMP = 3.5  # in upper quartiles of the steps: 4 standard deviations of normal ones


def find_jumps(recorded: Floats) -> Mask:
    """The rows at which each channel moves, by more than its noise does, to a level that lasts."""
    from scipy.ndimage import maximum_filter1d

    if recorded.shape[1] < 2 * JUMP_EDGE:
        return np.zeros(recorded.shape, dtype=bool)
    pieces = sliding_window_view(recorded, JUMP_EDGE, axis=1)
    lows = pieces.min(axis=2)
    highs = pieces.max(axis=2)
    rises = lows[:, JUMP_EDGE:] - highs[:, :-JUMP_EDGE]
    falls = lows[:, :-JUMP_EDGE] - highs[:, JUMP_EDGE:]
    gaps = np.pad(np.maximum(rises, falls), [(0, 0), (JUMP_EDGE, JUMP_EDGE - 1)])
    is_jump = gaps == maximum_filter1d(gaps, 2 * JUMP_EDGE - 1)
    least_gap = _LEAST_GAP * np.sqrt(np.log(recorded.size))
    for channel, steps in enumerate(np.abs(np.diff(recorded, prepend=recorded[:, :1]))):
        # Steps of zero do not count, so a flag or a rounded value that flickers has no jumps.
        noise = steps[(steps > 0) & (gaps[channel] <= 0)]
        is_jump[channel] &= gaps[channel] > least_gap * (np.median(noise) if len(noise) else 0)
    return np.asarray(is_jump & (is_jump.sum(axis=1, keepdims=True) <= _MAX_JUMPS))


def jump_split(stretch: Stretch) -> Split | None:
    """The best jump that separates a channel's values; None if there is none."""
    places = np.arange(JUMP_EDGE, len(stretch) - JUMP_EDGE + 1)
    is_step = stretch.is_jump[:, places]
    if is_step.any():
        is_step &= _rises(stretch.recorded, places) | _rises(-stretch.recorded, places)
    if not is_step.any():
        return None
    breaks = fits.fit_breaks(stretch.recorded, stretch.times, line=False)
    is_step &= breaks.gains[:, places] >= fits.line_gains(stretch.recorded, stretch.times)[:, None]
    log_ratios = np.where(is_step, breaks.log_ratios[:, places], 0)
    return Split.best_of(places, log_ratios.max(axis=0), float(log_mean_exp(log_ratios)))


def _rises(channels: Floats, places: Indices) -> Mask:
    highest_before = np.maximum.accumulate(channels, axis=1)
    lowest_after = np.minimum.accumulate(channels[:, ::-1], axis=1)[:, ::-1]
    return highest_before[:, places - 1] < lowest_after[:, places]


def nearby_jump(despiked: Floats, position: int) -> int:
    """The row of a clear jump near the position, if any: ranks and blocks blur where it is."""
    n_rows = despiked.shape[1]
    reach = 3 + n_rows // fits.MAX_BLOCKS
    near = np.arange(max(position - reach, 1), min(position + reach + 1, n_rows))
    steps = np.abs(despiked[:, near] - despiked[:, near - 1])
    sizes = (steps / fits.typical_steps(despiked).clip(1e-300)).max(axis=0)
    return int(near[sizes.argmax()]) if sizes.max() > _CLEAR_JUMP else position
