"""Smooth functions of the pooled rows, in which the log density ratio is expanded.

They are made from the normal scores of each column's ranks, so no unit, skew or outlier affects
them.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import log2
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices

Scores = NDArray[np.float32]

_MAX_ORDERS = 12  # curves of one column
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
    curves: Scores
    pairs: Indices
    plane: Floats | None = None

    def scores(self, rows: Floats, threads: int = 1) -> Scores:
        """The normal scores of any rows, shaped (n, D)."""
        return normal_scores(self.quantiles, rows, threads)

    @property
    def basis(self) -> tuple[Scores, Indices, Floats | None]:
        """What the core makes the design matrix from."""
        return self.curves, self.pairs, self.plane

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


def make_features(
    quantiles: Floats,
    scores: Scores,
    signed_weights: Floats,
    sizes: tuple[float, float],
    threads: int,
) -> Features:
    """As many features as two samples of these effective sizes can support.

    The rows' weights are positive in the first sample and negative in the second.
    """
    (dim, levels), (n, m) = quantiles.shape, sizes
    balanced_size = 4 * n * m / (n + m)
    orders = max(1, min(max(round(1.1 * balanced_size**0.25), 2), _MAX_ORDERS, _MAX_CURVES // dim))
    pairs = _all_pairs(dim)
    if pairs.shape[1] > _MAX_PRODUCTS:
        balanced = signed_weights / np.where(signed_weights > 0, n, m)
        contrasts = np.abs(_core.score_products(scores, balanced, threads))[pairs[0], pairs[1]]
        pairs = pairs[:, np.argsort(-contrasts)[:_SCREENED_PRODUCTS]]
    # Rounded, so that the samples of a batch share their curves whatever their sizes.
    return Features(quantiles, _curves(2 ** round(log2(max(levels, 16))), orders), pairs)


def normal_scores(quantiles: Floats, rows: Floats, threads: int = 1) -> Scores:
    """Interpolated between the `quantiles`, and constant beyond them. Ties get the lowest score."""
    return _core.normal_scores(quantiles, _score_grid(quantiles.shape[1]), rows, threads)


@lru_cache(maxsize=8)
def _all_pairs(dim: int) -> Indices:
    return np.array(np.triu_indices(dim, 1))


@lru_cache(maxsize=32)
def _score_grid(levels: int) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri((np.arange(levels) + 0.5) / levels))


@lru_cache(maxsize=128)
def _curves(levels: int, orders: int) -> Scores:
    """The normal score and cosines of it, which resolve the tails as finely as the middle."""
    scores = _score_grid(levels)
    waves = np.cos(np.outer((scores.clip(-3, 3) + 3) * np.pi / 6, np.arange(orders + 1)))
    waves[:, 1] = scores
    mixing = np.linalg.inv(np.linalg.qr(waves, mode="r")).T[1:] * np.sqrt(levels)
    return np.ascontiguousarray(mixing, dtype=np.float32)
