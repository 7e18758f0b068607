"""The paper's estimators: Eq. 3, and Algorithm 1 with any model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._models import MODEL_METHODS, Model, fit_models
from nnklcpp._parallel import chunks
from nnklcpp._prepare import Prepared
from nnklcpp._search import search_seconds
from nnklcpp._settings import Estimate, Settings
from nnklcpp._types import Floats, Indices


def neighbour_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """Estimate KL by "nn", "nng", "nns" or "nngm"."""
    diagnostics: dict[str, Any] = {}
    models = None
    if settings.method in MODEL_METHODS:
        models = fit_models(prepared, settings.method, settings.df, settings.rng)
        diagnostics["models"] = [model.describe() for model in models]
    x, y = prepared.samples
    return Estimate(neighbour_terms(x, y, prepared.twins(0, 1), models, settings), diagnostics)


def neighbour_terms(
    x: Floats, y: Floats, twins: Indices | None, models: Sequence[Model] | None, settings: Settings
) -> Floats:
    """log(u2 / u1) at each row of x, under the local metric of the two `models` if given."""
    k, threads, (n_rows, dim) = settings.neighbours, settings.threads, x.shape
    own, other = (_core.Index(rows, euclidean=not models, threads=threads) for rows in (x, y))
    pair = (models[0].to_core(), models[1].to_core()) if models else None
    seconds = search_seconds(len(x) + len(y), dim * (dim + 3) // 2 if models else dim, k)
    seconds += metric_seconds(dim) if models else 0
    order, terms = own.order(), np.empty(n_rows)
    for chunk in chunks(n_rows, threads, seconds, progress=settings.progress):
        terms[order[chunk]] = _core.neighbour_terms(
            own,
            other,
            order[chunk],
            k,
            twins=twins,
            models=pair,
            regularization=settings.regularization,
            threads=threads,
        )
    return terms


def metric_seconds(dim: int) -> float:
    """A pessimistic cost of building one point's metric."""
    return 2e-7 * dim**2 + 4e-9 * dim**3
