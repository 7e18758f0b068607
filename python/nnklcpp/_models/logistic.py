"""The logistic function. The regression itself is in cpp/models/logistic.hpp."""

import numpy as np

from nnklcpp._runtime.types import Floats


def probabilities(logits: Floats) -> Floats:
    """The logistic function, which cannot overflow in this form."""
    return 0.5 + 0.5 * np.tanh(logits / 2)
