"""Nearest-neighbour estimates of how far apart two samples' distributions are."""

from typing import TYPE_CHECKING, Any

from nnklcpp import plot, reference
from nnklcpp._batch import BatchResult, kl_divergence_batch, pairwise_divergence
from nnklcpp._changes import ChangePoints, ChangeScores, change_scores, detect_changes
from nnklcpp._columns import ColumnComparison, compare_columns
from nnklcpp._config import __version__, show_config
from nnklcpp._density import entropy, kl_to_density
from nnklcpp._js import js_divergence, mutual_information
from nnklcpp._kl import kl_divergence
from nnklcpp._metrics import local_metrics
from nnklcpp._results import DivergenceResult
from nnklcpp._selection import SelectionResult, select_features
from nnklcpp._two_sample import TwoSampleResult, two_sample_test
from nnklcpp._warnings import (
    DroppedColumnsWarning,
    NNKLWarning,
    SupportWarning,
    UnreliableEstimateWarning,
)

if TYPE_CHECKING:
    from nnklcpp._selection.selector import JSFeatureSelector

__all__ = [
    "BatchResult",
    "ChangePoints",
    "ChangeScores",
    "ColumnComparison",
    "DivergenceResult",
    "DroppedColumnsWarning",
    "JSFeatureSelector",
    "NNKLWarning",
    "SelectionResult",
    "SupportWarning",
    "TwoSampleResult",
    "UnreliableEstimateWarning",
    "__version__",
    "change_scores",
    "compare_columns",
    "detect_changes",
    "entropy",
    "js_divergence",
    "kl_divergence",
    "kl_divergence_batch",
    "kl_to_density",
    "local_metrics",
    "mutual_information",
    "pairwise_divergence",
    "plot",
    "reference",
    "select_features",
    "show_config",
    "two_sample_test",
]


def __getattr__(name: str) -> Any:
    # The selector's base classes come from scikit-learn, which is slow to import.
    if name == "JSFeatureSelector":
        from nnklcpp._selection.selector import JSFeatureSelector

        return JSFeatureSelector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
