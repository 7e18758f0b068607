"""Each sample against the mixture of all, as JS and mutual information compare them.

Both are the prior-weighted mean of log(p_c / sum_j prior_j p_j) over the rows of each class c.
`masses` makes the mixture one weighted sample. `corrected` is the default for three or more
classes: it fits their posterior as a stack of `experts`.
"""
