"""Means, scores and forms of variables under the weights of one set of rows."""

from typing import NamedTuple

import numpy as np

from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tables.weights import effective_size

_FAR = 1e3  # typical deviations, beyond which a value is rather a fill value than a measurement
# A normal sample differs from its scores by a mean square of about 2 / rows, and rarely by this.
_NORMAL_MISFIT = 8


class Variable(NamedTuple):
    """One column of the rows."""

    values: Floats
    distinct: Floats  # the same with ties spread at random, which changes no information
    is_category: bool = False


def robust_standard(values: Floats) -> Floats:
    """Deviations from the median in typical deviations, with very far ones drawn in.

    The map rises strictly, so it changes no information. It keeps one fill value, such as 1e36,
    from rounding all other values to one.
    """
    if np.abs(values).max() > 1e300:  # Their differences, times `_FAR`, must not overflow.
        values = np.ldexp(values, -16)
    centre, spread = robust_standardiser(values[:, None])
    deviations = values - centre
    sizes = np.maximum(np.abs(deviations), _FAR * spread)
    beyond = np.log(sizes) - np.log(_FAR * spread)
    near = deviations.clip(-_FAR * spread, _FAR * spread) / spread
    return np.asarray(near + np.sign(deviations) * beyond)


class WeightedRows:
    """The `weights` have mean 1. `uneven_weights` is None if they are all equal."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights / weights.mean()
        self.uneven_weights = self.weights if np.ptp(weights) else None
        self.size = effective_size(weights)

    def __len__(self) -> int:
        return len(self.weights)

    def mean(self, values: Floats) -> float:
        return float(values @ self.weights) / len(self)

    def standardised(self, values: Floats | Singles) -> Floats:
        """With mean 0 and variance 1 along the last axis."""
        centred = values - (values @ self.weights / len(self))[..., None]
        variances = centred**2 @ self.weights / len(self)
        return np.asarray(centred / np.sqrt(variances + 1e-30)[..., None])

    def scores(self, values: Floats) -> Floats:
        return self.standardised(normal_scores(values, self.uneven_weights))

    def forms(self, values: Floats) -> "Forms":
        raw = self.standardised(values)
        scores = self.scores(values)
        is_normal = self.mean((raw - scores) ** 2) < _NORMAL_MISFIT / self.size
        return Forms(raw if is_normal else scores, raw)


class Forms(NamedTuple):
    """A standardised variable in the two forms in which its relations are often simple."""

    normal: Floats  # its normal scores, or `raw` if that is normal, since scores add noise
    raw: Floats

    @property
    def is_normal(self) -> bool:
        return self.normal is self.raw
