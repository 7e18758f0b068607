"""The ways of seeing one series. A change must show in all of them.

A trend may go on through a gap in the times, or pause there; neither is a change. Spreading tied
values makes them safe for tests that expect continuous noise, but hides how long they last.
"""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.changes import fits
from nnklcpp._tasks.changes.events import find_onsets
from nnklcpp._tasks.changes.jumps import find_jumps
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.splits import Stretch

_CLEARLY_SMOOTHER = 1.1  # a ratio of typical steps, well beyond what a slope's error can cause
_COARSE_SHARE = 0.5  # of the rows: a channel that repeats its last value so often is coarse


def views_of(series: Series) -> list[Stretch]:
    """The whole series in one or more views. The first has no ties."""
    channels = np.ascontiguousarray(series.values.T)
    despiked = fits.despike(channels)
    recorded = fits.within_unit_range(series.table.rows.T)
    parts = channels, despiked, recorded, find_jumps(recorded), find_onsets(series.table)
    views = [Stretch(*parts, times) for times in _axes(channels, series.clock)]

    is_coarse = (np.diff(recorded) == 0).mean(axis=1, keepdims=True) >= _COARSE_SHARE
    if is_coarse.any():
        # Despiking would erase the short runs, beside which the long ones are nothing special.
        scores = fits.channel_scores(recorded)
        scores /= scores.std(axis=1, keepdims=True).clip(1e-300)
        values = np.where(is_coarse, scores, channels)
        despiked = np.where(is_coarse, scores, despiked)
        views.append(replace(views[0], values=values, despiked=despiked))
    return views


def _axes(channels: Floats, clock: Floats | None) -> list[Floats]:
    """The row numbers and the times, or only the one along which a trend clearly runs."""
    rows = np.arange(channels.shape[1], dtype=float)
    if clock is None:
        return [rows]
    by_row, by_time = (
        fits.typical_steps(fits.detrended(channels, fits.median_slopes(channels, times), times))
        for times in (rows, clock)
    )
    follows_rows = (by_time > _CLEARLY_SMOOTHER * by_row).any()
    follows_time = (by_row > _CLEARLY_SMOOTHER * by_time).any()
    if follows_rows == follows_time:
        return [rows, clock]
    return [rows if follows_rows else clock]
