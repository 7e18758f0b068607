"""Confidence intervals for any estimator, from disjoint random halves of the samples.

A bootstrap would not do, because its repeated rows lie at distance zero. Estimates a and b from
disjoint halves are independent, and each has about twice the whole estimate's variance, so
(a - b)^2 / 4 estimates that variance with one degree of freedom. Copies of a row, and rows of one
unit of dependence, go to the same half.

The halves also show bias: an estimate that moved when its rows doubled has further to go. The
interval reaches out on that side.

Each split costs about as much as the estimate. The default method's terms are smooth enough for
their own spread to tell most of the variance, so it needs only one.

Reference: McCarthy, "Pseudo-replication: half samples", Review of the ISI, 1969.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from nnklcpp._estimators.methods import METHODS
from nnklcpp._measures.counts import has_counts, split_counts
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._models.design_effects import independent_sizes
from nnklcpp._preprocess import prepare
from nnklcpp._preprocess.pair_stack import PairStack
from nnklcpp._preprocess.units import (
    FEWEST_UNITS_TO_LEAVE_OUT,
    count_distinct,
    left_out_together,
    shared_units,
)
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._runtime.warnings import collect_warnings, warn
from nnklcpp._tables.tables import Table


class Refit(NamedTuple):
    """The ways to estimate anew: from any tables, and from small prepared pairs of one shape."""

    of_tables: Callable[[list[Table], Settings], float]
    of_pairs: Callable[[PairStack, Settings], Floats | None]


SPLITS = 10  # and the degrees of freedom
SMOOTH_SPLITS = 1
_TERMS_SHARE = 2 / 3  # of the variance, for which the terms' spread stands in for the other splits
_ERROR_PER_CORRECTION = 0.4  # how well the default's correction for its own noise is known
_BIAS_PER_DRIFT = 1 / (2**0.5 - 1)  # for a bias that falls as the root of the rows
_MIN_HALF = 5  # rows; smaller halves say nothing about the spread, whatever the method takes
_MISSED_SCORE = 3.0  # standard deviations
_SUSPECT_SCORE = 2.0
_MISSED_NATS_PER_SCORE = 5.0  # over the root of the rows; seen on ridges that the fit half follows


class _HalvesSpread(NamedTuple):
    """What the halves tell of an estimate."""

    variance: float
    freedom: int  # of the variance
    mean_of_halves: float


def add_interval(
    result: DivergenceResult,
    estimate: ClassEstimate,
    tables: list[Table],
    settings: Settings,
    refit: Refit,
    extra_variance: float = 0.0,
) -> DivergenceResult:
    """Give `result` the interval that `settings` asks for.

    Its value is the sum of the means of the terms of `estimate`, at the rows of `tables`. Halves
    keep the samples' relative sizes, so noise in those sizes comes in as `extra_variance`.
    """
    # Each half draws its own jitter and folds, so that their noise is counted too.
    generator = make_generator(settings.rng)
    ties = "auto" if settings.ties == "raise" else settings.ties
    inner = replace(settings, confidence_level=None, ties=ties, rng=generator)
    with collect_warnings():  # the whole estimate has given those that matter
        if has_counts(tables):
            spread = _spread_of_observations(tables, refit, inner, generator)
        else:
            spread = _spread_of_rows(estimate, tables, refit, inner, generator)
    error = sqrt(spread.variance + extra_variance)
    drift = result.value - spread.mean_of_halves
    missed = _missed(result.value, estimate.unexplained_score, tables)
    low, high = map(float, ends(result.value, error, spread.freedom, drift, settings, missed))
    if estimate.unexplained_score > _MISSED_SCORE:
        warn(
            "the samples differ in a way that the fit has not captured (neighbours' residuals "
            f"agree by {estimate.unexplained_score:.0f} standard deviations), so the truth may lie "
            "above the interval; trust only its lower end, or pass more rows or fewer columns"
        )
    diagnostics = result.diagnostics | {"standard_error": error, "drift": drift}
    return replace(result, interval=(low, high), diagnostics=diagnostics)


def ends(
    value: Any, error: Any, freedom: int, drift: Any, settings: Settings, missed: float = 0.0
) -> tuple[Any, Any]:
    """Of the interval around one value, or around each of an array."""
    assert settings.confidence_level is not None
    margin = -stdtrit(freedom, (1 - settings.confidence_level) / 2) * error
    below = np.hypot(margin, _BIAS_PER_DRIFT * np.minimum(drift, 0))
    above = np.hypot(margin, _BIAS_PER_DRIFT * np.maximum(drift, 0))
    return value - below, value + np.hypot(above, missed)


def smooth_variance(of_halves: Any, of_terms: Any, correction: Any) -> Any:
    """The variance of an estimate with smooth terms, from the two estimates of it."""
    blended = (1 - _TERMS_SHARE) * of_halves + _TERMS_SHARE * of_terms
    return blended + (_ERROR_PER_CORRECTION * correction) ** 2


def with_unseen_noise(variance: Any, noise: Floats, n_samples_with_terms: int) -> Any:
    """Add what the terms' spread cannot show. `noise` is 1 / each sample's independent rows."""
    # A sample without terms moves the fit instead. For a shift, it does so by as much a row.
    variance = variance * noise.sum() / noise[:n_samples_with_terms].sum()
    # Terms that were shrunk to zero have no spread, but a difference this small would be missed.
    return variance + noise.mean() ** 2


def rows_to_halve(settings: Settings) -> int:
    """What each sample needs."""
    return 2 * max(settings.min_rows, _MIN_HALF)


def _missed(value: float, unexplained_score: float, tables: list[Table]) -> float:
    """How much a fit may have missed, judged by how far its neighbours' residuals still agree."""
    if not unexplained_score > _SUSPECT_SCORE:
        return 0.0
    rows = sum(len(table.rows) for table in tables)
    return min(_MISSED_NATS_PER_SCORE * unexplained_score / sqrt(rows), abs(value))


