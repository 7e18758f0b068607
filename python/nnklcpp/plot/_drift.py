"""A monitor's reports: one batch's columns, and a timeline of batches."""

import datetime
from numbers import Real
from typing import Any

import numpy as np

from nnklcpp._display.canvas import as_text, axes_or_new
from nnklcpp._runtime.options import check_integer
from nnklcpp._tasks.drift import DriftHistory, DriftReport

_SCORE = "score (alarm above 1)"
_MOST_LABELS = 8


def drift_report(report: DriftReport, *, top: int = 20, ax: Any = None) -> Any:
    """Draw the scores of the `top` columns of a `report` on `ax` or new axes, and return them."""
    if not isinstance(report, DriftReport):
        raise TypeError(f"report must come from DriftMonitor.compare; got {type(report).__name__}")
    shown = report.ranking[: check_integer(top, "top")]
    ax = axes_or_new(ax, figsize=(6.4, 1.2 + 0.3 * len(shown)))
    scores, places = report.scores[shown], np.arange(len(shown))
    ax.barh(places, scores, color=np.where(scores > 1, "C3", "C0"))
    ax.axvline(1, color="C3", linestyle=":")
    ax.set_yticks(places, [as_text(report.names[j]) for j in shown])
    ax.set(xlabel=_SCORE, ylim=(len(shown) - 0.4, -0.6))
    return ax


def drift_history(history: DriftHistory, *, ax: Any = None) -> Any:
    """Draw the `history` from `DriftMonitor.track` on `ax` or new axes, and return them.

    The highest peaks are labelled with their leading column.
    """
    if not isinstance(history, DriftHistory):
        raise TypeError(f"history must come from DriftMonitor.track; got {type(history).__name__}")
    ax = axes_or_new(ax, figsize=(9, 3.2))
    values, drifted, keys = history.values, history.drifted, history.keys
    if any(
        all(isinstance(key, kind) for key in keys) for kind in (Real, datetime.date, np.datetime64)
    ):
        places = np.array(keys)
    else:
        places, step = np.arange(len(keys)), -(-len(keys) // _MOST_LABELS)
        ax.set_xticks(places[::step], [as_text(key) for key in keys[::step]])
    ax.plot(places, values, ".-", color="C0", linewidth=1)
    ax.plot(places[drifted], values[drifted], "o", color="C3")
    ax.axhline(1, color="C3", linestyle=":")
    padded = np.pad(values, 1)
    peaks = np.flatnonzero(drifted & (values > padded[:-2]) & (values >= padded[2:]))
    for at in peaks[np.argsort(-values[peaks])[:_MOST_LABELS]]:
        report = history.reports[at]
        name = (
            as_text(report.names[report.ranking[0]]) if report.scores.max() > 1 else "all columns"
        )
        ax.annotate(name, (places[at], values[at]), (0, 6), textcoords="offset points", ha="center")
    ax.set(ylabel=_SCORE, ylim=(0, 1.15 * max(values.max(), 1)))
    return ax
