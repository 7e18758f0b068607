"""From a batch's events to its report: the columns to blame, the reasons and the rows."""

import numpy as np

from nnklcpp._runtime.types import Floats
from nnklcpp._tasks.drift.events import (
    MISSING,
    MISSING_ALONE,
    NEW_LEVEL,
    OUT_OF_RANGE,
    Event,
    tally,
)
from nnklcpp._tasks.drift.novelty import distances_to
from nnklcpp._tasks.drift.results import DriftReport
from nnklcpp._tasks.drift.schema import Batch
from nnklcpp._tasks.drift.storage import Fitted

_FAULT_SCORE = 10.0


def make_report(fitted: Fitted, batch: Batch, threads: int) -> DriftReport:
    _, profile, novelty, limits = fitted
    infinite = np.isinf(batch.rows)
    batch = batch._replace(rows=np.where(infinite, np.nan, batch.rows), faults=dict(batch.faults))
    for j in np.flatnonzero(infinite.any(axis=0)).tolist():
        batch.faults[j] = f"out of range: infinity in {infinite[:, j].sum():,} of the rows"
    points = novelty.embed(batch.rows, profile.margins)
    distances = distances_to(novelty.points, points, threads)
    events = [*profile.events(batch, held_out=False), *novelty.events(distances)]
    counted = tally(events)
    scores, shares = limits.scores(counted), counted.hits / counted.totals.clip(min=1)

    # The last entry is for whole rows.
    column_scores, alarms = np.zeros(len(batch.names) + 1), dict[int, list[int]]()
    for at, columns in enumerate(_blamed(events, scores, len(column_scores))):
        for j in columns:
            column_scores[j] = max(column_scores[j], scores[at])
            if scores[at] > 1:
                alarms.setdefault(j, []).append(at)
    column_scores[list(batch.faults)] = max(_FAULT_SCORE, 2 * column_scores.max())

    reasons = [f"column {batch.names[j]!r}: {fault}" for j, fault in batch.faults.items()]
    row_scores = novelty.row_scores(points, distances, threads)
    row_scores += _FAULT_SCORE * infinite.any(axis=1)
    for rank, j in enumerate(sorted(alarms, key=lambda j: (j < 0, -column_scores[j]))):
        at = max(alarms[j], key=lambda at: scores[at] * _clarity(events[at]))
        event, usual = events[at], limits.usual[at]
        subject = "all columns" if j < 0 else f"column {batch.names[j]!r}"
        kind = (
            "fewer missing" if event.check is MISSING and shares[at] < usual else event.check.reason
        )
        reasons.append(
            f"{subject}: {kind}: {shares[at]:.1%} of rows {event.what} (usually {usual:.1%})"
        )
        if rank < 3 and shares[at] > 3 * usual:  # most of these rows are then at fault
            row_scores += event.rows * np.log(shares[at] / usual)
    return DriftReport(
        float(column_scores.max()), reasons, batch.names, column_scores[:-1], row_scores
    )


def _blamed(events: list[Event], scores: Floats, n_columns: int) -> list[list[int]]:
    """Each event's columns. Of a pair, that with more against it, alone and in all its pairs."""
    evidence = np.zeros(n_columns)
    for event, score in zip(events, scores.tolist(), strict=True):
        if len(event.columns) == 2 or score > 1:
            evidence[list(event.columns)] += score**2
    return [
        [j for j in e.columns if evidence[j] == max(evidence[k] for k in e.columns)] for e in events
    ]


def _clarity(event: Event) -> float:
    """A column's reason is its strongest alarm, unless a more telling one comes close."""
    if any(event.check is check for check in (MISSING, MISSING_ALONE, NEW_LEVEL, OUT_OF_RANGE)):
        return 3.0
    return 1.0 if len(event.columns) == 1 else 0.0
