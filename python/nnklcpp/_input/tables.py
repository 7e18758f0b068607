"""Validated samples: finite float64 rows, with the way back to the user's rows and names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnklcpp._input.codes import code_missing, share_codes
from nnklcpp._input.convert import Levels, Names, to_matrix
from nnklcpp._input.options import check_choice
from nnklcpp._input.summary import Summary
from nnklcpp._types import Floats, Indices, Mask

NAN_POLICIES = ("raise", "omit", "category")
_MAX_LISTED = 10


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
    """

    rows: Floats
    argument: str
    names: Names | None
    kept: Indices | None
    n_input: int
    levels: Levels = field(default_factory=dict)
    stand_ins: dict[int, float] = field(default_factory=dict)

    @property
    def is_mixed(self) -> bool:
        """Whether some entries of `rows` are codes, not measurements."""
        return bool(self.levels or self.stand_ins)

    @cached_property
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
        kept = np.flatnonzero(chosen) if self.kept is None else self.kept[chosen]
        return replace(self, rows=self.rows[chosen], kept=kept, argument=argument or self.argument)

    def select(self, columns: Sequence[int]) -> "Table":
        """The chosen columns, in that order."""
        return replace(
            self,
            rows=self.rows.take(columns, axis=1),
            names=None if self.names is None else tuple(self.names[j] for j in columns),
            levels={new: self.levels[j] for new, j in enumerate(columns) if j in self.levels},
            stand_ins={
                new: self.stand_ins[j] for new, j in enumerate(columns) if j in self.stand_ins
            },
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
        return f"column{'s' * (len(labels) > 1)} {_listed(labels)}"


def read_table(data: Any, argument: str, nan_policy: str = "raise") -> Table:
    """Validate one sample."""
    check_choice(nan_policy, "nan_policy", NAN_POLICIES)
    rows, names, levels = to_matrix(data, argument)
    if rows.size == 0:
        lacking = "rows" if len(rows) == 0 else "columns"
        raise ValueError(
            f"{argument} has no {lacking} (shape {rows.shape}); pass one row per observation"
        )
    table = Table(rows, argument, names, None, len(rows), levels)
    if np.count_nonzero(np.isfinite(rows)) == rows.size:
        return table
    return _handle_missing(table, nan_policy)


def read_tables(samples: Mapping[str, Any], nan_policy: str = "raise") -> list[Table]:
    """Validate samples that are to be compared; the keys are their names in messages."""
    return match_columns([read_table(data, name, nan_policy) for name, data in samples.items()])


def match_columns(tables: list[Table]) -> list[Table]:
    """Give all tables the columns of the first frame: frames by name, arrays by position.

    Categories are matched by label.
    """
    if not tables:
        return tables
    model = next((table for table in tables if table.names is not None), tables[0])
    tables = [_with_columns_of(model, table) for table in tables]
    return share_codes(tables) if any(table.is_mixed for table in tables) else tables


def _with_columns_of(model: Table, table: Table) -> Table:
    if model.names is not None and table.names is not None and table.names != model.names:
        order = _order_by_name(model.names, model.argument, table.names, table.argument)
        return table.select(order)
    if table.rows.shape[1] != model.rows.shape[1]:
        raise ValueError(
            f"{model.argument} has {model.rows.shape[1]} columns but {table.argument} has "
            f"{table.rows.shape[1]}; pass the same columns, with one observation in each row"
        )
    return table if table.names == model.names else replace(table, names=model.names)


def _order_by_name(wanted: Names, model: str, names: Names, argument: str) -> list[int]:
    for owner, owned in ((model, wanted), (argument, names)):
        if repeated := [name for name, count in Counter(owned).items() if count > 1]:
            raise ValueError(
                f"{owner} repeats the column names {_listed(repeated)}, so columns cannot be "
                "matched by name; rename them"
            )
    position = {name: column for column, name in enumerate(names)}
    known = set(wanted)
    faults = []
    if missing := [name for name in wanted if name not in position]:
        faults.append(f"lacks {_listed(missing)}")
    if extra := [name for name in names if name not in known]:
        faults.append(f"has the extra {_listed(extra)}")
    if faults:
        raise ValueError(
            f"{argument} must have the columns of {model}, but {' and '.join(faults)}; select the "
            "same columns in both, or pass arrays to match them by position"
        )
    return [position[name] for name in wanted]


def _handle_missing(table: Table, nan_policy: str) -> Table:
    infinite = np.isinf(table.rows)
    if infinite.any():
        raise ValueError(
            f"{table.argument} has infinity at {_locate(infinite, table)}; drop such rows, or "
            "replace infinities by finite values"
        )
    missing = np.isnan(table.rows)
    if nan_policy == "raise":
        raise ValueError(
            f"{table.argument} has NaN at {_locate(missing, table)}; "
            'pass nan_policy="omit" to drop such rows, or "category" to treat missing as a value'
        )
    if nan_policy == "category":
        return code_missing(table, missing)
    complete = missing.sum(axis=1) == 0
    if not complete.any():
        worst = table.describe_columns([int(missing.sum(axis=0).argmax())])
        raise ValueError(
            f"{table.argument} has no rows left, because each has a missing value (most often in "
            f"{worst}); fill in or leave out such columns"
        )
    return table.subset(complete)


def _locate(faulty: Mask, table: Table) -> str:
    row, column = divmod(int(faulty.argmax()), faulty.shape[1])
    count = int(np.count_nonzero(faulty.any(axis=1)))
    return f"row {row}, {table.describe_columns([column])} ({count} row{'s' * (count > 1)} in all)"


def _listed(labels: list[Any]) -> str:
    shown = ", ".join(map(repr, labels[:_MAX_LISTED]))
    return shown if len(labels) <= _MAX_LISTED else f"{shown} and {len(labels) - _MAX_LISTED} more"
