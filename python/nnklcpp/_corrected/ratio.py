"""A smooth log density ratio, by logistic regression of which sample each row is from.

It needs no density, so thin sets and unequal sizes do not bias it. Its fault is of another kind:
what its features cannot express is missing from the divergence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._corrected.densities import Densities
from nnklcpp._corrected.features import Features, make_features
from nnklcpp._corrected.folds import thin
from nnklcpp._corrected.logistic import fit_logistic
from nnklcpp._corrected.residuals import Agreement, Residuals
from nnklcpp._types import Floats, Indices

_MAX_CELLS = 6_000_000  # of the design matrix, roughly
_CHECKED_ROWS = 2000  # per sample
_MODEL_CLIP = 15.0
_PLANE_SCORE = 1.0  # the residuals' agreement above which a plane is sought


@dataclass(frozen=True, eq=False)
class SmoothRatio:
    """A fitted log(p_x / p_y).

    Attributes
    ----------
    at_x, at_y
        Its value at each row of either sample.
    model_slope
        The coefficient of the mixtures' log ratio: 0 if they add nothing to the other features.
    has_plane
        Whether the residuals called for bumps over a plane.
    agreement
        What the residuals still show.
    """

    at_x: Floats
    at_y: Floats
    model_slope: float
    has_plane: bool
    agreement: Agreement


def fit_ratio(samples: Sequence[Floats], densities: Densities, threads: int = 1) -> SmoothRatio:
    """Fit the log ratio of two prepared samples, whose `densities` are known."""
    (n, dim), m = samples[0].shape, len(samples[1])
    limit = _MAX_CELLS // (2 * min(16 * dim + 40, 500))
    own, other = (thin(order, limit) for order in densities.orders)
    rows = np.append(own, other + n)
    labels = (rows < n).astype(np.float64)

    def design(features: Features, at: Indices) -> Floats:
        model = np.append(
            _model_ratio(densities, 0, at[at < n]), _model_ratio(densities, 1, at[at >= n] - n)
        )
        return np.vstack([np.ones(len(at)), model, *features(at)])

    features = make_features(samples, rows, labels)
    coefficients, logits = fit_logistic(design(features, rows), labels, features.families)
    checked = [thin(at, _CHECKED_ROWS) for at in np.split(np.arange(len(rows)), [len(own)])]
    residuals = Residuals(features.scores(rows), labels, np.concatenate(checked), threads)
    agreement = residuals.agreement(logits)
    if dim > 1 and agreement.score > _PLANE_SCORE:
        features = replace(features, plane=residuals.plane(logits))
        coefficients, logits = fit_logistic(design(features, rows), labels, features.families)
        agreement = residuals.agreement(logits)

    log_ratio = np.full(n + m, np.nan)
    log_ratio[rows] = logits
    rest = np.flatnonzero(np.isnan(log_ratio))
    for start in range(0, len(rest), limit):
        at = rest[start : start + limit]
        log_ratio[at] = coefficients @ design(features, at)
    log_ratio -= np.log(len(own) / len(other))
    slope = max(float(coefficients[1]), 0.0)
    return SmoothRatio(log_ratio[:n], log_ratio[n:], slope, features.plane is not None, agreement)


def _model_ratio(densities: Densities, sample: int, rows: Indices) -> Floats:
    points, folds = densities.points[sample][rows], densities.folds[sample][rows]
    own, other = (mixtures.log_density(points, folds) for mixtures in densities.mixtures)
    return (own - other).clip(-_MODEL_CLIP, _MODEL_CLIP)
