"""The search for changes, with one window or with the better of two."""

from dataclasses import dataclass

import numpy as np

from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.changes.defaults import default_step
from nnklcpp._tasks.changes.peaks import find_candidates
from nnklcpp._tasks.changes.scoring import score_positions
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.threshold import chance_threshold

# A shorter window is there for strong changes that lie close together, and those need little.
_SHORT_WINDOW_SHARE_OF_ALPHA = 0.05

View = tuple[Series, Settings]


@dataclass(frozen=True, eq=False)
class Search:
    """`peaks` are indices into `positions` and `scores`, the most prominent first."""

    series: Series
    settings: Settings
    positions: Indices
    scores: Floats
    peaks: Indices
    threshold: float

    @property
    def significant(self) -> Indices:
        return self.peaks[self.scores[self.peaks] > self.threshold]


def best_search(
    views: list[View], step: int | None, n_changes: int | None, alpha: float, symmetric: bool
) -> Search:
    """Search with the first view's window, and prefer a second if it finds more changes."""
    if len(views) == 1:
        return _search(*views[0], step, alpha if n_changes is None else None, symmetric)
    share = _SHORT_WINDOW_SHARE_OF_ALPHA
    long = _search(*views[0], step, alpha * (1 - share), symmetric)
    if n_changes is not None and len(long.significant) >= n_changes:
        return long
    short = _search(*views[1], step, alpha * share, symmetric)
    lacks_peaks = n_changes is not None and len(long.peaks) < n_changes
    return short if lacks_peaks or len(short.significant) > len(long.significant) else long


def _search(
    series: Series, settings: Settings, step: int | None, alpha: float | None, symmetric: bool
) -> Search:
    """Without `alpha`, every peak counts."""
    step = min(step or default_step(series.window), len(series.positions))
    positions = np.array(series.positions[::step])
    scores = score_positions(series, positions, symmetric, settings)
    peaks = find_candidates(scores, series.window / step)
    threshold = -np.inf
    if alpha is not None:
        # Scores less than a window apart share rows, so they count as fewer tests.
        tests = 2 + len(scores) * min(1, step / series.window) ** 0.5
        threshold = chance_threshold(series, positions[peaks], tests, alpha, symmetric, settings)
    return Search(series, settings, positions, scores, peaks, threshold)
