"""The paper's selection: add the column that gives the largest estimate of Eq. 34."""

from dataclasses import replace

import numpy as np

from nnklcpp import _core
from nnklcpp._measures.information import estimate_information
from nnklcpp._models.parametric import GaussianMixture
from nnklcpp._models.parametric.gaussian import gaussians
from nnklcpp._preprocess import prepare_columns
from nnklcpp._preprocess.scaling import check_finite
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.search import query_seconds
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import collect_warnings
from nnklcpp._tasks.selection.criterion import Criterion

# The core cannot be stopped within a candidate, so longer ones are split by rows instead.
_LONGEST_CANDIDATE_SECONDS = 1.0
_MODEL_VALUES = 1 << 17  # in the covariances of the candidates that are fitted together


class LoopedInformation(Criterion):
    """One call of `mutual_information` for each candidate, by any of its methods."""

    def prepare(self) -> None:
        self.table = self.data.table

    def choose(self, chosen: list[int], offered: Indices) -> tuple[int, float]:
        with collect_warnings():  # only those about the final choice are of use
            values = check_finite(self.values(chosen, offered))
        return int(offered[values.argmax()]), float(values.max())

    def values(self, chosen: list[int], offered: Indices) -> Floats:
        """The information of the chosen columns together with each offered one."""
        values = np.empty(len(offered))
        for chunk in self.chunks(len(offered), 1.0):
            values[chunk] = [self._value([*chosen, column]) for column in offered[chunk]]
        return values

    def warn_about(self, chosen: list[int]) -> None:
        self._value(chosen)

    def _value(self, columns: list[int]) -> float:
        table, data = self.table.select(columns), self.data
        return estimate_information(table, data.codes, data.names, self._quiet).value

    @lazy
    def _quiet(self) -> Settings:
        return replace(self.settings, progress=False)


class CoreInformation(LoopedInformation):
    """The same for "nn" and "nng", with ties spread once and the loop in the core."""

    def prepare(self) -> None:
        self.merge_copies()
        self.rows = prepare_columns(self.data.table, rng=self.settings.rng)
        self.table = replace(self.data.table, rows=self.rows, levels={}, stand_ins={})

    def values(self, chosen: list[int], offered: Indices) -> Floats:
        settings, sizes, dim = self.settings, self.data.sizes, len(chosen) + 1
        has_metric, n_rows = settings.method == "nng", len(self.rows)
        seconds = n_rows * query_seconds(2 * n_rows, dim, settings.neighbours, local=has_metric)
        if seconds > _LONGEST_CANDIDATE_SECONDS:
            return super().values(chosen, offered)

        base, values = self.rows.take(chosen, axis=1), np.empty(len(offered))
        most = max(settings.threads, _MODEL_VALUES // (len(sizes) * dim**2 + n_rows))
        for chunk in self.chunks(len(offered), seconds):
            for start in range(chunk.start, chunk.stop, most):
                part = slice(start, min(start + most, chunk.stop))
                candidates = np.ascontiguousarray(self.rows.T[offered[part]])
                fit = self._fit(base, candidates) if has_metric else None
                values[part] = _core.candidate_information(
                    base,
                    candidates,
                    sizes,
                    settings.neighbours,
                    gaussians=(fit.log_weights, fit.means, fit.precisions) if fit else None,
                    regularization=settings.regularization,
                    threads=settings.threads,
                )
        return values

    def _fit(self, base: Floats, candidates: Floats) -> GaussianMixture:
        """A Gaussian for each candidate and class; they differ in the last column only."""
        sizes, dim = self.data.sizes, base.shape[1] + 1
        means = np.empty((len(candidates), len(sizes), dim))
        scatters = np.empty((*means.shape, dim))
        for code, at in enumerate(self.data.classes):
            mean, scatter = means[:, code], scatters[:, code]
            mean[:, :-1], mean[:, -1] = base[at].mean(axis=0), candidates[:, at].mean(axis=1)
            old, new = base[at] - mean[0, :-1], candidates[:, at] - mean[:, -1:]
            scatter[:, :-1, :-1] = old.T @ old
            # Unlike BLAS, einsum gives a candidate the same bits whichever others are in its chunk.
            scatter[:, -1, :-1] = scatter[:, :-1, -1] = np.einsum("cn,nj->cj", new, old)
            scatter[:, -1, -1] = np.einsum("cn,cn->c", new, new)
        n_rows = np.tile(sizes, len(candidates)).astype(float)
        covariances = scatters.reshape(-1, dim, dim) / n_rows[:, None, None]
        return gaussians(means.reshape(-1, dim), covariances, n_rows)
