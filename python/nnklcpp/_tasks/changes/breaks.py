"""Two tests for a break in a mean, under autoregressive noise: in features of ranks, and in a line.

Both see a long stretch as the means of a few hundred blocks. That bounds their cost, averages short
cycles away, and lets one coefficient describe memory on the scale of the stretch.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from nnklcpp import _core
from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.changes.splits import TRIM, Split, log_mean_exp

_MAX_BLOCKS = 256
_MAX_PARTNERS = 4  # on each side of a channel, so up to 9 channels have all their pairs
_LEVEL_WEIGHT, _SPREAD_WEIGHT = 4, 2  # beside 1 for the other features: these change most often
# Noise about a line is taken to forget within this many steps, and this share of the series. With
# no limit, every trend would be a random walk.
_MAX_MEMORY_STEPS, _MAX_MEMORY_SHARE = 20, 1 / 5
_LINE_EDGE = 3
_SLOPE_COST = 2.0  # in nats, for the parameter that a line's break has more than a step
_VISIBLE_SHARE = 0.02
_CHANCE_MEMORY = 3 / _MAX_BLOCKS**0.5  # three standard errors above none
_CLEAR_JUMP = 3.5  # in upper quartiles of the steps: 4 standard deviations of normal ones
_SMOOTH, _MIN_SMOOTH_SHARE = 0.5, 1 / 16


def feature_split(values: Floats, lags: int, edge: int) -> Split:
    """A step in level, spread, shape, dynamics or correlation, at least `edge` rows from an end."""
    features, weights = _features(values.T, lags)
    rows = features.reshape(-1, len(values))
    means, block = _block_means(rows)
    ratios, gains, memories = _core.breaks(means, line=False)
    # A drift is no step.
    ratios = np.where(gains >= _line_gains(means)[:, None], ratios, ratios.clip(max=0))
    ratios = ratios.reshape(*features.shape[:2], -1)
    # The other features of a persistent channel are far from Gaussian autoregressions.
    memory = memories[np.arange(features.shape[1]), ratios[0].argmax(axis=1)]
    ratios[1:] *= 1 - memory[:, None] ** 4
    if values.shape[1] > 1:  # nor is the mean of slow channels and fast ones
        ratios[:, -1] *= 1 - memory.max()
    ratios += np.log(weights / weights.mean())[:, None, None]
    margin = max(-(-edge // block), int(TRIM * means.shape[1]))
    ratios = ratios.reshape(means.shape)[:, margin : 1 - margin]

    # The features that show the change place it to the row, near the best split of the blocks.
    evidences = log_mean_exp(ratios, axis=1)
    rough = block * (margin + int(log_mean_exp(ratios, axis=0).argmax()))
    reach = len(values) // 10
    places = np.arange(max(edge, rough - reach), min(len(values) - edge, rough + reach) + 1)
    showing = rows[evidences >= min(evidences.max(), max(evidences.max() / 3, 2))]
    unexplained = 1 - _step_gains(showing) / (len(values) * showing.var(axis=1)[:, None] + 1e-12)
    fits = -len(values) / 2 * np.log(unexplained[:, places - 1].clip(1e-9)).sum(axis=0)
    return Split.best_of(places, fits, float(log_mean_exp(evidences)))


def line_split(values: Floats, tamed: Floats, length: int) -> Split:
    """A jump or a bend in a line. `tamed` is the same rows of a despiked series of `length`."""
    means, block = _block_means(tamed.T)
    limit = (1 - 1 / min(_MAX_MEMORY_STEPS, _MAX_MEMORY_SHARE * length)) ** block
    ratios, gains, memories = _line_breaks(means, limit)
    # Smooth data depart from any line significantly. So the more persistent the noise, the more a
    # break must also show on the scale of the whole series, by Schwarz's criterion and as a share
    # of its variance.
    visible = max(2 * np.log(length), _VISIBLE_SHARE * length)
    is_visible = block * gains >= visible * memories ** (1 / block)
    is_visible |= memories < _CHANCE_MEMORY  # of which the root would make much
    # In a short stretch, every turn of a smooth cycle would pass.
    is_visible &= (memories < _SMOOTH) | (len(values) >= _MIN_SMOOTH_SHARE * length)
    ratios = np.where(is_visible, ratios, ratios.clip(max=0)) - _SLOPE_COST
    channel, evidence = log_mean_exp(ratios, axis=1).argmax(), float(log_mean_exp(ratios))
    memory = memories[channel, ratios[channel].argmax()]
    if evidence > 0 and memory < _SMOOTH:
        # In skewed noise, a chance cluster of large values is a break. Their ranks make less of it.
        evidence = min(evidence, _line_evidence_of_ranks(values.T[[channel]], limit))
    places = block * (_LINE_EDGE + np.arange(ratios.shape[1]))
    split = Split.best_of(places, ratios[channel], evidence)
    if evidence > 0 and block > 1:
        split = replace(split, position=_line_break_row(tamed.T[[channel]], split.position, block))
    return replace(split, wanders=bool(memory >= limit > _SMOOTH))


def nearby_jump(values: Floats, position: int) -> int:
    """The row of a clear jump near the position, if any: ranks and blocks blur where it is."""
    steps = np.abs(np.diff(values, axis=0))
    sizes = (steps / np.quantile(steps, 0.75, axis=0).clip(1e-300)).max(axis=1)
    reach = 3 + len(values) // _MAX_BLOCKS
    near = np.arange(max(position - reach, 1), min(position + reach + 1, len(values)))
    jump = int(near[sizes[near - 1].argmax()])
    return jump if sizes[jump - 1] > _CLEAR_JUMP else position


def despiked(values: Floats) -> Floats:
    """Channels with a variance of 1, once outliers are pulled in to a running median."""
    from scipy.ndimage import median_filter

    medians = median_filter(values, (7, 1), mode="mirror")
    fence = 1.5 * np.quantile(np.abs(np.diff(values, axis=0)), 0.75, axis=0)
    values = values.clip(medians - fence, medians + fence) - np.median(values, axis=0)
    values /= np.abs(values).max(axis=0).clip(1e-300)
    standardised: Floats = values / values.std(axis=0).clip(1e-300)
    return standardised


def trend_slopes(channels: Floats, tamed: Floats) -> Floats:
    """Each channel's slope, or 0 where a step fits its version without outliers better."""
    trends = _line_gains(tamed) > _step_gains(tamed).max(axis=1)
    return np.asarray(trends * _median_slopes(channels))


