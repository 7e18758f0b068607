"""A triangular map that straightens a sample: each bent column loses its mean and its spread.

Those are fitted given a few columns that come earlier in one order, so the map can be undone, and
its Jacobian is the product of the spreads (Rosenblatt, Annals of Mathematical Statistics, 1952).
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional import ConditionalModel, Predictors, fit_conditional
from nnklcpp._models.curved.axes import Axes, best_axes, given_axes
from nnklcpp._models.maps import Mapped, optimism, spread_rows
from nnklcpp._models.warp import Transform
from nnklcpp._runtime.types import Floats

_MAX_INPUTS = 3
_SCREENED_ROWS = 2000


class Bend(NamedTuple):
    """The model of one column given some earlier ones."""

    column: int
    inputs: list[int]
    model: ConditionalModel


class Straightened(NamedTuple):
    """Rows along the axes; the same less their fitted means; and the logs of their spreads."""

    along_axes: Floats
    errors: Floats
    log_scales: Floats

    @property
    def residuals(self) -> Floats:
        return np.asarray(self.errors * np.exp(-self.log_scales))


class TriangularMap(NamedTuple):
    """After any `warp`, rows go to ``(rows - centre) @ matrix``, and the `bends` are taken out."""

    warp: Transform | None
    centre: Floats
    matrix: Floats
    bends: list[Bend]

    def __call__(self, rows: Floats) -> Straightened:
        if self.warp is not None:
            rows, _ = self.warp(rows)
        along_axes = np.asfortranarray((rows - self.centre) @ self.matrix)
        errors = along_axes.copy(order="F")
        log_scales = np.zeros_like(errors)
        for column, _, model in self.bends:
            errors[:, column] -= model.mean(along_axes)
            log_scales[:, column] = model.log_scale(along_axes)
        return Straightened(along_axes, errors, log_scales)


def fit_triangular_map(
    rows: Floats, axes: Axes, weights: Floats | None = None, warp: Transform | None = None
) -> tuple[TriangularMap, float]:
    """The map, and the effective number of parameters in its bends. `axes` are of warped rows."""
    if warp is not None:
        rows, _ = warp(rows)
    centre = rows.mean(axis=0)
    matrix = axes.matrix.T / (rows @ axes.matrix.T).std(axis=0)
    predictors = Predictors((rows - centre) @ matrix, weights=weights)
    order = axes.order
    bends = []
    parameters = 0.0
    for place in range(len(order) - len(axes.children), len(order)):
        column = int(order[place])
        earlier = order[:place]
        strongest = earlier[np.argsort(-axes.strengths[earlier, column])[:_MAX_INPUTS]]
        inputs = [int(other) for other in strongest if axes.strengths[other, column] > 0]
        fit = fit_conditional(predictors.inputs[:, column], predictors, inputs)
        bends.append(Bend(column, inputs, fit.model))
        parameters += fit.parameters
    return TriangularMap(warp, centre, matrix, bends), parameters


def straighten(mapped: Mapped) -> Mapped | None:
    """One sample's straightened rows, or None if they are straight."""
    rows, log_jacobian, weights = mapped
    samples = [rows[spread_rows(rows, weights, _SCREENED_ROWS)].T]
    given = given_axes(samples)
    axes = best_axes(samples, given)
    if not len(axes.children):
        return None
    triangular_map, parameters = fit_triangular_map(rows[spread_rows(rows, weights)], axes)
    if axes is not given:
        parameters += np.count_nonzero(axes.matrix) - len(axes.matrix)
    straightened = triangular_map(rows)
    log_jacobian = log_jacobian + np.linalg.slogdet(triangular_map.matrix)[1]
    log_jacobian -= straightened.log_scales.sum(axis=1) + optimism(parameters, mapped.size)
    return Mapped(np.ascontiguousarray(straightened.residuals), log_jacobian, weights)