def _spread_of_observations(
    tables: list[Table], refit: Refit, settings: Settings, generator: np.random.Generator
) -> _HalvesSpread:
    """Of rows with counts, whose observations are halved one by one."""
    values = []
    for _ in range(SPLITS):
        for half in zip(*(split_counts(table, generator) for table in tables), strict=True):
            values.append(refit.of_tables(list(half), replace(settings, progress=False)))
    return _HalvesSpread(variance_of_halves(np.array(values)), SPLITS, float(np.mean(values)))


def _spread_of_rows(
    estimate: ClassEstimate,
    tables: list[Table],
    refit: Refit,
    settings: Settings,
    generator: np.random.Generator,
) -> _HalvesSpread:
    records = estimate.records or _find_records(tables, settings)
    _require_rows(tables, records, settings)
    keys = _kept_together(tables, records)
    has_smooth_terms = METHODS[settings.method].has_smooth_terms
    halves = draw_halves(keys, SMOOTH_SPLITS if has_smooth_terms else SPLITS, generator)
    values = _estimate_halves(halves, tables, estimate.plain_points, refit, settings)
    variance = variance_of_halves(values)
    if has_smooth_terms:
        of_terms = _term_variance(estimate.terms, tables, records, keys)
        variance = smooth_variance(variance, of_terms, estimate.correction)
    freedom = min(SPLITS, *(count_distinct(key) - 1 for key in keys))
    return _HalvesSpread(variance, freedom, float(values.mean()))


def variance_of_halves(values: Floats) -> Any:
    """From the two estimates of the first split, then those of the next."""
    return np.mean((values[::2] - values[1::2]) ** 2, axis=0) / 4


