"""What a monitor returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices, Mask

_MAX_SHOWN = 30


@public
@dataclass(frozen=True, eq=False)
class DriftReport:
    """How one batch differs from the reference. It prints, and shows in a notebook, as a table.

    Attributes
    ----------
    value : float
        The batch's largest deviation, over the largest that is ordinary. Above 1 is an alarm.
    reasons : list of str
        The cause of each alarm in words, the strongest first. Empty if there is no alarm.
    names : list
        The watched columns, then any that the reference lacks. Positions for arrays.
    scores : ndarray of shape (len(names),)
        Like `value`, for each column. A fault of the schema scores at least 10, and ranks first.
    row_scores : ndarray of shape (n,)
        For each row of the batch, how little the reference explains it. Only the order matters.
    """

    value: float
    reasons: list[str]
    names: list[Hashable]
    scores: Floats
    row_scores: Floats

    @property
    def drifted(self) -> bool:
        """Whether the batch raises an alarm."""
        return self.value > 1

    @property
    def ranking(self) -> Indices:
        """The columns' positions in `names`, by falling score."""
        return np.argsort(-self.scores, kind="stable")

    def to_dict(self) -> dict[str, Any]:
        """Every field, `drifted` and `ranking`, in the plain types of JSON."""
        fields = {"drifted": self.drifted, **vars(self), "ranking": self.ranking}
        return {name: _listed(value) for name, value in fields.items()}

    def to_frame(self) -> Any:
        """The ranked columns as a pandas data frame."""
        return _frame("column", self.names, score=self.scores, drifted=self.scores > 1).iloc[
            self.ranking
        ]

    def plot(self, **options: Any) -> Any:
        """Draw the ranked columns by `nnklcpp.plot.drift_report`, and return the axes."""
        from nnklcpp.plot import drift_report

        return drift_report(self, **options)

    def _table(self) -> tuple[list[str], list[list[str]]]:
        verdict = f"{'Drift' if self.drifted else 'No drift'} in {len(self.row_scores):,} rows"
        rows = [[str(self.names[j]), f"{self.scores[j]:.2f}"] for j in self.ranking]
        heading = [f"{verdict}: score {self.value:.2f}, alarm above 1", *_shortened(self.reasons)]
        return heading, [["column", "score"], *rows]

    def __repr__(self) -> str:
        return _as_text(*self._table())

    def _repr_html_(self) -> str:
        return _as_html(*self._table())


@public
@dataclass(frozen=True, eq=False)
class DriftHistory:
    """The reports of a run of batches. It prints, and shows in a notebook, as a table of alarms.

    Attributes
    ----------
    keys : list
        The batches' names, sorted if they can be.
    reports : list of DriftReport
        One for each key. Its `row_scores` follow that batch's rows in the frame.
    """

    keys: list[Hashable]
    reports: list[DriftReport]

    @property
    def values(self) -> Floats:
        """Each batch's score. Above 1 is an alarm."""
        return np.array([report.value for report in self.reports])

    @property
    def drifted(self) -> Mask:
        """Which batches raise an alarm."""
        return self.values > 1

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each batch: size, value, alarm and first reason."""
        sizes = [len(report.row_scores) for report in self.reports]
        reasons = [next(iter(report.reasons), "") for report in self.reports]
        return _frame(
            "batch", self.keys, rows=sizes, value=self.values, drifted=self.drifted, reason=reasons
        )

    def plot(self, **options: Any) -> Any:
        """Draw the timeline by `nnklcpp.plot.drift_history`, and return the axes."""
        from nnklcpp.plot import drift_history

        return drift_history(self, **options)

    def _table(self) -> tuple[list[str], list[list[str]]]:
        batches = zip(self.keys, self.reports, strict=True)
        rows = [[str(key), f"{r.value:.2f}", r.reasons[0]] for key, r in batches if r.drifted]
        heading = [f"Drift in {len(rows):,} of {len(self.keys):,} batches"]
        return heading, [["batch", "score", "first reason"], *rows] if rows else []

    def __repr__(self) -> str:
        return _as_text(*self._table())

    def _repr_html_(self) -> str:
        return _as_html(*self._table())


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [*map(_listed, value)] if isinstance(value, list | tuple) else value


def _frame(title: str, keys: list[Hashable], **columns: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, index=pd.Index(keys, name=title, tupleize_cols=False))


def _shortened(lines: list[str]) -> list[str]:
    rest = len(lines) - _MAX_SHOWN
    return [*lines[:_MAX_SHOWN], f"and {rest:,} more"] if rest > 0 else lines


def _as_text(heading: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*heading, *_shortened(lines)])


def _as_html(heading: list[str], rows: list[list[str]]) -> str:
    lines = []
    for at, row in enumerate(rows):
        tag = "td" if at else "th"
        lines.append("<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>")
    text = "<br>".join(map(escape, heading))
    # The classes keep a notebook from setting text between dollar signs as mathematics.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><p>{text}</p><table>{"".join(lines)}</table></div>'
