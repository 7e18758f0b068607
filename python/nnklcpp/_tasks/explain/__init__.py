"""Where two tables differ, why, and whether it matters.

`api` joins the parts. The subgroups and the columns' shares come from `_subgroups`. Here `reading`
sets a target apart, `effect` splits its change, `copies` counts shared rows, `distributions`
summarises the leading columns, and `drawing` plots the `result`.
"""

from nnklcpp._tasks.explain.api import explain
from nnklcpp._tasks.explain.copies import Copies
from nnklcpp._tasks.explain.effect import Effect
from nnklcpp._tasks.explain.result import Explanation

__all__ = ["Copies", "Effect", "Explanation", "explain"]
