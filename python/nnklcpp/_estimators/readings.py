"""What measures are made of, at the tables' rows: by a method, and by the chain rule's counts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nnklcpp._estimators.chain.counts import RowLevels, level_log_ratios, level_posteriors
from nnklcpp._estimators.chain.rule import Quantity
from nnklcpp._estimators.methods import Method
from nnklcpp._models.folds import CrossFitted
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.settings import ClassEstimate, Estimate, Settings
from nnklcpp._runtime.types import Floats


def log_ratio(method: Method) -> Quantity:
    """Terms at the rows of x whose mean is KL."""
    of_points = partial(_of_first_sample, method.log_ratio)
    return Quantity(_count_log_ratio, of_points, is_additive=True, n_samples=1)


def class_terms(method: Method) -> Quantity:
    """log(p_c / mixture) at the rows of each sample c (Eq. 32-34)."""
    assert method.class_terms is not None
    return Quantity(_count_class_terms, method.class_terms, is_additive=False)


def fitted_ratio(method: Method) -> Quantity:
    """log(p_x / p_y) at the rows of both samples, fitted without the row and with it."""
    assert method.fitted_ratio is not None
    return Quantity(_count_fitted_ratio, method.fitted_ratio, is_additive=True, shape=(2,))


def _of_first_sample(
    estimator: Callable[[Prepared, Settings], Estimate],
    prepared: Prepared,
    priors: Floats,
    settings: Settings,
) -> ClassEstimate:
    return estimator(prepared, settings).of_first_sample()


def _count_log_ratio(levels: list[RowLevels], priors: Floats) -> list[Floats]:
    return [level_log_ratios(levels)]


def _count_class_terms(levels: list[RowLevels], priors: Floats) -> list[Floats]:
    pairs = zip(level_posteriors(levels, priors), priors, strict=True)
    return [
        CrossFitted.of_columns(np.log(posterior / prior)).midpoint for posterior, prior in pairs
    ]


def _count_fitted_ratio(levels: list[RowLevels], priors: Floats) -> list[Floats]:
    """By Bayes' rule, the log odds of a row's own sample less those of the priors."""
    sides = zip((1, -1), level_posteriors(levels, priors), priors, strict=True)
    return [
        sign * np.log(posterior / np.maximum(1 - posterior, 1e-15) * (1 - prior) / prior)
        for sign, posterior, prior in sides
    ]
