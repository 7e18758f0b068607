"""Smooth functions of the pooled rows, in which the log density ratio is expanded.

They are made from the normal scores of each column's ranks, so no unit, skew or outlier affects
them.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnklcpp._runtime.types import Floats, Indices

Scores = NDArray[np.float32]

_MAX_CURVES = 320  # of all columns together
_MAX_PRODUCTS = 70
_SCREENED_PRODUCTS = 20
_LINE_BUMPS, _PLANE_BUMPS = 10, 5


class Family(NamedTuple):
    """Features whose coefficients share a prior variance."""

    size: int
    variance: float  # where its search starts
    candidates: float  # how many features had the chance to stand out as one of these


@dataclass(frozen=True, eq=False)
class Features:
    """Curves of single columns, products of two, and bumps over a plane.

    Attributes
    ----------
    quantiles
        Evenly spaced quantiles of each column, shaped (D, levels).
    curves
        Orthonormal functions of a normal score s, from smooth to rough, as the coefficients of
        1, s and cosines of s. Shaped (orders, orders + 1).
    pairs
        The columns whose normal scores are multiplied, shaped (2, products).
    plane
        Two directions among the normal scores, shaped (D, 2), or None for no bumps.
    """

    quantiles: Floats
    curves: Floats
    pairs: Indices
    plane: Floats | None = None

    def scores(self, rows: Floats, threads: int = 1) -> Scores:
        """The normal scores of any rows, shaped (n, D)."""
        return normal_scores(self.quantiles, rows, threads)

    def __call__(self, scores: Scores) -> Floats:
        s = scores.T.astype(np.float64)
        values = np.tensordot(self.curves, _waves(s, len(self.curves)), 1)
        blocks = [values.reshape(-1, len(scores)), s[self.pairs[0]] * s[self.pairs[1]]]
        if self.plane is not None:
            along, across = self.plane.T @ s
            grid = _bumps(along, _PLANE_BUMPS)[:, None] * _bumps(across, _PLANE_BUMPS)
            blocks += [_bumps(along, _LINE_BUMPS), grid.reshape(-1, len(scores))]
        return np.concatenate(blocks)

    @property
    def families(self) -> list[Family]:
        """In the order of the design matrix."""
        dim, orders, products = len(self.quantiles), len(self.curves), self.pairs.shape[1]
        all_products, rough = dim * (dim - 1) // 2, dim * max(orders - 2, 0)
        families = [
            Family(dim, 0.1, dim),
            Family(dim * (orders > 1), 0.03, dim),
            Family(rough, 0.01, rough),
            # Screened products are no fair sample of all, so they count only one by one.
            Family(products, 0.01 * (products == all_products), all_products),
        ]
        if self.plane is not None:
            families += [Family(_LINE_BUMPS, 0.3, 1e9), Family(_PLANE_BUMPS**2, 0.3, 1e9)]
        return families


def make_features(quantiles: Floats, scores: Scores, labels: Floats, weights: Floats) -> Features:
    """As many features as rows with these normal scores, labels and weights can support."""
    (dim, levels), total = quantiles.shape, weights.sum()
    share = weights @ labels / total
    balanced_size = 4 * total * share * (1 - share)
    orders = max(1, min(max(round(1.1 * balanced_size**0.25), 2), 12, _MAX_CURVES // dim))
    pairs = _all_pairs(dim)
    if pairs.shape[1] > _MAX_PRODUCTS:
        signed = (weights * (labels - share)).astype(np.float32)
        contrasts = np.abs((scores.T * signed) @ scores)[pairs[0], pairs[1]]
        pairs = pairs[:, np.argsort(-contrasts)[:_SCREENED_PRODUCTS]]
    return Features(quantiles, _curves(levels, orders), pairs)


def normal_scores(quantiles: Floats, rows: Floats, threads: int = 1) -> Scores:
    """Interpolated between the `quantiles`, and constant beyond them. Ties get the lowest score."""
    grid, scores = _score_grid(quantiles.shape[1]), np.empty(rows.shape, dtype=np.float32)
    for at, (knots, values) in enumerate(zip(quantiles, rows.T, strict=True)):
        values = values.clip(knots[0], knots[-1])
        upper = knots.searchsorted(values)
        lower = np.maximum(upper - 1, 0)
        short = (knots[upper] - values) / np.where(upper > 0, knots[upper] - knots[lower], 1)
        scores[:, at] = grid[upper] - short * (grid[upper] - grid[lower])
    return scores


@lru_cache(maxsize=8)
def _all_pairs(dim: int) -> Indices:
    return np.array(np.triu_indices(dim, 1))


@lru_cache(maxsize=32)
def _score_grid(levels: int) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri((np.arange(levels) + 0.5) / levels))


def _waves(scores: Floats, orders: int) -> Floats:
    """The normal score and cosines of it, which resolve the tails as finely as the middle."""
    waves = np.cos(np.multiply.outer(np.arange(orders + 1), (scores.clip(-3, 3) + 3) * np.pi / 6))
    waves[1] = scores
    return waves


@lru_cache(maxsize=32)
def _curves(levels: int, orders: int) -> Floats:
    triangle = np.linalg.qr(_waves(_score_grid(levels), orders).T, mode="r")
    return np.linalg.pinv(triangle).T[1:] * np.sqrt(levels)


def _bumps(values: Floats, count: int) -> Floats:
    centres, spacing = np.linspace(-2, 2, count, retstep=True)
    return np.exp(-0.5 * ((values - centres[:, None]) / (0.8 * spacing)) ** 2)
