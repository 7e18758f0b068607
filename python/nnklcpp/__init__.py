"""Divergences and mutual information from samples, and tests, monitors and selection on them."""

from typing import TYPE_CHECKING, Any

from nnklcpp._runtime import openmp as _openmp  # noqa: F401

# isort: split
from nnklcpp import plot, reference
from nnklcpp._measures.column_pairs import information_scores, pairwise_information
from nnklcpp._measures.divergence import divergence, js_divergence, kl_divergence
from nnklcpp._measures.entropy import entropy, kl_to_density
from nnklcpp._measures.information import mutual_information, transfer_entropy
from nnklcpp._measures.metrics import local_metrics
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._runtime.config import __version__, show_config
from nnklcpp._runtime.warnings import (
    DroppedColumnsWarning,
    NNKLWarning,
    SupportWarning,
    UnreliableEstimateWarning,
)
from nnklcpp._subgroups.subgroup import Subgroup
from nnklcpp._tasks.batch import BatchResult, kl_divergence_batch, pairwise_divergence
from nnklcpp._tasks.changes import ChangePoints, ChangeScores, change_scores, detect_changes
from nnklcpp._tasks.columns import ColumnComparison, compare_columns
from nnklcpp._tasks.density_ratio import ImportanceWeights, importance_weights
from nnklcpp._tasks.drift import DriftHistory, DriftMonitor, DriftReport
from nnklcpp._tasks.explain import Copies, Effect, Explanation, explain
from nnklcpp._tasks.independence import IndependenceResult, independence_test, transfer_entropy_test
from nnklcpp._tasks.migrations import keep_released_names
from nnklcpp._tasks.selection import SelectionResult, select_features
from nnklcpp._tasks.two_sample import TwoSampleResult, two_sample_test

if TYPE_CHECKING:
    from nnklcpp._tasks.density_ratio.estimator import DensityRatio
    from nnklcpp._tasks.selection.selector import JSFeatureSelector

__all__ = [
    "BatchResult",
    "ChangePoints",
    "ChangeScores",
    "ColumnComparison",
    "Copies",
    "DensityRatio",
    "DivergenceResult",
    "DriftHistory",
    "DriftMonitor",
    "DriftReport",
    "DroppedColumnsWarning",
    "Effect",
    "Explanation",
    "ImportanceWeights",
    "IndependenceResult",
    "JSFeatureSelector",
    "NNKLWarning",
    "SelectionResult",
    "Subgroup",
    "SupportWarning",
    "TwoSampleResult",
    "UnreliableEstimateWarning",
    "__version__",
    "change_scores",
    "compare_columns",
    "detect_changes",
    "divergence",
    "entropy",
    "explain",
    "importance_weights",
    "independence_test",
    "information_scores",
    "js_divergence",
    "kl_divergence",
    "kl_divergence_batch",
    "kl_to_density",
    "local_metrics",
    "mutual_information",
    "pairwise_divergence",
    "pairwise_information",
    "plot",
    "reference",
    "select_features",
    "show_config",
    "transfer_entropy",
    "transfer_entropy_test",
    "two_sample_test",
]

keep_released_names()


def __getattr__(name: str) -> Any:
    # The base classes of these come from scikit-learn, which is slow to import.
    if name == "JSFeatureSelector":
        from nnklcpp._tasks.selection.selector import JSFeatureSelector

        return JSFeatureSelector
    if name == "DensityRatio":
        from nnklcpp._tasks.density_ratio.estimator import DensityRatio

        return DensityRatio
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
