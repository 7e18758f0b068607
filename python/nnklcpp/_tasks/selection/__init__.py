"""Forward selection of the columns that tell most about a target.

`options` and `candidates` validate, and `select` holds the greedy loop. A method is a generator of
columns and their scores, which reads the state of a `ForwardSearch`: `hybrid` is the default,
`information` has the paper's, and `baselines` its competitors. The default rests on `categories`,
`models` and `votes`. `selector` is for scikit-learn, and is imported only on demand.
"""

from nnklcpp._tasks.selection.result import SelectionResult
from nnklcpp._tasks.selection.select import select_features

__all__ = ["SelectionResult", "select_features"]
