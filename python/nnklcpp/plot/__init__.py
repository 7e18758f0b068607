"""Pictures of results. They need Matplotlib: ``pip install "nnklcpp[plot]"``.

Each function draws on the axes that it is given, or on a new figure, and returns the axes.
"""

from nnklcpp._tasks.columns.result import compare_columns
from nnklcpp.plot._changes import changes
from nnklcpp.plot._drift import drift_history, drift_map, drift_report
from nnklcpp.plot._local_metrics import local_metrics
from nnklcpp.plot._pairwise_information import pairwise_information
from nnklcpp.plot._selection_path import selection_path

__all__ = [
    "changes",
    "compare_columns",
    "drift_history",
    "drift_map",
    "drift_report",
    "local_metrics",
    "pairwise_information",
    "selection_path",
]
