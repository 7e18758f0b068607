"""The chain rule: log p(c, z) = log p(c) + log p(z | c), with the first term found by counting.

Spread codes keep a divergence, but among many columns neighbours see only part of a change in
shares, which counting gets exactly. A *factor* is a category column, or whether a numeric column is
missing. `split` deals with each in the first of three ways that applies:

1. Its levels have rows enough: count them, and estimate the rest within each level.
2. Nothing else depends on it (`dependence`): count its levels, and leave it out of the search.
3. Otherwise it stays in the search, spread over cells.

`factors` holds the levels, and `strata` merges them for the first way. `counts` has what they tell,
and `rule` adds that to an estimator's terms for the parts.
"""
