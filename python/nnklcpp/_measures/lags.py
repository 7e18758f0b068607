"""The tables of a transfer entropy: a source's past, a target's present, and the known past.

With ``history="auto"`` the known past is chosen by forward selection among earlier steps. A step
counts if it helps to predict the target, or the source: only one that matters to both can leave a
false link, and either regression may miss it. This is the double selection of Belloni,
Chernozhukov and Hansen, "Inference on treatment effects after selection" (2014).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._measures.joint import side_by_side
from nnklcpp._models.conditional import curves_of, threshold
from nnklcpp._runtime.options import check_integer
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.dependence import Dependence
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tables.reading import read_series
from nnklcpp._tables.roles import Role
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import weighted

_LONGEST_HISTORY = 64  # steps that are searched
_STEPS_PER_DELAY = 20  # so that the search costs few of a series' rows
_MOST_FEATURES = 800  # of all candidate steps together, which bounds the search's time
_MOST_CHOSEN = 12
_SEARCHED_ROWS = 5000
_FLAGGED_LEVELS = 8
_FEWEST_TRIAL_STEPS = 5  # columns, from which a table may be trials as rows
_TRIALS_ADVICE = (
    "rows are time steps, and columns are variables. For an array of trials by steps, pass "
    "source.ravel() and target.ravel() with groups=np.arange(n_trials).repeat(n_steps)"
)


class LaggedTables(NamedTuple):
    """Three tables with the same rows, one for each usable step of the target.

    With trials, their `dependence` has each trial as a unit. `history` is the longest delay in
    `given`, which holds the past of the target and of the user's conditions.
    """

    source: Table
    target: Table
    given: Table
    history: int


class _Delayed(NamedTuple):
    table: Table
    delay: int


class _Timeline:
    """Which of the user's rows lies so many steps before another, within its trial."""

    def __init__(self, series: Sequence[Table]) -> None:
        self.length = series[0].n_input
        trials = np.full(self.length, -1)
        for table in series:
            if table.dependence is not None:
                trials[table.input_rows] = table.dependence.units
        # A row that every series lacks still is a step, of the trial before it.
        self.trials = trials[np.maximum.accumulate(np.arange(self.length) * (trials >= 0))]
        self._order = np.argsort(self.trials, kind="stable")
        self.typical_steps = int(np.median(np.unique(self.trials, return_counts=True)[1]))

    def earlier(self, delay: int) -> Indices:
        """For each row, that row's position, or -1 if there is none."""
        later = self._order[delay:]
        sooner = self._order[: len(later)]
        positions = np.full(self.length, -1)
        positions[later] = np.where(self.trials[later] == self.trials[sooner], sooner, -1)
        return positions

    def rows_of(self, delayed: _Delayed) -> Indices:
        """For each step, the row of the delayed table, or -1 if it has none."""
        row_at = np.full(self.length + 1, -1)  # The last entry answers for position -1.
        row_at[delayed.table.input_rows] = np.arange(len(delayed.table.rows))
        return row_at[self.earlier(delayed.delay)]


def lagged_tables(
    source: Any, target: Any, given: Any, *, lag: Any, history: Any, options: TableOptions
) -> LaggedTables:
    """Read the user's series, and lay out their steps."""
    lag = check_integer(lag, "lag")
    if isinstance(history, str) and history != "auto":
        raise ValueError(f'history must be a positive integer or "auto"; got {history!r}')
    steps = 1 if isinstance(history, str) else check_integer(history, "history")
    arguments = {"source": source, "target": target} | ({} if given is None else {"given": given})
    # A step of weight 0 is still the past of later ones, so an array of weights comes last.
    weights_column = options.weights if isinstance(options.weights, str) else None
    series = read_series(arguments, replace(options, weights=weights_column))
    _check_rows_are_steps(series[0], series[1], lag)
    timeline = _Timeline(series)
    if lag + steps >= timeline.typical_steps:
        whose = "target" if options.groups is None else "a typical group"
        raise ValueError(
            f"lag={lag} and history={history!r} reach beyond the {timeline.typical_steps} rows of "
            f"{whose}; pass a longer series, or smaller values"
        )
    source, target, *conditions = (_without_clocks(table, timeline) for table in series)

    target_delays = range(1, 1 + steps)
    source_delays = range(lag, lag + steps)
    sources = [_Delayed(source, delay) for delay in source_delays]
    present = _Delayed(target, 0)
    known = [_Delayed(target, delay) for delay in target_delays]
    for table in conditions:
        known += [_Delayed(table, delay) for delay in sorted({*target_delays, *source_delays})]
    if isinstance(history, str):
        known += _choose_past([present, *sources], known, timeline)

    tables = _lay_out([sources, [present], known], timeline)
    tables = [replace(table, weights=tables[1].weights) for table in tables]
    if weights_column is None:
        tables = [weighted(table, options.weights, "weights") for table in tables]
    return LaggedTables(tables[0], tables[1], tables[2], max(part.delay for part in known))


def _lay_out(sides: list[list[_Delayed]], timeline: _Timeline) -> list[Table]:
    """A table for each side, of the steps at which no part lacks its row."""
    rows = {part: timeline.rows_of(part) for side in sides for part in side}
    steps = np.flatnonzero(np.min(list(rows.values()), axis=0) >= 0)
    trials = timeline.trials[steps]
    dependence = Dependence(trials) if np.ptp(timeline.trials) else None

    def at_steps(part: _Delayed) -> Table:
        table = replace(part.table, dependence=None).subset(rows[part][steps])
        return replace(table, kept=steps, dependence=dependence)

    tables = [side_by_side([at_steps(part) for part in side]) for side in sides]
    return [_named_after(table, side) for table, side in zip(tables, sides, strict=True)]


