"""Where exactly a change lies.

A peak of the score is as broad as a window, and noise moves its summit. But a rough split is enough
to learn both regimes, and so each observation's log likelihood ratio between them. The most likely
split is where the running sum of those ratios is lowest.
"""

from dataclasses import replace

import numpy as np

from nnklcpp._models.parametric.gaussian import fit_gaussians, has_few_rows
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tasks.changes.series import Series

_ROUNDS = 2
_MAX_VOTERS = 30
_MAX_GAUSSIAN_RATIO = 4.0  # so that no outlier decides
_FENCE = 2.0  # in ranges of the middle 90% of the values
_MOVING_COST = 10.0  # in nats a window: the peak is evidence too


def locate_changes(series: Series, peaks: Indices, threads: int) -> Indices:
    """The first row after each change, ascending."""
    peaks, half = np.unique(peaks), series.window // 2
    # The scores stop short of the ends, so a change out there peaks at their edge.
    lows = np.where(peaks - half < series.positions[0], 2, peaks - half)
    highs = np.where(peaks + half > series.positions[-1], len(series.values) - 2, peaks + half)
    middles = (peaks[:-1] + peaks[1:]) // 2
    lows[1:], highs[:-1] = np.maximum(lows[1:], middles + 1), np.minimum(highs[:-1], middles)
    bounds = zip(peaks.tolist(), lows.tolist(), highs.tolist(), strict=True)
    return np.array([_locate(series, *each, threads) for each in bounds], dtype=np.int64)


def _locate(series: Series, peak: int, low: int, high: int, threads: int) -> int:
    reach = series.window + series.embed
    start = min(peak - reach, low - 1)
    stretch = replace(series, values=series.values[start : max(peak + reach, high + 1)])
    values, steps = stretch.values, np.arange(len(stretch.values))
    k = min(round(len(values) ** 0.5), _MAX_VOTERS)
    voters = nearest(values, values, k, leave_out=steps, threads=threads)[1]
    splits, split = np.arange(low, high + 1) - start, peak - start
    moving = _MOVING_COST * np.abs(splits - split) / series.window
    for _ in range(_ROUNDS):
        # Votes see any shape of the distribution. Gaussians see scale, correlation and dynamics.
        ratios = _voted_ratios(voters, steps >= split)
        ratios[series.embed - 1 :] += _autoregressive_ratios(stretch, steps >= split)
        split = int(splits[np.argmin(np.cumsum(ratios)[splits - 1] + moving)])
    return start + split


def _voted_ratios(voters: Indices, is_after: Mask) -> Floats:
    after, share = is_after[voters].sum(axis=1), is_after.mean()
    before = voters.shape[1] - after
    ratios: Floats = np.log((after / share + 1) / (before / (1 - share) + 1))
    return ratios


def _autoregressive_ratios(stretch: Series, is_after: Mask) -> Floats:
    """For the last observation of each row, given the others."""
    rows, is_after = stretch.rows, is_after[stretch.embed - 1 :]
    if has_few_rows(stretch.window, stretch.dim):
        return np.zeros(len(rows))
    # One outlier would spoil a Gaussian for all rows.
    low, high = np.quantile(rows, [0.05, 0.95], axis=0, method="nearest")
    is_usual = (np.abs(rows - (low + high) / 2) <= _FENCE * (high - low)).all(axis=1)
    sides = [rows[is_usual & ~is_after], rows[is_usual & is_after]]
    if min(map(len, sides)) < 2:
        return np.zeros(len(rows))

    def ratios(width: int) -> Floats:
        before, after = (fit_gaussians(side[:, :width]) for side in sides)
        return after.log_density(rows[:, :width]) - before.log_density(rows[:, :width])

    earlier = stretch.dim - stretch.values.shape[1]
    given_earlier = ratios(stretch.dim) - (ratios(earlier) if earlier else 0)
    return given_earlier.clip(-_MAX_GAUSSIAN_RATIO, _MAX_GAUSSIAN_RATIO)
