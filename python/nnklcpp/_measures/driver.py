"""The one way from validated tables to a result, for any measure and any method."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._measures.counts import terms_of_observations
from nnklcpp._measures.interval import add_interval
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._measures.thinning import thinned_subsamples, thinned_terms
from nnklcpp._preprocess.dependence import warn_if_dependent
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Pairs
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tables.loading import sampling_diagnostics
from nnklcpp._tables.tables import Table


def _ones(tables: list[Table]) -> Floats:
    return np.ones(len(tables))


@dataclass(frozen=True)
class Measure:
    """A function of a sum, over the samples, of the means of their rows' terms.

    Attributes
    ----------
    terms
        Gives them for independent rows, of the first table or of each. It is told the coefficients.
    needs
        The field of a `Method` that they come from.
    coefficients
        Gives those of the samples' means in the sum.
    finish
        Turns the sum, and the `noise` of the estimate, into the value. It must not fall.
    many
        Gives the values of small prepared pairs of one shape, if the method has a loop for them.
    is_symmetric
        Whether the order of the samples is of no account.
    classes_of
        The table whose classes the samples are, if any. The coefficients are then their shares.
    models_memory
        Whether it allows for dependent rows itself, so that they call for no warning.
    influence
        How far a row moves the sum, for a unit of its term. Intervals need it.
    """

    terms: Callable[[list[Table], Floats, Settings], ClassEstimate]
    needs: str
    coefficients: Callable[[list[Table]], Floats] = _ones
    finish: Callable[[float, float], float] | None = None
    many: Callable[[Pairs, Floats, Settings], Floats | None] | None = None
    is_symmetric: bool = False
    classes_of: Table | None = None
    models_memory: bool = False
    influence: float = 1.0


@one_blas_thread()
def estimate(measure: Measure, tables: list[Table], settings: Settings) -> DivergenceResult:
    """Estimate a measure, allowing for dependent rows and with an interval, as `settings` ask."""
    coefficients, whole = measure.coefficients(tables), measure.classes_of
    if not measure.models_memory:
        warn_if_dependent(
            tables if whole is None else [whole], settings.block, threads=settings.threads
        )

    def terms(tables: list[Table], settings: Settings) -> ClassEstimate:
        return terms_of_observations(measure.terms, tables, coefficients, settings)

    def of_independent(tables: list[Table], settings: Settings) -> DivergenceResult:
        return _sum_of_means(terms(tables, settings), coefficients, tables, whole, settings)

    if subsamples := thinned_subsamples(tables, whole, settings):
        found, used = thinned_terms(terms, tables, subsamples, settings)
        result, tables = _sum_of_means(found, coefficients, used, whole, settings), subsamples[0]
    else:
        found = terms(tables, settings)
        result = _sum_of_means(found, coefficients, tables, whole, settings)
    noise = found.noise
    if settings.confidence_level is not None:
        extra = 0.0 if whole is None else _variance_from_labels(result, coefficients, tables)
        first = result
        if subsamples:  # The mean over them errs no more than one of them does.
            with collect_warnings():
                found = terms(tables, replace(settings, progress=False))
            first = _sum_of_means(found, coefficients, tables, whole, settings)
        factors = measure.influence * coefficients
        summed = [c * own for c, own in zip(factors, found.terms, strict=False)]
        first = add_interval(
            first, found._replace(terms=summed), tables, settings, of_independent, extra
        )
        result = _with_margins(result, first) if subsamples else first
    return result if measure.finish is None else _finished(result, noise, measure.finish)


def _sum_of_means(
    found: ClassEstimate,
    coefficients: Floats,
    tables: list[Table],
    whole: Table | None,
    settings: Settings,
) -> DivergenceResult:
    terms = found.terms
    diagnostics = found.diagnostics
    parts = list(zip(coefficients.tolist(), terms, tables, strict=False))
    if whole is None:  # Scaled so that the mean over all of them is the sum of the means.
        n_rows = sum(map(len, terms))
        pointwise = np.concatenate([t.expand(c * n_rows / len(own) * own) for c, own, t in parts])
    else:
        pointwise = np.full(whole.n_input, np.nan)
        for _, own, table in parts:
            pointwise[table.kept] = own
    if any(table.weights is not None for table in tables):
        diagnostics = diagnostics | {"effective_size": [effective_rows(table) for table in tables]}
    diagnostics = diagnostics | sampling_diagnostics(tables)
    value = sum(coefficient * weighted_mean(own, table) for coefficient, own, table in parts)
    return DivergenceResult(value, pointwise, settings.method, settings.k, None, diagnostics)


def _variance_from_labels(result: DivergenceResult, shares: Floats, tables: list[Table]) -> float:
    """Labels are drawn too. A class's share moves the value in proportion to its mean term."""
    means = np.array([weighted_mean(result.pointwise[table.kept], table) for table in tables])
    return float(shares @ (means - shares @ means) ** 2) / sum(map(effective_rows, tables))


def _with_margins(result: DivergenceResult, other: DivergenceResult) -> DivergenceResult:
    """The result with the interval of another, moved to its own value."""
    assert other.interval is not None
    low, high = (end - other.value + result.value for end in other.interval)
    return replace(result, interval=(low, high), diagnostics=other.diagnostics | result.diagnostics)


def _finished(
    result: DivergenceResult, noise: float, finish: Callable[[float, float], float]
) -> DivergenceResult:
    ends = result.interval
    value, terms = finish(result.value, noise), result.pointwise
    terms = terms * (value / result.value) if result.value > noise else terms + value - result.value
    return replace(
        result,
        value=value,
        pointwise=terms,
        interval=ends and (finish(ends[0], noise), finish(ends[1], noise)),
    )


def weighted_mean(terms: Floats, table: Table) -> float:
    shares = (1 if table.weights is None else table.weights) / len(terms)
    return float((terms * shares).sum())  # A plain sum could overflow.


def effective_rows(table: Table) -> float:
    return table.size