def _named_after(table: Table, side: list[_Delayed]) -> Table:
    """With names such as "target[t-2]"."""
    names = []
    for series, delay in side:
        step = f"t-{delay}" if delay else "t"
        if series.rows.shape[1] == 1 and series.argument == side[0].table.argument:
            names.append(step)
        else:
            names += [f"{series.argument} {name}, {step}" for name in series.column_names]
    return replace(table, argument=side[0].table.argument, names=tuple(names))


def _choose_past(
    predicted: list[_Delayed], known: list[_Delayed], timeline: _Timeline
) -> list[_Delayed]:
    """Further steps of the `known` series that help to predict the target or the source."""
    features = {table: _features(table) for table, _ in predicted + known}
    series = list(dict.fromkeys(table for table, _ in known))
    longest = min(
        _LONGEST_HISTORY,
        timeline.length // _STEPS_PER_DELAY,
        timeline.typical_steps // 3,
        max(_MOST_FEATURES // sum(features[table].shape[1] for table in series), 2),
    )
    candidates = [_Delayed(table, delay) for delay in range(1, longest + 1) for table in series]
    candidates = [part for part in candidates if part not in known]
    if not candidates:
        return []
    steps = np.flatnonzero(timeline.earlier(longest) >= 0)
    steps = steps[:: -(-len(steps) // _SEARCHED_ROWS)]

    parts = predicted + known + candidates
    blocks = [features[part.table][timeline.rows_of(part)[steps]] for part in parts]
    owner = np.arange(len(parts)).repeat([block.shape[1] for block in blocks])
    values = np.hstack(blocks)
    values -= values.mean(axis=0)
    # The covariances of what the chosen steps leave unexplained.
    covariance = values.T @ values / len(steps)
    for at in range(len(predicted), len(predicted + known)):
        covariance = _given(covariance, owner == at)

    is_response = owner < len(predicted)
    needed = threshold(is_response.sum() * len(owner)) / len(steps)
    chosen: list[_Delayed] = []
    while len(chosen) < _MOST_CHOSEN:
        # The floor stops the search once a series is predicted all but exactly.
        variances = covariance.diagonal() + 1e-6
        squared_correlations = (
            covariance[is_response] ** 2 / variances[is_response, None] / variances
        )
        scores = np.where(is_response, 0, squared_correlations.max(axis=0))
        if scores.max() < needed:
            break
        chosen.append(parts[owner[scores.argmax()]])
        covariance = _given(covariance, owner == owner[scores.argmax()])
    return sorted(chosen, key=lambda part: part.delay)


def _given(covariance: Floats, is_known: Any) -> Floats:
    """The covariances of residuals, after a regression on some of the variables."""
    slopes = np.linalg.lstsq(covariance[is_known][:, is_known], covariance[is_known], 1e-9)[0]
    return np.asarray(covariance - covariance[:, is_known] @ slopes)


def _features(table: Table) -> Floats:
    """Curves of each column, or its commonest levels. A last row of their means fills gaps."""
    features = []
    for column, values in enumerate(table.rows.T):
        levels, counts = np.unique(values, return_counts=True)
        if column in table.levels or len(levels) <= 2:
            features.append(values == levels[np.argsort(-counts)[:_FLAGGED_LEVELS], None])
        else:
            features.append(curves_of(normal_scores(values), 3))
    matrix = np.vstack(features).T.astype(np.float64)
    return np.vstack([matrix, matrix.mean(axis=0)])


def _without_clocks(table: Table, timeline: _Timeline) -> Table:
    """Leave out columns that only date the steps, and refuse steps that go back in time."""
    clocks = []
    now = timeline.rows_of(_Delayed(table, 0))
    before = timeline.rows_of(_Delayed(table, 1))
    is_step = (now >= 0) & (before >= 0)
    for column in (j for j in table.times if table.role(j) is Role.TIME):
        advances = table.rows[now[is_step], column] - table.rows[before[is_step], column]
        if (advances <= 0).all() and advances.any():
            raise ValueError(
                f"{table.describe_columns([column])} of {table.argument} goes back in time, but "
                "rows are read as steps forward; sort the rows by it, or make it the index"
            )
        if (advances >= 0).all():
            clocks.append(column)
    kept = [column for column in range(table.rows.shape[1]) if column not in clocks]
    if not clocks or not kept:
        return table
    warn(
        f"left out {table.describe_columns(clocks)} of {table.argument}, which only dates the "
        "steps; name it in ignore= to agree",
        DroppedColumnsWarning,
    )
    return table.select(kept)


def _check_rows_are_steps(source: Table, target: Table, lag: int) -> None:
    """Refuse arrays of trials by steps, in which time runs along the rows and not down them."""
    n_rows, width = target.rows.shape
    if width > n_rows:
        raise ValueError(f"target has {n_rows} rows and {width} columns, but {_TRIALS_ADVICE}")
    if width < max(_FEWEST_TRIAL_STEPS, lag + 1) or source.rows.shape != target.rows.shape:
        return
    if source.is_mixed or target.is_mixed:
        return
    source_scores = normal_scores(source.rows)
    target_scores = normal_scores(target.rows)

    def memory(source: Floats, target: Floats) -> float:
        """The evidence that rows follow earlier rows of either series, in standard errors."""
        products = (target[1:] * target[:-1], target[lag:] * source[:-lag])
        return max(abs(product.mean()) * product.size**0.5 for product in products)

    down = memory(source_scores, target_scores)
    across = memory(source_scores.T, target_scores.T)
    # Related channels of one recording correlate across as well, but they have a memory.
    if across > 10 and down < across / 10:
        warn(f"target has no memory down its rows, but has across its columns; {_TRIALS_ADVICE}")
