"""What change detection returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices


@public
@dataclass(frozen=True, eq=False, repr=False)
class ChangeScores:
    """How much a series differs before and after each of many positions.

    Attributes
    ----------
    positions : ndarray of int
        Ascending row numbers of the input. Each is the first row of a later window.
    scores : ndarray
        The divergence at each position, in nats.
    times : pandas.Index or None
        The input's index at `positions`, if it had one.
    window, embed, method, k, standardize
        What was used. Pass them back to get the same scores from another release.
    """

    positions: Indices
    scores: Floats
    times: Any
    window: int
    embed: int
    method: str
    k: int | None
    standardize: bool

    def __repr__(self) -> str:
        return f"ChangeScores({len(self.scores)} positions, {self._describe_settings()})"

    def _describe_settings(self) -> str:
        return f"window={self.window}, embed={self.embed}, method={self.method!r}, k={self.k}"


@public
@dataclass(frozen=True, eq=False, repr=False)
class ChangePoints(ChangeScores):
    """The changes in a series, with all attributes of the `ChangeScores` that show them.

    Attributes
    ----------
    change_points : ndarray of int
        Ascending row numbers of the input, each the first row after a change. May be empty.
    change_times : pandas.Index or None
        The input's index at `change_points`, if it had one.
    threshold : float or None
        What the scores had to exceed around a change, or None if `n_changes` was given.
    """

    change_points: Indices
    change_times: Any
    threshold: float | None

    def __repr__(self) -> str:
        points = np.array2string(self.change_points, 999, separator=", ", threshold=20)
        threshold = "None" if self.threshold is None else f"{self.threshold:.3g}"
        return (
            f"ChangePoints(change_points={points}, threshold={threshold}, "
            f"{self._describe_settings()})"
        )
