"""A validated series, embedded and ready to be cut into windows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnklcpp._estimators.methods import METHODS
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.columns import reduce_columns
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.indexes import check_times_ascend
from nnklcpp._tables.missing import handle_missing
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.raw import read_raw, require_ignored
from nnklcpp._tables.roles import Role
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes.clock import find_time_columns, pandas_index, read_times, uneven_clock
from nnklcpp._tasks.changes.defaults import default_embed, default_window
from nnklcpp._tasks.changes.options import ChangeOptions

_MIN_ROWS = 12  # in fewer, not even a perfect step is significant


@dataclass(frozen=True, eq=False)
class Series:
    """Positions count the rows of `values`; `input_positions` gives the user's.

    Attributes
    ----------
    table
        The channels as they were recorded. There are none if all were constant.
    values
        The same, scaled and without ties.
    window, embed
        The paper's r and m.
    clock
        The rows' times in some unit, or None if they are evenly spaced.
    index
        A pandas index, or None.
    """

    table: Table
    values: Floats
    window: int
    embed: int
    clock: Floats | None
    index: Any

    @property
    def dim(self) -> int:
        return self.values.shape[1] * self.embed

    @property
    def rows(self) -> Floats:
        """Row t is the observations from t to t + embed - 1, in a view that takes no memory."""
        return sliding_window_view(self.values.ravel(), self.dim)[:: self.values.shape[1]]

    @property
    def positions(self) -> range:
        """Where there is room for a window on each side."""
        reach = self.window + self.embed
        return range(reach, len(self.values) - reach + 2)

    def rows_around(self, positions: Indices) -> Indices:
        """The row numbers of the windows before and after each position: (n, 2, window)."""
        starts: Indices = np.column_stack([positions - self.window - self.embed, positions])
        return starts[:, :, None] + np.arange(self.window, dtype=np.int64)

    def input_positions(self, positions: Indices) -> Indices:
        return positions if self.table.kept is None else self.table.kept[positions]

    def times(self, positions: Indices) -> Any:
        return None if self.index is None else self.index[self.input_positions(positions)]


def prepare_series(data: Any, reading: TableOptions, options: ChangeOptions) -> Series:
    """Validate a series, settle its window and embedding, and prepare it once for all windows."""
    table, times = _read_channels(data, reading)
    n_rows = len(table.rows)
    settings = options.settings
    window = options.window or max(default_window(n_rows), settings.min_rows)
    _check_length(n_rows, window, options)

    per_column = options.standardize or METHODS[settings.method].is_scale_invariant
    table = table.select(reduce_columns([table], per_column).columns.tolist())
    values = table.rows
    if values.size:
        values = prepare_columns(table, ties=settings.ties, rng=settings.rng, per_column=per_column)
        if options.standardize:
            values = _standardized(values, min(window, n_rows))
    room = max((n_rows + 1) // 2 - window, 1)
    embed = options.embed or min(default_embed(values, window), room)
    clock = uneven_clock(times, table.input_rows)
    return Series(table, values, window, embed, clock, pandas_index(data))


def _read_channels(data: Any, reading: TableOptions) -> tuple[Table, Floats]:
    """The columns to search, and the time of each of the user's rows."""
    sample = read_raw(data, "series", reading.ignored)
    require_ignored(reading, [sample])
    check_times_ascend(data, "series")
    table = sample.table
    index = pandas_index(data)
    if reading.keeps_identifiers:
        return handle_missing(table, reading.nan_policy), read_times(table, [], index)

    clocks, others = find_time_columns(table, index)
    times = read_times(table, clocks, index)
    columns = [column for column in range(table.rows.shape[1]) if column not in clocks + others]
    columns = [column for column in columns if not _names_rows(table, column)] or columns
    if left_out := sorted(set(range(table.rows.shape[1])) - set(columns)):
        warn(
            f"left out {table.describe_columns(left_out)} of series, since times and identifiers "
            "are no measurements; make the time the index, which also gives change_times, or pass "
            "ignore=False to search every column",
            DroppedColumnsWarning,
        )
        table = table.select(columns)
    return handle_missing(table, reading.nan_policy), times


def _names_rows(table: Table, column: int) -> bool:
    """A running total never repeats a value either, but it is a measurement."""
    is_total = (
        column not in table.levels and (table.rows[1:, column] > table.rows[:-1, column]).all()
    )
    return not is_total and table.role(column) is Role.IDENTIFIER


def _check_length(n_rows: int, window: int, options: ChangeOptions) -> None:
    if options.by_segments:
        if n_rows < _MIN_ROWS:
            raise ValueError(
                f"series has {n_rows} usable rows, but two segments need at least {_MIN_ROWS}; "
                "pass a longer series, with one time step in each row"
            )
        return
    settings = options.settings
    if window < settings.min_rows:
        raise ValueError(
            f"window={window} is too short for k={settings.k}; pass a window of at least "
            f"{settings.min_rows}, or a smaller k"
        )
    embed = options.embed or 1
    needed = 2 * (window + embed) - 1
    if n_rows < needed:
        raise ValueError(
            f"series has {n_rows} usable rows, but two windows of {window} with embed={embed} need "
            f"at least {needed}; pass a longer series, with one time step in each row, or a "
            "smaller window"
        )


def _standardized(values: Floats, window: int) -> Floats:
    """Channels in units of their spread within windows, or a large step would shrink itself."""
    blocks = values[: len(values) // window * window].reshape(-1, window, values.shape[1])
    residuals = blocks - np.median(blocks, axis=1, keepdims=True)
    _, spread = robust_standardiser(residuals.reshape(-1, values.shape[1]))
    return (values - np.median(values, axis=0)) / spread
