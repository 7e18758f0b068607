"""`DriftMonitor`."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nnklcpp._runtime.archive import FilePath, load_fit, plain, require, save_fit
from nnklcpp._runtime.options import check_flag, check_real, check_seed, make_generator
from nnklcpp._runtime.parallel import thread_count
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Seed
from nnklcpp._tasks.drift.baseline import Baseline, count_batches
from nnklcpp._tasks.drift.batches import BatchedTable, open_table
from nnklcpp._tasks.drift.fitting import FitOptions, fit_baseline
from nnklcpp._tasks.drift.keys import known_names
from nnklcpp._tasks.drift.limit_table import limit_columns, warn_of_blind_checks
from nnklcpp._tasks.drift.report import judge_table
from nnklcpp._tasks.drift.results import DriftHistory, DriftReport
from nnklcpp._tasks.migrations import read_monitor_version_1, upgrade_monitor

_FILE_VERSION = 2
_MOST_BASELINES = 4  # each costs a pass over every batch


@dataclass(frozen=True)
class SavedMonitor:
    """What the file holds."""

    alpha: float
    ignore: list[Any] | bool
    baselines: list[Baseline]

    def check(self) -> None:
        require(0 < self.alpha < 1 and self.baselines, "there is no fit")


@public
class DriftMonitor:
    """Learn how much ordinary batches differ, and raise an alarm when one differs more.

    Parameters
    ----------
    alpha : float
        The share of ordinary batches that may raise an alarm.
    watch_size : bool
        Whether to watch the number of rows too. With `period`, a period without rows is then a
        batch.
    ignore : column name, list of them, or False, optional
        Columns to leave out. Positions, for arrays. False watches identifiers and times in full.
    random_state : int, Generator or None
        For the rows that `fit` draws. `compare` draws none.
    n_jobs, progress
        As in `kl_divergence`.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> rng = np.random.default_rng(0)
    >>> days = rng.normal(size=(41, 200, 3)) + rng.normal(0, 0.2, size=(41, 1, 3))
    >>> monitor = nk.DriftMonitor().fit(np.vstack(days[:40]), by=np.repeat(range(40), 200))
    >>> monitor.compare(days[40]).drifted
    False
    >>> days[40, :40, 1] = -999
    >>> monitor.compare(days[40]).reasons[0][:42]
    'column 1: out of range: 20.0% of rows lie '
    """

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        watch_size: bool = False,
        ignore: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        progress: bool = False,
    ) -> None:
        self.alpha = check_real(alpha, "alpha", 0, 1)
        self.watch_size = check_flag(watch_size, "watch_size")
        self.ignore = False if ignore is False else _names(ignore)
        thread_count(n_jobs)
        self.n_jobs = n_jobs
        self.random_state = check_seed(random_state, "random_state")
        self.progress = check_flag(progress, "progress")
        self._baselines: list[Baseline] = []

    def fit(
        self, reference: Any, *, by: Any = None, period: Any = None, ignore: Any = None
    ) -> Self:
        """Learn from ordinary rows.

        Parameters
        ----------
        reference : data frame, array_like of shape (n, D), or source that is not in memory
            It may hold text, dates and missing values.
        by : column name, list of them, or array_like of shape (n,), optional
            Each row's batch, such as its day. Without it, a batch is expected to be a random
            sample from the reference's distribution, which real batches rarely are.
        period : str or timedelta, optional
            Cuts the times in `by` into batches of this length, such as "1h", "1D", "1W" or "1M".
        ignore : column name or list of them, optional
            More columns to leave out.

        Raises
        ------
        ValueError
            If there are fewer than 1 / alpha - 1 batches or 20 rows, if nearly every row is a
            batch of its own, or if there is an infinity.
        TypeError
            If a column that is not ignored cannot be read, such as numbers held as text.

        Warns
        -----
        DroppedColumnsWarning
            Of identifiers and timestamps, in which only missing values are watched.
        UnreliableEstimateWarning
            Of checks that can hardly alarm, because the reference's batches differ so much.
        """
        if self.watch_size and by is None:
            raise ValueError("watch_size=True needs batches to learn their size from; pass by")
        table = open_table(
            reference, "reference", by=by, period=period, repeatable=True, progress=self.progress
        )
        ignored = known_names(_names(self.ignore) + _names(ignore), table.column_names, "ignore")
        baseline = fit_baseline(table, self._options(ignored, ignore is False))
        warn_of_blind_checks(baseline)
        self._baselines = [baseline]
        return self

    def compare(self, batch: Any) -> DriftReport:
        """Judge one batch: a frame or source, matched by name, or an array of shape (n, D).

        A missing, extra or retyped column and an infinity are reported as drift, not raised. The
        batch need not hold ignored columns, or those of `by`.

        Raises
        ------
        ValueError
            If the monitor is not fitted, or the batch has no rows and its size is not watched.
        """
        history, _ = self._judge(self._open(batch, "batch"))
        return history.reports[0]

    def track(self, frame: Any, *, by: Any, period: Any = None) -> DriftHistory:
        """`compare` each batch of a table, and look for changes that last.

        `by` and `period` name the batches, as in `fit`.
        """
        if by is None:
            raise ValueError("by must name each row's batch; for one batch, call compare")
        return self._judge(self._open(frame, "frame", by, period))[0]

    def update(
        self, rows: Any, *, by: Any = None, period: Any = None, forget: bool = False
    ) -> Self:
        """Declare more rows ordinary: accept a change, or add batches. No old rows are needed.

        Batches like the known ones refine the usual shares, and widen a limit where they must. If
        they show a change (the last one or half of them alarm, or a change has lasted), they
        become a baseline of their own. From then on a batch is ordinary if it is like any baseline.

        Parameters
        ----------
        rows, by, period
            As in `fit`, but one batch is enough. Without `by` the rows are one batch.
        forget : bool
            Keep only what these rows show, so that a return to the earlier state alarms.
        """
        check_flag(forget, "forget")
        table = open_table(
            rows, "rows", by=by, period=period, repeatable=True, progress=self.progress
        )
        history, nearest = self._judge(table)
        baselines = list(self._baselines)
        at = Counter(nearest).most_common(1)[0][0]
        alarms = history.drifted
        if forget or alarms[-1] or alarms.mean() >= 0.5 or history.drifting[-1]:
            options = self._options(baselines[at].schema.skipped)
            baseline = fit_baseline(table, options, baselines[at], _latest_alarms(history))
            warn_of_blind_checks(baseline)
            if len(baselines) == _MOST_BASELINES:
                baselines.remove(min(baselines, key=lambda known: len(known.batch_names)))
            baselines = [baseline] if forget else [*baselines, baseline]
        else:
            batches = count_batches(baselines[at], table, thread_count(self.n_jobs))
            baselines[at] = baselines[at].extended(batches)
        self._baselines = baselines
        return self

    def limits(self, *, subgroups: bool = False) -> Any:
        """A pandas data frame with a row for each check. `subgroups` adds their many checks.

        Its columns are:

        - `column`, `check` and `event`: what is true of the rows whose share is watched.
        - `usual`: that share in the reference. For the batch's size, all figures are rows.
        - `lower_limit` and `limit`: the shares between which a batch of typical size is ordinary.
        - `batch`: the ordinary batch that lay farthest out. The limit lets it pass, and is wider
          where the spread of all batches or the floor for seasons asks for more.
        - `outages`: the batches that were set aside for this column.
        - `baseline`: 0, or higher for each change that `update` has accepted.
        """
        import pandas as pd

        check_flag(subgroups, "subgroups")
        rows: dict[str, list[Any]] = {}
        for number, baseline in enumerate(self._fitted()):
            columns = limit_columns(baseline, subgroups)
            for name, values in (columns | {"baseline": [number] * len(columns["usual"])}).items():
                rows.setdefault(name, []).extend(values)
        # Names stay as they are: beside None, pandas would turn whole numbers into floats.
        names = {name: pd.Series(rows[name], dtype=object) for name in ("column", "batch")}
        return pd.DataFrame(rows | names)

    def save(self, path: FilePath) -> None:
        """Write one file, atomically and without pickle. It holds no row and no rare value."""
        saved = SavedMonitor(self.alpha, self.ignore and list(plain(self.ignore)), self._fitted())
        save_fit(path, saved, kind="DriftMonitor", version=_FILE_VERSION)

    @classmethod
    def load(cls, path: FilePath, *, n_jobs: int | None = None, progress: bool = False) -> Self:
        """Read what `save` wrote, in this version or an earlier one. No code in the file is run.

        Raises
        ------
        ValueError
            If the file is cut off, damaged, of another kind or of a newer version.
        """
        older = {1: lambda header, arrays: SavedMonitor(*read_monitor_version_1(header, arrays))}
        saved = load_fit(
            path, SavedMonitor, kind="DriftMonitor", version=_FILE_VERSION, older=older
        )
        watch_size = saved.baselines[-1].watches_size
        monitor = cls(
            saved.alpha,
            watch_size=watch_size,
            ignore=saved.ignore,
            n_jobs=n_jobs,
            progress=progress,
        )
        monitor._baselines = saved.baselines
        return monitor

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_monitor(state))

    def __repr__(self) -> str:
        state = "not fitted"
        if self._baselines:
            state = f"watching {len(self._baselines[-1].schema.names)} columns"
        return f"<DriftMonitor with alpha={self.alpha:g}, {state}>"

    def _fitted(self) -> list[Baseline]:
        if not self._baselines:
            raise ValueError("this DriftMonitor is not fitted; call fit(reference) first")
        return self._baselines

    def _open(self, data: Any, argument: str, by: Any = None, period: Any = None) -> BatchedTable:
        """A table to judge, which takes a pass for each baseline."""
        repeatable = len(self._fitted()) > 1
        return open_table(
            data, argument, by=by, period=period, repeatable=repeatable, progress=self.progress
        )

    def _judge(self, table: BatchedTable) -> tuple[DriftHistory, list[int]]:
        """Each batch by the baseline that it is most like, and which one that is."""
        threads = thread_count(self.n_jobs)
        histories = [judge_table(baseline, table, threads) for baseline in self._fitted()]
        values = np.array([history.values for history in histories])
        nearest = (len(values) - 1 - values[::-1].argmin(axis=0)).tolist()  # the latest, in a tie
        reports = []
        drifting = []
        for batch, at in enumerate(nearest):
            reports.append(histories[at].reports[batch])
            # A batch has moved away for good only if it has from every baseline that it is like.
            alike = [h for h in histories if not h.reports[batch].drifted] or [histories[at]]
            drifting.append(min((h.drifting_columns[batch] for h in alike), key=len))
        return DriftHistory(histories[0].keys, reports, drifting), nearest

    def _options(self, ignored: list[Any], keeps_identifiers: bool = False) -> FitOptions:
        keeps_identifiers |= self.ignore is False
        generator = make_generator(self.random_state)
        threads = thread_count(self.n_jobs)
        return FitOptions(
            self.alpha, self.watch_size, ignored, keeps_identifiers, generator, threads
        )


def _latest_alarms(history: DriftHistory) -> list[Hashable]:
    """The batches since the last ordinary one. They are the change, and so no outage."""
    last_ordinary = np.flatnonzero(~history.drifted).max(initial=-1)
    return history.keys[last_ordinary + 1 :]


def _names(names: Any) -> list[Any]:
    if names is None or names is False:
        return []
    return list(names) if hasattr(names, "__iter__") and not isinstance(names, str) else [names]
