"""Changes as the peaks of the sliding windows' scores."""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.changes.defaults import default_step
from nnklcpp._tasks.changes.results import Detection
from nnklcpp._tasks.changes.scoring import score_positions
from nnklcpp._tasks.changes.segments import Segmenter
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.splits import Split
from nnklcpp._tasks.changes.threshold import chance_tail

# In windows. A change raises the score for a window on each side, and noise is much narrower.
_SMOOTHING = 0.2
_SUMMIT = 0.2


def detect_by_windows(
    series: Series,
    settings: Settings,
    needed: float,
    count: int | None,
    step: int | None,
    symmetric: bool,
) -> Detection:
    """The peaks with evidence above `needed`, or the `count` most prominent."""
    step = min(step or default_step(series.window), len(series.positions))
    positions = np.array(series.positions[::step])
    scores = score_positions(series, positions, symmetric, settings)
    peaks = _find_peaks(scores, series.window / step)
    floor, scale = chance_tail(series, positions[peaks], symmetric, settings)
    places, evidences = positions[peaks], (scores[peaks] - floor) / scale

    # A peak is as broad as a window, and a trend raises peaks too. So the rows around each must
    # confirm and place it. That test also pays for having searched the whole series.
    segmenter = Segmenter(series, settings, cost=1)
    chosen = evidences > needed if count is None else np.arange(len(peaks)) < count
    splits = segmenter.settle(sorted(set(places[chosen])), needed if count is None else -np.inf)
    points = np.array([split.position for split in splits], dtype=np.int64)
    is_left = np.ones(len(peaks), dtype=bool)

    def with_peak(split: Split, peak: int) -> Split:
        is_left[peak] = False
        return replace(split, evidence=min(split.evidence, evidences[peak]))

    distances = (np.where(chosen, np.abs(places - point), np.inf) for point in points)
    splits = list(map(with_peak, splits, (int(each.argmin()) for each in distances)))
    spare = None
    if (is_left := is_left & ~np.isin(places, points)).any():
        peak = int(np.where(is_left, evidences, -np.inf).argmax())
        spare = with_peak(segmenter.confirm_among(points.tolist(), places[peak]), peak)

    room = series.positions
    added = np.setdiff1d(points[(points >= room.start) & (points < room.stop)], positions)
    extra = score_positions(series, added, symmetric, replace(settings, progress=False))
    at = np.searchsorted(positions, added)
    positions, scores = np.insert(positions, at, added), np.insert(scores, at, extra)
    return Detection(positions, scores, float(floor + scale * needed), splits, spare)


def _find_peaks(scores: Floats, window: float) -> Indices:
    """Where the scores peak, a window or more apart, the most prominent first.

    `window` is counted in entries of `scores`.
    """
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    if not scores.any():  # every channel is constant
        return np.empty(0, dtype=np.int64)
    smooth = gaussian_filter1d(scores, _SMOOTHING * window, mode="nearest")
    # The padding lets a score that rises to either end peak there.
    padded = np.pad(smooth, 1, constant_values=smooth.min() - 1e-9 * (1 + abs(smooth.min())))
    peaks, shape = find_peaks(padded, distance=max(window, 1), prominence=0)
    peaks = peaks[np.argsort(-shape["prominences"], kind="stable")] - 1
    # Smoothing shifts a lopsided peak, so the raw scores say where its summit is.
    reach = round(_SUMMIT * window)
    near = (peaks[:, None] + np.arange(-reach, reach + 1)).clip(0, len(scores) - 1)
    summits: Indices = near[np.arange(len(near)), scores[near].argmax(axis=1)]
    return summits
