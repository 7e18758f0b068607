"""What is chosen for a series when the user does not."""

from dataclasses import replace

import numpy as np

from nnklcpp._estimators.methods import METHODS
from nnklcpp._models.parametric.gaussian import has_few_rows
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats

METRIC_METHOD = "nng"
PLAIN_METHOD = "nn"
GRAPH_K = 3
_WINDOWS_K = 8  # more neighbours than the paper's one give steadier scores
# A metric's cost grows with the cube of the columns, and a window pins its models down ever less.
_MAX_AUTO_METRIC_COLUMNS = 20
_MIN_WINDOW = 10
_MAX_WINDOW = 1000
# The values in an embedded row, and the rows of a window that each of them needs.
_MAX_COLUMNS = 10
_MAX_COLUMNS_WITHOUT_DYNAMICS = 3
_ROWS_PER_COLUMN = 8
_STEPS_PER_WINDOW = 8


def default_window(length: int) -> int:
    """Longer series afford both finer comparisons and more changes, so each gets the root."""
    return max(min(round(3 * length**0.5), length // 6, _MAX_WINDOW), _MIN_WINDOW)


def default_embed(values: Floats, window: int) -> int:
    """Enough observations to show the dynamics, in no more columns than a window can fill.

    Where there are no dynamics, more columns only blur the shape of the distribution.
    """
    channels = max(values.shape[1], 1)
    columns = min(_MAX_COLUMNS, max(2, window // _ROWS_PER_COLUMN))
    few = -(-min(columns, _MAX_COLUMNS_WITHOUT_DYNAMICS) // channels)
    many = -(-columns // channels)
    return many if many > few and has_dynamics(values, window, columns) else few


def has_dynamics(values: Floats, window: int, lags: int = _MAX_COLUMNS) -> bool:
    """Whether, within windows, the gap between two observations depends on the lag between them.

    Unlike an autocorrelation, this hardly reacts to a change of level.
    """
    ranks = values.argsort(axis=0).argsort(axis=0)
    count = (len(ranks) - lags) // window
    if count < 1 or not values.size:
        return False
    gaps = np.empty((lags, count, ranks.shape[1]))
    for lag in range(1, lags + 1):
        steps = np.abs(ranks[lag:] - ranks[:-lag])[: count * window]
        gaps[lag - 1] = steps.reshape(count, window, -1).mean(axis=1)
    # For independent observations, these are about 0.45 times a chi-square over its freedom.
    spreads = window * gaps.var(axis=0, ddof=1) / gaps.mean(axis=0) ** 2
    return bool(spreads.mean() > 0.6 + 3 / np.sqrt(spreads.size * lags))


def default_step(window: int) -> int:
    """A change raises the scores for two windows, so a coarse search misses none."""
    return max(1, window // _STEPS_PER_WINDOW)


def suited_to_windows(settings: Settings, window: int, dim: int, picks_k: bool) -> Settings:
    """What "auto" means for windows of this size."""
    is_wide = dim > _MAX_AUTO_METRIC_COLUMNS or has_few_rows(window, dim)
    method = PLAIN_METHOD if is_wide else METRIC_METHOD
    k = max(1, min(_WINDOWS_K, window // 4)) if picks_k else settings.k
    return replace(settings, method=method, metric_model=METHODS[method].metric_model, k=k)
