"""Logistic regression whose penalties are set by the data (see cpp/ratio/shrinkage.hpp)."""

from collections.abc import Sequence

import numpy as np

from nnklcpp import _core
from nnklcpp._corrected.features import Family
from nnklcpp._types import Floats

_TUNING_STEPS, _MAX_STEPS = 6, 14
_ROUNDS = 2  # updates of the penalties in each tuning step
_PINNED = 1e-8  # a prior variance that holds a coefficient at zero
_SLOPE_MEAN, _SLOPE_VARIANCE = 0.5, 0.25


def probabilities(logits: Floats) -> Floats:
    """The logistic function, which cannot overflow in this form."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fit_logistic(
    design: Floats, labels: Floats, families: Sequence[Family]
) -> tuple[Floats, Floats]:
    """The coefficients and the fitted logits, by Newton's method.

    The rows of `design` are a constant, a model's held-out log ratio, and the families' features.
    """
    sizes = np.array([family.size for family in families])
    shared = np.array([family.variance for family in families])
    rivals = np.array([family.rivals for family in families], dtype=np.float64)
    variances = np.append([100, _SLOPE_VARIANCE], np.repeat(np.maximum(shared, _PINNED), sizes))
    prior, share = np.zeros(len(design)), labels.mean()
    prior[:2] = np.log(share / (1 - share)), _SLOPE_MEAN
    coefficients = prior.copy()
    coefficients[1] = 0.2
    logits = coefficients @ design
    fit = _log_likelihood(logits, labels)
    for count in range(1, _MAX_STEPS + 1):
        p = probabilities(logits)
        weighted = design * np.sqrt(p * (1 - p))
        information, away = weighted @ weighted.T, coefficients - prior
        score = design @ (labels - p) + information @ away
        rounds = _ROUNDS * (count <= _TUNING_STEPS)
        target, shared, variances = _core.shrink(
            information, score, sizes, rivals, shared, variances, rounds
        )
        step = target - away
        change, before = step @ design, fit - away @ (away / variances) / 2
        for _ in range(20):
            fit = _log_likelihood(logits + change, labels)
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
    return coefficients, logits


def _log_likelihood(logits: Floats, labels: Floats) -> float:
    size = np.abs(logits)
    return float((labels - 0.5) @ logits - size.sum() / 2 - np.log1p(np.exp(-size)).sum())
