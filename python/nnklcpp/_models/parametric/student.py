"""Products of Student-t marginals (Eq. 30), by maximum likelihood."""

import numpy as np
from scipy.special import betaln, digamma, polygamma

from nnklcpp._models.parametric.densities import StudentMixture
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.types import Floats

_DF_RANGE = (0.5, 1000.0)
# A fixed count keeps the fit a continuous function of the data, which a tolerance would not.
_ITERATIONS = 40
_SMALLEST_SQUARED_SCALE = 1e-8  # of the robust spread; a few rows could draw it to zero


def fit_student(rows: Floats, df: float | None) -> StudentMixture:
    """Location and scale for each column, and degrees of freedom unless `df` gives them."""
    centre, spread = robust_standardiser(rows)
    columns = np.ascontiguousarray(((rows - centre) / spread).T)
    means = np.zeros(len(columns))
    squared_scales = np.ones(len(columns))
    dfs = np.full(len(columns), df or 8.0)
    for _ in range(_ITERATIONS):
        ratios = (columns - means[:, None]) ** 2 / (dfs * squared_scales)[:, None]
        weights = 1 / (1 + ratios)
        total = weights.sum(axis=1)
        # EM, in the form that divides by the weights' sum: the same fixed point, reached sooner.
        means = (weights * columns).sum(axis=1) / total
        squared_scales *= dfs * (weights * ratios).sum(axis=1) / total
        squared_scales = np.maximum(squared_scales, _SMALLEST_SQUARED_SCALE)
        if df is None:
            dfs = _improve_df(dfs, np.log1p(ratios).mean(axis=1), total / len(rows))
    squared_scales *= spread**2
    log_weight = -np.sum(betaln(dfs / 2, 0.5) + 0.5 * np.log(dfs * squared_scales))
    return StudentMixture(
        np.array([log_weight]), (means * spread + centre)[None], squared_scales[None], dfs[None]
    )


def _improve_df(df: Floats, mean_log: Floats, mean_weight: Floats) -> Floats:
    """One step of Fisher scoring in log df."""
    score = digamma((df + 1) / 2) - digamma(df / 2) - mean_log + 1 - (df + 1) / df * mean_weight
    information = (polygamma(1, df / 2) - polygamma(1, (df + 1) / 2)) / 2
    information -= (df + 5) / (df * (df + 1) * (df + 3))
    return (df * np.exp((score / (df * information)).clip(-1, 1))).clip(*_DF_RANGE)
