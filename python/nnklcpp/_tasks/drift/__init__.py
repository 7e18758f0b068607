"""A fitted drift monitor.

Every check is the share of a batch's rows in some event: a missing value, a value above a quantile,
a rare combination of two columns, an outlier inside a subgroup. So all checks have one measure, the
KL divergence between the batch's share and the usual one, and one distribution of sampling noise.

A batch goes through these modules in turn:

1. `batches` cuts the user's table by `keys` and `periods`, and `schema` reads it as numbers.
2. `profile` counts its rows into a summary, with `margins`, `relations`, `subgroups` and
   `distinct`. Summaries add up over chunks.
3. `checks` turns the summary into shares, with `novelty` for unusual rows.
4. `limits` scores each share, and `lasting` sums the shares' deviations over batches.
5. `report` blames columns, `reasons` finds the words, and `results` is what the user gets.

A `baseline` holds all that is needed for this. `fitting` makes one: the schema by `reference`, then
the profile, and then the limits from the reference's own batches less its `outages`.
"""

from nnklcpp._tasks.drift.monitor import DriftMonitor
from nnklcpp._tasks.drift.results import DriftHistory, DriftReport

__all__ = ["DriftHistory", "DriftMonitor", "DriftReport"]
