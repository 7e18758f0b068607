"""From validated rows to rows that a neighbour search can trust.

`prepare` takes these steps, each of which leaves clean data as it is:

1. `screen`: make values equal that differ by rounding noise, and look for ties.
2. `scaling`, `columns`: shift and rescale where squares would overflow or lose their digits, and
   drop constant columns and exact linear combinations.
3. `records`: decide which identical rows are chance, copies of one record, or atoms.
4. `cells`: spread tied values over their cells.
5. `mixed`: spread category codes likewise, and draw numbers for missing values (`filling`).
6. `support`: warn when a sample lies where another has no rows.

Wide samples may go through `projection` first. The `Encoder` repeats these steps at other rows.
An estimator then sees a `Sample` of distinct, weighted points.
"""

from nnklcpp._preprocess.pipeline import pool_observations, prepare, prepare_columns
from nnklcpp._preprocess.prepared import Prepared
from nnklcpp._preprocess.sample import Sample
from nnklcpp._preprocess.ties import TIE_POLICIES

__all__ = ["TIE_POLICIES", "Prepared", "Sample", "pool_observations", "prepare", "prepare_columns"]
