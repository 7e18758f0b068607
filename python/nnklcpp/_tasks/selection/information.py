"""The paper's selection: add the column that gives the largest estimate of Eq. 34."""

from dataclasses import replace

import numpy as np

from nnklcpp import _core
from nnklcpp._measures.joint import estimate_information
from nnklcpp._models.parametric.gaussian import gaussians
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.types import Floats
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tasks.selection.search import Choices, ForwardSearch, Labelled

# The core cannot be stopped within a candidate, so longer ones are split by rows instead.
_LONGEST_CANDIDATE_SECONDS = 1.0
_MODEL_VALUES = 1 << 17  # in the covariances of the candidates that are fitted together


def by_information(search: ForwardSearch) -> Choices:
    """Any method of `mutual_information`. For "nn" and "nng" the core loops over the candidates."""
    method = search.settings.method
    if in_core := method in ("nn", "nng"):  # Ties are then spread once for all candidates.
        search.merge_copies()
        rows = prepare_columns(search.data.table, rng=search.settings.rng)
        table = replace(search.data.table, rows=rows, levels={}, stand_ins={})
        search.data = replace(search.data, table=table)
    n_rows, values = len(search.data.codes), np.zeros(search.data.table.rows.shape[1])
    while True:
        dim, k = len(search.chosen) + 1, search.settings.k or 1
        seconds = n_rows * query_seconds(2 * n_rows, dim, k, local=method == "nng")
        with collect_warnings():  # only those about the final choice are of use
            if in_core and seconds <= _LONGEST_CANDIDATE_SECONDS:
                values[search.offered] = _values_in_core(search, seconds)
            else:
                for part in search.chunks(len(search.offered), 1.0, 1):
                    [column] = search.offered[part]
                    values[column] = information(search, [*search.chosen, column])
        yield (best := search.best(check_finite(values))), float(values[best])


def information(search: ForwardSearch, columns: list[int]) -> float:
    """The estimate for some columns together."""
    data, quiet = search.data, replace(search.settings, progress=False)
    return estimate_information(data.table.select(columns), data.codes, data.names, quiet).value


def _values_in_core(search: ForwardSearch, seconds_each: float) -> Floats:
    data, settings, values = search.data, search.settings, np.empty(len(search.offered))
    base = data.table.rows.take(search.chosen, axis=1)
    most = _MODEL_VALUES // (len(data.names) * (base.shape[1] + 1) ** 2 + len(base))
    for part in search.chunks(len(values), seconds_each, max(settings.threads, most)):
        candidates = np.ascontiguousarray(data.table.rows.T[search.offered[part]])
        values[part] = _core.candidate_information(
            base,
            candidates,
            data.sizes,
            settings.neighbours,
            gaussians=_fit(data, base, candidates) if settings.method == "nng" else None,
            regularization=settings.regularization,
            threads=settings.threads,
        )
    return values


def _fit(data: Labelled, base: Floats, candidates: Floats) -> tuple[Floats, Floats, Floats]:
    """A Gaussian for each candidate and class; they differ in the last column only."""
    sizes, dim = data.sizes, base.shape[1] + 1
    means = np.empty((len(candidates), len(sizes), dim))
    scatters = np.empty((*means.shape, dim))
    classes = zip(data.by_class(base), data.by_class(candidates.T), strict=True)
    for code, (old, new) in enumerate(classes):
        mean, scatter = means[:, code], scatters[:, code]
        mean[:, :-1], mean[:, -1] = old.mean(axis=0), new.mean(axis=0)
        old, new = old - mean[0, :-1], new.T - mean[:, -1:]
        scatter[:, :-1, :-1] = old.T @ old
        # Unlike BLAS, einsum gives a candidate the same bits whichever others are in its chunk.
        scatter[:, -1, :-1] = scatter[:, :-1, -1] = np.einsum("cn,nj->cj", new, old)
        scatter[:, -1, -1] = np.einsum("cn,cn->c", new, new)
    n_rows = np.tile(sizes, len(candidates)).astype(float)
    covariances = scatters.reshape(-1, dim, dim) / n_rows[:, None, None]
    fit = gaussians(means.reshape(-1, dim), covariances, n_rows)
    return fit.log_weights, fit.means, fit.precisions
