"""Give tied samples distinct rows, or refuse them."""

from typing import NamedTuple, NoReturn

import numpy as np

from nnklcpp._preprocess.cells import jitter_generator, merge_rounding_noise, spread_ties
from nnklcpp._preprocess.mixed import Coded, spread_mixed
from nnklcpp._preprocess.records import Grouping, group_rows
from nnklcpp._preprocess.screen import exceeds_chance, hash_rows, tied_columns
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._tables.summary import scan_columns
from nnklcpp._tables.tables import Table

# An atom that a sample lacks is remarkable when this many of its rows were to be expected.
_MISSED_ROWS = 5
_REMEDY = 'pass ties="auto" to have ties handled'


class Untied(NamedTuple):
    """The outcome of `resolve_ties`."""

    samples: list[Floats]
    atoms: Floats
    grouping: Grouping | None
    spread_columns: list[int]


def resolve_ties(tables: list[Table], min_rows: int, rng: Seed, coded: Coded | None) -> Untied:
    """Merge copies, set atoms aside and spread what ties remain."""
    pooled = np.concatenate([table.rows for table in tables])
    for column in set().union(*map(tied_columns, tables)):
        pooled[:, column] = merge_rounding_noise(pooled[:, column])
    sizes = [len(table.rows) for table in tables]
    grouping = group_rows(pooled, sizes, min_rows)
    all_distinct = len(grouping.source) == len(pooled)
    records = pooled if all_distinct else pooled[grouping.source]
    del pooled

    spread_columns = [
        column
        for column, pairs in enumerate(scan_columns(records).tied_pairs.tolist())
        if pairs and (grouping.has_chance_ties or exceeds_chance(pairs, len(records)))
    ]
    generator = jitter_generator(rng, records)
    if coded is None:
        for column in spread_columns:
            records[:, column] = spread_ties(records[:, column], generator)
    else:
        records = spread_mixed(records, grouping, coded, spread_columns, generator)
    atoms = records[grouping.atoms]
    if all_distinct:
        return Untied(np.split(records, np.cumsum(sizes)[:-1]), atoms, None, spread_columns)
    samples = [records[sample.ids] for sample in grouping.samples]
    return Untied(samples, atoms, grouping, spread_columns)


def find_lone_atom(tables: list[Table], grouping: Grouping) -> str | None:
    """Describe an atom of the first sample that another sample lacks, if there is one."""
    x, x_records = tables[0], grouping.samples[0]
    for y, y_records in zip(tables[1:], grouping.samples[1:], strict=True):
        counts = np.where(y_records.atom_counts == 0, x_records.atom_counts, 0)
        if counts.max(initial=0) * len(y.rows) >= _MISSED_ROWS * len(x.rows):
            row = int(np.argmax(x_records.position == len(x_records.ids) + counts.argmax()))
            return (
                f"row {x.input_row(row)} of {x.argument} occurs {counts.max()} times there but "
                f"never in {y.argument}"
            )
    return None


def refuse_tied_columns(table: Table, tied: Indices) -> NoReturn:
    """Raise the error of `ties="raise"` for input columns with tied values."""
    raise ValueError(
        f"{table.argument} has tied values in {table.describe_columns(tied)}; {_REMEDY}"
    )


def refuse_ties(tables: list[Table], columns: Indices) -> NoReturn:
    """Raise the error of `ties="raise"`, for tables with tied columns or identical rows."""
    for table in tables:
        if tied := tied_columns(table):
            refuse_tied_columns(table, columns[tied])
    keys = [hash_rows(table.rows) for table in tables]
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    places = [
        f"row {table.input_row(row)} of {table.argument}"
        for table, table_keys in zip(tables, keys, strict=True)
        for row in np.flatnonzero(table_keys == distinct[counts.argmax()])[:2]
    ]
    raise ValueError(f"{places[0]} is tied with {places[1]}: they are identical; {_REMEDY}")
