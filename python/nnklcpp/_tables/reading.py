"""The one reading of the user's tables, which every function asks for.

1. `loading` samples a table that is not in memory, and `raw` converts the columns that are wanted.
2. `matching` gives samples the same columns, and in the end the same codes.
3. `roles` says what each column is. Those that only name rows or samples are left out.
4. `missing` applies `nan_policy`.
5. `weights` attaches weights or counts, and `dependence` the rows' groups or runs.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.types import Indices
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.convert import in_memory, is_frame, split_columns
from nnklcpp._tables.dependence import Block, Dependence, serial_dependence
from nnklcpp._tables.factors import factorise, factorise_column
from nnklcpp._tables.indexes import check_same_order, check_times_ascend
from nnklcpp._tables.loading import load_paired, load_sample
from nnklcpp._tables.matching import align_columns, match_values
from nnklcpp._tables.missing import handle_missing
from nnklcpp._tables.options import NAN_POLICIES, TableOptions
from nnklcpp._tables.raw import (
    RawSample,
    RowOptions,
    check_length,
    is_names,
    joined,
    named_columns,
    read_raw,
    require_ignored,
    row_options_by_sample,
)
from nnklcpp._tables.roles import Role, may_only_name_rows, role_among
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import counted, weighted

_LEFT_OUT = (Role.IDENTIFIER, Role.PERIOD, Role.GROUP)


def read_samples(samples: Mapping[str, Any], options: TableOptions) -> list[Table]:
    """One sample, or several to compare. The keys are their names in messages."""
    row_options = row_options_by_sample(options, len(samples))
    raw = [
        load_sample(data, argument, options, per_row)
        for (argument, data), per_row in zip(samples.items(), row_options, strict=True)
    ]
    return settle_samples(raw, options)


def settle_samples(samples: Sequence[RawSample], options: TableOptions) -> list[Table]:
    """The rest of `read_samples`, for a batch, which converts a recurring sample only once."""
    require_ignored(options, samples)
    tables = align_columns([sample.table for sample in samples])
    keys = [sample.row_options.groups for sample in samples]
    roles = {} if options.keeps_identifiers else columns_to_leave_out(tables)
    group_columns = [column for column, role in roles.items() if role is Role.GROUP]
    if group_columns and options.block == "auto" and all(key is None for key in keys):
        keys = _keys_of_coarsest(tables, group_columns)
    tables = _leave_out(tables, roles)
    tables = [handle_missing(table, options.nan_policy) for table in tables]

    units = _number_groups(keys, tables)
    settled = []
    for at, (table, sample) in enumerate(zip(tables, samples, strict=True)):
        suffix = f"[{at}]" if len(samples) > 1 else ""
        weights, counts, _ = sample.row_options
        if weights is None and counts is None and units[at] is None:
            settled.append(_with_known_dependence(table, sample.table.summary, options))
        else:
            table = counted(weighted(table, weights, f"weights{suffix}"), counts, f"counts{suffix}")
            settled.append(with_dependence(table, options.block, units[at]))
    return match_values(settled)


def read_paired(arguments: Mapping[str, Any], options: TableOptions) -> list[Table]:
    """Arguments whose rows were observed together, as tables with the same rows.

    All have the same weights, counts and groups. Serial dependence is each one's own.
    """
    tables, row_options = _read_side_by_side(arguments, options)
    if any(table.kept is not None for table in tables):
        uses = np.bincount(np.concatenate([table.input_rows for table in tables]))
        if uses.max() < len(tables):
            raise ValueError(
                f"no row is complete in all of {', '.join(arguments)}; fill in the missing "
                'values, or pass nan_policy="category"'
            )
        tables = [table.subset(uses[table.input_rows] == len(tables)) for table in tables]
    return _with_shared_rows(tables, row_options, options.block)


def read_series(arguments: Mapping[str, Any], options: TableOptions) -> list[Table]:
    """Series of the same steps. Each keeps its own complete rows, and only groups as dependence."""
    tables, row_options = _read_side_by_side(arguments, replace(options, max_rows=None))
    [units] = _number_groups([row_options.groups], tables[:1])
    for argument, data in arguments.items():
        check_times_ascend(data, argument, units)
    tables = [weighted(table, row_options.weights, "weights") for table in tables]
    return [with_dependence(table, None, units) for table in tables]


def read_table(
    data: Any, argument: str, nan_policy: str = "raise", ignored: Sequence[Hashable] = ()
) -> Table:
    """Rows that are no sample, such as those at which a fit is read: nothing is decided."""
    check_choice(nan_policy, "nan_policy", NAN_POLICIES)
    return handle_missing(read_raw(data, argument, ignored).table, nan_policy)


def columns_to_leave_out(tables: Sequence[Table]) -> dict[int, Role]:
    """The columns of aligned tables that only name rows or samples, unless there is no other."""
    first = tables[0]
    roles = {}
    for column in sorted({*may_only_name_rows(first.rows), *first.levels, *first.times}):
        samples = [table.column(column) for table in tables]
        if (role := role_among(samples, first.column_names[column])) in _LEFT_OUT:
            roles[column] = role
    return roles if len(roles) < first.rows.shape[1] else {}


def with_dependence(table: Table, block: Block, groups: Indices | None = None) -> Table:
    """The table with `groups`, one for each of the user's rows, or else the runs of `block`."""
    if groups is not None:
        units = groups[table.input_rows]
        is_grouped = len(np.unique(units)) < len(units)
        return replace(table, dependence=Dependence(units) if is_grouped else None)
    if block is None or table.counts is not None:  # Aggregated rows have lost their order.
        return table
    # Omitted rows keep their place in time, so that interleaved chains stay apart.
    times = table.kept if 2 * len(table.rows) > table.n_input else None
    dependence = serial_dependence(table.rows, times, list(table.levels), block)
    return table if dependence is None else replace(table, dependence=dependence)


