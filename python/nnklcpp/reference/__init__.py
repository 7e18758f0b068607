"""The paper's estimators in plain NumPy, written to be read beside it.

They share validation, preparation and model fits with the fast functions. The metrics, searches
and terms are computed here, point by point, and the tests hold the C++ core to them.
"""

from nnklcpp.reference._estimates import (
    js_divergence,
    kl_divergence,
    local_metrics,
    mutual_information,
)
from nnklcpp.reference._paper import bias_matrix, metric_from_bias

__all__ = [
    "bias_matrix",
    "js_divergence",
    "kl_divergence",
    "local_metrics",
    "metric_from_bias",
    "mutual_information",
]
