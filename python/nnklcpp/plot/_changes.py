"""A series above its change scores."""

from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, pyplot
from nnklcpp._runtime.types import Floats, is_instance
from nnklcpp._tables.columns import Names
from nnklcpp._tables.convert import convert_columns, split_columns
from nnklcpp._tasks.changes import ChangePoints, ChangeScores
from nnklcpp._tasks.changes.clock import pandas_index

_MAX_LEGEND_ENTRIES = 8
_NEAR_MISS = 0.25  # a candidate with a larger p-value would only clutter the picture


def changes(series: Any, result: ChangeScores, *, axes: Any = None) -> Any:
    """Draw a series, its change scores, and any threshold, change points and near miss.

    Parameters
    ----------
    series : array_like or data frame
        The series that was scored. A pandas index of times or numbers becomes the time axis.
    result : ChangePoints or ChangeScores
        What `detect_changes` or `change_scores` gave for it.
    axes : pair of matplotlib.axes.Axes, optional
        Where to draw the series and the scores. The default is a new figure.

    Returns
    -------
    pair of matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> series = np.random.default_rng(0).normal(np.repeat([0, 3], 150))
    >>> top, bottom = nk.plot.changes(series, nk.detect_changes(series))
    >>> bottom.get_ylabel()
    'score (nats)'
    """
    plt = pyplot()
    if not isinstance(result, ChangeScores):
        raise TypeError(
            "result must come from detect_changes or change_scores; got a value of type "
            f"{type(result).__name__}"
        )
    values, names = _channels(series, result)
    if len(values) <= result.positions[-1]:
        raise ValueError(
            f"series has {len(values)} rows, but result has a score at row {result.positions[-1]}; "
            "pass the series that was scored"
        )
    if axes is None:
        _, axes = plt.subplots(2, sharex=True, figsize=(9, 4.5), layout="constrained")
    elif np.shape(axes) != (2,):
        raise ValueError(f"axes must be a pair, for the series and the scores; got {axes!r}")
    top, bottom = axes
    times, label = _time_axis(pandas_index(series), len(values))

    lines = top.plot(times, values, linewidth=0.6)
    if names is not None and len(names) <= _MAX_LEGEND_ENTRIES:
        top.legend(lines, map(as_text, names), loc="upper left", ncols=4)
    bottom.plot(times[result.positions], result.scores, color="0.15", linewidth=1)
    bottom.set(xlabel=as_text(label), ylabel="score (nats)")
    if isinstance(result, ChangePoints):
        for ax in axes:
            for point in result.change_points:
                ax.axvline(times[point], color="C3", linewidth=1)
        if result.threshold is not None:
            bottom.axhline(result.threshold, color="C3", linestyle=":", label="threshold")
        if result.rejected_point is not None and (result.rejected_pvalue or 1) < _NEAR_MISS:
            label = f"best rejected, p = {result.rejected_pvalue:.2g}"
            bottom.axvline(times[result.rejected_point], color="0.5", linestyle="--", label=label)
        if bottom.get_legend_handles_labels()[0]:
            bottom.legend(loc="upper left")
    return axes


def _channels(series: Any, result: ChangeScores) -> tuple[Floats, Names | None]:
    """The columns that were searched. Any other, such as a date, would flatten them."""
    columns, names = split_columns(series, "series")
    searched = result.columns or tuple(range(len(columns)))
    if max(searched) >= len(columns):
        raise ValueError(
            f"series has {len(columns)} columns, but result is of column {max(searched)}; pass the "
            "series that was scored"
        )
    matrix = convert_columns([columns[j] for j in searched], names, searched, "series")
    return matrix.rows, matrix.names


def _time_axis(index: Any, length: int) -> tuple[Any, object]:
    """The index and its name if Matplotlib can place it on a line, else the positions."""
    if is_instance(index, "pandas", "PeriodIndex"):
        index = index.to_timestamp()
    if index is None or index.dtype.kind not in "Miuf" or not index.is_monotonic_increasing:
        return np.arange(length), "position"
    return index, index.name or "time"
