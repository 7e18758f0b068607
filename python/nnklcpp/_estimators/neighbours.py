"""The paper's estimators: Eq. 3, and Algorithm 1 with any model.

At each point of x, the distances to its neighbours in x and in y give the ratio of the densities.
A local metric, built from rough models of both samples, takes the leading bias out of that ratio.

Reference: Noh et al., "Bias reduction and metric learning for nearest-neighbor estimation of
Kullback-Leibler divergence", AISTATS, 2014.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.pooled.masses import pool_samples
from nnklcpp._estimators.sample_models import metric_models
from nnklcpp._models.parametric import Model, pool
from nnklcpp._models.parametric.gaussian import gaussians
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.pair_stack import PairStack
from nnklcpp._runtime.cluster import map_rows
from nnklcpp._runtime.parallel import chunks, progress_bar
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import ClassEstimate, Estimate, Settings
from nnklcpp._runtime.types import Floats, Indices, Mask

_WEIGHT_NEIGHBOURS = 5  # over which the weights' effect is averaged, to damp its noise
# The core's moments differ from NumPy's in the last digit. Beyond this condition number of the
# covariance, thin metrics could blow that up to 1e-9.
_MAX_CONDITION = 1e5


def neighbour_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """log(p_x / p_y) by "nn", "nng", "nns" or "nngm"."""
    models = metric_models(prepared, settings)
    x, y = prepared.samples
    job = _NeighbourTerms(
        x, y, x.duplicates(y), models, settings.neighbours, settings.regularization
    )
    return Estimate(map_rows(job, len(x.points), settings), _describe(models))


def pair_means(
    rows: Floats, sizes: Indices, pairs: Indices, settings: Settings
) -> tuple[Floats, Mask]:
    """KL by "nn" or "nng" for many small problems, and which samples have a well-conditioned model.

    `rows` holds prepared samples of the `sizes`, one after another. A row of `pairs` names a
    sample, and the first and the end of those that it is compared with, pooled.
    """
    bounds = np.append(0, sizes.cumsum())
    is_sound = np.ones(len(sizes), dtype=bool)
    models = None
    if settings.metric_model is not None:
        means, covariances = _core.sample_moments(rows, bounds, settings.threads)
        fit = gaussians(means, covariances, sizes)
        condition = np.einsum("cii,cjj->c", covariances, fit.precisions) / means.shape[1]  # roughly
        is_sound = (fit.shrinkage == 0) & (condition < _MAX_CONDITION)
        models = fit.to_core()
    values = _core.pair_means(
        rows,
        bounds,
        pairs,
        settings.neighbours,
        gaussians=models,
        regularization=settings.regularization,
        threads=settings.threads,
    )
    return values, is_sound


def neighbour_means(stack: PairStack, settings: Settings) -> Floats:
    """The same for a batch's prepared pairs; NaN where a model needs more care."""
    pairs = stack.pairs
    if stack.is_weighted:
        return np.full(len(pairs), np.nan)
    arrays = list({id(rows): rows for pair in pairs for rows in pair}.values())
    number = {id(rows): at for at, rows in enumerate(arrays)}
    x, y = np.array([[number[id(rows)] for rows in pair] for pair in pairs]).T
    sizes = np.array(list(map(len, arrays)))
    numbers = np.column_stack([x, y, y + 1])
    values, is_sound = pair_means(np.concatenate(arrays), sizes, numbers, settings)
    return np.where(is_sound[x] & is_sound[y] & np.isfinite(values), values, np.nan)


def neighbour_class_estimate(
    prepared: Prepared, priors: Floats, settings: Settings
) -> ClassEstimate:
    """Eq. 32-34: each class against the mixture, in which its points are their own duplicates."""
    models = metric_models(prepared, settings)
    mixture, places = pool_samples(prepared.samples, priors)
    mixture_model = pool(models, priors) if models else None
    terms = []
    with progress_bar(sum(map(len, places)), "row", shown=settings.progress) as advance:
        for label, (sample, duplicates) in enumerate(zip(prepared.samples, places, strict=True)):
            pair = [models[label], mixture_model] if mixture_model else []
            job = _NeighbourTerms(
                sample, mixture, duplicates, pair, settings.neighbours, settings.regularization
            )
            terms.append(job(slice(0, len(duplicates)), threads=settings.threads, progress=False))
            advance(len(duplicates))
    return ClassEstimate(terms, _describe(models))


def _describe(models: list[Model]) -> dict[str, Any]:
    return {"models": [model.describe() for model in models]} if models else {}


def log_weight_ratio(x: Sample, y: Sample, threads: int) -> Floats | float:
    """What the points' weights add to log(p_x / p_y), for estimators that cannot take them."""
    if x.weights is None and y.weights is None:
        return 0.0
    k = min(_WEIGHT_NEIGHBOURS, len(x.points) - 1, len(y.points) - 1)
    weighted, plain = (
        _NeighbourTerms(own, other, x.duplicates(y), [], k, 0.0)(
            slice(0, len(x.points)), threads=threads, progress=False
        )
        for own, other in ((x, y), (replace(x, weights=None), replace(y, weights=None)))
    )
    return weighted - plain


@dataclass(frozen=True, eq=False)
class _NeighbourTerms:
    """log(u2 / u1) at points of x, under the local metric of the two `models` if there are any."""

    x: Sample
    y: Sample
    duplicates: Indices | None
    models: Sequence[Model]
    k: int
    regularization: float

    def __call__(self, rows: slice, *, threads: int, progress: bool) -> Floats:
        n_rows, dim = self.x.points.shape
        models = self.models
        x_index = _index_of(self.x, not models, threads)
        y_index = _index_of(self.y, not models, threads)
        pair = (models[0].to_core(), models[1].to_core()) if models else None
        order = x_index.order()
        if rows.stop - rows.start < n_rows:
            order = order[(rows.start <= order) & (order < rows.stop)]
        terms = np.empty(n_rows)
        seconds = query_seconds(n_rows + len(self.y.points), dim, self.k, local=bool(models))
        for chunk in chunks(len(order), threads, seconds, progress=progress):
            terms[order[chunk]] = _core.neighbour_terms(
                x_index,
                y_index,
                order[chunk],
                self.k,
                duplicates=self.duplicates,
                models=pair,
                regularization=self.regularization,
                threads=threads,
            )
        return terms[rows]


def _index_of(sample: Sample, euclidean: bool, threads: int) -> _core.Index:
    """The sample's index, built on first use."""
    build = partial(
        _core.Index, sample.points, weights=sample.weights, euclidean=euclidean, threads=threads
    )
    return sample.once(("index", euclidean), build)
