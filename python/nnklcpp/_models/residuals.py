"""What a regression has missed, read from how its residuals agree between neighbours."""

from typing import NamedTuple

import numpy as np

from nnklcpp._models.logistic import probabilities
from nnklcpp._models.warp import fit_whitening
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices

_NEAR, _WIDE = 16, 48
_MUTUAL = 1.6  # most pairs of neighbours are counted from both ends, which adds to the variance


class Agreement(NamedTuple):
    """Between the residuals of neighbours."""

    score: float  # in standard deviations; below zero for a regression that missed nothing
    covariance: float  # of what the logits lack at a row and at its neighbours


class Residuals:
    """The neighbours of some `checked` rows, among rows given by their normal scores."""

    def __init__(self, scores: Floats, labels: Floats, checked: Indices, threads: int) -> None:
        self._labels, self._checked, self._threads = labels, checked, threads
        self._whitening = fit_whitening([scores[checked]])[0]
        white, k = scores @ self._whitening, min(_NEAR, len(scores) - 1)
        self._points = white[checked]
        squared, self._near = nearest(white, self._points, k, leave_out=checked, threads=threads)
        self._weights = (squared > 0) / np.sqrt(np.arange(1, k + 1))  # a twin is no neighbour

    def agreement(self, logits: Floats) -> Agreement:
        p = probabilities(logits)
        residuals, noise = self._labels - p, p * (1 - p)
        total = residuals[self._checked] @ (residuals[self._near] * self._weights).sum(axis=1)
        scale = noise[self._checked, None] * noise[self._near] * self._weights
        deviation = np.sqrt(_MUTUAL * np.vdot(scale, self._weights) + 1)
        return Agreement(float(total / deviation), float(total / (scale.sum() + 1)))

    def plane(self, logits: Floats) -> Floats:
        """The two directions along which neighbours' residuals disagree most, as columns."""
        points, k = self._points, min(_WIDE, len(self._points) - 1)
        residuals = (self._labels - probabilities(logits))[self._checked]
        own = np.arange(len(points))
        squared, near = nearest(points, points, k, leave_out=own, threads=self._threads)
        products = residuals[:, None] * residuals[near]
        weights = (products - products.mean()) / np.where(squared > 1e-20, squared, np.inf)
        scatter = np.zeros((points.shape[1],) * 2)
        for rows, weight in zip(near.T, weights.T, strict=True):
            steps = points[rows] - points
            scatter += (steps.T * weight) @ steps
        return self._whitening @ np.linalg.eigh(scatter)[1][:, :2]
