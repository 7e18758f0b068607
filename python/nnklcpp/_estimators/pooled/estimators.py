"""The paper's estimators of log(p_c / mixture), and the Gaussian one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.pooled.masses import Pooled, pool_rows
from nnklcpp._estimators.pooled.strata import Strata
from nnklcpp._models.parametric import MODEL_METHODS, GaussianMixture, Model, fit_models, pool
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices


class ClassEstimate(NamedTuple):
    """For each class, a term per prepared row; and facts about the fit."""

    terms: list[Floats]
    diagnostics: dict[str, Any]


def neighbour_estimate(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """Eq. 32-34 by "nn", "nng", "nns" or "nngm"."""
    models, diagnostics = class_models(prepared, settings)
    return ClassEstimate(class_terms(pool_rows(prepared, priors), models, settings), diagnostics)


def gaussian_estimate(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """The log ratio under one Gaussian a class. Its mean has no closed form."""
    models = fit_models(prepared, "nng", None, settings.rng)
    mixture, terms = pool(models, priors), []
    for rows, model in zip(prepared.arrays, models, strict=True):
        assert isinstance(model, GaussianMixture) and isinstance(mixture, GaussianMixture)
        terms.append(model.log_density(rows) - mixture.log_density(rows))
    return ClassEstimate(terms, {"models": [model.describe() for model in models]})


def class_models(prepared: Prepared, settings: Settings) -> tuple[list[Model], dict[str, Any]]:
    """The method's model of each class, if it has any, and their description."""
    if settings.method not in MODEL_METHODS:
        return [], {}
    models = fit_models(prepared, settings.method, settings.df, settings.rng)
    return models, {"models": [model.describe() for model in models]}


def class_terms(pooled: Pooled, models: list[Model], settings: Settings) -> list[Floats]:
    """Each class against the mixture, under the local metric of their models if there are any."""
    k, threads, (n_rows, dim) = settings.neighbours, settings.threads, pooled.mixture.rows.shape
    mixture, *classes = (
        Strata(weighted, euclidean=not models, threads=threads)
        for weighted in (pooled.mixture, *pooled.classes)
    )
    others = pooled.mixture.other_rows()
    count_ratios = [
        others[at] / each.other_rows()
        for at, each in zip(pooled.places, pooled.classes, strict=True)
    ]
    mixture_model = pool(models, pooled.priors).to_core() if models else None
    seconds = query_seconds(2 * n_rows, dim, k * len(mixture.indices), local=bool(models))
    seconds += 1e-8 * len(models) * dim**2

    terms = [np.empty(len(each.rows)) for each in pooled.classes]
    for label, rows in class_chunks([own.order() for own in classes], seconds, settings):
        own, places = classes[label], pooled.places[label][rows]
        squared = _core.local_nearest(
            own.indices + mixture.indices,
            pooled.classes[label].rows[rows],
            k,
            np.vstack([own.leave_out(rows), mixture.leave_out(places)]),
            count_ratios[label][rows],
            models=(models[label].to_core(), mixture_model) if mixture_model else None,
            regularization=settings.regularization,
            threads=threads,
        )
        # Distances beyond float64 end as terms that are not finite, which the caller refuses.
        with np.errstate(divide="ignore", invalid="ignore"):
            within, overall = np.split(dim / 2 * np.log(squared), [len(own.indices)])
            terms[label][rows] = mixture.log_spacing(overall, places) - own.log_spacing(
                within, rows
            )
    return terms


def class_chunks(
    orders: list[Indices], seconds_each: float, settings: Settings
) -> Iterator[tuple[int, Indices]]:
    """Short runs of each class's rows, in the given orders, under one progress bar."""
    starts = np.cumsum([0, *map(len, orders)]).tolist()
    for chunk in chunks(starts[-1], settings.threads, seconds_each, progress=settings.progress):
        for label, (start, order) in enumerate(zip(starts, orders, strict=False)):
            if start < chunk.stop and chunk.start < start + len(order):
                yield label, order[max(chunk.start - start, 0) : chunk.stop - start]
