"""The divergences, each in terms of what a method estimates."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp._estimators.chain.counts import Levels, level_log_ratios, level_posteriors
from nnklcpp._estimators.chain.rule import Quantity, chain_terms
from nnklcpp._estimators.methods import METHODS, Method, prepare_for
from nnklcpp._measures.driver import Measure
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.edited import warn_if_edited
from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.settings import ClassEstimate, Settings
from nnklcpp._runtime.types import Floats, Pairs
from nnklcpp._tables.tables import Table


def kl_terms(
    tables: list[Table], coefficients: Floats, settings: Settings, method: Method | None = None
) -> ClassEstimate:
    """log(p_x / p_y) at the rows of x, by the method of `settings` or another."""
    estimator = (method or METHODS[settings.method]).log_ratio

    def estimate(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
        terms, diagnostics = estimator(prepared, settings)
        return ClassEstimate([terms], diagnostics)

    quantity = Quantity(lambda levels, _: [level_log_ratios(levels)], estimate, True, n_samples=1)
    return _terms(quantity, tables, equal_priors(tables), settings, check_support=True)


def class_terms(
    tables: list[Table], priors: Floats, settings: Settings, method: Method | None = None
) -> ClassEstimate:
    """log(p_c / mixture) at the rows of each sample c (Eq. 32-34)."""
    estimator = (method or METHODS[settings.method]).class_terms
    assert estimator is not None
    terms, diagnostics = _terms(
        Quantity(_count_classes, estimator, False), tables, priors, settings
    )
    return ClassEstimate(terms, diagnostics | {"priors": priors.tolist()})


def _count_classes(levels: list[Levels], priors: Floats) -> list[Floats]:
    # Held-out rows fall short of the truth by as much as seen rows overshoot it.
    pairs = zip(level_posteriors(levels, priors), priors, strict=True)
    return [np.log(posterior / prior).mean(axis=1) for posterior, prior in pairs]


def _terms(
    quantity: Quantity,
    tables: list[Table],
    priors: Floats,
    settings: Settings,
    check_support: bool = False,
) -> ClassEstimate:
    prepared = prepare_for(tables, settings, check_support=check_support, blind=False)
    terms, diagnostics = chain_terms(quantity, prepared, priors, settings)
    if len(tables) == 2 and not quantity.shape:
        warn_if_edited(tables, sum(own.sum() / len(own) for own in terms) / len(terms))
    return ClassEstimate(terms, prepared.diagnostics | diagnostics)


def _jeffreys_terms(tables: list[Table], coefficients: Floats, settings: Settings) -> ClassEstimate:
    forth, back = (kl_terms(tables[::way], coefficients, settings) for way in (1, -1))
    return ClassEstimate(forth.terms + back.terms, forth.diagnostics)


def _many_kl(pairs: Pairs, settings: Settings) -> Floats:
    many = METHODS[settings.method].many
    return many(pairs, settings) if many else np.full(len(pairs), np.nan)


def equal_priors(tables: list[Table]) -> Floats:
    return np.full(len(tables), 1 / len(tables))


def size_priors(tables: list[Table]) -> Floats:
    sizes = np.array([len(table.rows) for table in tables])
    return sizes / sizes.sum()


KL = Measure(kl_terms, "log_ratio", many=_many_kl)
JS = Measure(class_terms, "class_terms", equal_priors, is_symmetric=True)
MEASURES = {
    "kl": KL,
    "js": JS,
    "jeffreys": Measure(_jeffreys_terms, "log_ratio", is_symmetric=True),
}
_PRIORS = {"equal": equal_priors, "sizes": size_priors}


def read_measure(name: Any, priors: Any = None, order: Any = None) -> Measure:
    """Check the option `measure`, and those that only one measure takes."""
    measure = MEASURES[check_choice(name, "measure", MEASURES)]
    for option, value, owner in (("priors", priors, "js"), ("order", order, "renyi")):
        if value is not None and name != owner:
            raise ValueError(f'{option}={value!r} does not apply to measure="{name}"; leave it out')
    if priors is not None:
        return replace(measure, coefficients=_PRIORS[check_choice(priors, "priors", _PRIORS)])
    return measure
