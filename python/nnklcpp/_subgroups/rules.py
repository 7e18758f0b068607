"""Conditions on single columns, and rules that join them by "and"."""

from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats, Mask


class Condition(NamedTuple):
    """A column lies in a closed range; or, with `levels`, it is one of those. NaN is missing."""

    column: int
    low: float = -np.inf
    high: float = np.inf
    levels: tuple[float, ...] | None = None

    def holds(self, values: Floats) -> Mask:
        if self.levels is None:
            return (self.low <= values) & (values <= self.high)
        return np.isin(values, self.levels) | (np.isnan(values) & np.isnan(self.levels).any())


class Rule(NamedTuple):
    """Conditions on different columns. With none, it holds for every row."""

    conditions: tuple[Condition, ...] = ()

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(condition.column for condition in self.conditions)

    def holds(self, rows: Floats) -> Mask:
        inside = np.ones(len(rows), bool)
        for condition in self.conditions:
            inside &= condition.holds(np.ascontiguousarray(rows[:, condition.column]))
        return inside
