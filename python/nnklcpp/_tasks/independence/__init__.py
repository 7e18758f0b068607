"""Tests of independence.

`api` reads the arguments. Without conditions, `pairings` draws the resamples and `marginal` scores
them. With conditions, `residuals` fits the variables, helped by `basis` and `leftover`, and
`conditional` tests what is left. `transfer` applies that to the past and present of series.
"""

from nnklcpp._tasks.independence.api import IndependenceResult, independence_test
from nnklcpp._tasks.independence.transfer import transfer_entropy_test

__all__ = ["IndependenceResult", "independence_test", "transfer_entropy_test"]
