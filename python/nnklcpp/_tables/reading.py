"""Validate the user's samples, and give them the same columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.types import Mask
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.codes import code_missing, share_codes
from nnklcpp._tables.columns import DATES, ZONED_DATES, Names
from nnklcpp._tables.convert import comparable, to_matrix
from nnklcpp._tables.identifiers import warn_of_identifiers, warn_of_periods
from nnklcpp._tables.tables import Table, listed
from nnklcpp._tables.text import respellings, show_respellings

NAN_POLICIES = ("raise", "omit", "category")


def read_table(data: Any, argument: str, nan_policy: str = "raise") -> Table:
    """Validate one sample."""
    check_choice(nan_policy, "nan_policy", NAN_POLICIES)
    rows, names, levels, times = to_matrix(data, argument)
    if rows.size == 0:
        lacking = "rows" if len(rows) == 0 else "columns"
        raise ValueError(
            f"{argument} has no {lacking} (shape {rows.shape}); pass one row per observation"
        )
    table = Table(rows, argument, names, None, len(rows), levels, {}, None, times)
    if names or levels:
        warn_of_identifiers(table)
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
    if not any(table.is_mixed or table.times for table in tables):
        return tables
    _check_types(tables)
    warn_of_periods(tables)
    return share_codes(tables)


def _check_types(tables: list[Table]) -> None:
    faults = []
    for j in sorted({j for table in tables for j in (*table.levels, *table.times)}):
        kinds = {
            "categories" if j in table.levels else table.times.get(j, "numbers"): table
            for table in tables
            if not table.is_missing(j).all()  # an empty column's type is an accident
        }
        if len(kinds) < 2:
            continue
        found = " but ".join(f"{kind} in {table.argument}" for kind, table in kinds.items())
        message = f"{tables[0].describe_columns([j])} holds {found}"
        if kinds.keys() == {DATES, ZONED_DATES}:
            warn(f"{message}, which are taken as UTC; give both a zone")
        elif kinds.keys() == {"categories", "numbers"}:
            values = np.unique(kinds["numbers"].rows[:, j]).tolist()
            labels = kinds["categories"].levels[j]
            label, value = next(iter(respellings([*labels, *values])), (labels[0], values[0]))
            faults.append(f"{message}, such as {label!r} and {value!r}")
        else:
            faults.append(message)
    if faults:
        raise TypeError(f"{'; '.join(faults)}; give a column the same type in both")


def _with_columns_of(model: Table, table: Table) -> Table:
    if model.names is not None and table.names is not None and table.names != model.names:
        order = _order_by_name(
            comparable(model.names), model.argument, comparable(table.names), table.argument
        )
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
                f"{owner} repeats the column names {listed(repeated)}, so columns cannot be "
                "matched by name; rename them"
            )
    position = {name: column for column, name in enumerate(names)}
    known = set(wanted)
    faults = []
    if missing := [name for name in wanted if name not in position]:
        faults.append(f"lacks {listed(missing)}")
    if extra := [name for name in names if name not in known]:
        faults.append(f"has the extra {listed(extra)}")
    if faults:
        pairs = respellings([*missing, *extra])
        hint = f" ({show_respellings(pairs)})" if pairs else ""
        raise ValueError(
            f"{argument} must have the columns of {model}, but {' and '.join(faults)}{hint}; "
            "select the same columns in both, or pass arrays to match them by position"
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
    extent = "1 row in all" if count == 1 else f"{count} rows in all"
    if len(columns := np.flatnonzero(faulty.any(axis=0))) > 1:
        extent += f", in {table.describe_columns(columns)}"
    return f"row {row}, {table.describe_columns([column])} ({extent})"
