"""Nearest-neighbour estimates of how far apart two samples' distributions are."""

from nnklcpp import reference
from nnklcpp._config import __version__, show_config
from nnklcpp._kl import kl_divergence
from nnklcpp._metrics import local_metrics
from nnklcpp._results import DivergenceResult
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
    "UnreliableEstimateWarning",
    "__version__",
    "kl_divergence",
    "local_metrics",
    "reference",
    "show_config",
]
