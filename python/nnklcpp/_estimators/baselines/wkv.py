"""The estimator with adaptive neighbour orders of Wang, Kulkarni and Verdu (2009)."""

import numpy as np
from scipy.special import digamma

from nnklcpp._estimators.baselines.balls import joint_balls
from nnklcpp._runtime.types import Floats, Indices


def wkv_terms(
    x: Floats, y: Floats, duplicates: Indices | None = None, *, threads: int = 1
) -> Floats:
    """Compare the samples at nearly one radius, so that their smoothing biases nearly cancel."""
    leave_out = np.arange(len(x)), np.full(len(x), -1) if duplicates is None else duplicates
    own, other = joint_balls(x, (x, y), leave_out, threads)
    return (
        x.shape[1] / 2 * (np.log(other.squared_reach) - np.log(own.squared_reach))
        + digamma(own.count)
        - digamma(other.count)
        + np.log(other.available / own.available)
    )
