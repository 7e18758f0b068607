"""Smooth functions of the pooled rows, in which the log density ratio is expanded.

They are made from each column's ranks, so no unit, skew or outlier affects them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnklcpp._runtime.types import Floats, Indices

_MAX_LEVELS = 8192  # ranks are rounded to this many
_MAX_CURVES = 320  # of all columns together
_MAX_PRODUCTS = 70
_SCREENED_PRODUCTS = 20
_RADIAL_CURVES = 4
_LINE_BUMPS, _PLANE_BUMPS = 10, 5
_NO_CUTS = np.empty((0, 2, 2), dtype=np.int64)


class Family(NamedTuple):
    """Features whose coefficients share a prior variance."""

    size: int
    variance: float  # where its search starts
    rivals: float  # how many features had the chance to stand out as one of these


@dataclass(frozen=True, eq=False)
class Features:
    """Curves of single columns, products of two, quadrants of two, and bumps over a plane.

    Attributes
    ----------
    ranks
        Each value's rank in its column, as a row of `curves`. An added last column holds the rank
        of the row's distance from the centre, in which samples with unlike tails differ.
    curves
        Orthonormal functions of the rank, from smooth to rough. The first is the normal score.
    pairs
        The columns whose normal scores are multiplied, shaped (2, products).
    cuts
        Pairs of columns, each with the ranks at which it is cut, shaped (cuts, 2, 2).
    plane
        Two directions among the normal scores, shaped (D, 2), or None for no bumps.
    """

    ranks: NDArray[np.int16]
    curves: Floats
    pairs: Indices
    cuts: Indices
    plane: Floats | None = None

    def scores(self, rows: Indices) -> Floats:
        """The normal scores of some pooled rows."""
        return self.curves[:, 0][self.ranks[rows, :-1]]

    def __call__(self, rows: Indices) -> list[Floats]:
        """Blocks of features in the order of `families`, with one feature a row."""
        ranks = self.ranks[rows].T
        values = self.curves.T.take(ranks[:-1], axis=1)
        scores = values[0]
        blocks = [values.reshape(-1, len(rows)), scores[self.pairs[0]] * scores[self.pairs[1]]]
        blocks.append(self.curves.T[:_RADIAL_CURVES].take(ranks[-1], axis=1))
        if len(self.cuts):
            sides = np.where(ranks[self.cuts[:, 0]] >= self.cuts[:, 1, :, None], 1.0, -1.0)
            blocks += [sides[:, 0], sides[:, 1], sides[:, 0] * sides[:, 1]]
        if self.plane is not None:
            along, across = self.plane.T @ scores
            grid = _bumps(along, _PLANE_BUMPS)[:, None] * _bumps(across, _PLANE_BUMPS)
            blocks += [_bumps(along, _LINE_BUMPS), grid.reshape(-1, len(rows))]
        return blocks

    @property
    def families(self) -> list[Family]:
        dim, orders, products = self.ranks.shape[1] - 1, self.curves.shape[1], self.pairs.shape[1]
        all_products, rough = dim * (dim - 1) // 2, dim * max(orders - 2, 0)
        families = [
            Family(dim, 0.1, dim),
            Family(dim * (orders > 1), 0.03, dim),
            Family(rough, 0.01, rough),
            # Screened products are no fair sample of all, so they count only one by one.
            Family(products, 0.01 * (products == all_products), all_products),
            Family(min(orders, _RADIAL_CURVES), 0.03, 1e9),
            Family(3 * len(self.cuts), 0.1, 1e9),
        ]
        if self.plane is not None:
            families += [Family(_LINE_BUMPS, 0.3, 1e9), Family(_PLANE_BUMPS**2, 0.3, 1e9)]
        return [family for family in families if family.size]


def make_features(
    samples: Sequence[Floats], radii: Floats, rows: Indices, labels: Floats
) -> Features:
    """As many features as the `rows` that will be fitted, with these labels, can support."""
    dim, balanced_size = samples[0].shape[1], 4 * len(labels) * labels.var()
    orders = max(1, min(max(round(1.1 * balanced_size**0.25), 2), 12, _MAX_CURVES // dim))
    levels = min(sum(map(len, samples)), _MAX_LEVELS)
    pairs = np.array(np.nonzero(np.arange(dim)[:, None] < np.arange(dim)))
    features = Features(_ranks(samples, radii, levels), _curves(levels, orders), pairs, _NO_CUTS)
    if pairs.shape[1] <= _MAX_PRODUCTS:
        return features
    scores = features.scores(rows)
    contrasts = np.abs((scores.T * (labels - labels.mean())) @ scores)[pairs[0], pairs[1]]
    return replace(features, pairs=pairs[:, np.argsort(-contrasts)[:_SCREENED_PRODUCTS]])


def _ranks(samples: Sequence[Floats], radii: Floats, levels: int) -> NDArray[np.int16]:
    """Equal values, which twins have, get equal ranks."""
    count, dim = sum(map(len, samples)), samples[0].shape[1]
    ranks, positions = (
        np.empty((count, dim + 1), dtype=np.int16),
        np.arange(count) * levels // count,
    )
    for column in range(dim + 1):
        values = np.concatenate([rows[:, column] for rows in samples]) if column < dim else radii
        order = values.argsort()
        ordered, first_of_run = values[order], positions.copy()
        first_of_run[1:] *= ordered[1:] > ordered[:-1]
        ranks[order, column] = np.maximum.accumulate(first_of_run)
    return ranks


@lru_cache(maxsize=32)
def _curves(levels: int, orders: int) -> Floats:
    """The normal score and cosines of it, which resolve the tails as finely as the middle."""
    from scipy.special import ndtri

    score = ndtri((np.arange(levels) + 0.5) / levels)
    raw = np.cos(np.outer((score.clip(-3, 3) + 3) * np.pi / 6, np.arange(orders + 1)))
    raw[:, 1] = score
    return np.asfortranarray(np.linalg.qr(raw)[0][:, 1:] * np.sqrt(levels))


def _bumps(values: Floats, count: int) -> Floats:
    centres, spacing = np.linspace(-2, 2, count, retstep=True)
    return np.exp(-0.5 * ((values - centres[:, None]) / (0.8 * spacing)) ** 2)
