"""A fitted conditional model. It holds no rows, and answers at any."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from nnklcpp._models.conditional.levels import LevelEffects
from nnklcpp._models.conditional.terms import Evaluator, Sum
from nnklcpp._runtime.types import Floats


class Predictor(NamedTuple):
    """One regression: a sum of terms, and the effects of levels."""

    total: Sum
    levels: tuple[LevelEffects, ...]

    def at(self, inputs: Floats) -> Floats:
        values = Evaluator(inputs).sum(self.total)
        for level_effects in self.levels:
            values += level_effects.at(inputs)
        return values


@dataclass(frozen=True, eq=False)
class ConditionalModel:
    """A target is its mean, plus its scale times an error of variance 1.

    `inputs` always have the columns of the `Predictors` that the model was fitted to.

    Attributes
    ----------
    mean_predictor, log_scale_predictor
        The two regressions.
    log_scale_range
        Of the fitted rows. The scale is never extrapolated beyond it.
    degrees_of_freedom
        Of the errors' Student distribution; infinite for normal ones.
    """

    mean_predictor: Predictor
    log_scale_predictor: Predictor
    log_scale_range: tuple[float, float]
    degrees_of_freedom: float

    def mean(self, inputs: Floats) -> Floats:
        return self.mean_predictor.at(inputs)

    def log_scale(self, inputs: Floats) -> Floats:
        """The log of the target's standard deviation."""
        return self.log_scale_predictor.at(inputs).clip(*self.log_scale_range)

    def residuals(self, inputs: Floats, target: Floats) -> Floats:
        """Standardised: the target less its mean, over its scale."""
        return np.asarray((target - self.mean(inputs)) * np.exp(-self.log_scale(inputs)))

    def log_density(self, inputs: Floats, target: Floats) -> Floats:
        log_scale = self.log_scale(inputs)
        residuals = (target - self.mean(inputs)) * np.exp(-log_scale)
        return error_log_density(residuals, self.degrees_of_freedom) - log_scale


def error_log_density(residuals: Floats, degrees_of_freedom: float) -> Floats:
    """Of Student's distribution, scaled to variance 1."""
    if np.isinf(degrees_of_freedom):
        return np.asarray(-(residuals**2 + np.log(2 * np.pi)) / 2)
    squared_width = degrees_of_freedom - 2
    log_norm = betaln(degrees_of_freedom / 2, 0.5) + np.log(squared_width) / 2
    log_kernel = -(degrees_of_freedom + 1) / 2 * np.log1p(residuals**2 / squared_width)
    return np.asarray(log_kernel - log_norm)
