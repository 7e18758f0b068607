"""Straighten curved and funnel-shaped samples, one column against another at a time.

A step moves or stretches one column by a function of another, so it can always be undone. Steps
are taken greedily while they raise one Gaussian's likelihood by more than chance would.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnklcpp._models.maps import Mapped, optimism, spread_rows
from nnklcpp._runtime.types import Floats, Indices

_KNOTS = np.linspace(-2.4, 2.4, 7)  # in standard deviations
_CLIP = 5.0
_STEPS_PER_COLUMN = 4
_SCORING_STEPS = 4
_LEAST_GAIN = 0.004  # nats a row


class _Step(NamedTuple):
    target: int
    parent: int
    size: int  # how many of the parent's curves it uses
    stretches: bool


def straighten(mapped: Mapped) -> Mapped | None:
    """The straightened rows, or None if they are straight."""
    (z, spread), taken = _unit_scale(mapped.rows, mapped.weights), 0
    log_jacobian = mapped.log_jacobian - np.log(spread).sum()
    fitted = spread_rows(z, mapped.weights)
    curves = np.stack([_curves(column) for column in z[fitted].T])
    for _ in range(_STEPS_PER_COLUMN * z.shape[1]):
        rows = z[fitted]
        gains = {step: _gain(step, rows) for step in _promising(rows, curves)}
        if max(gains.values(), default=0) < _LEAST_GAIN:
            break
        step = max(gains, key=gains.__getitem__)
        column, log_slope = _take(step, z, fitted)
        z[:, step.target], spread = _unit_scale(column, mapped.weights)
        log_jacobian += log_slope - np.log(spread) - optimism(step.size, mapped.size)
        curves[step.target], taken = _curves(z[fitted, step.target]), taken + 1
    return Mapped(z, log_jacobian, mapped.weights) if taken else None


def _unit_scale(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The values with mean 0 and variance 1, and their standard deviation."""
    centred = values - np.average(values, axis=0, weights=weights)
    spread = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    return centred / spread, spread


def _curves(column: Floats) -> Floats:
    """A line, a parabola, then bumps, for a standardised column: (curves, rows)."""
    z = np.clip(column, -_CLIP, _CLIP)
    bumps = np.exp(-0.5 * np.square((z - _KNOTS[:, None]) / (_KNOTS[1] - _KNOTS[0])))
    return np.vstack([z, z**2, bumps])


def _promising(z: Floats, curves: Floats) -> Iterator[_Step]:
    """Of each kind of step, the pair of columns with the best score test, if it beats chance.

    `curves` is (parents, curves, rows).
    """
    count, dim = z.shape
    axes, triangle = np.linalg.qr(z - z.mean(axis=0))
    # Each column's residual given all the others, at unit length.
    residuals = axes @ np.linalg.pinv(triangle).T
    residuals /= np.linalg.norm(residuals, axis=0)
    sizes = np.sqrt(np.abs(residuals))
    sizes -= sizes.mean(axis=0)
    sizes /= np.linalg.norm(sizes, axis=0)
    centred = curves - curves.mean(axis=2, keepdims=True)
    gram, linear = centred @ centred.swapaxes(1, 2), centred @ axes
    for stretches, responses, grams, choices in (
        (False, residuals, gram - linear @ linear.swapaxes(1, 2), (2, curves.shape[1])),
        (True, sizes, gram, (1, 2)),
    ):
        products = centred @ responses
        for size in choices:
            own, inner = products[:, :size], grams[:, :size, :size] + 1e-3 * np.eye(size)
            explained = (own * np.linalg.solve(inner, own)).sum(axis=1)
            np.fill_diagonal(explained, 0)
            parent, target = np.unravel_index(explained.argmax(), explained.shape)
            log_ratio = (count - dim - size) / 2 * np.log1p(explained.max())
            if log_ratio > size + 2 * np.log(2 * dim) + 2:
                yield _Step(int(target), int(parent), size, stretches)


def _gain(step: _Step, z: Floats) -> float:
    """What a step adds to one Gaussian's mean log likelihood, less a price for its curves."""
    column, log_slope = _take(step, z, np.arange(len(z)))
    both, others = np.column_stack([z[:, step.target], column]), _others(z, step.target)
    before, after = (both - others @ np.linalg.lstsq(others, both, rcond=None)[0]).std(axis=0)
    return float(np.log(before / after) + log_slope.mean() - step.size / len(z))


def _others(z: Floats, target: int) -> Floats:
    """The rows, with a constant in place of the target column."""
    return np.where(np.arange(z.shape[1]) == target, 1.0, z)


def _take(step: _Step, z: Floats, fitted: Indices) -> tuple[Floats, Floats]:
    """The target column after a step that is fitted to some rows, and the log of its slope."""
    basis, others = _curves(z[:, step.parent])[: step.size].T, _others(z, step.target)
    column = z[:, step.target]
    if step.stretches:
        return _stretch(column, basis, others, fitted)
    design = np.column_stack([basis[fitted], others[fitted]])
    bend, slopes = np.split(np.linalg.lstsq(design, column[fitted], rcond=None)[0], [step.size])
    # The other columns' linear share is fitted too, but is left for the model to take.
    return column - basis @ bend - slopes[step.parent] * z[:, step.parent], np.zeros(len(z))


def _stretch(
    column: Floats, basis: Floats, others: Floats, fitted: Indices
) -> tuple[Floats, Floats]:
    """The column's residual over its spread, whose log is linear in `basis`; and the log slope."""
    centred, coefficients = basis[fitted] - basis[fitted].mean(axis=0), np.zeros(basis.shape[1])
    inverse, design, response = np.linalg.pinv(centred), others[fitted], column[fitted]
    for _ in range(_SCORING_STEPS):  # Fisher scoring for Laplace errors, in bounded steps
        weights = np.exp(-centred @ coefficients)
        slopes = np.linalg.lstsq(design * weights[:, None], response * weights, rcond=None)[0]
        sizes = np.abs(response - design @ slopes) * weights
        coefficients += np.clip(inverse @ (sizes / sizes.mean() - 1), -0.5, 0.5)
    log_spread = basis @ coefficients
    return (column - others @ slopes) * np.exp(-log_spread), -log_spread
