"""Give samples the same columns, in which a number means the same."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.codes import share_codes
from nnklcpp._tables.columns import DATES, ZONED_DATES, Names
from nnklcpp._tables.convert import comparable
from nnklcpp._tables.tables import Table, listed
from nnklcpp._tables.text import respellings, show_respellings


def match_columns(tables: list[Table]) -> list[Table]:
    """`align_columns`, and then `match_values`."""
    return match_values(align_columns(tables))


def align_columns(tables: list[Table]) -> list[Table]:
    """Give all tables the columns of the first frame: frames by name, arrays by position."""
    model = next((table for table in tables if table.names is not None), tables[0])
    return [_with_columns_of(model, table) for table in tables]


def match_values(tables: list[Table]) -> list[Table]:
    """Require one type for each column of aligned tables, and match categories by label."""
    if len(tables) < 2 or not any(table.is_mixed or table.times for table in tables):
        return tables
    _check_types(tables)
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
