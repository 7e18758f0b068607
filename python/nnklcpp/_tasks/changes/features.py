"""A test for a change of level, spread, shape, dynamics or correlation.

Each of these is the mean of some feature of the channels' normal scores, so the test looks for a
step in the mean of any feature. Outliers and sentinel values are only ranks to it.
"""

import numpy as np
from scipy.special import ndtr

from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.changes import fits
from nnklcpp._tasks.changes.splits import TRIM, Split, Stretch, log_mean_exp

_MAX_PARTNERS = 4  # on each side of a channel, so up to 9 channels have all their pairs
# Prior weights, beside 1 for the other features: level and spread change most often.
_LEVEL_WEIGHT = 4
_SPREAD_WEIGHT = 2


def feature_split(stretch: Stretch, lags: int, edge: int) -> Split:
    """The best step, at least `edge` rows from an end. Dynamics are seen up to `lags` rows."""
    n_rows = len(stretch)
    features, weights = _features(stretch.values, stretch.times, lags)
    log_ratios = _step_log_ratios(fits.block_means(features), fits.block_means(stretch.times))
    log_ratios += np.log(weights / weights.mean())[:, None, None]

    block = fits.block_length(n_rows)
    n_blocks = log_ratios.shape[2]
    margin = max(-(-edge // block), int(TRIM * n_blocks))
    log_ratios = log_ratios.reshape(-1, n_blocks)[:, margin : 1 - margin]
    evidences = log_mean_exp(log_ratios, axis=1)

    # The features that show the change place it to the row, near the best split of the blocks.
    rough = block * (margin + int(log_mean_exp(log_ratios, axis=0).argmax()))
    reach = n_rows // 10
    places = np.arange(max(edge, rough - reach), min(n_rows - edge, rough + reach) + 1)
    strongest = evidences.max()
    showing = features.reshape(-1, n_rows)[evidences >= min(strongest, max(strongest / 3, 2))]
    unexplained = 1 - fits.step_gains(showing) / (n_rows * showing.var(axis=1)[:, None] + 1e-12)
    log_likelihoods = -n_rows / 2 * np.log(unexplained[:, places - 1].clip(1e-9)).sum(axis=0)
    return Split.best_of(places, log_likelihoods, float(log_mean_exp(evidences)))


def _step_log_ratios(features: Floats, times: Floats) -> Floats:
    """Of a step at each place in each feature, in the shape (features, channels, places)."""
    flat = features.reshape(-1, len(times))
    breaks = fits.fit_breaks(flat, times, line=False)
    beats_drift = breaks.gains >= fits.line_gains(flat, times)[:, None]
    log_ratios = np.where(beats_drift, breaks.log_ratios, breaks.log_ratios.clip(max=0))
    log_ratios = log_ratios.reshape(features.shape)

    # The model is far off for a persistent channel's features other than its level, and for the
    # mean of slow channels and fast ones. So their ratios are discounted.
    n_channels = features.shape[1]
    level_memories = breaks.memories[np.arange(n_channels), log_ratios[0].argmax(axis=1)]
    log_ratios[1:] *= 1 - level_memories[:, None] ** 4
    if n_channels > 1:
        log_ratios[:, -1] *= 1 - level_memories.max()
    return log_ratios


def _features(channels: Floats, times: Floats, lags: int) -> tuple[Floats, Floats]:
    """The features in the shape (features, channels, rows), and their weights.

    The level comes first. Several channels get their mean as a last channel.
    """
    n_channels, n_rows = channels.shape
    level = scores = fits.channel_scores(channels)
    slopes = fits.trend_slopes(channels, level, times)
    if slopes.any():  # A trend would pass for a change in every other feature.
        scores = fits.channel_scores(fits.detrended(channels, slopes, times))
    spread = np.abs(scores)
    shape = np.cos(4 * np.pi * ndtr(scores))
    features = [level, spread, shape]
    weights: list[float] = [_LEVEL_WEIGHT, _SPREAD_WEIGHT, 1]
    for lag in 2 ** np.arange(min(lags, n_rows // 4).bit_length()):
        # The root makes these nearly normal. They are centred on their rows by repeating the ends.
        steps = np.sqrt(np.abs(scores[:, lag:] - scores[:, :-lag]))
        head = steps[:, : lag - lag // 2]
        tail = steps[:, ::-1][:, : lag // 2]
        features.append(np.hstack([head, steps, tail]))
        weights.append(1 / lag)
    for offset in range(1, 1 + min(n_channels // 2, _MAX_PARTNERS)):
        partners = np.roll(scores, offset, axis=0)
        features.append(np.sqrt(np.abs(scores - partners)) - np.sqrt(np.abs(scores + partners)))
        weights.append(1)
    stacked = np.array(features)
    if n_channels > 1:  # for a small change that many channels share
        stacked = np.hstack([stacked, stacked.mean(axis=1, keepdims=True)])
    return stacked, np.array(weights)
