"""Read two samples and, apart from their other columns, a target that x may lack."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._subgroups.stacked import StackedRows, stack_tables
from nnklcpp._subgroups.subgroup import Heading
from nnklcpp._tables.columns import DURATIONS
from nnklcpp._tables.dependence import Block
from nnklcpp._tables.loading import load_sample
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.raw import RawSample, row_options_by_sample
from nnklcpp._tables.reading import settle_samples, with_dependence
from nnklcpp._tables.sources import Source, is_source, open_source
from nnklcpp._tables.tables import Table, listed


class Target(NamedTuple):
    """`values` has an array for each sample, with one entry a user's row, and NaN if unknown."""

    heading: Heading
    values: list[Floats]


class ExplainedTables(NamedTuple):
    """`sources` has the source of each table that is a sample, to be counted in full; else None."""

    tables: list[Table]
    target: Target | None
    sources: list[Source | None]


def read_explained(
    arguments: Mapping[str, Any], target: Hashable | None, options: TableOptions
) -> ExplainedTables:
    samples = []
    sources = []
    by_sample = row_options_by_sample(options, len(arguments))
    for (argument, data), row_options in zip(arguments.items(), by_sample, strict=True):
        source = open_source(data, argument, repeatable=True) if is_source(data) else None
        samples.append(load_sample(source or data, argument, options, row_options))
        is_counted = samples[-1].table.source_rows and options.weights is None
        sources.append(source if is_counted else None)
    names = samples[0].table.column_names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"x repeats the column names {listed(repeated)}, which a rule could not tell apart; "
            "rename them"
        )
    labels = None
    if target is not None:
        samples, labels = _split_target(samples, target)
    return ExplainedTables(settle_samples(samples, options), labels, sources)


def _split_target(samples: list[RawSample], name: Hashable) -> tuple[list[RawSample], Target]:
    """The samples without the target's column, and that column."""
    reference = samples[-1].table
    if not isinstance(name, Hashable):
        raise TypeError(
            f"target must be the name of one column; got a {type(name).__name__}. Add the values "
            "to the tables as a column, and pass its name"
        )
    if name not in reference.column_names:
        raise ValueError(
            f"target is {name!r}, but the columns of y that are in use are "
            f"{listed([*reference.column_names])}; pass one of those"
        )
    if len(reference.column_names) == 1:
        raise ValueError(
            f"y has no column besides the target {name!r}; add some that may explain it"
        )
    rest = []
    values = []
    for sample in samples:
        table = sample.table
        names = table.column_names
        # An array without labels is known by its width.
        if name not in names or (table.names is None and len(names) < len(reference.column_names)):
            positions = tuple(
                j for j in reference.input_columns or range(len(names) + 1) if j != name
            )
            if table.names is None and reference.names is None and len(positions) == len(names):
                table = replace(table, input_columns=positions)
            values.append(np.full(table.n_input, np.nan))
        else:
            values.append(_numbers(table, names.index(name)))
            table = table.select([j for j, other in enumerate(names) if other != name])
        rest.append(sample._replace(table=table))
    if np.count_nonzero(~np.isnan(values[-1])) < 2:
        raise ValueError(f"the target {name!r} is missing all over y; pass a reference that has it")
    time = reference.times.get(reference.column_names.index(name))
    return rest, Target(Heading(name, None, time), values)


def stack_with_target(
    tables: list[Table], headings: list[Heading], target: Target, block: Block
) -> StackedRows:
    """The samples with the target as their last column."""
    columns = [
        values[table.input_rows] for table, values in zip(tables, target.values, strict=True)
    ]
    joined = []
    for table, values in zip(tables, columns, strict=True):
        is_known = ~np.isnan(values)
        filled = np.where(is_known, values, values[is_known].mean() if is_known.any() else 0)
        rows = np.column_stack([table.rows, filled])
        table = replace(
            table, rows=rows, names=(*table.column_names, target.heading.name), input_columns=None
        )
        # The target may have a memory that the other columns lack.
        is_serial = table.dependence is None or table.dependence.blocks is not None
        joined.append(with_dependence(table, block) if is_serial else table)
    stacked = stack_tables(joined)
    stacked.rows[:, -1] = np.concatenate(columns)
    return replace(stacked, headings=[*headings, target.heading])


def _numbers(table: Table, column: int) -> Floats:
    values = table.rows[:, column]
    labels = table.levels.get(column)
    where = f"the target, {table.describe_columns([column])} of {table.argument},"
    if labels and not all(isinstance(label, int | float) for label in labels):
        raise TypeError(
            f"{where} holds categories such as {labels[0]!r:.40}; pass a number, such as a loss or "
            "whether each row has one of the levels"
        )
    if table.times.get(column, DURATIONS) != DURATIONS:
        raise TypeError(f"{where} holds dates; pass a number, or the time since some event")
    if labels:
        values = np.array([*labels, np.nan], float)[np.fmin(values, len(labels)).astype(np.int64)]
    if np.isinf(values).any():
        raise ValueError(
            f"{where} is infinite at row {np.isinf(values).argmax()}, and so has no mean; "
            "clip it, or drop such rows"
        )
    return values
