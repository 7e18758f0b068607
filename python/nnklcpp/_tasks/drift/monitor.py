"""`DriftMonitor`."""

import math
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from nnklcpp._runtime.options import check_flag, check_real, check_seed, make_generator
from nnklcpp._runtime.parallel import progress_bar, thread_count
from nnklcpp._runtime.public import public
from nnklcpp._runtime.types import Seed
from nnklcpp._tables.convert import split_columns
from nnklcpp._tasks.drift import storage
from nnklcpp._tasks.drift.events import fit_profile, tally
from nnklcpp._tasks.drift.limits import Tally, fit_limits
from nnklcpp._tasks.drift.novelty import FOLDS, STORED_ROWS, fit_novelty
from nnklcpp._tasks.drift.report import make_report
from nnklcpp._tasks.drift.results import DriftHistory, DriftReport
from nnklcpp._tasks.drift.schema import Batch, plain, read_batches, read_reference

_FEWEST_ROWS = 20
# A larger reference is thinned to this, unless that leaves a batch under `_BATCH_ROWS`.
_MOST_ROWS, _BATCH_ROWS = 200_000, 1000


@public
class DriftMonitor:
    """Learn how much ordinary batches differ, and raise an alarm when one differs more.

    Parameters
    ----------
    alpha : float
        The share of ordinary batches that may raise an alarm.
    ignore : column name or list of them, optional
        Columns to leave out. Positions, for arrays.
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
        ignore: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        progress: bool = False,
    ) -> None:
        self.alpha = check_real(alpha, "alpha", 0, 1)
        self.ignore = _names(ignore)
        thread_count(n_jobs)
        self.n_jobs, self.random_state = n_jobs, check_seed(random_state, "random_state")
        self.progress = check_flag(progress, "progress")
        self._fitted: storage.Fitted | None = None

    def fit(self, reference: Any, *, by: Any = None, ignore: Any = None) -> Self:
        """Learn from ordinary rows.

        Parameters
        ----------
        reference : data frame or array_like of shape (n, D)
            It may hold text, dates and missing values.
        by : column name, list of them, or array_like of shape (n,), optional
            Each row's batch, such as its day. Without it, a batch is expected to be a random
            sample from the reference's law, which real batches rarely are.
        ignore : column name or list of them, optional
            More columns to leave out.

        Raises
        ------
        ValueError
            If there are fewer than 1 / alpha - 1 batches or 20 rows, or an infinity.
        TypeError
            If a column that is not ignored cannot be read, such as numbers held as text.

        Warns
        -----
        DroppedColumnsWarning
            Of identifiers and timestamps, in which only missing values are watched.
        """
        schema, rows, batches = read_reference(reference, by, self.ignore + _names(ignore))
        if len(rows) < _FEWEST_ROWS:
            raise ValueError(f"reference has {len(rows)} rows; pass at least {_FEWEST_ROWS}")
        if by is not None and len(batches) < (
            needed := max(math.ceil(1 / self.alpha - 1 - 1e-9), 3)
        ):
            raise ValueError(
                f"alpha={self.alpha:g} needs at least {needed} batches, but by gives "
                f"{len(batches)}; pass a longer reference, cut shorter batches, or raise alpha"
            )
        generator, threads = make_generator(self.random_state), thread_count(self.n_jobs)
        batches = batches or np.array_split(generator.permutation(len(rows)), FOLDS)
        if len(rows) > _MOST_ROWS:
            most = max(_MOST_ROWS // len(batches), _BATCH_ROWS)
            kept = [generator.permutation(members)[:most] for members in batches]
            rows = rows[np.concatenate(kept)]
            batches = np.split(np.arange(len(rows)), np.cumsum([*map(len, kept)])[:-1])

        shuffled, tallies = generator.permutation(len(rows)), []
        with progress_bar(len(batches), "batch", shown=self.progress) as advance:
            profile = fit_profile(np.asfortranarray(rows), schema.kinds, shuffled[:STORED_ROWS])
            novelty, distances = fit_novelty(rows, profile.margins, batches, shuffled, threads)
            for members in batches:
                batch = Batch(np.asfortranarray(rows[members]), schema.names, schema.labels, {})
                events = profile.events(batch, held_out=True)
                tallies.append(tally([*events, *novelty.events(distances[members])]))
                advance(1)
        stacked = Tally(*map(np.array, zip(*tallies, strict=True)))
        limits = fit_limits(stacked, self.alpha, is_random=by is None)
        self._fitted = storage.Fitted(schema, profile, novelty, limits)
        return self

    def compare(self, batch: Any) -> DriftReport:
        """Judge one batch: a frame, matched by name, or an array of shape (n, D).

        A missing, extra or retyped column and an infinity are reported as drift, not raised. The
        batch need not hold ignored columns, or those of `by`.

        Raises
        ------
        ValueError
            If the monitor is not fitted, or the batch has no rows.
        """
        fitted = self._require_fit()
        read = fitted.schema.read(*split_columns(batch, "batch"), "batch")
        return make_report(fitted, read, thread_count(self.n_jobs))

    def track(self, frame: Any, *, by: Any) -> DriftHistory:
        """`compare` each batch of a frame. `by` names the batches, as in `fit`."""
        fitted, reports = self._require_fit(), []
        columns, names = split_columns(frame, "frame")
        keys, batches, used = read_batches(columns, names, by)
        whole = fitted.schema.read(columns, names, "frame", exempt=used)
        with progress_bar(len(keys), "batch", shown=self.progress) as advance:
            for members in batches:
                batch = whole._replace(rows=whole.rows[members])
                reports.append(make_report(fitted, batch, thread_count(self.n_jobs)))
                advance(1)
        return DriftHistory(keys, reports)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically and without pickle. It holds rows of the reference."""
        options = {"alpha": self.alpha, "ignore": plain(self.ignore)}
        storage.write(Path(path), self._require_fit(), options)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, n_jobs: int | None = None, progress: bool = False
    ) -> Self:
        """Read what `save` wrote. No code in the file is run.

        Raises
        ------
        ValueError
            If the file is cut off, damaged, of another kind or of a newer version.
        """
        fitted, options = storage.read(Path(path))
        ignore = [*plain(options["ignore"])]
        monitor = cls(options["alpha"], ignore=ignore, n_jobs=n_jobs, progress=progress)
        monitor._fitted = fitted
        return monitor

    def __repr__(self) -> str:
        state = (
            f"watching {len(self._fitted.schema.names)} columns" if self._fitted else "not fitted"
        )
        return f"<DriftMonitor with alpha={self.alpha:g}, {state}>"

    def _require_fit(self) -> storage.Fitted:
        if self._fitted is None:
            raise ValueError("this DriftMonitor is not fitted; call fit(reference) first")
        return self._fitted


def _names(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if hasattr(names, "__iter__") and not isinstance(names, str) else [names]
