"""Confidence intervals for any estimator, from disjoint random halves of the samples.

A bootstrap would not do, because its repeated rows lie at distance zero. Estimates a and b from
disjoint halves are independent, and each has about twice the whole estimate's variance, so
(a - b)^2 / 4 estimates that variance with one degree of freedom.

The halves also show bias: an estimate that moved when its rows doubled has further to go. The
interval reaches out on that side.
"""

from collections.abc import Callable
from dataclasses import replace
from math import hypot
from typing import NoReturn

import numpy as np

from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess import prepare
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.tables import Table

Estimator = Callable[[list[Table], Settings], DivergenceResult]

_SPLITS = 10
_BIAS_PER_DRIFT = 1 / (2**0.5 - 1)  # for a bias that falls as the root of the rows
_MIN_HALF = 5  # rows; smaller halves say nothing about the spread, whatever the method takes


def add_interval(
    result: DivergenceResult,
    tables: list[Table],
    settings: Settings,
    estimator: Estimator,
    extra_variance: float = 0.0,
) -> DivergenceResult:
    """Give `result` the interval that `settings` asks for, if any.

    `estimator` is what made it from `tables`. Halves keep the samples' relative sizes, so noise in
    those sizes comes in as `extra_variance`.
    """
    if settings.confidence_level is None:
        return result
    from scipy.special import stdtrit

    halves = half_estimates(tables, settings, estimator)
    error = float(np.sqrt(np.mean(np.diff(halves) ** 2) / 4 + extra_variance))
    margin = -float(stdtrit(_SPLITS, (1 - settings.confidence_level) / 2)) * error
    drift = result.value - float(halves.mean())
    below, above = (hypot(margin, _BIAS_PER_DRIFT * max(way * drift, 0)) for way in (-1, 1))
    return replace(
        result,
        interval=(result.value - below, result.value + above),
        diagnostics=result.diagnostics | {"standard_error": error, "drift": drift},
    )


def half_estimates(tables: list[Table], settings: Settings, estimator: Estimator) -> Floats:
    """The estimates from both halves of each split, shaped (splits, 2)."""
    generator, needed = make_generator(settings.rng), max(settings.min_rows, _MIN_HALF)
    # Each half draws its own jitter and folds, so that their noise is counted too.
    inner = replace(settings, confidence_level=None, progress=False, ties="auto", rng=generator)
    estimates = np.empty((_SPLITS, 2))
    with collect_warnings():  # the whole estimate has given those that matter
        units = prepare(tables, min_rows=settings.min_rows, check_support=False).units()
        for table, own in zip(tables, units, strict=True):
            if (count := len(np.unique(own))) < 2 * needed:
                _refuse(table, count, needed)
        strata = _strata(units)
        for chunk in chunks(_SPLITS, 1, 1.0, progress=settings.progress, unit="split"):
            for split in range(chunk.start, chunk.stop):
                sides = np.empty(len(strata), dtype=np.int64)
                sides[np.lexsort((generator.random(len(strata)), strata))] = (
                    np.arange(len(strata)) % 2
                )
                for side in (0, 1):
                    half = [
                        t.subset(sides[own] == side, f"half of {t.argument}")
                        for t, own in zip(tables, units, strict=True)
                    ]
                    estimates[split, side] = estimator(half, inner).value
    return estimates


def _strata(units: list[Indices]) -> Indices:
    """A key for each unit by the samples that it is in. Dealt in its order, all are halved."""
    first, last = np.empty((2, max(own.max() for own in units) + 1), dtype=np.int64)
    for sample, own in enumerate(units):
        last[own] = sample
    for sample, own in reversed(list(enumerate(units))):
        first[own] = sample
    return first * len(units) + last


def _refuse(table: Table, count: int, needed: int) -> NoReturn:
    kind = "usable" if count == len(table.rows) else "distinct"
    raise ValueError(
        f"{table.argument} has {count} {kind} rows, but an interval compares halves of it and "
        f"needs at least {2 * needed}; pass more rows, or leave out confidence_level"
    )
