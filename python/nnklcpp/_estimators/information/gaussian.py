"""The information of two columns if one's normal scores are normal given the other.

The mean follows a line in the other's scores (a Gaussian copula), or is free at each of its few
levels. Such a model has a fraction of the noise of neighbours, which matters most for weak links.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.information.ranked import TEST_CURVES, RankedColumn
from nnklcpp._models.conditional import curves_of, evidence, threshold
from nnklcpp._runtime.types import Floats

FEW_VALUES = 16  # up to which a numeric column is discrete
_ROWS_PER_LEVEL = 10
# What boxes may find beyond the model and still be taken for noise: in nats, which bounds the harm
# of a wrong guess, and in standard errors.
_MOST_EXCESS = 0.05
_MOST_EXCESS_ERRORS = 4.0
_LEAST_ERRORS = 2.5  # from 0, below which all that the boxes find may be noise


class GaussianFit(NamedTuple):
    """The pointwise information, and the response's standardised residuals."""

    terms: Floats
    residuals: Floats


def gaussian_terms(x: RankedColumn, z: RankedColumn, by_boxes: Floats) -> Floats | None:
    """The model's terms, or None if it does not hold. z is the category, or has fewer levels."""
    masses = x.masses
    if x.is_category or x.n_levels <= FEW_VALUES:
        return None
    has_few_levels = z.n_levels <= min(FEW_VALUES, masses.size / _ROWS_PER_LEVEL)
    if z.is_category and not has_few_levels:
        return None
    fit = _fit_levels(x, z) if has_few_levels else _fit_line(x, z)

    excess = float((by_boxes - fit.terms) @ masses.shares)
    error = float(masses.standard_errors(by_boxes - fit.terms))
    is_large = excess > min(_MOST_EXCESS, _MOST_EXCESS_ERRORS * error)
    if is_large and by_boxes @ masses.shares > _LEAST_ERRORS * masses.standard_errors(by_boxes):
        return None
    if excess < -error and not has_few_levels and x.distinct_share < 0.5:
        return None  # Scores with many ties can correlate by more than their information allows.
    if excess < error / 2:
        return fit.terms
    # Smooth departures, such as a bend or a changing spread, are seen better by score tests.
    if has_few_levels:
        departs = _follow(fit.residuals, 1.0 * (z.ranks == np.arange(z.n_levels)[:, None]), x)
    else:
        departs = _follow(fit.residuals, z.curves, x) or _follow(
            _fit_line(z, x).residuals, x.curves, z
        )
    return None if departs else fit.terms


def _fit_line(response: RankedColumn, predictor: RankedColumn) -> GaussianFit:
    masses = response.masses
    correlation = float((response.scores * predictor.scores) @ masses.shares)
    variance = max(1 - correlation**2, 1 / masses.size)  # Ranks resolve no finer.
    residuals = (response.scores - correlation * predictor.scores) / np.sqrt(variance)
    in_sample = (response.scores**2 - residuals**2 - np.log(variance)) / 2
    return GaussianFit(in_sample - 1 / (2 * masses.size), residuals)


def _fit_levels(response: RankedColumn, predictor: RankedColumn) -> GaussianFit:
    """Linear discriminant analysis, whose posterior cannot tell more than the levels' entropy."""
    masses = response.masses
    priors = np.bincount(predictor.ranks, masses.shares)
    means = np.bincount(predictor.ranks, masses.shares * response.scores) / priors
    errors = response.scores - means[predictor.ranks]
    scale = np.sqrt(errors**2 @ masses.shares + 1 / masses.size)
    residuals = errors / scale
    # Relative to the row's own level, so that the sum over the levels cannot underflow.
    log_likelihoods = (residuals**2 - ((response.scores - means[:, None]) / scale) ** 2) / 2
    in_sample = -np.log(priors @ np.exp(np.minimum(log_likelihoods, 700)))
    return GaussianFit(in_sample - (len(priors) - 1) / (2 * masses.size), residuals)


def _follow(residuals: Floats, features: np.ndarray, response: RankedColumn) -> bool:
    """Whether some curve of the residuals correlates with one of the features, beyond chance."""
    shares = response.masses.shares
    curves = curves_of(residuals, TEST_CURVES)
    pulls = (curves - (curves @ shares)[:, None]) * shares * len(shares)
    scores = evidence(pulls, features)
    return bool(scores.max() > threshold(scores.size))
