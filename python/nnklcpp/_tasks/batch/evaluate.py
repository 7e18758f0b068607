"""The values of one chunk of pairs."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.measures import KL
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import NNKLWarning, collect_warnings
from nnklcpp._tables.reading import match_columns
from nnklcpp._tasks.batch.bulk import bulk_values, takes_bulk
from nnklcpp._tasks.batch.reading import Pair

# Pairs with this many values run side by side. Smaller ones would only fight over the GIL. Larger
# ones fill the cores alone, and would outlast a Ctrl-C, which only the main thread sees.
_SIDE_BY_SIDE_VALUES = range(6_000, 20_001)


class Job(NamedTuple):
    """What to do with each pair."""

    settings: Settings
    measure: Measure
    stop_at_error: bool
    names_samples: bool  # whether tables have names of their own, or go by "x" and "y"


@dataclass(frozen=True)
class Outcome:
    """Rows of (value, low, high), and the exceptions and warnings by position in the chunk."""

    numbers: Floats
    errors: dict[int, Exception] = field(default_factory=dict)
    warnings: dict[int, list[NNKLWarning]] = field(default_factory=dict)


def evaluate(pairs: list[Pair], job: Job) -> Outcome:
    """Give each pair the value of its single call."""
    outcome, settings = Outcome(np.full((len(pairs), 3), np.nan)), job.settings
    if job.measure == KL and takes_bulk(settings):
        outcome.numbers[:, 0] = bulk_values(pairs, settings)
    left = np.flatnonzero(np.isnan(outcome.numbers[:, 0])).tolist()

    def run(at: int, threads: int) -> None:
        if not (job.stop_at_error and any(failed < at for failed in tuple(outcome.errors))):
            _evaluate_pair(pairs[at], at, job, threads, outcome)

    medium = [at for at in left if _size(pairs[at]) in _SIDE_BY_SIDE_VALUES]
    if settings.threads > 1 and len(medium) > 1 and _leaves_python(settings):
        pool = ThreadPoolExecutor(settings.threads)
        try:
            list(pool.map(run, medium, [1] * len(medium)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        left = sorted(set(left) - set(medium))
    for at in left:
        run(at, settings.threads)
    return outcome


def _evaluate_pair(pair: Pair, at: int, job: Job, threads: int, outcome: Outcome) -> None:
    if isinstance(pair, Exception):
        outcome.errors[at] = _without_frames(pair)
        return
    # Each pair restarts from the seed, even where that is a generator.
    settings = replace(job.settings, threads=threads, rng=deepcopy(job.settings.rng))
    tables = [sample.table for sample in pair]
    if not job.names_samples:
        tables = [table.renamed(name) for table, name in zip(tables, "xy", strict=True)]
    try:
        with collect_warnings() as warnings:
            result = estimate(job.measure, match_columns(tables), settings)
    except Exception as error:  # whatever it is, the other pairs must not be lost
        outcome.errors[at] = _without_frames(error)
        return
    outcome.numbers[at] = result.value, *(result.interval or (np.nan, np.nan))
    if warnings:
        outcome.warnings[at] = warnings


def _size(pair: Pair) -> int:
    return 0 if isinstance(pair, Exception) else sum(sample.table.rows.size for sample in pair)


def _leaves_python(settings: Settings) -> bool:
    """Whether a medium pair spends enough time without the GIL, and is over quickly."""
    return settings.confidence_level is None and settings.method in ("corrected", "nng", "nns")


def _without_frames(error: Exception) -> Exception:
    """A traceback would keep the pair's rows alive."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
