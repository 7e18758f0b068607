"""The two-sample test.

`permutation` decides what is permuted and makes p-values, whatever the statistic. `graph` builds
all that the statistic needs from the pooled rows, without their labels. `statistic` sums labels
over that graph.
"""

from nnklcpp._tasks.two_sample.api import TwoSampleResult, two_sample_test

__all__ = ["TwoSampleResult", "two_sample_test"]
