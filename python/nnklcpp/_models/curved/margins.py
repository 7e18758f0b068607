"""The log density ratio of a single column, made to extrapolate into its tails.

Where one sample piles up at a bound, its outermost rows lie beyond all of the other's, and hold
much of the divergence. A density that follows a power of the distance from the bound gives a log
ratio that is about quadratic in the pooled normal score. So this logistic regression is on Hermite
polynomials of that score, with cosines for finer shapes only where they are worth their price.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import expit, ndtr

from nnklcpp._models.conditional.terms import Scaling
from nnklcpp._models.folds import CrossFitted
from nnklcpp._runtime.archive import require
from nnklcpp._runtime.types import Floats

_KNOTS = 129
_HERMITE_NORMS = np.sqrt([1, 1, 2, 6, 24])
_COSINES = 10
_SIZES = (1, 3, 5, 5 + _COSINES)  # terms of the nested models: none, quadratic, quartic, all
_MAX_NEWTON_STEPS = 20


class MarginRatio(NamedTuple):
    """A sum of the first few terms in one column's pooled normal score."""

    column: int
    scaling: Scaling
    coefficients: Floats

    def check(self) -> None:
        require(self.coefficients.shape in [(size,) for size in _SIZES], "a margin is malformed")

    def __call__(self, rows: Floats) -> Floats:
        terms = _terms(self.scaling.score(rows[:, self.column]))
        return np.asarray(terms[:, : len(self.coefficients)] @ self.coefficients)


def fit_margin(
    rows: Floats, column: int, labels: Floats, weights: Floats
) -> tuple[MarginRatio, CrossFitted]:
    """The log ratio of label 1 to label 0, and its values at these rows. Weights are Kish's."""
    scaling = Scaling.of_ranks(rows[:, column], _KNOTS)
    terms = _terms(scaling.score(rows[:, column]))
    log_odds = float(np.log((weights @ labels) / (weights @ (1 - labels))))
    fits: list[_Logistic] = []
    for size in _SIZES:
        start = np.zeros(size)
        if fits:
            start[: len(fits[-1].coefficients)] = fits[-1].coefficients
        fits.append(_fit_logistic(terms[:, :size], labels, weights, log_odds, start))
    best = min(fits, key=lambda fit: fit.loss + len(fit.coefficients))  # Akaike's criterion
    terms = terms[:, : len(best.coefficients)]
    in_sample = terms @ best.coefficients
    # Leaving a row out is one Newton step from the fit (Pregibon, 1981).
    probabilities = expit(in_sample + log_odds)
    variances = weights * (terms @ np.linalg.inv(best.curvature) * terms).sum(axis=1)
    leverages = variances * probabilities * (1 - probabilities)
    out_of_fold = in_sample - variances * (labels - probabilities) / (1 - leverages)
    margin = MarginRatio(column, scaling, best.coefficients)
    return margin, CrossFitted(out_of_fold, in_sample)


class _Logistic(NamedTuple):
    coefficients: Floats
    curvature: Floats
    loss: float


def _fit_logistic(
    terms: Floats, labels: Floats, weights: Floats, log_odds: float, coefficients: Floats
) -> _Logistic:
    """By Newton's method, under a standard normal prior that keeps disjoint samples finite."""

    def loss_at(trial: Floats) -> float:
        margins = (1 - 2 * labels) * (terms @ trial + log_odds)
        return float(weights @ np.logaddexp(0, margins) + trial @ trial / 2)

    loss = loss_at(coefficients)
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = expit(terms @ coefficients + log_odds)
        curvature = (terms.T * (weights * probabilities * (1 - probabilities))) @ terms
        curvature += np.eye(len(coefficients))
        gradient = (weights * (labels - probabilities)) @ terms - coefficients
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 1e-3:
            break
        while (trial_loss := loss_at(coefficients + step)) > loss:
            step /= 2
        coefficients = coefficients + step
        loss = trial_loss
    return _Logistic(coefficients, curvature, loss)


def _terms(scores: Floats) -> Floats:
    polynomials = hermevander(scores, len(_HERMITE_NORMS) - 1) / _HERMITE_NORMS
    # Cosines of the rank resolve the middle, and leave the tails to the polynomials.
    angles = np.outer(ndtr(scores), np.pi * np.arange(3, 3 + _COSINES)).astype(np.float32)
    return np.hstack([polynomials, np.cos(angles)])
