"""The two-sample test.

`pool` turns both samples into ranked nodes. `graph` and `events` build all that the statistic needs
from those, without their labels. `permutation` draws the labels and makes p-values, whatever the
statistic. `statistic` sums labels over the graph and the events.
"""

from nnklcpp._tasks.two_sample.api import TwoSampleResult, two_sample_test

__all__ = ["TwoSampleResult", "two_sample_test"]
