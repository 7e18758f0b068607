"""From validated rows to rows that a neighbour search can trust.

`prepare` takes these steps, each of which leaves clean data as it is:

1. `precision`: match float32 values with their float64 originals.
2. `scaling`: shift and rescale where squares would overflow or lose their digits.
3. `columns`: drop constant columns and exact linear combinations.
4. `records`: decide which identical rows are chance, copies of one record, or atoms.
5. `cells`: spread tied values over their cells.
6. `mixed`: spread category codes likewise, and draw numbers for missing values (`filling`).
7. `support`: warn when a sample lies where another has no rows.

Wide samples may go through `projection` first.

An estimator then sees a `Sample` of distinct, weighted points.
"""

from nnklcpp._preprocess.pipeline import TIE_POLICIES, prepare, prepare_columns
from nnklcpp._preprocess.prepared import Prepared
from nnklcpp._preprocess.sample import Sample

__all__ = ["TIE_POLICIES", "Prepared", "Sample", "prepare", "prepare_columns"]
