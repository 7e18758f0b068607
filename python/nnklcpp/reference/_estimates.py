"""The reference's public functions: the package's driver, with the estimators of `_paper`."""

from collections.abc import Collection
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp._estimators.methods import METHODS, methods_with, prepare_for, read_settings
from nnklcpp._estimators.pooled.masses import pool_samples
from nnklcpp._estimators.sample_models import metric_models
from nnklcpp._measures.classes import class_information
from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.measures import JS, KL, read_measure
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._models.parametric import pool
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.settings import ClassEstimate, Estimate, Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.labels import read_with_labels
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_samples
from nnklcpp.reference._paper import bias_matrix, metric_from_bias, neighbour_terms

_WITH_METRIC = methods_with("metric_model")
_ALLOWED = ("nn", *_WITH_METRIC, "gaussian")


def kl_divergence(x: Any, y: Any, *, method: str = "nng", **options: Any) -> DivergenceResult:
    """`nnklcpp.kl_divergence` for "nn", "nng", "nns", "nngm" and "gaussian", with its options.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> slow, fast = nk.reference.kl_divergence(x, y), nk.kl_divergence(x, y, method="nng")
    >>> abs(slow.value - fast.value) < 1e-8
    True
    """
    return _compare(x, y, KL, method, options)


def js_divergence(
    x: Any, y: Any, *, priors: str = "equal", method: str = "nng", **options: Any
) -> DivergenceResult:
    """`nnklcpp.js_divergence` for the same methods as `kl_divergence`, with its options."""
    return _compare(x, y, read_measure("js", priors), method, options)


def mutual_information(
    x: Any, labels: Any, *, method: str = "nng", **options: Any
) -> DivergenceResult:
    """`nnklcpp.mutual_information` with class labels, for the same methods as `kl_divergence`."""
    reading, settings = _read_options(method, _ALLOWED, options)
    table, classes = read_with_labels({"x": x, "labels": labels}, "labels", reading)
    return class_information(table, classes, settings, _in_numpy(JS, method))


def local_metrics(x: Any, y: Any, *, method: str = "nng", **options: Any) -> Floats:
    """`nnklcpp.local_metrics` for "nng", "nns" and "nngm", with its options."""
    if unknown := options.keys() & {"weights", "counts", "groups", "block"}:
        raise TypeError(f"local_metrics() got an unexpected keyword argument {min(unknown)!r}")
    reading, settings = _read_options(method, _WITH_METRIC, options | {"block": None})
    prepared = prepare_for(read_samples({"x": x, "y": y}, reading), settings)
    dim, columns, (own, other) = prepared.width, prepared.columns, prepared.samples
    metrics = np.zeros((len(prepared.points()), dim, dim))
    if len(columns):
        models = metric_models(prepared, settings)
        duplicates = own.duplicates(other)
        for row, point in enumerate(prepared.points()):
            has_duplicate = (
                duplicates is not None and row < len(duplicates) and duplicates[row] >= 0
            )
            bias = bias_matrix(point, models, (own.size - 1, other.size - int(has_duplicate)))
            factor = metric_from_bias(bias, settings.regularization)
            metrics[row, columns[:, None], columns] = factor @ factor.T
    return prepared.expand(metrics)


def _compare(
    x: Any, y: Any, measure: Measure, method: str, options: dict[str, Any]
) -> DivergenceResult:
    reading, settings = _read_options(method, _ALLOWED, options)
    return estimate(_in_numpy(measure, method), read_samples({"x": x, "y": y}, reading), settings)


def _read_options(
    method: str, allowed: Collection[str], options: dict[str, Any]
) -> tuple[TableOptions, Settings]:
    """Those that say how tables are read, and the rest."""
    names = {field.name for field in fields(TableOptions)}
    reading = TableOptions(**{name: options[name] for name in options.keys() & names})
    rest = {name: options[name] for name in options.keys() - names}
    return reading, read_settings(
        method=method, allowed=allowed, rng=reading.rng, progress=reading.progress, **rest
    )


def _in_numpy(measure: Measure, method: str) -> Measure:
    if method == "gaussian":  # It is plain NumPy as it is.
        return measure
    plain = replace(METHODS["nn"], log_ratio=_log_ratio, class_terms=_class_terms)
    return replace(measure, terms=partial(measure.terms, method=plain))  # type: ignore[call-arg]


def _log_ratio(prepared: Prepared, settings: Settings) -> Estimate:
    x, y = prepared.samples
    models = metric_models(prepared, settings)
    k, regularization = settings.neighbours, settings.regularization
    return Estimate(neighbour_terms(x, y, x.duplicates(y), models, k, regularization), {})


def _class_terms(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """Eq 34: Eq. 3 between each class and the mixture, from which a point leaves itself out."""
    mixture, places = pool_samples(prepared.samples, priors)
    models = metric_models(prepared, settings)
    k = settings.neighbours
    terms = []
    for label, (own, duplicates) in enumerate(zip(prepared.samples, places, strict=True)):
        pair = [models[label], pool(models, priors)] if models else []
        terms.append(neighbour_terms(own, mixture, duplicates, pair, k, settings.regularization))
    return ClassEstimate(terms, {})
