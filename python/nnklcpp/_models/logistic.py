"""Logistic regression whose penalties are set by the data (see cpp/ratio/shrinkage.hpp)."""

from collections.abc import Sequence

import numpy as np

from nnklcpp import _core
from nnklcpp._models.features import Family
from nnklcpp._runtime.types import Floats

_TUNING_STEPS, _MAX_STEPS = 6, 14
_ROUNDS = 2  # updates of the penalties in each tuning step
_PINNED = 1e-8  # a prior variance that holds a coefficient at zero
_SLOPE_MEAN, _SLOPE_VARIANCE = 0.5, 0.25


def probabilities(logits: Floats) -> Floats:
    """The logistic function, which cannot overflow in this form."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fit_logistic(
    blocks: Sequence[Floats], labels: Floats, weights: Floats, families: Sequence[Family]
) -> tuple[Floats, Floats, Floats]:
    """The coefficients, the fitted logits and their variances, by Newton's method.

    Side by side, the `blocks` are the design matrix. Its rows are a constant, a model's held-out
    log ratio, and the families' features.
    """
    families = [family for family in families if family.size]
    sizes = np.array([family.size for family in families])
    shared = np.array([family.variance for family in families])
    rivals = np.array([family.candidates for family in families], dtype=np.float64)
    variances = np.append([100, _SLOPE_VARIANCE], np.repeat(np.maximum(shared, _PINNED), sizes))
    prior, share = np.zeros(len(variances)), np.average(labels, weights=weights)
    prior[:2] = np.log(share / (1 - share)), _SLOPE_MEAN
    coefficients = prior.copy()
    coefficients[1] = 0.2
    logits = np.concatenate([coefficients @ block for block in blocks])
    fit = _log_likelihood(logits, labels, weights)
    for count in range(1, _MAX_STEPS + 1):
        gradient, information = _derivatives(blocks, labels, weights, probabilities(logits))
        away = coefficients - prior
        score = gradient + information @ away
        rounds = _ROUNDS * (count <= _TUNING_STEPS)
        target, shared, variances = _core.shrink(
            information, score, sizes, rivals, shared, variances, rounds
        )
        step = target - away
        change = np.concatenate([step @ block for block in blocks])
        before = fit - away @ (away / variances) / 2
        for _ in range(20):
            fit = _log_likelihood(logits + change, labels, weights)
            if fit - (away + step) @ ((away + step) / variances) / 2 >= before - 1e-6:
                break
            step, change = step / 2, change / 2
        coefficients, logits = coefficients + step, logits + change
        # A held-out prediction leans away from the row's own label, so a negative slope would
        # read the label off it.
        if coefficients[1] < 0 and prior[1]:
            prior[1], variances[1] = 0, _PINNED
        elif count >= _TUNING_STEPS and np.abs(change).mean() < 0.02:
            break
    covariance = np.linalg.inv(information + np.diag(1 / variances))
    spreads = [np.einsum("fn,fn->n", covariance @ block, block) for block in blocks]
    return coefficients, logits, np.concatenate(spreads)


def _derivatives(
    blocks: Sequence[Floats], labels: Floats, weights: Floats, p: Floats
) -> tuple[Floats, Floats]:
    """The log likelihood's gradient, and its Hessian with the sign changed."""
    residuals, spreads, start = weights * (labels - p), np.sqrt(weights * p * (1 - p)), 0
    gradient, information = np.zeros(len(blocks[0])), np.zeros((len(blocks[0]),) * 2)
    for block in blocks:
        at = slice(start, start := start + block.shape[1])
        weighted = block * spreads[at]
        gradient += block @ residuals[at]
        information += weighted @ weighted.T
    return gradient, information


def _log_likelihood(logits: Floats, labels: Floats, weights: Floats) -> float:
    size = np.abs(logits)
    return float(weights @ ((labels - 0.5) * logits - size / 2 - np.log1p(np.exp(-size))))
