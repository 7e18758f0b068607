"""The chain rule for mixed tables: KL(c, z) = KL(c) + the mean over c of KL(z | c).

Spread codes keep the KL, but among many columns neighbours see only part of a change in shares,
which counting gets exactly. A *factor* is a category column, or whether a numeric column is
missing. `split` deals with each in the first of three ways that applies:

1. Its levels have rows enough: count them, and estimate the rest within each level.
2. Nothing else depends on it (`dependence`): count its levels, and leave it out of the search.
3. Otherwise it stays in the search, spread over cells.

`counts` has the log ratio of a level's shares. The parts go through the usual stages.
"""

from nnklcpp._estimators.chain.split import Part, split_mixed

__all__ = ["Part", "split_mixed"]
