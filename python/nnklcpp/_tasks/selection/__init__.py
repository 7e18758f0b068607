"""Forward selection of the columns that tell classes apart.

`select` is the door and holds the greedy loop. Each method is a `Criterion` that names the next
column: `hybrid` is the default, `information` has the paper's, and `baselines` its opponents.
`selector` wraps it all for scikit-learn, and is imported only on demand.
"""

from nnklcpp._tasks.selection.result import SelectionResult
from nnklcpp._tasks.selection.select import select_features

__all__ = ["SelectionResult", "select_features"]
