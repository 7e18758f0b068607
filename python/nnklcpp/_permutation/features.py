"""Functions of the nodes on a common scale, so that their sums of labels can be compared."""

import numpy as np

from nnklcpp._runtime.types import Floats, Singles

# A rare flag has little variance. Scaled up to 1, a few rows would decide every maximum.
_LEAST_VARIANCE = 0.25


def unit_features(columns: list[Floats], masses: Floats) -> Singles:
    """The columns side by side, centred and scaled."""
    features = np.empty((len(masses), len(columns)), dtype=np.float32)
    for at, column in enumerate(columns):
        centred = column - masses @ column
        features[:, at] = centred * reciprocal_spread(masses @ centred**2)
    return features


def reciprocal_spread(variances: Floats) -> Floats:
    """The factors that bring features to about unit variance."""
    return np.maximum(variances, _LEAST_VARIANCE) ** -0.5
