"""What change detection returns."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.changes.splits import Split


class Detection(NamedTuple):
    """What either search found, in rows of the prepared series; `rejected` is the runner-up."""

    positions: Indices
    scores: Floats
    threshold: float
    splits: list[Split]
    rejected: Split | None


@public
@dataclass(frozen=True, eq=False, repr=False)
class ChangeScores:
    """How much a series differs before and after each of many positions.

    Attributes
    ----------
    positions : ndarray of int
        Ascending row numbers of the input. Each is the first row of a later window.
    scores : ndarray
        The divergence at each position, in nats. With ``method="segments"``, the evidence for a
        change there: at a change point, minus the logarithm of its p-value.
    times : pandas.Index or None
        The input's index at `positions`, if it had one.
    window, embed, method, k, standardize
        What was used. Pass them back to get the same scores from another release.
    columns : tuple of int or None
        The positions of the columns that were searched. None in a result of release 0.2.
    """

    positions: Indices
    scores: Floats
    times: Any
    window: int
    embed: int
    method: str
    k: int | None
    standardize: bool
    columns: tuple[int, ...] | None = field(default=None, kw_only=True)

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
    pvalues : ndarray or None
        For each change point, about the chance that a series without changes shows so clear a one
        anywhere. None in a result that release 0.1 stored.
    rejected_point, rejected_pvalue : int and float, or None
        The best candidate that was not taken, if any, and its p-value.
    """

    change_points: Indices
    change_times: Any
    threshold: float | None
    pvalues: Floats | None = None
    rejected_point: int | None = None
    rejected_pvalue: float | None = None

    def __repr__(self) -> str:
        listed = partial(np.array2string, max_line_width=999, separator=", ", threshold=20)
        parts = [f"change_points={listed(self.change_points)}"]
        if self.pvalues is not None:
            parts.append(f"pvalues={listed(self.pvalues, formatter={'all': '{:.2g}'.format})}")
        if self.rejected_point is not None:
            parts.append(f"best rejected: {self.rejected_point} with p={self.rejected_pvalue:.2g}")
        parts.append("threshold=" + ("None" if self.threshold is None else f"{self.threshold:.3g}"))
        return f"ChangePoints({', '.join(parts)}, {self._describe_settings()})"