def _median_slopes(channels: Floats) -> Floats:
    first, second = (np.median(half, axis=1) for half in np.array_split(channels, 2, axis=1))
    return np.asarray((second - first) / (channels.shape[1] / 2))


def _line_breaks(means: Floats, max_memory: float) -> list[Floats]:
    """Log likelihood ratios, gains and memories of the breaks that leave room for a line."""
    found = _core.breaks(means, line=True, max_memory=max_memory)
    return [each[:, _LINE_EDGE : 1 - _LINE_EDGE] for each in found]


def _line_evidence_of_ranks(channel: Floats, max_memory: float) -> float:
    means, _ = _block_means(_detrended_scores(channel, _median_slopes(channel)))
    return float(log_mean_exp(_line_breaks(means, max_memory)[0] - _SLOPE_COST))


def _line_break_row(channel: Floats, rough: int, reach: int) -> int:
    """The row within `reach` of `rough` at which two lines fit best, by least squares."""
    gains = _core.breaks(channel, line=True, max_memory=0)[1][0]
    return rough - reach + int(gains[rough - reach : rough + reach + 1].argmax())


def _features(channels: Floats, lags: int) -> tuple[Floats, Floats]:
    """Series whose means describe each channel, (features, channels, rows), and their weights."""
    count, length = channels.shape
    level = scores = _normal_scores(channels)
    # A trend would pass for a change in every other feature.
    if (slopes := trend_slopes(channels, level)).any():
        scores = _detrended_scores(channels, slopes)
    features = [level, np.abs(scores), np.cos(4 * np.pi * ndtr(scores))]
    weights: list[float] = [_LEVEL_WEIGHT, _SPREAD_WEIGHT, 1]
    for lag in 2 ** np.arange(min(lags, length // 4).bit_length()):
        steps = np.sqrt(np.abs(scores[:, lag:] - scores[:, :-lag]))
        features.append(
            np.hstack([steps[:, : lag - lag // 2], steps, steps[:, ::-1][:, : lag // 2]])
        )
        weights.append(1 / lag)
    for offset in range(1, 1 + min(count // 2, _MAX_PARTNERS)):
        partners = np.roll(scores, offset, axis=0)
        features.append(np.sqrt(np.abs(scores - partners)) - np.sqrt(np.abs(scores + partners)))
        weights.append(1)
    stacked = np.array(features)
    if count > 1:  # for a small change that many channels share
        stacked = np.hstack([stacked, stacked.mean(axis=1, keepdims=True)])
    return stacked, np.array(weights)


def _detrended_scores(channels: Floats, slopes: Floats) -> Floats:
    return _normal_scores(channels - slopes[:, None] * np.arange(channels.shape[1]))


def _normal_scores(channels: Floats) -> Floats:
    scores = np.empty(channels.shape)
    quantiles = ndtri((np.arange(channels.shape[1]) + 0.5) / channels.shape[1])
    np.put_along_axis(scores, channels.argsort(axis=1), quantiles, axis=1)
    return scores


def _block_means(rows: Floats) -> tuple[Floats, int]:
    block = -(-rows.shape[1] // _MAX_BLOCKS)
    count = rows.shape[1] // block
    return rows[:, : count * block].reshape(len(rows), count, block).mean(axis=2), block


def _step_gains(rows: Floats) -> Floats:
    """What a step before each entry but the first takes off a row's sum of squares."""
    length = rows.shape[1]
    sums = np.cumsum(rows - rows.mean(axis=1, keepdims=True), axis=1)[:, :-1]
    before = np.arange(1, length)
    return np.asarray(sums**2 * length / (before * (length - before)))


def _line_gains(rows: Floats) -> Floats:
    """The same for a slope."""
    times = np.arange(rows.shape[1]) - (rows.shape[1] - 1) / 2
    return np.asarray((rows * times).sum(axis=1) ** 2 / np.square(times).sum())
