"""Tests of independence."""

from nnklcpp._tasks.independence.api import IndependenceResult, independence_test

__all__ = ["IndependenceResult", "independence_test"]
