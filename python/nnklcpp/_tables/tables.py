"""Validated samples: finite float64 rows, with the way back to the user's rows and names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.columns import Names
from nnklcpp._tables.convert import Levels
from nnklcpp._tables.summary import Summary

_MAX_LISTED = 30


@dataclass(frozen=True, eq=False)
class Table:
    """One validated sample.

    Attributes
    ----------
    rows
        Finite, C-contiguous, (n, D). It may be the user's own memory: never write to it.
    argument
        What messages call the sample.
    names
        A frame's column names, else None.
    kept
        Where `rows` stood in the user's input, or None when all of them are here.
    n_input
        How many rows the user passed.
    levels
        For each category column, the label of each code. The label None is a missing value.
    stand_ins
        For each numeric column with missing values, the number that `rows` holds in their place.
    weights
        How much each of `rows` counts in its law: positive, with mean 1. None if all count alike.
    times
        For each column that holds seconds, whether they were dates or durations.
    """

    rows: Floats
    argument: str
    names: Names | None
    kept: Indices | None
    n_input: int
    levels: Levels = field(default_factory=dict)
    stand_ins: dict[int, float] = field(default_factory=dict)
    weights: Floats | None = None
    times: dict[int, str] = field(default_factory=dict)

    @property
    def is_mixed(self) -> bool:
        """Whether some entries of `rows` are codes, not measurements."""
        return bool(self.levels or self.stand_ins)

    @property
    def row_weights(self) -> Floats:
        """`weights`, or ones."""
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def input_rows(self) -> Indices:
        """The position of each of `rows` in the user's input."""
        return np.arange(len(self.rows)) if self.kept is None else self.kept

    @lazy
    def summary(self) -> Summary:
        """Facts about the rows, worked out once however many comparisons they enter."""
        return Summary(self.rows)

    def detached(self) -> "Table":
        """The same with rows of its own, safe from later writes to the user's memory."""
        rows = self.rows.copy()
        return self._with(rows=rows, summary=Summary(rows))

    def renamed(self, argument: str) -> "Table":
        """The same under another name. The two share their summary."""
        return self._with(argument=argument, summary=self.summary)

    def _with(self, **changes: Any) -> "Table":
        table = object.__new__(Table)  # `replace` is too slow for batches, and drops the summary
        vars(table).update(vars(self), **changes)
        return table

    def subset(self, chosen: Mask, argument: str | None = None) -> "Table":
        """The chosen rows, such as one class, which remember their place in the user's input."""
        kept = self.input_rows[chosen]
        weights = None if self.weights is None else normalised(self.weights[chosen])
        argument = argument or self.argument
        return replace(self, rows=self.rows[chosen], kept=kept, argument=argument, weights=weights)

    def select(self, columns: Sequence[int]) -> "Table":
        """The chosen columns, in that order."""

        def moved(facts: dict[int, Any]) -> dict[int, Any]:
            return {new: facts[j] for new, j in enumerate(columns) if j in facts}

        return replace(
            self,
            rows=self.rows.take(columns, axis=1),
            names=None if self.names is None else tuple(self.names[j] for j in columns),
            levels=moved(self.levels),
            stand_ins=moved(self.stand_ins),
            times=moved(self.times),
        )

    def is_missing(self, column: int) -> Mask:
        """Which rows hold a numeric column's stand-in."""
        return self.rows[:, column] == self.stand_ins.get(column, np.nan)

    def expand(self, values: Floats) -> Floats:
        """Turn one entry per row of `rows` into one per user's row, with NaN where omitted."""
        if self.kept is None:
            return values
        expanded = np.full((self.n_input, *values.shape[1:]), np.nan)
        expanded[self.kept] = values
        return expanded

    def input_row(self, row: int) -> int:
        """The position of one of `rows` in the user's input."""
        return int(row if self.kept is None else self.kept[row])

    def describe_columns(self, columns: Iterable[int]) -> str:
        """Columns as a message names them: "column 2", "columns 'age', 'mass'"."""
        labels = [int(column) if self.names is None else self.names[column] for column in columns]
        return f"{'columns' if len(labels) > 1 else 'column'} {listed(labels)}"


def normalised(weights: Floats) -> Floats | None:
    """Positive weights at a mean of 1, or None if they are equal."""
    if not len(weights) or weights.min() >= weights.max() * (1 - 1e-12):
        return None
    weights = weights / weights.max()
    return weights / weights.mean()


def listed(labels: list[Any]) -> str:
    shown = ", ".join(map(repr, labels[:_MAX_LISTED]))
    return shown if len(labels) <= _MAX_LISTED else f"{shown} and {len(labels) - _MAX_LISTED} more"
