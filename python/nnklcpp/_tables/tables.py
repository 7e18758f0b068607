"""Validated samples: finite float64 rows, with the way back to the user's rows and names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.columns import Column, Names
from nnklcpp._tables.convert import Levels
from nnklcpp._tables.dependence import Dependence
from nnklcpp._tables.roles import Role, role_of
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
    counts
        How many observations each of `rows` stands for, or None for one each. `weights` then
        follow them.
    dependence
        Which of `rows` depend on each other, or None if none do.
    input_columns
        Where the columns stood in the user's input, or None when all of them are here.
    left_out
        The names of the user's other columns; their positions, for an array.
    source_rows
        How many rows the user's source has, if the input is a sample of them.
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
    counts: Floats | None = None
    dependence: Dependence | None = None
    input_columns: tuple[int, ...] | None = None
    left_out: Names = ()
    source_rows: int | None = None

    @property
    def size(self) -> float:
        """How many independent observations of equal weight would tell as much as the weights."""
        if self.counts is not None:
            return float(self.counts.sum())
        mean_square = 1.0 if self.weights is None else float(np.mean(self.weights**2))
        return len(self.rows) / mean_square

    @property
    def column_names(self) -> Names:
        """A frame's names, or an array's positions in the user's input."""
        return self.names or self.input_columns or tuple(range(self.rows.shape[1]))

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

    def subset(self, chosen: Mask | Indices, argument: str | None = None) -> "Table":
        """The chosen rows, such as one class, which remember their place in the user's input."""
        return replace(
            self,
            rows=self.rows[chosen],
            argument=argument or self.argument,
            kept=self.input_rows[chosen],
            weights=None if self.weights is None else normalised(self.weights[chosen]),
            counts=None if self.counts is None else self.counts[chosen],
            dependence=None if self.dependence is None else self.dependence.subset(chosen),
        )

    def with_rows(self, rows: Floats, weights: Floats | None = None) -> "Table":
        """Other, independent rows with the same columns, which are not the user's own."""
        return replace(
            self,
            rows=rows,
            kept=None,
            n_input=len(rows),
            weights=weights,
            counts=None,
            dependence=None,
        )

    def select(self, columns: Sequence[int]) -> "Table":
        """The chosen columns, in that order."""

        def moved(facts: dict[int, Any]) -> dict[int, Any]:
            return {new: facts[j] for new, j in enumerate(columns) if j in facts}

        positions = self.input_columns or range(self.rows.shape[1])
        return replace(
            self,
            rows=self.rows.take(columns, axis=1),
            names=None if self.names is None else tuple(self.names[j] for j in columns),
            levels=moved(self.levels),
            stand_ins=moved(self.stand_ins),
            times=moved(self.times),
            input_columns=tuple(positions[j] for j in columns),
        )

    def column(self, column: int) -> Column:
        """One column, with NaN for a missing number."""
        values = self.rows[:, column]
        if column in self.stand_ins:
            values = np.where(self.is_missing(column), np.nan, values)
        return Column(values, self.levels.get(column), self.times.get(column))

    def role(self, column: int) -> Role:
        """What a column is, judged by this table alone."""
        return role_of(self.column(column), self.column_names[column])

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
        names = self.names or self.input_columns
        labels = [int(column) if names is None else names[column] for column in columns]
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
