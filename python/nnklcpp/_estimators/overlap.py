"""When a large KL should not be trusted.

Rows of x may have odds beyond those of any row of y for two reasons. If x is narrow and lies inside
y, the density of y is known there, and the estimate is as good as the model of x. If x lies outside
y, no row tells that density, and any value rests on extrapolation.
"""

import numpy as np

from nnklcpp._estimators.ratio_fit import FittedRatio
from nnklcpp._models.ensemble import LogRatio
from nnklcpp._models.folds import FOLDS, thin
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import SupportWarning, warn

_BEYOND_NATS = 3.0
_BEYOND_SHARE = 0.12
_BEYOND_ROWS = 15
_RAREST_SHARES = np.array([0.002, 0.02])  # of y: its edge, and the outskirts of a long tail
_OUTSIDE_FACTOR = 15  # x lies outside y if it has so many times one of these shares there
_PROBED_ROWS = 5000


def share_beyond(at_x: Floats, at_y: Floats) -> Floats:
    """The share of x that lies well beyond all of y, by a log ratio at their rows; 0 if small.

    Rows run along the last axis.
    """
    beyond = (at_x > at_y.max(axis=-1, keepdims=True) + _BEYOND_NATS).sum(axis=-1)
    is_telling = beyond >= max(_BEYOND_SHARE * at_x.shape[-1], _BEYOND_ROWS)
    return np.asarray(is_telling * beyond / at_x.shape[-1])


def warn_of_poor_overlap(prepared: Prepared, fit: FittedRatio, *, is_too_thin: bool) -> None:
    """Warn if x lies outside y, or inside it in a shape that the models miss."""
    x, y = (table.argument for table in prepared.tables)
    share = float(share_beyond(fit.at_x.in_sample, fit.at_y.in_sample))
    if share and _lies_outside(prepared, fit.log_ratio):
        warn(
            f"{x} and {y} barely overlap: {share:.0%} of {x} lies where {y} has "
            "no rows, so the estimate extrapolates and the true KL may be infinite; use "
            "js_divergence, which is bounded",
            SupportWarning,
        )
    elif is_too_thin:
        warn(
            f"{x} and {y} barely overlap: {x} is far thinner than {y}, in a shape that the models "
            "do not follow, so the true KL is higher and may be infinite; use js_divergence, "
            "which is bounded",
            SupportWarning,
        )


def _lies_outside(prepared: Prepared, log_ratio: LogRatio) -> bool:
    at_x, at_y = (_typicality_in_y(log_ratio, points) for points in prepared.arrays)
    shares = np.mean(at_x[:, None] < np.quantile(at_y, _RAREST_SHARES), axis=0)
    return bool(np.any(shares > _OUTSIDE_FACTOR * _RAREST_SHARES))


def _typicality_in_y(log_ratio: LogRatio, points: Floats) -> Floats:
    """A score that is low where y is rare: by its mixture, and across any of its ridges."""
    points = points[thin(np.arange(len(points)), _PROBED_ROWS)]
    warped, _ = log_ratio.smooth.transform(points)
    scores = log_ratio.smooth.mixtures[1].log_density(warped, np.arange(len(points)) % FOLDS)
    if log_ratio.blend is not None:
        rows = log_ratio.blend.ratio.triangular_map(points)
        for column, _, y_model in log_ratio.blend.ratio.conditionals:
            scores -= y_model.residuals(rows.along_axes, rows.errors[:, column]) ** 2 / 2
    return scores