def _estimate_halves(
    halves: list[list[Mask]],
    tables: list[Table],
    points: list[Floats] | None,
    refit: Refit,
    settings: Settings,
) -> Floats:
    """Halves of a pair's plain `points` need no preparing, and take the method's loop if it can."""
    values = np.full(len(halves), np.nan)
    if points is not None and len(points) == 2:
        by_shape: dict[tuple[int, int], dict[int, tuple[Floats, Floats]]] = defaultdict(dict)
        for at, (in_x, in_y) in enumerate(halves):
            x = points[0][in_x]
            y = points[1][in_y]
            by_shape[len(x), len(y)][at] = (x, y)
        is_continuous = all(map(np.array_equal, points, (table.rows for table in tables)))
        for pairs in by_shape.values():
            stack = PairStack(list(pairs.values()), is_continuous=is_continuous)
            looped = refit.of_pairs(stack, settings)
            values[list(pairs)] = np.nan if looped is None else looped
    remaining = np.flatnonzero(np.isnan(values)).tolist()
    with progress_bar(len(remaining), "half", shown=settings.progress) as advance:
        for at in remaining:
            half = [
                table.subset(mask, f"half of {table.argument}")
                for table, mask in zip(tables, halves[at], strict=True)
            ]
            values[at] = refit.of_tables(half, replace(settings, progress=False))
            advance(1)
    return values


def _find_records(tables: list[Table], settings: Settings) -> list[Indices]:
    """For an estimate that has not kept them."""
    return prepare(
        tables, ties=settings.ties, min_rows=settings.min_rows, check_support=False
    ).records()


def _require_rows(tables: list[Table], records: list[Indices], settings: Settings) -> None:
    for table, record_of in zip(tables, records, strict=True):
        count = count_distinct(record_of)
        kind = "usable rows" if count == len(table.rows) else "distinct rows"
        _require(table, count, rows_to_halve(settings), kind)
        if table.dependence is not None:
            count = count_distinct(table.dependence.units)
            kind = "groups" if table.dependence.blocks is None else "independent runs of rows"
            _require(table, count, 2 * FEWEST_UNITS_TO_LEAVE_OUT, kind)


def _require(table: Table, count: int, needed: int, kind: str) -> None:
    if count < needed:
        raise ValueError(
            f"{table.argument} has {count} {kind}, but an interval compares halves of it and "
            f"needs at least {needed}; pass more, or leave out confidence_level"
        )


def _kept_together(tables: list[Table], records: list[Indices]) -> list[Indices]:
    """For each row, a number that it shares with the rows that must be in its half."""
    if all(table.dependence is None for table in tables):
        return records
    keys = left_out_together(shared_units(tables), records, [len(table.rows) for table in tables])
    without_gaps = np.unique(np.concatenate(keys), return_inverse=True)[1]
    return np.split(without_gaps, np.cumsum([len(key) for key in keys])[:-1])


def draw_halves(
    keys: list[Indices], splits: int, generator: np.random.Generator
) -> list[list[Mask]]:
    """The two halves of the first split, then those of the next."""
    strata = _strata(keys)
    sides = np.empty_like(strata)
    halves = []
    for _ in range(splits):
        sides[np.lexsort((generator.random(len(strata)), strata))] = np.arange(len(strata)) % 2
        halves += [[sides[key] == side for key in keys] for side in (0, 1)]
    return halves


def _strata(keys: list[Indices]) -> Indices:
    """For each key, a number for the samples that it is in. Alternating along it halves each."""
    first, last = np.empty((2, max(map(np.max, keys)) + 1), dtype=np.int64)
    for sample, key in enumerate(keys):
        last[key] = sample
    for sample, key in reversed(list(enumerate(keys))):
        first[key] = sample
    return first * len(keys) + last


def _term_variance(
    terms: list[Floats], tables: list[Table], records: list[Indices], keys: list[Indices]
) -> float:
    """The variance that the sum of the terms' means would have if the fit were given."""
    masses = [table.row_weights / len(table.rows) for table in tables]
    errors = [mass * (term - mass @ term) for term, mass in zip(terms, masses, strict=False)]
    by_key = np.bincount(np.concatenate(keys[: len(terms)]), np.concatenate(errors))
    variance = float(by_key @ by_key)
    # The variance of each sample's mean, for values of variance 1.
    noise = np.array(
        [np.square(np.bincount(*pair)).sum() for pair in zip(records, masses, strict=True)]
    )
    if keys is not records:
        noise = np.maximum(noise, 1 / independent_sizes(tables))
        variance /= 1 - 1 / count_distinct(keys[0])  # The mean was fitted to so few units.
    return float(with_unseen_noise(variance, noise, len(terms)))
