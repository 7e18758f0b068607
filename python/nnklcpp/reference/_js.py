"""The reference's Jensen-Shannon divergence and mutual information."""

from typing import Any

import numpy as np

from nnklcpp._estimators.pooled.estimators import ClassEstimate, class_models
from nnklcpp._estimators.pooled.masses import Weighted, pool_rows
from nnklcpp._measures.js import (
    PRIORS,
    ClassEstimator,
    estimate_information,
    estimate_js,
    read_js_settings,
)
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._models.parametric import MODEL_METHODS, pool
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.options import check_choice
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.labels import read_classes
from nnklcpp._tables.reading import read_tables
from nnklcpp.reference._paper import bias_matrix, metric_from_bias


def js_divergence(
    x: Any, y: Any, *, priors: str = "equal", method: str = "nng", **options: Any
) -> DivergenceResult:
    """`nnklcpp.js_divergence` for "nn", "nng", "nns", "nngm" and "gaussian", with its options.

    Examples
    --------
    >>> import numpy as np
    >>> import nnklcpp as nk
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> slow, fast = nk.reference.js_divergence(x, y), nk.js_divergence(x, y, method="nng")
    >>> abs(slow.value - fast.value) < 1e-8
    True
    """
    check_choice(priors, "priors", PRIORS)
    settings, estimator = _choose(method, options)
    tables = read_tables({"x": x, "y": y}, settings.nan_policy)
    return estimate_js(tables, settings, priors, estimator)


def mutual_information(
    x: Any, labels: Any, *, method: str = "nng", **options: Any
) -> DivergenceResult:
    """`nnklcpp.mutual_information` for the same methods as `js_divergence`, with its options."""
    settings, estimator = _choose(method, options)
    labelled = read_classes(x, labels, settings.nan_policy, settings.min_rows)
    return estimate_information(*labelled, settings, estimator)


def _choose(method: str, options: dict[str, Any]) -> tuple[Settings, ClassEstimator | None]:
    allowed = ("nn", *MODEL_METHODS, "gaussian")
    settings = read_js_settings(method=method, allowed=allowed, **options)
    # "gaussian" is plain NumPy as it is.
    return settings, None if method == "gaussian" else _nn


def _nn(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """Eq. 34's terms, with equal masses D log(d_all / d_c) + log((N - 1) / (N_c - 1))."""
    pooled, (models, _) = pool_rows(prepared, priors), class_models(prepared, settings)
    mixture, k = pooled.mixture, settings.neighbours
    mixture_model, mixture_counts = pool(models, priors) if models else None, mixture.other_rows()
    terms = []
    for label, (own, places) in enumerate(zip(pooled.classes, pooled.places, strict=True)):
        terms.append(np.empty(len(own.rows)))
        for row, (point, place, count) in enumerate(
            zip(own.rows, places, own.other_rows(), strict=True)
        ):
            factor = None
            if mixture_model is not None:
                counts = count, mixture_counts[place]
                bias = bias_matrix(point, (models[label], mixture_model), counts)
                factor = metric_from_bias(bias, settings.regularization)
            terms[label][row] = _log_spacing(mixture, place, factor, k) - _log_spacing(
                own, row, factor, k
            )
    return ClassEstimate(terms, {})


def _log_spacing(sample: Weighted, row: int, factor: Floats | None, k: int) -> float:
    """The mean log of the k least ratios of a ball's volume to the mass of the row on its rim."""
    steps = sample.rows - sample.rows[row]
    steps = steps if factor is None else steps @ factor
    squared = np.einsum("ij,ij->i", steps, steps)
    squared[row] = np.inf
    masses = sample.masses / (1 - sample.masses[row])
    log_ratios = steps.shape[1] / 2 * np.log(squared) - np.log(masses)
    return float(np.partition(log_ratios, k - 1)[:k].mean())
