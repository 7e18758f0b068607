"""Changes as the peaks of the sliding windows' scores."""

from dataclasses import replace

import numpy as np

from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.changes.defaults import GRAPH_K, default_step
from nnklcpp._tasks.changes.results import Detection
from nnklcpp._tasks.changes.scoring import score_positions
from nnklcpp._tasks.changes.segments import Segmenter
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.stretches import StretchTests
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
    places = positions[peaks]
    evidences = (scores[peaks] - floor) / scale

    # A peak is as broad as a window, and a trend raises peaks too. So the rows around each must
    # confirm and place it. That test also pays for having searched the whole series.
    tests = StretchTests(series, GRAPH_K, settings.threads, search_cost=1)
    segmenter = Segmenter(tests, series.window)
    is_chosen = evidences > needed if count is None else np.arange(len(peaks)) < count
    splits = segmenter.settle(sorted(set(places[is_chosen])), needed if count is None else -np.inf)
    points = np.array([split.position for split in splits], dtype=np.int64)

    # A change has no more evidence than the peak that it came from.
    is_unused = ~np.isin(places, points)
    for at, split in enumerate(splits):
        peak = np.where(is_chosen, np.abs(places - split.position), np.inf).argmin()
        splits[at] = replace(split, evidence=min(split.evidence, evidences[peak]))
        is_unused[peak] = False
    rejected = None
    if is_unused.any():
        peak = np.where(is_unused, evidences, -np.inf).argmax()
        rejected = segmenter.confirm_among(points.tolist(), places[peak])
        rejected = replace(rejected, evidence=min(rejected.evidence, evidences[peak]))

    # The change points get their own scores, also where the step has passed over them.
    room = series.positions
    added = np.setdiff1d(points[(points >= room.start) & (points < room.stop)], positions)
    added_scores = score_positions(series, added, symmetric, replace(settings, progress=False))
    slots = np.searchsorted(positions, added)
    positions = np.insert(positions, slots, added)
    scores = np.insert(scores, slots, added_scores)
    return Detection(positions, scores, float(floor + scale * needed), splits, rejected)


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
