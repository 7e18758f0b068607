"""The two-sample test: `api` reads the samples, and `statistic` scores each labelling."""

from nnklcpp._tasks.two_sample.api import TwoSampleResult, two_sample_test

__all__ = ["TwoSampleResult", "two_sample_test"]
