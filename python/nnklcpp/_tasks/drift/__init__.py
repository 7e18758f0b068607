"""A fitted drift monitor.

Every check is the share of a batch's rows in some event: a missing value, a value above a quantile,
a rare combination of two columns, a row far from the reference. So all checks have one measure,
the KL divergence between the batch's share and the usual one, and one law of sampling noise.

`schema` reads frames, `events` and `novelty` define the events, and `limits` learns how far each
share strays in ordinary batches.
"""

from nnklcpp._tasks.drift.monitor import DriftMonitor
from nnklcpp._tasks.drift.results import DriftHistory, DriftReport

__all__ = ["DriftHistory", "DriftMonitor", "DriftReport"]
