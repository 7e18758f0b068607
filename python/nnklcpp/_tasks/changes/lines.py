"""A test for a jump or a bend in a trend: two straight lines against one."""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.changes import fits
from nnklcpp._tasks.changes.splits import Split, Stretch, log_mean_exp

# Noise about a line is taken to forget within this many steps, and this share of the series. With
# no limit, every trend would be a random walk.
_MAX_MEMORY_STEPS = 20
_MAX_MEMORY_SHARE = 1 / 5
_EDGE = 3  # blocks on each side: two would always fit a line
_SLOPE_COST = 2.0  # in nats, for the parameter that a line's break has more than a step
_CHANCE_MEMORY = 3 / fits.MAX_BLOCKS**0.5  # three standard errors above none
# Noise with this much memory is smooth. Its breaks count only if they explain this share of the
# series' variance, and in stretches of this share of its length.
_SMOOTH_MEMORY = 0.5
_VISIBLE_SHARE = 0.02
_MIN_SMOOTH_SHARE = 1 / 16
# So does one that explains this share of what a line leaves. On a parabola, it would explain 15/16.
_CLEAN_SHARE = 0.98


def line_split(stretch: Stretch, series_length: int) -> Split:
    """The best break in any channel."""
    block = fits.block_length(len(stretch))
    max_memory = (1 - 1 / min(_MAX_MEMORY_STEPS, _MAX_MEMORY_SHARE * series_length)) ** block
    breaks = _fit_lines(stretch.despiked, stretch.times, max_memory)

    # Smooth data depart from any line significantly. So the more persistent the noise, the more a
    # break must also show on the scale of the whole series, by Schwarz's criterion and as a share
    # of its variance.
    visible_gain = max(2 * np.log(series_length), _VISIBLE_SHARE * series_length)
    row_memories = breaks.memories ** (1 / block)
    is_visible = block * breaks.gains >= visible_gain * row_memories
    is_visible |= breaks.gains >= _CLEAN_SHARE * _residual_squares(stretch)[:, None]
    is_visible |= breaks.memories < _CHANCE_MEMORY  # The root above would inflate such a one.
    if len(stretch) < _MIN_SMOOTH_SHARE * series_length:  # Every turn of a cycle would pass.
        is_visible &= breaks.memories < _SMOOTH_MEMORY
    log_ratios = np.where(is_visible, breaks.log_ratios, breaks.log_ratios.clip(max=0))
    log_ratios -= _SLOPE_COST

    evidence = float(log_mean_exp(log_ratios))
    channel = log_mean_exp(log_ratios, axis=1).argmax()
    memory = breaks.memories[channel, log_ratios[channel].argmax()]
    if evidence > 0 and memory < _SMOOTH_MEMORY:
        # In skewed noise, a chance cluster of large values is a break. Their ranks make less of it.
        of_ranks = _evidence_of_ranks(stretch.values[[channel]], stretch.times, max_memory)
        evidence = min(evidence, of_ranks)
    places = block * (_EDGE + np.arange(log_ratios.shape[1]))
    split = Split.best_of(places, log_ratios[channel], evidence)
    position = split.position
    if evidence > 0 and block > 1:
        position = _best_row(stretch.despiked[[channel]], stretch.times, position, block)
    return replace(split, position=position, wanders=bool(memory >= max_memory > _SMOOTH_MEMORY))


def _fit_lines(channels: Floats, times: Floats, max_memory: float) -> fits.Breaks:
    """The breaks between blocks that leave room for a line on each side."""
    breaks = fits.fit_breaks(
        fits.block_means(channels), fits.block_means(times), line=True, max_memory=max_memory
    )
    return fits.Breaks(*(field[:, _EDGE : 1 - _EDGE] for field in breaks))


def _residual_squares(stretch: Stretch) -> Floats:
    """What one line leaves of the sum of squares of each channel's blocks."""
    means = fits.block_means(stretch.despiked)
    gains = fits.line_gains(means, fits.block_means(stretch.times))
    return np.asarray(means.shape[1] * means.var(axis=1) - gains)


def _evidence_of_ranks(channel: Floats, times: Floats, max_memory: float) -> float:
    scores = fits.channel_scores(fits.detrended(channel, fits.median_slopes(channel, times), times))
    return float(log_mean_exp(_fit_lines(scores, times, max_memory).log_ratios - _SLOPE_COST))


def _best_row(channel: Floats, times: Floats, rough: int, reach: int) -> int:
    """The row within `reach` of `rough` at which two lines fit best, by least squares."""
    [gains] = fits.fit_breaks(channel, times, line=True, max_memory=0).gains
    return rough - reach + int(gains[rough - reach : rough + reach + 1].argmax())
