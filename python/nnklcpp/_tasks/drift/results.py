"""What a monitor returns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._display import page
from nnklcpp._display.wording import label
from nnklcpp._runtime.archive import FilePath
from nnklcpp._runtime.options import check_flag, check_integer
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._subgroups.subgroup import Subgroup, subgroup_table
from nnklcpp._tasks.drift.figures import batch_name, draw_map, draw_scores, draw_timeline
from nnklcpp._tasks.drift.lasting import keep_alarming
from nnklcpp._tasks.migrations import upgrade_drift_history, upgrade_drift_report

WHOLE_ROWS_NAME = "all columns"
_MOST_SHOWN = 30  # lines of text, and columns of a map
_MOST_CELLS = 200  # across the map of a page; more batches share a cell
_SCORES = "A score is a deviation over the largest that is ordinary. Above 1 is an alarm."


class ColumnShares(NamedTuple):
    """A column's distribution in a batch beside the usual one, for a chart."""

    name: Hashable
    labels: list[str]
    batch: list[float]
    usual: list[float]


class _OnFirstUse:
    """The field `row_scores`, which may be given as a function that computes it."""

    def __set__(self, report: Any, scores: Floats | Callable[[], Floats]) -> None:
        vars(report)["row_scores"] = scores

    def __get__(self, report: Any, owner: type | None = None) -> Floats:
        if report is None:
            raise AttributeError("row_scores")  # which tells `dataclass` that there is no default
        scores = vars(report)["row_scores"]
        if callable(scores):
            scores = vars(report)["row_scores"] = scores()
        if scores is None:
            raise ValueError(
                "this report was pickled without the rows of its source; ask for row_scores "
                "before pickling it, or compare the source again"
            )
        return scores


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
    row_scores : ndarray of shape (n_rows,)
        For each row of the batch, how little the reference explains it. Only the order matters.
        They are worked out on first use, for which a source that is not in memory is read again.
    n_rows : int
        The batch's size.
    subgroups : list of Subgroup
        The parts of the batch that alarm, as in `explain`; the strongest first.
    """

    value: float
    reasons: list[str]
    names: list[Hashable]
    scores: Floats
    row_scores: _OnFirstUse = _OnFirstUse()
    n_rows: int = 0
    subgroups: list[Subgroup] = field(default_factory=list)
    _rows_score: float = 0.0  # like `value`, for the checks of whole rows
    _charts: list[ColumnShares] = field(default_factory=list)
    _is_in_memory: bool = True

    @property
    def drifted(self) -> bool:
        """Whether the batch raises an alarm."""
        return self.value > 1

    @property
    def ranking(self) -> Indices:
        """The columns' positions in `names`, by falling score."""
        return np.argsort(-self.scores, kind="stable")

    def to_dict(self, *, row_scores: bool = False) -> dict[str, Any]:
        """The attributes, `drifted` and `ranking` in the plain types of JSON, for a log.

        It holds no value that few rows share, and `row_scores` only if they are asked for.
        """
        record = {
            "drifted": self.drifted,
            "value": self.value,
            "reasons": list(self.reasons),
            "names": _as_json(self.names),
            "scores": self.scores.tolist(),
            "ranking": self.ranking.tolist(),
            "n_rows": self.n_rows,
            "subgroups": [subgroup.to_dict() for subgroup in self.subgroups],
        }
        if check_flag(row_scores, "row_scores"):
            record["row_scores"] = self.row_scores.tolist()
        return record

    def to_frame(self) -> Any:
        """The ranked columns as a pandas data frame."""
        frame = _frame("column", self.names, score=self.scores, drifted=self.scores > 1)
        return frame.iloc[self.ranking]

    def to_html(self, path: FilePath | None = None) -> str:
        """One self-contained page, which is also written to `path` if there is one."""
        return page.write_page(path, "Drift report", self._repr_html_())

    def plot(self, *, top: int = 20, ax: Any = None) -> Any:
        """Draw the scores of the `top` columns on `ax` or new axes, and return them."""
        shown = self.ranking[: check_integer(top, "top")]
        return draw_scores([self.names[j] for j in shown], self.scores[shown], ax)

    def __getstate__(self) -> dict[str, Any]:
        """The scores in place of the batch's rows. A source is not read again for that."""
        scores = self.row_scores if self._is_in_memory else vars(self)["row_scores"]
        return vars(self) | {"row_scores": None if callable(scores) else scores}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_drift_report(state))

    def __repr__(self) -> str:
        lines = [self._verdict(), *_shortened(self.reasons)]
        return "\n".join(lines + _aligned(["column", "score"], self._ranked()))

    def _repr_html_(self) -> page.Html:
        blocks = []
        if self.reasons:
            blocks += [page.heading("Reasons"), page.bullets(_shortened(self.reasons))]
        if self.subgroups:
            blocks += [page.heading("Subgroups"), subgroup_table(self.subgroups)]
        if self._charts:
            blocks += [page.heading("Distributions"), page.figures(map(_chart, self._charts))]
        scores = page.table(["column", "score"], self._ranked()[:_MOST_SHOWN])
        blocks += [page.heading("Columns"), scores, page.note(_SCORES)]
        return page.report("Drift report", self._verdict(), blocks, is_alarm=self.drifted)

    def _verdict(self) -> str:
        verdict = "Drift" if self.drifted else "No drift"
        return f"{verdict} in {self.n_rows:,} rows: score {self.value:.2f}, alarm above 1"

    def _ranked(self) -> list[list[str]]:
        return [[str(self.names[j]), f"{self.scores[j]:.2f}"] for j in self.ranking]

    def _cause(self) -> Hashable | None:
        """What leads the alarm, if there is one."""
        if not self.drifted:
            return None
        is_column = not self.reasons[0].startswith(WHOLE_ROWS_NAME)
        return self.names[self.ranking[0]] if is_column else WHOLE_ROWS_NAME


