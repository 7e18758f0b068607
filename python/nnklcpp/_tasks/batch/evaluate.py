"""The values of one chunk of pairs."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import NNKLWarning, collect_warnings
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import settle_samples
from nnklcpp._tasks.batch.bulk import bulk_numbers
from nnklcpp._tasks.batch.reading import Pair


class Job(NamedTuple):
    """What to do with each pair."""

    settings: Settings
    options: TableOptions  # without those that each pair has of its own
    measure: Measure
    stop_at_error: bool
    names_samples: bool  # whether tables have names of their own, or go by "x" and "y"


@dataclass(frozen=True)
class ChunkOutcome:
    """Rows of (value, low, high), and the exceptions and warnings by position in the chunk."""

    numbers: Floats
    errors: dict[int, Exception] = field(default_factory=dict)
    warnings: dict[int, list[NNKLWarning]] = field(default_factory=dict)


def evaluate(pairs: list[Pair], job: Job, is_stopped: Callable[[], bool] = bool) -> ChunkOutcome:
    """Give each pair the value of its single call."""
    outcome = ChunkOutcome(bulk_numbers(pairs, job.measure, job.settings, job.options))
    for at in np.flatnonzero(np.isnan(outcome.numbers[:, 0])).tolist():
        if is_stopped() or (job.stop_at_error and outcome.errors):
            break
        _evaluate_pair(pairs[at], at, job, outcome)
    return outcome


def _evaluate_pair(pair: Pair, at: int, job: Job, outcome: ChunkOutcome) -> None:
    if isinstance(pair, Exception):
        outcome.errors[at] = _without_frames(pair)
        return
    settings = job.settings
    if not isinstance(settings.rng, int):  # Each pair restarts from the generator's present state.
        settings = replace(settings, rng=deepcopy(settings.rng))
    samples = [sample.raw for sample in pair]
    if not job.names_samples:
        samples = [
            raw._replace(table=raw.table.renamed(name))
            for raw, name in zip(samples, "xy", strict=True)
        ]
    try:
        with collect_warnings() as warnings:
            tables = settle_samples(samples, job.options)
            result = estimate(job.measure, tables, settings)
    except Exception as error:  # whatever it is, the other pairs must not be lost
        outcome.errors[at] = _without_frames(error)
        return
    outcome.numbers[at] = result.value, *(result.interval or (np.nan, np.nan))
    if warnings:
        outcome.warnings[at] = warnings


def _without_frames(error: Exception) -> Exception:
    """A traceback would keep the pair's rows alive."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