def _with_known_dependence(table: Table, as_read: Summary, options: TableOptions) -> Table:
    """`with_dependence`, which examines a recurring reference only in its first comparison."""
    key = ("dependence", table.input_columns, options.nan_policy, options.block)
    dependence = as_read.once(key, lambda: with_dependence(table, options.block).dependence)
    return table if dependence is None else replace(table, dependence=dependence)


def _leave_out(tables: list[Table], roles: dict[int, Role]) -> list[Table]:
    if not roles:
        return tables
    first = tables[0]
    reasons = []
    for role in dict.fromkeys(roles.values()):
        columns = [column for column in roles if roles[column] is role]
        reasons.append(f"{first.describe_columns(columns)} ({role.value})")
    warn(
        f"left out {' and '.join(reasons)} of {first.argument}, since that tells nothing about a "
        "distribution; name it in ignore= to agree, or pass ignore=False to keep it",
        DroppedColumnsWarning,
    )
    kept = [column for column in range(first.rows.shape[1]) if column not in roles]
    names = tuple(first.column_names[column] for column in roles)
    return [replace(table.select(kept), left_out=table.left_out + names) for table in tables]


def _keys_of_coarsest(tables: list[Table], columns: list[int]) -> list[Any]:
    """Each table's keys in the column of the fewest groups, such as users rather than sessions."""
    column = min(columns, key=lambda j: len(np.unique(tables[0].rows[:, j])))
    keys = []
    for at, table in enumerate(tables):
        codes = table.rows[:, column].tolist()
        keys.append([None if math.isnan(code) else (at, code) for code in codes])
    return keys


def _number_groups(keys: Sequence[Any], tables: Sequence[Table]) -> list[Indices | None]:
    """For each of the user's rows, a number that it shares with its group in all samples."""
    numbered: list[Indices | None] = [None] * len(tables)
    number_of: dict[Hashable, int] = {}
    for at, (given, table) in enumerate(zip(keys, tables, strict=True)):
        if given is not None:
            codes, labels = _factorise_keys(given, table)
            numbers = [number_of.setdefault(label, len(number_of)) for label in labels]
            numbered[at] = np.array([*numbers, -1])[codes]
    n_groups = len(number_of)
    for groups in numbered:
        if groups is not None:
            alone = np.flatnonzero(groups < 0)  # A row without a key belongs with no other.
            groups[alone] = n_groups + np.arange(len(alone))
            n_groups += len(alone)
    return numbered


def _factorise_keys(keys: Any, table: Table) -> tuple[Indices, list[Any]]:
    keys = joined(split_columns(keys, "groups")[0]) if is_frame(keys) else in_memory(keys)
    is_list = isinstance(keys, list | tuple)
    if not (is_list or np.ndim(keys) == 1) or len(keys) != table.n_input:
        raise ValueError(
            f"groups must name a column, or hold a key for each of the {table.n_input:,} rows "
            f"of {table.argument}; got {keys!r:.60}"
        )
    return factorise(list(keys)) if is_list else factorise_column(keys)


def _read_side_by_side(
    arguments: Mapping[str, Any], options: TableOptions
) -> tuple[list[Table], RowOptions]:
    """Each argument's table, and the options for their rows. Any argument may hold a key."""
    check_same_order(arguments)
    [row_options] = row_options_by_sample(options, 1)
    by_argument, row_options = load_paired(arguments, options, row_options)
    samples: list[RawSample] = []
    for argument, loaded in by_argument.items():
        # Positions in `ignore` are those of the first argument.
        ignored = options.ignored if is_frame(loaded.data) or not samples else []
        sample = loaded.convert(argument, ignored, _options_in(loaded.data, argument, row_options))
        resolved = zip(sample.row_options, row_options, strict=True)
        row_options = RowOptions(*(given if read is None else read for read, given in resolved))
        samples.append(sample)
    require_ignored(options, samples)
    names = [name for sample in samples for name in sample.input_names]
    for option, value in row_options._asdict().items():
        if keys := named_columns(value, names):
            wanted = "such a column" if len(keys) == 1 else "all those columns"
            raise ValueError(f"{option} names {value!r}, but no argument has {wanted}")

    tables, first = [], samples[0].table
    for table, _, _ in samples:
        check_length(table.argument, table.n_input, first.argument, first.n_input)
        roles = {} if options.keeps_identifiers else columns_to_leave_out([table])
        tables.append(handle_missing(_leave_out([table], roles)[0], options.nan_policy))
    return tables, row_options


def _options_in(data: Any, argument: str, row_options: RowOptions) -> RowOptions:
    """Without those that name a column of another argument."""
    if not any(map(is_names, row_options)):
        return row_options
    columns, names = split_columns(data, argument)
    present = names or range(len(columns))

    def is_elsewhere(value: Any) -> bool:
        return any(key not in present for key in named_columns(value, present))

    return RowOptions(*(None if is_elsewhere(value) else value for value in row_options))


def _with_shared_rows(tables: list[Table], row_options: RowOptions, block: Block) -> list[Table]:
    first = weighted(tables[0], row_options.weights, "weights")
    first = counted(first, row_options.counts, "counts")
    [units] = _number_groups([row_options.groups], [first])
    shared = [first]
    for table in tables[1:]:
        if len(table.rows) > len(first.rows):
            table = table.subset(np.isin(table.input_rows, first.input_rows))
        shared.append(replace(table, weights=first.weights, counts=first.counts))
    return [with_dependence(table, block, units) for table in shared]
