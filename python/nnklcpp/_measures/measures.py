"""The table of divergences, each in terms of what a method estimates."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators import readings
from nnklcpp._estimators.chain.rule import Quantity, chain_terms, few_cells
from nnklcpp._estimators.methods import METHODS, Method, prepare_for
from nnklcpp._estimators.small_pairs import kl_terms_of
from nnklcpp._measures.counts import counted_cells, has_counts, warn_of_lone_cells
from nnklcpp._measures.driver import Measure, weighted_mean
from nnklcpp._measures.f_divergences import HELLINGER, TOTAL_VARIATION, FDivergence, renyi
from nnklcpp._models.design_effects import independent_sizes
from nnklcpp._models.folds import CrossFitted
from nnklcpp._preprocess.edited import warn_if_edited
from nnklcpp._preprocess.pair_stack import PairStack, StackTerms
from nnklcpp._runtime.options import check_choice, check_real
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import effective_size

_WILD_TERM = 100  # more than any bounded measure gives
_FEW_ROWS = 30
_SIGNS = (1, -1)  # that turn log(p_x / p_y) into a sample's own density over the other's
_NOISE_ROWS = 3  # A fit of one law to itself errs by about this many rows' worth, besides optimism.


def kl_terms(
    tables: list[Table], coefficients: Any, settings: Settings, method: Method | None = None
) -> ClassEstimate:
    """log(p_x / p_y) at the rows of x, by the method of `settings` or another."""
    quantity = readings.log_ratio(method or METHODS[settings.method])
    found = _read(quantity, tables, equal_priors(tables), settings, check_support=True)
    warn_if_edited(tables, weighted_mean(found.terms[0], tables[0]))
    return found


def class_terms(
    tables: list[Table], priors: Floats, settings: Settings, method: Method | None = None
) -> ClassEstimate:
    """log(p_c / mixture) at the rows of each sample c."""
    method = method or METHODS[settings.method]
    if len(tables) == 2 and method.fitted_ratio:
        ratios = _read(readings.fitted_ratio(method), tables, priors, settings)
        posteriors = _posteriors(ratios.terms, priors)
        correction = _optimism(posteriors, priors, tables)
        estimate = ratios._replace(
            terms=[posterior.midpoint for posterior in posteriors], correction=correction
        ).reporting({"correction": correction})
    else:
        estimate = _read(readings.class_terms(method), tables, priors, settings)
    if len(tables) == 2:
        warn_if_edited(tables, float(priors @ list(map(weighted_mean, estimate.terms, tables))))
    return estimate.reporting({"priors": priors.tolist()})


def _posteriors(log_ratios: list[Floats], priors: Floats) -> list[CrossFitted]:
    """log(P(own sample | row) / prior) at the rows of x, and at those of y."""
    return [
        CrossFitted.of_columns(-np.logaddexp(np.log(prior), np.log1p(-prior) - sign * ratios))
        for ratios, sign, prior in zip(log_ratios, _SIGNS, priors, strict=True)
    ]


def _optimism(posteriors: list[CrossFitted], priors: Floats, tables: list[Table]) -> float:
    """Half of what seeing the rows adds to JS, which is about what out-of-fold rows lack of it."""
    gaps = [posterior.gap for posterior in posteriors]
    return float(priors @ list(map(weighted_mean, gaps, tables))) / 2


def _jeffreys_terms(tables: list[Table], coefficients: Floats, settings: Settings) -> ClassEstimate:
    forth, back = (kl_terms(tables[::way], coefficients, settings) for way in _SIGNS)
    return forth._replace(terms=forth.terms + back.terms)


def _f_terms(
    divergence: FDivergence, tables: list[Table], priors: Floats, settings: Settings
) -> ClassEstimate:
    quantity = readings.fitted_ratio(METHODS[settings.method])
    ratios = _read(quantity, tables, priors, settings, not divergence.is_bounded)
    terms = list(map(divergence.terms, ratios.terms, _SIGNS))
    _warn_if_few_rows_decide(np.concatenate(terms))
    optimism = _optimism(_posteriors(ratios.terms, priors), priors, tables)
    noise = float(_noise(optimism, min(independent_sizes(tables))))
    return ratios._replace(terms=terms, noise=noise).reporting({"noise": noise})


def _noise(optimism: float | Floats, size: float | Floats) -> Floats:
    """What a fit to samples of one distribution would add to an f-divergence."""
    return np.maximum(optimism, 0) + _NOISE_ROWS / size


def _warn_if_few_rows_decide(terms: Floats) -> None:
    if terms.max() > _WILD_TERM and effective_size(terms / terms.max()) < _FEW_ROWS:
        warn(
            "a few rows make up most of the estimate, so the true value may be far larger, or "
            "infinite; pass a lower order"
        )


def _read(
    quantity: Quantity,
    tables: list[Table],
    priors: Floats,
    settings: Settings,
    check_support: bool = False,
) -> ClassEstimate:
    method = METHODS[settings.method]
    if method.takes_distances and (cells := counted_cells(tables)):
        if check_support:
            warn_of_lone_cells(cells, tables)
        return ClassEstimate(quantity.of_levels(cells, priors), deepcopy(method.counted or {}))
    if has_counts(tables) and "weights" not in method.options:
        raise ValueError(
            f'counts so large do not apply to method="{settings.method}"; leave it out'
        )
    prepared = prepare_for(tables, settings, check_support=check_support, blind=False)
    counted = method.counted
    if counted is not None and (cells := few_cells(prepared)):
        estimate = ClassEstimate(quantity.of_levels(cells, priors), deepcopy(counted))
    else:
        estimate = chain_terms(quantity, prepared, priors, settings)
        if settings.confidence_level is not None and prepared.is_plain:
            estimate = estimate._replace(plain_points=prepared.arrays)
    if settings.confidence_level is not None and method.takes_distances:  # else ties were kept
        estimate = estimate._replace(records=prepared.records())
    return estimate._replace(diagnostics=prepared.diagnostics | estimate.diagnostics)


def _many_kl(stack: PairStack, priors: Floats, settings: Settings) -> Floats | None:
    many = METHODS[settings.method].many_kl
    return many(stack, settings) if many else None


def _many_kl_terms(stack: PairStack, priors: Floats, settings: Settings) -> StackTerms | None:
    many = METHODS[settings.method].many_fitted_ratios
    return kl_terms_of(stack, many(stack, settings)) if many else None


def _many_js(stack: PairStack, priors: Floats, settings: Settings) -> Floats | None:
    looped = _many_js_terms(stack, priors, settings)
    return None if looped is None else priors @ stack.means(looped.terms)


def _many_js_terms(stack: PairStack, priors: Floats, settings: Settings) -> StackTerms | None:
    if not (many := METHODS[settings.method].many_fitted_ratios):
        return None
    with np.errstate(invalid="ignore"):  # A NaN stands for a pair that needs more.
        posteriors = _posteriors(many(stack, settings), priors)
    corrections = priors @ stack.means([posterior.gap for posterior in posteriors]) / 2
    return StackTerms([posterior.midpoint for posterior in posteriors], corrections)


def _many_f(
    divergence: FDivergence, stack: PairStack, priors: Floats, settings: Settings
) -> Floats | None:
    """Of a bounded divergence, which has nothing to warn of."""
    if not (many := METHODS[settings.method].many_fitted_ratios):
        return None
    ratios = many(stack, settings)
    with np.errstate(invalid="ignore"):
        sums = priors @ stack.means(list(map(divergence.terms, ratios, _SIGNS)))
        gaps = [posterior.gap for posterior in _posteriors(ratios, priors)]
    noises = _noise(priors @ stack.means(gaps) / 2, np.minimum(stack.sizes(0), stack.sizes(1)))
    return np.where(np.isnan(sums), np.nan, list(map(divergence.finish, sums, noises)))


def equal_priors(tables: list[Table]) -> Floats:
    return np.full(len(tables), 1 / len(tables))


def size_priors(tables: list[Table]) -> Floats:
    sizes = np.array([len(table.rows) if table.counts is None else table.size for table in tables])
    return sizes / sizes.sum()


def _f_measure(divergence: FDivergence, *, is_symmetric: bool) -> Measure:
    terms = partial(_f_terms, divergence)
    many = partial(_many_f, divergence) if divergence.is_bounded else None
    return Measure(terms, "fitted_ratio", equal_priors, divergence.finish, many, is_symmetric)


KL = Measure(kl_terms, "log_ratio", many=_many_kl, many_terms=_many_kl_terms)
JS = Measure(
    class_terms,
    "class_terms",
    equal_priors,
    many=_many_js,
    is_symmetric=True,
    many_terms=_many_js_terms,
)
MEASURES = {
    "kl": KL,
    "js": JS,
    # A row gives a term of one direction, and moves the fit of the other by as much.
    "jeffreys": Measure(_jeffreys_terms, "log_ratio", is_symmetric=True, influence=2.0),
    "hellinger": replace(_f_measure(HELLINGER, is_symmetric=True), unit=""),
    "tv": replace(_f_measure(TOTAL_VARIATION, is_symmetric=True), unit=""),
}
_PRIORS: dict[str, Callable[[list[Table]], Floats]] = {"equal": equal_priors, "sizes": size_priors}


def read_measure(name: Any, priors: Any = None, order: Any = None) -> Measure:
    """Check the option `measure`, and those that only one measure takes."""
    check_choice(name, "measure", (*MEASURES, "renyi"))
    for option, value, owner in (("priors", priors, "js"), ("order", order, "renyi")):
        if value is not None and name != owner:
            raise ValueError(f'{option}={value!r} does not apply to measure="{name}"; leave it out')
    if name == "renyi":
        if order is None:
            raise ValueError('measure="renyi" needs an order; pass one such as order=0.5')
        order = check_real(order, "order", 0, 100, ends="(]")
        return KL if abs(order - 1) < 1e-6 else _f_measure(renyi(order), is_symmetric=order == 0.5)
    if priors is not None:
        return replace(JS, coefficients=_PRIORS[check_choice(priors, "priors", _PRIORS)])
    return MEASURES[name]
