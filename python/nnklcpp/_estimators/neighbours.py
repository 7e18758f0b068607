"""The paper's estimators: Eq. 3, and Algorithm 1 with any model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._models.parametric import MODEL_METHODS, Model, fit_models
from nnklcpp._preprocess import Prepared
from nnklcpp._runtime.cluster import map_rows
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import Estimate, Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.summary import Summary


def neighbour_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """Estimate KL by "nn", "nng", "nns" or "nngm"."""
    diagnostics: dict[str, Any] = {}
    models = None
    if settings.method in MODEL_METHODS:
        models = fit_models(prepared, settings.method, settings.df, settings.rng)
        diagnostics["models"] = [model.describe() for model in models]
    x, y = (sample.summary for sample in prepared.samples)
    search = _Search(
        x, y, prepared.twins(0, 1), models, settings.neighbours, settings.regularization
    )
    return Estimate(map_rows(search, len(x.rows), settings), diagnostics)


@dataclass(frozen=True, eq=False)
class _Search:
    """log(u2 / u1) at rows of x, under the local metric of the two `models` if there are any."""

    x: Summary
    y: Summary
    twins: Indices | None
    models: Sequence[Model] | None
    k: int
    regularization: float

    def __call__(self, rows: slice, *, threads: int, progress: bool) -> Floats:
        (n_rows, dim), models = self.x.rows.shape, self.models
        own, other = (index_of(s, euclidean=not models, threads=threads) for s in (self.x, self.y))
        pair = (models[0].to_core(), models[1].to_core()) if models else None
        order = own.order()
        if rows.stop - rows.start < n_rows:
            order = order[(rows.start <= order) & (order < rows.stop)]
        terms = np.empty(n_rows)
        seconds = query_seconds(n_rows + len(self.y.rows), dim, self.k, local=bool(models))
        for chunk in chunks(len(order), threads, seconds, progress=progress):
            terms[order[chunk]] = _core.neighbour_terms(
                own,
                other,
                order[chunk],
                self.k,
                twins=self.twins,
                models=pair,
                regularization=self.regularization,
                threads=threads,
            )
        return terms[rows]


def index_of(sample: Summary, *, euclidean: bool, threads: int) -> _core.Index:
    """The sample's index, built on first use."""
    build = partial(_core.Index, sample.rows, euclidean=euclidean, threads=threads)
    return sample.once(("index", euclidean), build)
