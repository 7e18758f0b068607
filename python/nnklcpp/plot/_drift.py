"""A monitor's results: one batch's columns, a timeline of batches, and a map of both."""

from typing import Any

from nnklcpp._tasks.drift import DriftHistory, DriftReport


def drift_report(report: DriftReport, *, top: int = 20, ax: Any = None) -> Any:
    """Draw the scores of the `top` columns of a `report` on `ax` or new axes, and return them."""
    if not isinstance(report, DriftReport):
        raise TypeError(f"report must come from DriftMonitor.compare; got {type(report).__name__}")
    return report.plot(top=top, ax=ax)


def drift_history(history: DriftHistory, *, ax: Any = None) -> Any:
    """Draw the timeline of a `history` on `ax` or new axes, and return them."""
    return _checked(history).plot(ax=ax)


def drift_map(history: DriftHistory, *, top: int = 20, ax: Any = None) -> Any:
    """Draw the `top` columns of a `history` by batch on `ax` or new axes, and return them."""
    return _checked(history).plot_columns(top=top, ax=ax)


def _checked(history: Any) -> DriftHistory:
    if not isinstance(history, DriftHistory):
        raise TypeError(f"history must come from DriftMonitor.track; got {type(history).__name__}")
    return history
