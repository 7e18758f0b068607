"""How far a row has moved the smooth log ratio at itself, without a refit.

Rows run along the last axis, so one call serves one fit or a batch of them.

Reference: Pregibon, "Logistic regression diagnostics", Annals of Statistics, 1981.
"""

import numpy as np
from scipy.special import expit

from nnklcpp._runtime.types import Floats, Indices

# The mixtures' slope counts half where its chi-square is this, which chance rarely reaches.
_CHANCE_CHI_SQUARE = 8
_LEAST_KEPT = 0.05  # of 1 - leverage, which is positive but for rounding


def influence_on_regression(
    logits: Floats,
    logit_variances: Floats,
    labels: Floats,
    weights: Floats,
    records: Indices | None = None,
) -> Floats:
    """What each logit loses in one Newton step of a fit without the row's record."""
    probabilities = expit(logits)
    residuals = weights * (labels - probabilities)
    curvatures = weights * probabilities * (1 - probabilities)
    del probabilities  # On millions of rows, these arrays set the call's peak memory.
    if records is not None:
        residuals[:] = np.bincount(records, residuals)[records]
        curvatures[:] = np.bincount(records, curvatures)[records]
    curvatures *= logit_variances  # now the leverages
    residuals *= logit_variances
    residuals /= np.maximum(1 - curvatures, _LEAST_KEPT, out=curvatures)
    return residuals


def credible_slope(slope: float | Floats, model: Floats, logits: Floats, weights: Floats) -> Floats:
    """The regression's `slope` on the mixtures' log ratio, as far as it is beyond chance.

    Mixtures gain much by seeing a row, so a slope that chance could give must not pass that on.
    The result has a last axis of one.
    """
    slopes = np.maximum(slope, 0.0)[..., None]
    probabilities = expit(logits)
    information = weights * probabilities * (1 - probabilities) * model**2
    chi_square = slopes**2 * information.sum(axis=-1, keepdims=True)
    return slopes * chi_square**2 / (chi_square**2 + _CHANCE_CHI_SQUARE**2)
