"""A fitted conditional model. It holds no rows, and answers at any."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import betaln

from nnklcpp._models.conditional.stored import StoredRegression
from nnklcpp._runtime.archive import NON_FINITE, require
from nnklcpp._runtime.types import Floats


@dataclass(frozen=True, eq=False)
class ConditionalModel:
    """A target is its mean, plus its scale times an error of variance 1.

    `inputs` always have the columns of the `Predictors` that the model was fitted to.

    Attributes
    ----------
    of_mean, of_log_scale
        The two regressions.
    log_scale_range
        The scale is never extrapolated beyond it.
    degrees_of_freedom
        Of the errors' Student distribution; infinite for normal ones.
    """

    of_mean: StoredRegression
    of_log_scale: StoredRegression
    log_scale_range: tuple[float, float]
    degrees_of_freedom: Annotated[float, NON_FINITE]

    def check_columns(self, count: int) -> None:
        """Refuse a loaded model unless it fits inputs of `count` columns."""
        require(self.degrees_of_freedom > 2, "errors have no variance")
        self.of_mean.check_columns(count)
        self.of_log_scale.check_columns(count)

    def mean(self, inputs: Floats) -> Floats:
        return self.of_mean.at(inputs)

    def log_scale(self, inputs: Floats) -> Floats:
        """The log of the target's standard deviation."""
        return self.of_log_scale.at(inputs).clip(*self.log_scale_range)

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
