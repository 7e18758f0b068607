"""Axes along which ridges and funnels are curves of single columns.

A rotation hides such curves from `pairs`. So the axes are fitted by maximum likelihood, from the
columns as given and from independent components: a few Gauss-Newton steps for the present links
(`forest_fit`), then a new screen for links, and so on. All samples share the axes and the links,
and each has its own curves. Samples here have one column a row, and equal weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnklcpp._models.curved.forest_fit import ForestFit, standardised
from nnklcpp._models.curved.pairs import ROOT, best_order, line_gains, pair_gains, product_gains
from nnklcpp._models.maps import independent_axes
from nnklcpp._runtime.types import Floats, Indices

MAX_COLUMNS = 64  # The screen holds a residual for every pair of columns at every row.
_MAX_TURNED_COLUMNS = 24  # A step solves for all their D^2 entries.
_ANGLES = 12  # in half a turn
_MAX_ROUNDS = 8
_STEPS_PER_ROUND = 4
_STEP_LENGTHS = (1.0, 0.4, 0.1)
_STEP_GAIN = 0.003  # nats a row, below which a round ends
_ROUND_GAIN = 0.03  # and below which the search does
_CLEAR_GAIN = 0.3  # Heavy-tailed elliptical samples show less.
_FARTHEST_BEHIND = 2.0  # nats a row, beyond which a second start is not followed
_ROUNDS_TO_CATCH_UP = 3  # at its present pace, with a rival model


class Axes(NamedTuple):
    """New columns ``matrix @ row``, and how they depend on each other.

    Attributes
    ----------
    strengths
        What curves and lines of one column gain for another, as (parent, child) in nats a row.
    order, parents
        The columns with roots first, and the earlier one that most bends or widens each, or `ROOT`.
    curvedness
        What the curves of those links gain in all.
    fits, log_likelihood
        Each sample's fit with those links, and a row's mean log density under them.
    """

    matrix: Floats
    strengths: Floats
    order: Indices
    parents: Indices
    curvedness: float
    fits: list[ForestFit]
    log_likelihood: float

    @property
    def children(self) -> Indices:
        return np.flatnonzero(self.parents != ROOT)


def given_axes(samples: Sequence[Floats]) -> Axes:
    """The columns as they are."""
    return _screened(samples, np.eye(len(samples[0])))


def best_axes(
    samples: Sequence[Floats], given: Axes, rival: float = -np.inf, *, is_quick: bool = False
) -> Axes:
    """Turned axes if they are worth their parameters, and else the `given` ones.

    A search is given up when it is not going to reach the log likelihood `rival`. A quick one
    starts only from the better of two sets of axes, and only if those show clear curves.
    """
    dim = len(given.matrix)
    rows = np.hstack(samples).T
    # With fewer rows, some rotation makes even a normal sample look curved.
    if not 1 < dim <= _MAX_TURNED_COLUMNS or len(rows) < 2 * dim**2:
        return given
    unmixed = _screened(samples, _turned_in_planes(samples, independent_axes(rows).T))
    starts = sorted([given, unmixed], key=lambda axes: -axes.log_likelihood)
    if is_quick:
        starts = starts[:1] if starts[0].curvedness > _CLEAR_GAIN else []
    best = given
    to_beat = given.log_likelihood + _ROUND_GAIN + dim * (dim - 1) / len(rows)  # Akaike's price
    for start in starts:
        if start is starts[0] or start.log_likelihood > to_beat - _FARTHEST_BEHIND:
            refined = _refined(samples, start, max(rival, to_beat))
            if refined.log_likelihood > to_beat and len(refined.children):
                best = refined
                to_beat = refined.log_likelihood
    return best


def _screened(samples: Sequence[Floats], matrix: Floats) -> Axes:
    standard = [standardised(matrix @ sample)[0] for sample in samples]
    singles, products, lines = (
        np.mean([gains_of(columns) for columns in standard], axis=0)
        for gains_of in (pair_gains, product_gains, line_gains)
    )
    curves = np.maximum(singles, products)
    order, parents = best_order(curves)
    links = parents[parents != ROOT], np.flatnonzero(parents != ROOT)
    fits = [ForestFit(sample, matrix, parents) for sample in samples]
    # These fits have one parent a column, and the final ones will gain a product's share too.
    log_likelihood = _log_likelihood(fits) + float((curves - singles)[links].sum())
    curvedness = float(curves[links].sum())
    return Axes(matrix, curves + lines, order, parents, curvedness, fits, log_likelihood)


def _turned_in_planes(samples: Sequence[Floats], matrix: Floats) -> Floats:
    """Turn pairs of linked, whitened axes so that one is best a curve of the other.

    Independent components find the plane of a ridge, but lie at any angle within it.
    """
    gains = _mean_gains(samples, matrix)
    angles = np.arange(_ANGLES) * np.pi / _ANGLES
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    across = (np.arange(_ANGLES) + _ANGLES // 2) % _ANGLES
    matrix = matrix.copy()
    while gains.any():
        pair = list(np.unravel_index(gains.argmax(), gains.shape))
        turned = directions @ matrix[pair]
        best = _mean_gains(samples, turned)[np.arange(_ANGLES), across].argmax()
        matrix[pair] = turned[[best, across[best]]]
        gains[pair] = 0
        gains[:, pair] = 0
    return matrix


def _mean_gains(samples: Sequence[Floats], matrix: Floats) -> Floats:
    gains = [pair_gains(standardised(matrix @ sample)[0]) for sample in samples]
    return np.asarray(np.mean(gains, axis=0))


def _refined(samples: Sequence[Floats], start: Axes, rival: float) -> Axes:
    best = start
    for _ in range(_MAX_ROUNDS):
        if not len(best.children):
            break
        axes = _screened(samples, _climbed(samples, best))
        gain = axes.log_likelihood - best.log_likelihood
        if gain > 0:
            best = axes
        if gain < _ROUND_GAIN or best.log_likelihood + _ROUNDS_TO_CATCH_UP * gain < rival:
            break
    return best


def _climbed(samples: Sequence[Floats], axes: Axes) -> Floats:
    """The matrix after a round of steps, with the links held."""
    matrix = axes.matrix
    fits = axes.fits
    for _ in range(_STEPS_PER_ROUND):
        change = _newton_step(fits, axes) @ matrix
        for length in _STEP_LENGTHS:
            trials = [
                ForestFit(sample, matrix + length * change, axes.parents, fit)
                for sample, fit in zip(samples, fits, strict=True)
            ]
            gain = _log_likelihood(trials) - _log_likelihood(fits)
            if gain > 0:
                matrix = matrix + length * change
                fits = trials
                break
        if gain < _STEP_GAIN:
            break
    return matrix


def _newton_step(fits: list[ForestFit], axes: Axes) -> Floats:
    """How much of every other column to add to each column that has a link."""
    gradients, curvatures = zip(*(fit.derivatives() for fit in fits), strict=True)
    is_free = np.zeros(axes.matrix.shape, dtype=bool)
    is_free[axes.children] = True
    is_free[axes.parents[axes.children]] = True
    np.fill_diagonal(is_free, False)
    free = np.flatnonzero(is_free)
    curvature = np.sum(curvatures, axis=0)[np.ix_(free, free)]
    curvature += np.diag(1e-5 * curvature.diagonal())  # It was summed in single precision.
    step = np.zeros(axes.matrix.shape)
    step[is_free] = np.linalg.solve(curvature, np.sum(gradients, axis=0)[free])
    return step


def _log_likelihood(fits: list[ForestFit]) -> float:
    return float(np.mean([fit.log_likelihood for fit in fits]))
