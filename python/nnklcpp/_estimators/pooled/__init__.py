"""Each sample against the mixture of all: the estimators behind JS and mutual information.

Both are the prior-weighted mean of log(p_c / sum_j prior_j p_j) over the rows of each class c.
Eq. 32-34 search the pooled rows for the second density, which presumes that every row carries the
same probability. Equal priors with unequal sizes break that, and so do copies and twins. So each
distinct row has a `mass`, and neighbours are ranked by the volume of their ball over their mass.
Locally those ratios are a Poisson process whose rate is the weighted density, just as plain volumes
are for the plain one. With equal masses this is the paper's estimator, term for term.

`masses` weighs and pools the rows. `corrected` is the default method, which combines `experts`
where there are more than two classes.
"""
