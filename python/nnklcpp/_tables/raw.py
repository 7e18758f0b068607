"""One argument as the user gave it, parted into its columns and the options that go with its rows.

Columns that are ignored are never converted, so they may hold anything.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._tables.columns import Names
from nnklcpp._tables.convert import convert_columns, split_columns
from nnklcpp._tables.factors import to_list
from nnklcpp._tables.indexes import check_same_order
from nnklcpp._tables.options import TableOptions, listed_names
from nnklcpp._tables.tables import Table, listed


class RowOptions(NamedTuple):
    """One sample's: each is None, a value for every row, or the name of a column."""

    weights: Any = None
    counts: Any = None
    groups: Any = None


NO_ROW_OPTIONS = RowOptions()


class RawSample(NamedTuple):
    """Converted columns, of which nothing has been decided yet.

    Attributes
    ----------
    table
        The columns that no option has named. Its rows may hold NaN and infinity.
    row_options
        With the values of the columns that they named.
    input_names
        The names of all the columns that were passed; positions for an array.
    """

    table: Table
    row_options: RowOptions
    input_names: Sequence[Hashable]


def row_options_by_sample(options: TableOptions | RowOptions, n_samples: int) -> list[RowOptions]:
    """Two samples take a pair of arrays for each option, or one column's name."""
    given = RowOptions(options.weights, options.counts, options.groups)
    if n_samples == 1 or all(value is None for value in given):
        return [given] * n_samples
    by_option = []
    for option, value in given._asdict().items():
        if value is None or is_names(value):
            by_option.append([value] * n_samples)
            continue
        is_sequence = isinstance(value, Sequence) or np.ndim(value) == 2
        if not (is_sequence and len(value) == 2):
            size = f"length {len(value)}" if is_sequence else f"shape {np.shape(value)}"
            raise ValueError(
                f"{option} must be a pair ({option} of x, {option} of y), in which either may be "
                f"None, or the name of a column; got {type(value).__name__} of {size}"
            )
        by_option.append(list(value))
    return [RowOptions(*values) for values in zip(*by_option, strict=True)]


def read_raw(
    data: Any,
    argument: str,
    ignored: Sequence[Hashable] = (),
    row_options: RowOptions = NO_ROW_OPTIONS,
) -> RawSample:
    """Convert one argument. Names in `ignored` that it lacks are passed over."""
    columns, names = split_columns(data, argument)
    input_names: Sequence[Hashable] = range(len(columns)) if names is None else names
    taken = set(ignored)
    if any(value is not None for value in row_options):
        values = []
        for option, value in row_options._asdict().items():
            if keys := named_columns(value, input_names):
                _require_columns(keys, input_names, option, argument)
                value = joined([columns[input_names.index(key)] for key in keys])
                taken.update(keys)
            else:
                check_same_order({argument: data, option: value})
            values.append(value)
        row_options = RowOptions(*values)

    kept = None
    if taken and not taken.isdisjoint(input_names):
        kept = tuple(j for j, name in enumerate(input_names) if name not in taken)
        if not kept:
            raise ValueError(f"{argument} has no column besides {listed([*input_names])}; keep one")
        columns = (
            columns[[*kept]] if isinstance(columns, np.ndarray) else [columns[j] for j in kept]
        )
    matrix = convert_columns(columns, names, kept, argument)
    if matrix.rows.size == 0:
        lacking = "rows" if len(matrix.rows) == 0 else "columns"
        raise ValueError(
            f"{argument} has no {lacking} (shape {matrix.rows.shape}); pass one row per observation"
        )
    table = Table(
        matrix.rows,
        argument,
        matrix.names,
        kept=None,
        n_input=len(matrix.rows),
        levels=matrix.levels,
        times=matrix.times,
        input_columns=kept,
        left_out=() if kept is None else tuple(name for name in input_names if name in taken),
    )
    return RawSample(table, row_options, input_names)


def named_columns(value: Any, names: Sequence[Hashable]) -> list[Hashable]:
    """The columns that a row option names, or none if it holds a value for each row."""
    if value is None or not is_names(value):
        return []
    keys = listed_names(value)
    # A longer list of text is the groups' labels.
    return keys if len(keys) <= len(names) and (len(keys) == 1 or keys[0] in names) else []


def require_ignored(options: TableOptions, samples: Sequence[RawSample]) -> None:
    """Refuse a name in `ignore` that no argument has, since the column meant would be used."""
    if ignored := options.ignored:
        names = tuple(dict.fromkeys(name for sample in samples for name in sample.input_names))
        _require_columns(ignored, names, "ignore", samples[0].table.argument)


def check_length(argument: str, length: int, leader: str, n_rows: int) -> None:
    """Refuse an argument that should have an entry for each row of another."""
    if length != n_rows:
        raise ValueError(
            f"{argument} has {length:,} entries but {leader} has {n_rows:,} rows; pass one for "
            "each row"
        )


def is_names(value: Any) -> bool:
    """Whether a row option has the form of a column's name or position, or of a list of names."""
    if isinstance(value, list | tuple):
        return len(value) > 0 and all(isinstance(name, str) for name in value)
    return isinstance(value, str | int) and not isinstance(value, bool)


def _require_columns(
    wanted: list[Hashable], names: Names | Sequence[Hashable], option: str, argument: str
) -> None:
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(
            f"{option} names {listed(unknown)}, but the columns of {argument} are "
            f"{listed([*names])}; pass some of those"
        )


def joined(columns: list[Any]) -> Any:
    """One column as it is, and several as a tuple for each row."""
    return columns[0] if len(columns) == 1 else list(zip(*map(to_list, columns), strict=True))
