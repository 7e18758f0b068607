"""Nearest-neighbour estimates of how far apart two samples' distributions are."""

from nnklcpp import plot, reference
from nnklcpp._config import __version__, show_config
from nnklcpp._js import js_divergence, mutual_information
from nnklcpp._kl import kl_divergence
from nnklcpp._metrics import local_metrics
from nnklcpp._results import DivergenceResult
from nnklcpp._two_sample import TwoSampleResult, two_sample_test
from nnklcpp._warnings import (
    DroppedColumnsWarning,
    NNKLWarning,
    SupportWarning,
    UnreliableEstimateWarning,
)

__all__ = [
    "DivergenceResult",
    "DroppedColumnsWarning",
    "NNKLWarning",
    "SupportWarning",
    "TwoSampleResult",
    "UnreliableEstimateWarning",
    "__version__",
    "js_divergence",
    "kl_divergence",
    "local_metrics",
    "mutual_information",
    "plot",
    "reference",
    "show_config",
    "two_sample_test",
]
