"""Steps and lines fitted to the channels of a stretch: arrays of shape (channels, rows).

The noise about them is a first-order autoregression, whose coefficient is called its memory; see
cpp/loops/breaks.hpp. A long stretch is fitted as the means of a few hundred blocks. That bounds the
cost, averages short cycles away, and lets one coefficient describe memory on the stretch's scale.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tasks.changes.splits import log_mean_exp

MAX_BLOCKS = 256
_MEDIAN_ROWS = 7  # of the running median, so up to 3 rows in a row are outliers
_FENCE = 1.5  # in upper quartiles of the steps: 2.4 standard deviations of normal noise
_ROUNDING = 1e-10  # as a share of a line's rise
_LEAST_TREND = 2.5  # in standard errors: taking off a chance slope would reorder close values


class Breaks(NamedTuple):
    """For each channel and each place, of a break just before it."""

    log_ratios: Floats  # the log likelihood ratio of the break to none
    gains: Floats  # what the break takes off the plain sum of squares
    memories: Floats  # of the noise, fitted with the break


def fit_breaks(channels: Floats, times: Floats, *, line: bool, max_memory: float = 1.0) -> Breaks:
    """Steps in a constant mean; or with `line`, jumps and bends in a straight one."""
    # The core expects intervals of about 1.
    times = (times - times[0]) * ((len(times) - 1) / (times[-1] - times[0]))
    return Breaks(*_core.breaks(channels, times, line=line, max_memory=max_memory))


def block_length(n_rows: int) -> int:
    return -(-n_rows // MAX_BLOCKS)


def block_means(values: Floats) -> Floats:
    """Along the last axis. Rows that do not fill a last block are left out."""
    block = block_length(values.shape[-1])
    if block == 1:
        return values
    count = values.shape[-1] // block
    means: Floats = values[..., : count * block].reshape(*values.shape[:-1], count, block).mean(-1)
    return means


def step_gains(channels: Floats) -> Floats:
    """What a step before each row but the first takes off a channel's sum of squares."""
    n_rows = channels.shape[1]
    sums = np.cumsum(channels - channels.mean(axis=1, keepdims=True), axis=1)[:, :-1]
    before = np.arange(1, n_rows)
    return np.asarray(sums**2 * n_rows / (before * (n_rows - before)))


def line_gains(channels: Floats, times: Floats) -> Floats:
    """What a slope takes off each channel's sum of squares."""
    centred = times - times.mean()
    return np.asarray((channels * centred).sum(axis=1) ** 2 / np.square(centred).sum())


def trend_slopes(channels: Floats, despiked: Floats, times: Floats) -> Floats:
    """Each channel's slope, or 0 where its version without outliers is rather flat, or a step.

    The best of all steps often fits a faint trend better than the line does. So the line is
    compared with the mean likelihood of a step at a random moment.
    """
    steps = step_gains(despiked)
    noise = (despiked.var(axis=1) - steps.max(axis=1) / len(times)).clip(1e-12)
    lines = line_gains(despiked, times)
    log_ratios = (steps - lines[:, None]) / (2 * noise[:, None])
    intervals = np.diff(times)
    # Without the longest in the unit, a step wins where one long gap makes the two fit alike.
    usual_interval = (intervals.sum() - intervals.max()) / (len(intervals) - 1)
    is_trend = log_mean_exp(log_ratios + np.log(intervals / usual_interval), axis=1) < 0
    is_trend &= lines > _LEAST_TREND**2 * noise
    return is_trend * median_slopes(channels, times) if is_trend.any() else np.zeros(len(channels))


def median_slopes(channels: Floats, times: Floats) -> Floats:
    """The slope between the medians of the two halves, which outliers do not move."""
    halves = np.array_split(np.vstack([channels, times]), 2, axis=1)
    rises = np.median(halves[1], axis=1) - np.median(halves[0], axis=1)
    return np.asarray(rises[:-1] / rises[-1])


def detrended(channels: Floats, slopes: Floats, times: Floats) -> Floats:
    """What an exact line leaves is rounding noise, in which ranks would find patterns. It is 0."""
    rest = channels - channels[:, :1] - np.outer(slopes, times - times[0])
    rounding = _ROUNDING * np.abs(slopes[:, None]) * (times[-1] - times[0])
    return np.where(np.abs(rest) > rounding, rest, 0)


def channel_scores(channels: Floats) -> Floats:
    """Each channel's normal scores."""
    return np.array([normal_scores(channel) for channel in channels])


def typical_steps(channels: Floats) -> Floats:
    """The upper quartile of each channel's steps from row to row, as a column."""
    return np.quantile(np.abs(np.diff(channels)), 0.75, axis=1, keepdims=True)


def within_unit_range(channels: Floats) -> Floats:
    """Centred and scaled, so that squares neither overflow nor lose their digits."""
    centred = channels / 2 - np.quantile(channels, 0.5, axis=1, keepdims=True, method="lower") / 2
    return np.asarray(centred / np.abs(centred).max(axis=1, keepdims=True).clip(1e-300))


def despike(channels: Floats) -> Floats:
    """Channels with a variance of 1, once outliers are pulled in to a running median."""
    from scipy.ndimage import median_filter

    medians = median_filter(channels, (1, _MEDIAN_ROWS), mode="mirror")
    fence = _FENCE * typical_steps(channels)
    clipped = within_unit_range(channels.clip(medians - fence, medians + fence))
    return np.asarray(clipped / clipped.std(axis=1, keepdims=True).clip(1e-300))
