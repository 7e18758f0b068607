"""Functions of the nodes on a common scale, so that their sums of labels can be compared."""

import numpy as np

from nnklcpp import _core
from nnklcpp._permutation.resampling import in_groups, parts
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


def feature_sums(labels: Singles, features: Singles, band: int, threads: int) -> Floats:
    """For each column of (nodes, labellings), the sums of label * feature.

    Then come those of label * feature * another, for the `band` features from each one onwards.
    """
    grouped = in_groups(labels)
    sums = np.zeros(1)
    for part in parts(len(features), features.shape[1] * max(band, 1)):
        sums = sums + _core.feature_sums(grouped, part.start, features[part], band, threads=threads)
    return sums