@public
@dataclass(frozen=True, eq=False)
class DriftHistory:
    """The reports of a run of batches. It prints, and shows in a notebook, as a table of alarms.

    Attributes
    ----------
    keys : list
        The batches' names, sorted if they can be; with `period`, the times at which they start.
    reports : list of DriftReport
        One for each key. Its `row_scores` follow that batch's rows in the table.
    drifting_columns : list of lists
        For each batch, the columns in which a small change has lasted up to it.
    """

    keys: list[Hashable]
    reports: list[DriftReport]
    drifting_columns: list[list[Hashable]] = field(default_factory=list)

    @property
    def values(self) -> Floats:
        """Each batch's score. Above 1 is an alarm."""
        return np.array([report.value for report in self.reports])

    @property
    def drifted(self) -> Mask:
        """Which batches raise an alarm."""
        return self.values > 1

    @property
    def drifting(self) -> Mask:
        """For each batch, whether a change has lasted up to it, be it too small to alarm.

        The evidence is that batch and those before it in this history.
        """
        drifting = keep_alarming(self.drifted)
        drifting[[at for at, columns in enumerate(self.drifting_columns) if columns]] = True
        return drifting

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each batch: its size, verdicts and first reason."""
        return _frame(
            "batch",
            self.keys,
            rows=[report.n_rows for report in self.reports],
            value=self.values,
            drifted=self.drifted,
            reason=[next(iter(report.reasons), "") for report in self.reports],
            drifting=self.drifting,
        )

    def to_html(self, path: FilePath | None = None) -> str:
        """One self-contained page, which is also written to `path` if there is one."""
        return page.write_page(path, "Drift history", self._repr_html_())

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the timeline on `ax` or new axes, and return them.

        Runs of alarms are labelled with their leading column, and lasting changes are underlined.
        """
        causes = [report._cause() for report in self.reports]
        return draw_timeline(self.keys, self.values, causes, self.drifting, ax)

    def plot_columns(self, *, top: int = 20, ax: Any = None) -> Any:
        """Draw a map of the `top` columns' scores by batch on `ax` or new axes, and return them."""
        return draw_map(self.keys, *self._map(check_integer(top, "top")), ax)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_drift_history(state))

    def __repr__(self) -> str:
        lines = [self._verdict(), *_shortened(self._lasting())]
        return "\n".join(lines + _aligned(["batch", "score", "first reason"], self._alarms()))

    def _repr_html_(self) -> page.Html:
        names, scores = self._map(_MOST_SHOWN)
        step = -(-len(self.keys) // _MOST_CELLS)
        cells = np.maximum.reduceat(scores, np.arange(0, len(self.keys), step), axis=1)
        batches = [batch_name(key) for key in self.keys[::step]]
        heat_map = page.heat_map([label(name) for name in names], batches, cells)
        blocks = [page.heading("Columns by batch"), heat_map, page.note(_SCORES)]
        if lasting := self._lasting():
            blocks += [page.heading("Lasting changes"), page.bullets(lasting)]
        if alarms := self._alarms():
            header = ["batch", "score", "first reason"]
            blocks += [page.heading("Alarms"), page.table(header, alarms)]
        is_alarm = bool(alarms or lasting)
        return page.report("Drift history", self._verdict(), blocks, is_alarm=is_alarm)

    def _verdict(self) -> str:
        return f"Drift in {self.drifted.sum():,} of {len(self.keys):,} batches"

    def _alarms(self) -> list[list[str]]:
        batches = zip(self.keys, self.reports, strict=True)
        return [
            [batch_name(key), f"{r.value:.2f}", r.reasons[0]] for key, r in batches if r.drifted
        ]

    def _lasting(self) -> list[str]:
        """A line for each run of batches that are `drifting`."""
        edges = np.flatnonzero(np.diff(self.drifting, prepend=False, append=False))
        lines = []
        for start, stop in edges.reshape(-1, 2).tolist():
            causes = [name for columns in self.drifting_columns[start:stop] for name in columns]
            causes = causes or [self.reports[start]._cause()]
            columns = ", ".join(label(name) for name in list(dict.fromkeys(causes))[:5])
            first, last = batch_name(self.keys[start]), batch_name(self.keys[stop - 1])
            lines.append(f"A lasting change in {columns}, seen from batch {first} to {last}")
        return lines

    def _map(self, top: int) -> tuple[list[Hashable], Floats]:
        """The columns with the highest scores, then whole rows; and their scores by batch."""
        by_name = [dict(zip(r.names, r.scores.tolist(), strict=True)) for r in self.reports]
        names = list(dict.fromkeys(name for scores in by_name for name in scores))
        scores = np.array([[batch.get(name, 0) for batch in by_name] for name in names])
        shown = np.argsort(-scores.max(axis=1), kind="stable")[:top]
        of_rows = [report._rows_score for report in self.reports]
        return [*(names[at] for at in shown), WHOLE_ROWS_NAME], np.vstack([scores[shown], of_rows])


def _chart(shares: ColumnShares) -> page.Html:
    series = {"this batch": shares.batch, "usually": shares.usual}
    return page.figure(label(shares.name), page.bars(shares.labels, series))


def _as_json(value: Any) -> Any:
    return [_as_json(item) for item in value] if isinstance(value, list | tuple) else value


def _frame(title: str, keys: list[Hashable], **columns: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, index=pd.Index(keys, name=title, tupleize_cols=False))


def _shortened(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_SHOWN
    return [*lines[:_MOST_SHOWN], f"and {rest:,} more"] if rest > 0 else lines


def _aligned(header: list[str], rows: list[list[str]]) -> list[str]:
    """The lines of a table as text, or none if it has no rows."""
    rows = [header, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return _shortened(["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows])
