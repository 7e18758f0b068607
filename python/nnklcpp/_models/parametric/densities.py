"""Fitted densities. Each is a mixture, often of one component."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TypeAlias

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.convert import row_blocks


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Every array has one entry per component; the weights include the normalising constants."""

    log_weights: Floats
    means: Floats
    precisions: Floats
    shrinkage: Floats

    def to_core(self) -> _core.Model:
        return _core.Model.gaussian(self.log_weights, self.means, self.precisions)

    def log_density(self, points: Floats) -> Floats:
        total = np.full(len(points), -np.inf)
        for log_weight, mean, precision in zip(
            self.log_weights, self.means, self.precisions, strict=True
        ):
            for block in row_blocks(points):
                centred = points[block] - mean
                squared = np.einsum("ij,ij->i", centred @ precision, centred)
                total[block] = np.logaddexp(total[block], log_weight - squared / 2)
        return total

    def describe(self) -> dict[str, object]:
        return {"components": len(self.means), "shrinkage": float(self.shrinkage.max())}


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """The same for components that are products of Student-t marginals (Eq. 30)."""

    log_weights: Floats
    means: Floats
    squared_scales: Floats
    dfs: Floats

    def to_core(self) -> _core.Model:
        return _core.Model.student(self.log_weights, self.means, self.squared_scales, self.dfs)

    def describe(self) -> dict[str, object]:
        return {"df": self.dfs[0].tolist()}


Model: TypeAlias = GaussianMixture | StudentMixture


def pool(models: Sequence[Model], priors: Floats) -> Model:
    """The prior-weighted mixture of models of one kind."""
    kind = type(models[0])
    arrays = {f.name: np.concatenate([getattr(m, f.name) for m in models]) for f in fields(kind)}
    arrays["log_weights"] += np.repeat(np.log(priors), [len(model.means) for model in models])
    return kind(**arrays)
