"""Bring arguments into memory: of a source, the columns that are needed and at most `max_rows`."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Indices
from nnklcpp._tables.convert import comparable, in_memory, read_columns, split_columns
from nnklcpp._tables.dependence import serial_dependence
from nnklcpp._tables.factors import factorise_column
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.raw import RawSample, RowOptions, check_length, named_columns, read_raw
from nnklcpp._tables.sources import Drawn, Source, draw_sample, is_source, open_source
from nnklcpp._tables.sources.frames import take_rows
from nnklcpp._tables.sources.sampling import take_positions
from nnklcpp._tables.tables import Table

_MEMORIES_IN_RUN = 16
_FEWEST_RUNS = 200  # in a sample, so that it still covers the whole source


class Loaded(NamedTuple):
    """An argument in memory, and what it was before."""

    data: Any
    source_names: tuple[Hashable, ...] | None = None  # with those that were not read
    source_rows: int | None = None  # if `data` is a sample of them

    def convert(self, argument: str, ignored: list[Hashable], row_options: RowOptions) -> RawSample:
        """`read_raw`, with the source's own columns and length on record."""
        raw = read_raw(self.data, argument, ignored, row_options)
        table = replace(raw.table, source_rows=self.source_rows)
        if self.source_names is None:
            return raw._replace(table=table)
        positions = tuple(map(comparable(self.source_names).index, table.column_names))
        left_out = tuple(name for j, name in enumerate(self.source_names) if j not in positions)
        table = replace(table, input_columns=positions, left_out=left_out)
        return RawSample(table, raw.row_options, self.source_names)


def load_sample(
    data: Any, argument: str, options: TableOptions, row_options: RowOptions
) -> RawSample:
    """One sample, from memory or from a source."""
    if type(data) is np.ndarray or not is_source(data):
        return read_raw(data, argument, options.ignored, row_options)
    loaded, row_options = load_paired({argument: data}, options, row_options)
    return loaded[argument].convert(argument, options.ignored, row_options)


def load_paired(
    arguments: Mapping[str, Any], options: TableOptions, row_options: RowOptions
) -> tuple[dict[str, Loaded], RowOptions]:
    """Arguments with the same rows. If one is sampled, all others follow it, and `row_options`."""
    sources = {name: open_source(data, name) for name, data in arguments.items() if is_source(data)}
    columns = {name: _needed(source, options, row_options) for name, source in sources.items()}
    loaded = {name: Loaded(data) for name, data in arguments.items()}
    # Each aggregated row is a cell of its own, which a sample of them would lose.
    if not sources or options.max_rows is None or row_options.counts is not None:
        for name, source in sources.items():
            frame = source.read(columns[name], progress=options.progress)
            loaded[name] = Loaded(frame, source.names)
        return loaded, row_options

    leader = max(sources, key=lambda name: _has_keys(sources[name], row_options))
    drawn = _draw(sources[leader], columns[leader], options, row_options)
    source_rows = None if drawn.is_whole else drawn.n_source
    for name, data in arguments.items():
        if name == leader:
            loaded[name] = Loaded(drawn.frame, sources[name].names, source_rows)
        elif name in sources:
            taken = take_positions(sources[name], drawn.positions, columns[name])
            check_length(name, taken.n_source, leader, drawn.n_source)
            loaded[name] = Loaded(taken.frame, sources[name].names, source_rows)
        else:
            loaded[name] = Loaded(_follow(data, name, leader, drawn), None, source_rows)
    names = [name for source in sources.values() for name in source.names]
    followed = [
        value
        if value is None or named_columns(value, names)
        else _follow(value, option, leader, drawn)
        for option, value in row_options._asdict().items()
    ]
    return loaded, RowOptions(*followed)


def sampling_diagnostics(tables: list[Table]) -> dict[str, list[int]]:
    """How many rows each table has and how many were used, if any was sampled; else nothing."""
    if all(table.source_rows is None for table in tables):
        return {}
    return {
        "source_rows": [table.source_rows or table.n_input for table in tables],
        "sampled_rows": [table.n_input for table in tables],
    }


def _needed(source: Source, options: TableOptions, row_options: RowOptions) -> list[Hashable]:
    keys = [key for value in row_options for key in named_columns(value, source.names)]
    return [name for name in source.names if name in keys or name not in options.ignored]


def _has_keys(source: Source, row_options: RowOptions) -> bool:
    keys = named_columns(row_options.groups, source.names)
    return bool(keys) and all(key in source.names for key in keys)


def _draw(
    source: Source, columns: list[Hashable], options: TableOptions, row_options: RowOptions
) -> Drawn:
    assert options.max_rows is not None
    keys = named_columns(row_options.groups, source.names)
    groups: Indices | None = None
    if row_options.groups is not None and not keys:
        groups = factorise_column(in_memory(row_options.groups))[0]
    return draw_sample(
        source,
        options.max_rows,
        columns,
        seed=int(make_generator(options.rng).integers(2**53)),
        group_columns=keys if _has_keys(source, row_options) else (),
        groups=groups,
        run_length=partial(_run_length, options),
        progress=options.progress,
    )


def _run_length(options: TableOptions, first_rows: Any) -> int:
    """How many rows in a row are drawn together: several memories, or one if there is none."""
    if options.block is None or options.max_rows is None:
        return 1
    matrix, _ = read_columns(*split_columns(first_rows, "the first rows"))
    rows = np.nan_to_num(matrix.rows, nan=0.0, posinf=0.0, neginf=0.0)
    dependence = serial_dependence(rows, None, list(matrix.levels), options.block)
    if dependence is None or dependence.blocks is None:
        return 1
    blocks = dependence.blocks
    most_steps = options.max_rows // (_FEWEST_RUNS * blocks.period)
    return max(min(_MEMORIES_IN_RUN * blocks.steps, most_steps) * blocks.period, 1)


def _follow(data: Any, argument: str, leader: str, drawn: Drawn) -> Any:
    """The rows of an argument in memory that go with those drawn from a source."""
    data = in_memory(data)
    check_length(argument, len(data), leader, drawn.n_source)
    return data if drawn.is_whole else take_rows(data, drawn.positions)
