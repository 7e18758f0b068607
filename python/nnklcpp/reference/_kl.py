"""The reference's public functions for KL."""

from typing import Any

import numpy as np

from nnklcpp._estimators.methods import METHODS, prepare_for, read_settings
from nnklcpp._measures.kl import estimate_kl
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._models.parametric import MODEL_METHODS, fit_models
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.reading import read_tables
from nnklcpp.reference._paper import bias_matrix, metric_from_bias, neighbour_terms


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
    settings = _read_settings(method, options, ("nn", *MODEL_METHODS, "gaussian"))
    tables = read_tables({"x": x, "y": y}, settings.nan_policy)
    # "gaussian" is plain NumPy as it is.
    return estimate_kl(tables, settings, METHODS[method].estimate if method == "gaussian" else _nn)


def local_metrics(x: Any, y: Any, *, method: str = "nng", **options: Any) -> Floats:
    """`nnklcpp.local_metrics` for "nng", "nns" and "nngm", with its options."""
    settings = _read_settings(method, options, MODEL_METHODS)
    tables = read_tables({"x": x, "y": y}, settings.nan_policy)
    prepared = prepare_for(tables, settings)
    dim, columns = prepared.width, prepared.columns
    metrics = np.zeros((len(prepared.points()), dim, dim))
    if len(columns):
        models = fit_models(prepared, method, settings.df, settings.rng)
        (own, other), twins = prepared.arrays, prepared.twins(0, 1)
        for row, point in enumerate(prepared.points()):
            has_twin = twins is not None and row < len(own) and twins[row] >= 0
            bias = bias_matrix(point, models, (len(own) - 1, len(other) - int(has_twin)))
            factor = metric_from_bias(bias, settings.regularization)
            metrics[row, columns[:, None], columns] = factor @ factor.T
    return prepared.expand(metrics)


def _read_settings(method: str, options: dict[str, Any], allowed: tuple[str, ...]) -> Settings:
    return read_settings(method=method, allowed=allowed, **options)


def _nn(prepared: Prepared, settings: Settings) -> Estimate:
    models = None
    if settings.method in MODEL_METHODS:
        models = fit_models(prepared, settings.method, settings.df, settings.rng)
    (x, y), twins = prepared.arrays, prepared.twins(0, 1)
    terms = neighbour_terms(x, y, twins, models, settings.neighbours, settings.regularization)
    return Estimate(terms, {})
