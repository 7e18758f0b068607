"""Confidence intervals for any estimator, from disjoint random halves of the samples.

A bootstrap would not do, because its repeated rows lie at distance zero. Estimates a and b from
disjoint halves are independent, and each has about twice the whole estimate's variance, so
(a - b)^2 / 4 estimates that variance with one degree of freedom.

The halves also show bias: an estimate that moved when its rows doubled has further to go. The
interval reaches out on that side.

Each split costs about as much as the estimate. The default method's terms are smooth enough for
their own spread to tell most of the variance, so it needs only two.
"""

from collections.abc import Callable
from dataclasses import replace
from math import hypot, sqrt
from typing import NoReturn

import numpy as np
from scipy.special import stdtrit

from nnklcpp._estimators.methods import METHODS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._preprocess import prepare
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings, warn
from nnklcpp._tables.tables import Table

Estimator = Callable[[list[Table], Settings], DivergenceResult]

_SPLITS = 10  # and the degrees of freedom
_DEFAULT_SPLITS, _TERMS_SHARE = 2, 2 / 3  # the terms' spread stands in for the other splits
_ERROR_PER_CORRECTION = 0.4  # how well the default's correction for its own noise is known
_BIAS_PER_DRIFT = 1 / (2**0.5 - 1)  # for a bias that falls as the root of the rows
_MIN_HALF = 5  # rows; smaller halves say nothing about the spread, whatever the method takes
_MISSED_SCORE = 3.0  # standard deviations


def add_interval(
    result: DivergenceResult,
    estimate: ClassEstimate,
    tables: list[Table],
    settings: Settings,
    estimator: Estimator,
    extra_variance: float = 0.0,
) -> DivergenceResult:
    """Give `result` the interval that `settings` asks for.

    `estimator` made it from `tables`, as the sum of the means of the terms of `estimate`. Halves
    keep the samples' relative sizes, so noise in those sizes comes in as `extra_variance`.
    """
    assert settings.confidence_level is not None
    splits = _DEFAULT_SPLITS if METHODS[settings.method].has_smooth_terms else _SPLITS
    with collect_warnings():  # the whole estimate has given those that matter
        units = _units(tables, settings)
        halves = _half_estimates(tables, units, splits, settings, estimator)
    variance = float(np.mean(np.diff(halves) ** 2)) / 4
    if splits < _SPLITS:
        variance += _TERMS_SHARE * (_term_variance(estimate.terms, tables, units) - variance)
        variance += (_ERROR_PER_CORRECTION * estimate.correction) ** 2
    error = sqrt(variance + extra_variance)
    margin = -float(stdtrit(_SPLITS, (1 - settings.confidence_level) / 2)) * error
    drift = result.value - float(halves.mean())
    below, above = (hypot(margin, _BIAS_PER_DRIFT * max(way * drift, 0)) for way in (-1, 1))
    if (score := estimate.unexplained_score) > _MISSED_SCORE:
        warn(
            f"the samples differ in a way that the fit has not captured (neighbours' residuals "
            f"agree by {score:.0f} standard deviations), so the truth may lie above the "
            "interval; trust only its lower end, or pass more rows or fewer columns"
        )
    return replace(
        result,
        interval=(result.value - below, result.value + above),
        diagnostics=result.diagnostics | {"standard_error": error, "drift": drift},
    )


def _units(tables: list[Table], settings: Settings) -> list[Indices]:
    """For each row, a number that it shares with its copies in all samples."""
    ties, needed = settings.ties, max(settings.min_rows, _MIN_HALF)
    units = prepare(tables, ties=ties, min_rows=settings.min_rows, check_support=False).units()
    for table, own in zip(tables, units, strict=True):
        if (count := int(np.count_nonzero(np.bincount(own)))) < 2 * needed:
            _refuse(table, count, needed)
    return units


def _term_variance(terms: list[Floats], tables: list[Table], units: list[Indices]) -> float:
    """The variance that the sum of the terms' means would have if the fit were given."""
    masses = [t.row_weights / len(t.rows) for t in tables]
    pulls = [mass * (own - mass @ own) for own, mass in zip(terms, masses, strict=False)]
    by_unit = np.bincount(np.concatenate(units[: len(terms)]), np.concatenate(pulls))
    noise = [np.square(np.bincount(*each)).sum() for each in zip(units, masses, strict=True)]
    # A sample without terms moves the fit instead. For a shift, it does so by as much a row.
    variance = by_unit @ by_unit * sum(noise) / sum(noise[: len(terms)])
    # Terms that were shrunk to zero have no spread, but a difference this small would be missed.
    return float(variance + (sum(noise) / len(noise)) ** 2)


def _half_estimates(
    tables: list[Table], units: list[Indices], splits: int, settings: Settings, estimator: Estimator
) -> Floats:
    """The estimates from both halves of each split, shaped (splits, 2)."""
    # Each half draws its own jitter and folds, so that their noise is counted too.
    generator, strata = make_generator(settings.rng), _strata(units)
    ties = "auto" if settings.ties == "raise" else settings.ties
    inner = replace(settings, confidence_level=None, progress=False, ties=ties, rng=generator)
    estimates, sides = np.empty((splits, 2)), np.empty_like(strata)
    for chunk in chunks(splits, 1, 1.0, progress=settings.progress, unit="split"):
        for split in range(chunk.start, chunk.stop):
            sides[np.lexsort((generator.random(len(strata)), strata))] = np.arange(len(strata)) % 2
            for side in (0, 1):
                half = [
                    t.subset(sides[own] == side, f"half of {t.argument}")
                    for t, own in zip(tables, units, strict=True)
                ]
                estimates[split, side] = estimator(half, inner).value
    return estimates


def _strata(units: list[Indices]) -> Indices:
    """A key for each unit by the samples that it is in. Alternating along it halves each."""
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
