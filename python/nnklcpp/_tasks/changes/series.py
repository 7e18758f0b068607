"""A validated series, embedded and ready to be cut into windows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnklcpp._estimators.methods import METHODS
from nnklcpp._models.parametric.gaussian import has_few_rows
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.columns import reduce_columns
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, is_instance
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.reading import read_tables
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes.defaults import SEGMENTS, default_embed, default_window

_MIN_ROWS = 12


@dataclass(frozen=True, eq=False)
class Series:
    """Positions count the rows of `values`; `input_positions` gives the user's.

    Attributes
    ----------
    values
        The prepared channels, without ties. There are none if all were constant.
    is_standardized
        Whether the channels were scaled alike.
    window, embed
        The paper's r and m.
    table
        The validated input.
    index
        A pandas index, or None.
    """

    values: Floats
    is_standardized: bool
    window: int
    embed: int
    table: Table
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


def read_series(
    data: Any, window: Any, embed: Any, standardize: bool, settings: Settings
) -> Series:
    """Validate a series, settle its window and embedding, and prepare it once for all windows."""
    [table] = read_tables({"series": data}, settings.nan_policy)
    index = pandas_index(data)
    table = _without_dates(table, index)
    if window is None:
        window = max(default_window(len(table.rows)), settings.min_rows)
    window = check_integer(window, "window", 2)
    embed = None if embed is None else check_integer(embed, "embed")
    _check_length(table, window, embed or 1, settings)
    values = _prepare_channels(table, standardize, settings)
    if standardize and values.size:
        values = _standardized(values, min(window, len(values)))
    if embed is None:
        room = (len(values) + 1) // 2 - window
        embed = min(default_embed(values, window), max(room, 1))
    return Series(values, standardize, window, embed, table, index)


def check_width(series: Series, settings: Settings) -> None:
    """Refuse rows that are too wide for the method, and warn once if they are for the window."""
    width = f"series has {series.dim} columns: its channels times embed={series.embed}"
    if series.dim > (limit := METHODS[settings.method].max_columns):
        raise ValueError(
            f'{width}, but method="{settings.method}" takes at most {limit}; use a smaller embed, '
            "or reduce the dimension first"
        )
    if has_few_rows(series.window, series.dim):
        warn(
            f"{width}, so the scores of windows of only {series.window} rows are unreliable; "
            "use a longer window, a smaller embed or fewer channels"
        )


def pandas_index(data: Any) -> Any:
    """The index of a pandas series or frame, else None."""
    is_pandas = is_instance(data, "pandas", "Series") or is_instance(data, "pandas", "DataFrame")
    return data.index if is_pandas else None


def _without_dates(table: Table, index: Any) -> Table:
    """Leave out columns that only tell the time, and warn if the time is out of order."""
    clocks = [column for column, kind in table.times.items() if kind != "durations"]
    is_timed = index is not None and (index.dtype.kind in "mM" or hasattr(index, "to_timestamp"))
    is_sorted = [bool((np.diff(table.rows[:, column]) >= 0).all()) for column in clocks]
    if not (index.is_monotonic_increasing if is_timed else not clocks or any(is_sorted)):
        clock = "index" if is_timed else table.describe_columns(clocks)
        warn(
            f"the times in the {clock} of series do not ascend, but its rows are read in the "
            "order given; sort them by time first"
        )
    others = [column for column in range(table.rows.shape[1]) if column not in clocks]
    if not clocks or not others:
        return table
    warn(
        f"dropped {table.describe_columns(clocks)}: dates are not measurements; leave them "
        "out, or make them the index to get change_times",
        DroppedColumnsWarning,
    )
    return table.select(others)


def _check_length(table: Table, window: int, embed: int, settings: Settings) -> None:
    if settings.method == SEGMENTS:
        if len(table.rows) < _MIN_ROWS:
            raise ValueError(
                f"series has {len(table.rows)} usable rows, but two segments need at least "
                f"{_MIN_ROWS}; pass a longer series, with one time step in each row"
            )
        return
    if window < settings.min_rows:
        raise ValueError(
            f"window={window} is too short for k={settings.k}; pass a window of at least "
            f"{settings.min_rows}, or a smaller k"
        )
    needed = 2 * (window + embed) - 1
    if len(table.rows) < needed:
        raise ValueError(
            f"series has {len(table.rows)} usable rows, but two windows of {window} with "
            f"embed={embed} need at least {needed}; pass a longer series, with one time step in "
            "each row, or a smaller window"
        )


def _prepare_channels(table: Table, standardize: bool, settings: Settings) -> Floats:
    method = METHODS.get(settings.method)
    per_column = standardize or (method is not None and method.ignores_units)
    columns = reduce_columns([table], per_column).columns.tolist()
    if not columns:
        return np.empty((len(table.rows), 0))
    if len(columns) < table.rows.shape[1]:
        # Messages about ties must still name the user's columns.
        names = table.names or range(table.rows.shape[1])
        table = replace(table, names=tuple(names)).select(columns)
    return prepare_columns(table, ties=settings.ties, rng=settings.rng, per_column=per_column)


def _standardized(values: Floats, window: int) -> Floats:
    """Channels in units of their spread within windows, or a large step would shrink itself."""
    blocks = values[: len(values) // window * window].reshape(-1, window, values.shape[1])
    residuals = blocks - np.median(blocks, axis=1, keepdims=True)
    _, spread = robust_standardiser(residuals.reshape(-1, values.shape[1]))
    return (values - np.median(values, axis=0)) / spread
