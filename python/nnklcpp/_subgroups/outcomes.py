"""What may change inside a subgroup: its size, or the values, gaps or residual of a column.

An outcome sorts rows into a few ordered classes. Outcomes are made from both samples together, so
that neither sample fits them better than the other.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nnklcpp._runtime.types import Floats
from nnklcpp._subgroups.bins import Bins
from nnklcpp._subgroups.evidence import log_ratio
from nnklcpp._subgroups.rules import Condition

Classes: TypeAlias = NDArray[np.int8]

# A fault in a small subgroup shows in a tail, and a mild shift at the median.
CUT_SHARES = np.array([0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
# The evidence that a single value needs in the whole table, before subgroups are searched for it.
_LEAST_EVIDENCE = 3.0


class Aspect(Enum):
    SIZE = auto()
    VALUES = auto()  # how high a column's values are
    RESIDUAL = auto()  # how high they are, given the other columns
    MISSING = auto()
    LEVEL = auto()  # whether they are one level, or one frequent number


@dataclass(frozen=True, eq=False)
class Outcome:
    """Classes are separated by `cuts`, or else by whether `event` holds.

    `choices` counts the events, of this aspect of this column, that it was or will be chosen from.
    """

    aspect: Aspect
    column: int | None = None
    cuts: Floats | None = None
    event: Condition | None = None
    choices: int = 1

    @property
    def class_count(self) -> int:
        if self.cuts is not None:
            return len(self.cuts) + 1
        return 1 if self.event is None else 2

    def classes(self, values: Floats) -> Classes:
        """From the column's values or residuals; -1 where they do not tell."""
        if self.event is not None:
            classes = self.event.holds(values).astype(np.int8)
        else:
            classes = np.zeros(len(values), np.int8)
            for cut in () if self.cuts is None else self.cuts:
                classes += values >= cut
        if self.aspect is not Aspect.MISSING:
            classes[np.isnan(values)] = -1
        return classes


def column_outcomes(column: int, bins: Bins, table: Floats) -> list[Outcome]:
    """From the mass of x and of y at each of the column's codes."""
    outcomes = []
    if table[:, bins.missing].any():
        outcomes.append(Outcome(Aspect.MISSING, column, event=bins.condition(column, [len(bins)])))
    present = np.delete(table, bins.missing, axis=1)
    if not bins.is_category and len(bins) > 1 and present.any():
        cuts = bins.lows[_class_starts(present[:, : len(bins)].sum(axis=0))]
        outcomes.append(Outcome(Aspect.VALUES, column, cuts, choices=len(cuts)))

    codes = np.flatnonzero(bins.lows == bins.highs)
    totals = present.sum(axis=1)
    evidence = [log_ratio(np.column_stack([hits, totals - hits])) for hits in present.T[codes]]
    if len(codes):
        # Of two levels, the one that grew makes the better sentence.
        has_grown = present[0, codes] * totals[1] > present[1, codes] * totals[0]
        best = int(np.argmax(np.array(evidence) + 1e-6 * has_grown))
        if (bins.is_category and len(bins) == 2) or evidence[best] > _LEAST_EVIDENCE:
            event = bins.condition(column, [int(codes[best])])
            outcomes.append(Outcome(Aspect.LEVEL, column, event=event, choices=len(codes)))
    return outcomes


def residual_outcome(column: int, residuals: Floats, masses: Floats) -> Outcome:
    known = np.flatnonzero(~np.isnan(residuals))
    known = known[np.argsort(residuals[known])]
    cumulative = np.cumsum(masses[known])
    cuts = np.unique(residuals[known[cumulative.searchsorted(CUT_SHARES * cumulative[-1])]])
    return Outcome(Aspect.RESIDUAL, column, cuts, choices=len(cuts))


def _class_starts(masses: Floats) -> NDArray[np.int64]:
    """The bins at which a class begins: all of a few, or else those nearest to `CUT_SHARES`."""
    if len(masses) <= len(CUT_SHARES) + 1:
        return np.arange(1, len(masses))
    below = np.cumsum(masses)[:-1] / masses.sum()
    return np.unique(np.abs(below - CUT_SHARES[:, None]).argmin(axis=1)) + 1
