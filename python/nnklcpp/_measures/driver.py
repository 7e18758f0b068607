"""The one way from validated tables to a result, for any measure and any method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nnklcpp._estimators.methods import METHODS
from nnklcpp._measures.counts import terms_of_observations
from nnklcpp._measures.interval import Refit, add_interval
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._measures.thinning import thinned_subsamples, thinned_terms
from nnklcpp._models.design_effects import independent_sizes
from nnklcpp._preprocess.pair_stack import PairStack, StackTerms
from nnklcpp._preprocess.units import warn_of_few_units
from nnklcpp._runtime.process import one_blas_thread
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats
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
        Gives them at the rows of the first table or of each. It is told the coefficients.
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
    handles_dependent_rows
        Whether it allows for dependent rows itself, so that they are not thinned.
    influence
        How far a row moves the sum, for a unit of its term. Intervals need it.
    unit
        Of the value; empty for a pure number.
    many_terms
        Like `many`, but gives the smooth terms that intervals need.
    """

    terms: Callable[[list[Table], Floats, Settings], ClassEstimate]
    needs: str
    coefficients: Callable[[list[Table]], Floats] = _ones
    finish: Callable[[float, float], float] | None = None
    many: Callable[[PairStack, Floats, Settings], Floats | None] | None = None
    is_symmetric: bool = False
    classes_of: Table | None = None
    handles_dependent_rows: bool = False
    influence: float = 1.0
    unit: str = "nats"
    many_terms: Callable[[PairStack, Floats, Settings], StackTerms | None] | None = None


@one_blas_thread()
def estimate(measure: Measure, tables: list[Table], settings: Settings) -> DivergenceResult:
    """Estimate a measure, allowing for dependent rows and with an interval, as `settings` ask."""
    whole = measure.classes_of
    coefficients = measure.coefficients(tables)
    if not measure.handles_dependent_rows:
        warn_of_few_units(tables if whole is None else [whole])
    terms, used = _terms(measure, tables, coefficients, settings)
    result = _sum_of_means(terms, coefficients, used, whole, settings)
    if settings.confidence_level is not None:
        extra = 0.0 if whole is None else _variance_from_labels(result, coefficients, used)
        factors = measure.influence * coefficients
        summed = [factor * term for factor, term in zip(factors, terms.terms, strict=False)]
        refit = Refit(partial(_sum, measure, coefficients), partial(_sums, measure, coefficients))
        result = add_interval(result, terms._replace(terms=summed), used, settings, refit, extra)
    return result if measure.finish is None else _finished(result, terms.noise, measure.finish)


def _terms(
    measure: Measure, tables: list[Table], coefficients: Floats, settings: Settings
) -> tuple[ClassEstimate, list[Table]]:
    """The terms, and the tables of the rows that have one: all, unless they were thinned."""

    def terms(tables: list[Table], settings: Settings) -> ClassEstimate:
        return terms_of_observations(measure.terms, tables, coefficients, settings)

    if not (
        measure.handles_dependent_rows or measure.needs in METHODS[settings.method].without_thinning
    ):
        subsamples = thinned_subsamples(tables, settings.min_rows)
        if subsamples:
            return thinned_terms(terms, tables, subsamples, settings)
    return terms(tables, settings), tables


def _sum(measure: Measure, coefficients: Floats, tables: list[Table], settings: Settings) -> float:
    """The sum of the terms' means, before any `finish`."""
    terms, used = _terms(measure, tables, coefficients, settings)
    parts = zip(coefficients.tolist(), terms.terms, used, strict=False)
    return sum(coefficient * weighted_mean(term, table) for coefficient, term, table in parts)


def _sums(
    measure: Measure, coefficients: Floats, stack: PairStack, settings: Settings
) -> Floats | None:
    """The same for small prepared pairs, if there is a loop that gives it."""
    if measure.many is None or measure.finish is not None:
        return None
    return measure.many(stack, coefficients, settings)


def _sum_of_means(
    estimate: ClassEstimate,
    coefficients: Floats,
    tables: list[Table],
    whole: Table | None,
    settings: Settings,
) -> DivergenceResult:
    parts = list(zip(coefficients.tolist(), estimate.terms, tables, strict=False))
    if whole is None:  # Scaled so that the mean over all of them is the sum of the means.
        n_rows = sum(map(len, estimate.terms))
        pointwise = np.concatenate(
            [table.expand(factor * n_rows / len(terms) * terms) for factor, terms, table in parts]
        )
    else:
        pointwise = np.full(whole.n_input, np.nan)
        for _, terms, table in parts:
            pointwise[table.kept] = terms
    diagnostics = estimate.diagnostics | sampling_diagnostics(tables)
    if any(table.weights is not None for table in tables):
        diagnostics["effective_size"] = [table.size for table in tables]
    value = sum(factor * weighted_mean(terms, table) for factor, terms, table in parts)
    return DivergenceResult(value, pointwise, settings.method, settings.k, None, diagnostics)


def _variance_from_labels(result: DivergenceResult, shares: Floats, tables: list[Table]) -> float:
    """Labels are drawn too. A class's share moves the value in proportion to its mean term."""
    means = np.array([weighted_mean(result.pointwise[table.kept], table) for table in tables])
    return float(shares @ (means - shares @ means) ** 2 / independent_sizes(tables).sum())


def _finished(
    result: DivergenceResult, noise: float, finish: Callable[[float, float], float]
) -> DivergenceResult:
    ends = result.interval
    value = finish(result.value, noise)
    if result.value > noise:
        terms = result.pointwise * (value / result.value)
    else:  # A factor would blow the noise up.
        terms = result.pointwise + value - result.value
    return replace(
        result,
        value=value,
        pointwise=terms,
        interval=ends and (finish(ends[0], noise), finish(ends[1], noise)),
    )


def weighted_mean(terms: Floats, table: Table) -> float:
    shares = (1 if table.weights is None else table.weights) / len(terms)
    return float((terms * shares).sum())  # A plain sum could overflow.
