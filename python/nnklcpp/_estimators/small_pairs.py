"""The default method for many small prepared pairs of one shape, in one loop of the core.

The loop stops at the smooth ratio. A pair for which `corrected` would go on, or warn, gets NaN.
"""

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.corrected import SHORTFALL_PER_GAP, ball_mass_weight
from nnklcpp._estimators.overlap import share_beyond
from nnklcpp._estimators.ratio_fit import MANY_ROWS, MAX_IMBALANCE
from nnklcpp._models.densities import density_options
from nnklcpp._models.ratio import RATIO_OPTIONS
from nnklcpp._preprocess.checks import rows_needed
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Pairs


def many_fitted_ratios(pairs: Pairs, settings: Settings) -> list[Floats]:
    """The held-out and the seen log ratio at x's rows and at y's, each shaped (pairs, rows, 2)."""
    (n, dim), m = pairs[0][0].shape, len(pairs[0][1])
    if rows_needed(dim) <= min(n, m) < MANY_ROWS and max(n, m) <= MAX_IMBALANCE * min(n, m):
        both = _core.smooth_log_ratios(pairs, density_options(dim), RATIO_OPTIONS, settings.threads)
    else:
        both = np.full((len(pairs), n + m, 2), np.nan)
    return [both[:, :n], both[:, n:]]


def many_kl(pairs: Pairs, settings: Settings) -> Floats:
    """Each pair's KL."""
    at_x, at_y = many_fitted_ratios(pairs, settings)
    gaps = np.diff(at_x).mean(axis=(1, 2)) - np.diff(at_y).mean(axis=(1, 2))
    values = at_x[..., 0].mean(axis=1) + SHORTFALL_PER_GAP * gaps
    is_far = ball_mass_weight(values, at_y.shape[1]) + share_beyond(at_x[..., 1], at_y[..., 1]) > 0
    return np.where(is_far, np.nan, values)
