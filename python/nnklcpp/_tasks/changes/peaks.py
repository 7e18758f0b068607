"""Candidate changes: the peaks of a score."""

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

# In windows. A change raises the score for a window on each side, and noise is much narrower.
_SMOOTHING = 0.2
_SUMMIT = 0.2


def find_candidates(scores: Floats, window: float) -> Indices:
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
