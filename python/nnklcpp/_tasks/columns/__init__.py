"""What drifted: which columns, and which rows.

`divergences` has those with and without each column, `significance` the permutation tests,
and `rows` the smoothed scores.
"""

from nnklcpp._tasks.columns.api import compare_columns
from nnklcpp._tasks.columns.result import ColumnComparison

__all__ = ["ColumnComparison", "compare_columns"]
