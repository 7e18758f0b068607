"""A test for a change in the rate of rare events: counts that are mostly zero, flags, rare labels.

The other tests see tied values in a random order, and that noise drowns a few events. This one
counts them. Its likelihood is Poisson's, divided by the counts' overdispersion (Wedderburn,
"Quasi-likelihood functions, generalized linear models, and the Gauss-Newton method", 1974). An
event that lasts for several rows counts once.
"""

import numpy as np
from scipy.special import xlogy

from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.changes.splits import TRIM, Split, Stretch, log_mean_exp

_MAX_SHARE = 1 / 2  # of the rows: what is more frequent is the background, and no event
_MIN_EVENTS = 5  # fewer cannot be significant, and would only dilute the evidence of others
_MAX_LABELS = 32  # the most frequent of a column, which bounds the memory
_DISPERSION_BLOCKS = 16  # long enough to hold a burst, and enough of them to give a variance
# Rates that drift along a line, from ending at zero to starting at zero.
_DRIFTS = np.linspace(-1, 1, 9)


def find_onsets(table: Table) -> Floats:
    """(kinds of event, rows): 1 at the first row of each event."""
    kinds = [events for j in range(table.rows.shape[1]) for events in _events_of(table, j)]
    events = np.array(kinds, dtype=bool).reshape(len(kinds), len(table.rows))
    onsets = events.copy()
    onsets[:, 1:] &= ~events[:, :-1]
    return onsets[onsets.sum(axis=1) >= _MIN_EVENTS].astype(float)


def _events_of(table: Table, column: int) -> list[Mask]:
    """Each label of a category; for numbers, missing values and departures from a usual value."""
    values = table.rows[:, column]
    distinct, counts = np.unique(values, return_counts=True)
    by_frequency = distinct[np.argsort(-counts, kind="stable")]
    if column in table.levels:
        kinds = [values == label for label in by_frequency[:_MAX_LABELS]]
    else:
        kinds = [values != by_frequency[0], table.is_missing(column)]
    return [events for events in kinds if events.mean() <= _MAX_SHARE]


def event_split(stretch: Stretch, edge: int) -> Split | None:
    """The best step in any rate, at least `edge` rows from an end; None if there are no events."""
    onsets = stretch.onsets[stretch.onsets.sum(axis=1) >= _MIN_EVENTS]
    if not len(onsets):
        return None
    n_rows = len(stretch)
    margin = max(edge, int(TRIM * n_rows))
    places = np.arange(margin, n_rows - margin + 1)
    log_ratios = _step_log_ratios(onsets, places)
    dispersions = _dispersions(onsets, places[log_ratios.argmax(axis=1)])
    log_ratios /= dispersions[:, None]
    drifts = _drift_log_ratios(onsets, stretch.times) / dispersions
    evidences = log_mean_exp(np.where(log_ratios >= drifts[:, None], log_ratios, 0), axis=1)
    return Split.best_of(places, log_ratios[evidences.argmax()], float(log_mean_exp(evidences)))


def _step_log_ratios(onsets: Floats, places: Indices) -> Floats:
    totals = onsets.sum(axis=1, keepdims=True)
    before = onsets.cumsum(axis=1)[:, places - 1]
    after = totals - before
    expected = totals * places / onsets.shape[1]
    return np.asarray(xlogy(before, before / expected) + xlogy(after, after / (totals - expected)))


def _drift_log_ratios(onsets: Floats, times: Floats) -> Floats:
    """Of each kind's best straight line in time, against a constant rate."""
    rates = 1 + np.outer(_DRIFTS, np.interp(times, times[[0, -1]], [-1, 1]))
    log_rates = np.log((rates / rates.mean(axis=1, keepdims=True)).clip(1 / len(times)))
    return np.asarray((onsets @ log_rates.T).max(axis=1))


def _dispersions(onsets: Floats, positions: Indices) -> Floats:
    """Pearson's statistic over its degrees of freedom, about each kind's own step; at least 1."""
    n_rows = onsets.shape[1]
    is_after = np.arange(n_rows) >= positions[:, None]
    rate_before = onsets.mean(axis=1, where=~is_after, keepdims=True)
    rate_after = onsets.mean(axis=1, where=is_after, keepdims=True)
    starts = np.unique(np.arange(_DISPERSION_BLOCKS) * n_rows // _DISPERSION_BLOCKS)
    counts = np.add.reduceat(onsets, starts, axis=1)
    expected = np.add.reduceat(np.where(is_after, rate_after, rate_before), starts, axis=1)
    pearson = (np.square(counts - expected) / expected.clip(1e-9)).sum(axis=1)
    freedom = (np.count_nonzero(expected, axis=1) - 2).clip(1)
    return np.asarray((pearson / freedom).clip(1))
