"""A smooth log density ratio, by logistic regression of which sample each row is from.

It needs no density, so thin sets and unequal sizes do not bias it. Its fault is of another kind:
what its features cannot express is missing from the divergence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._models.densities import Densities
from nnklcpp._models.features import Features, make_features
from nnklcpp._models.folds import thin
from nnklcpp._models.logistic import fit_logistic
from nnklcpp._models.residuals import Agreement, Residuals, find_cuts
from nnklcpp._runtime.types import Floats, Indices

_MAX_CELLS = 16_000_000  # of the design matrix, roughly
_BLOCK_ROWS = 2048
_CHECKED_ROWS = 2000  # per sample, or a fifth of those fitted if that is more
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
    cuts, has_plane
        What the residuals called for: how many cuts, and whether bumps over a plane.
    agreement
        What the residuals still show.
    """

    at_x: Floats
    at_y: Floats
    model_slope: float
    cuts: int
    has_plane: bool
    agreement: Agreement


def fit_ratio(samples: Sequence[Floats], densities: Densities, threads: int = 1) -> SmoothRatio:
    """Fit the log ratio of two prepared samples, whose `densities` are known."""
    (n, dim), m = samples[0].shape, len(samples[1])
    limit = _MAX_CELLS // (2 * min(16 * dim + 40, 800))
    own, other = (thin(order, limit) for order in densities.orders)
    rows = np.concatenate([own, other + n])
    labels = (rows < n).astype(np.float64)
    points = np.concatenate(densities.points)
    model = _model_ratio(densities, points)

    def fit(features: Features) -> tuple[Floats, Floats]:
        blocks = [_design(features, model, at) for at in _blocks(rows)]
        return fit_logistic(blocks, labels, features.families)

    features = make_features(samples, np.einsum("nd,nd->n", points, points), rows, labels)
    coefficients, logits = fit(features)
    if len(cuts := find_cuts(features, rows, labels, logits)):
        features = replace(features, cuts=cuts)
        coefficients, logits = fit(features)
    places = np.arange(len(own)), np.arange(len(own), len(rows))
    checked = np.concatenate([thin(at, max(_CHECKED_ROWS, len(at) // 5)) for at in places])
    residuals = Residuals(features.scores(rows), labels, checked, threads)
    agreement = residuals.agreement(logits)
    if dim > 1 and agreement.score > _PLANE_SCORE:
        features = replace(features, plane=residuals.plane(logits))
        coefficients, logits = fit(features)
        agreement = residuals.agreement(logits)

    log_ratio = np.full(n + m, np.nan)
    log_ratio[rows] = logits
    for at in _blocks(np.flatnonzero(np.isnan(log_ratio))):
        log_ratio[at] = coefficients @ _design(features, model, at)
    log_ratio -= np.log(len(own) / len(other))
    slope, has_plane = max(float(coefficients[1]), 0.0), features.plane is not None
    return SmoothRatio(log_ratio[:n], log_ratio[n:], slope, len(cuts), has_plane, agreement)


def _blocks(rows: Indices) -> list[Indices]:
    return [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]


def _design(features: Features, model: Floats, rows: Indices) -> Floats:
    return np.concatenate([np.ones((1, len(rows))), model[None, rows], *features(rows)])


def _model_ratio(densities: Densities, points: Floats) -> Floats:
    """The mixtures' held-out log ratio at the pooled `points`."""
    folds, (own, other) = np.concatenate(densities.folds), densities.mixtures
    ratio = own.log_density(points, folds) - other.log_density(points, folds)
    return ratio.clip(-_MODEL_CLIP, _MODEL_CLIP)
