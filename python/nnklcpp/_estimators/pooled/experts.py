"""Simple estimates of each class's log density, which are stacked into one posterior.

Each gives its scores twice, as (2, classes, rows): fitted without the row that it scores, and with
it. A score may be off by any amount that all classes share at a row.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from nnklcpp import _core
from nnklcpp._estimators.pooled.masses import pool_samples
from nnklcpp._models.densities import Densities
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import FOLDS
from nnklcpp._models.learners import LEARNERS, fit_learners
from nnklcpp._preprocess import Sample
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

_CLIP = 6.0  # whitened units; beyond it one row would move a class's mean
_BINS = 48


@dataclass(frozen=True, eq=False)
class ClassRows:
    """The distinct rows of all classes, as given and in the space of the fitted densities.

    `shares` is a sparse (rows, classes) matrix of each row's probability within each class.
    `sizes` are the classes' effective numbers of rows, as a column. `labels` and `places` give
    the class and the row of each prepared point.
    """

    rows: Floats
    points: Floats
    folds: Indices
    shares: Any
    sizes: Floats
    labels: Indices
    places: Indices

    def own_shares(self, at: Indices) -> Floats:
        """What leaving out each of these rows takes from each class, as (classes, rows)."""
        return np.asarray(self.shares[at].T.toarray())


def label_rows(samples: list[Sample], priors: Floats, densities: Densities) -> ClassRows:
    """Join the classes' points. One that several classes share becomes one row."""
    from scipy.sparse import csr_array

    mixture, by_class = pool_samples(samples, priors)
    rows, places, stacked = mixture.points, np.concatenate(by_class), densities.stacked
    points, folds = np.empty_like(rows), np.empty(len(rows), np.int64)
    points[places], folds[places] = stacked.points, stacked.folds
    labels = np.repeat(np.arange(len(samples)), stacked.sizes)
    shares = csr_array((np.concatenate([each.masses for each in samples]), (places, labels)))
    sizes = np.array([[each.size] for each in samples], dtype=np.float64)
    return ClassRows(rows, points, folds, shares, sizes, labels, places)


class Expert(Protocol):
    """Scores rows of a `ClassRows` in one way for each of `names`."""

    names: tuple[str, ...]

    def __call__(self, at: Indices, own: Floats) -> list[Floats]:
        """`own` is `ClassRows.own_shares(at)`."""


class Models:
    """The cross-fitted Gaussian mixtures, which see correlations and clusters."""

    names: tuple[str, ...] = ("mixtures",)

    def __init__(self, data: ClassRows, densities: Densities) -> None:
        self._data, self._mixtures = data, densities.mixtures

    def __call__(self, at: Indices, own: Floats) -> list[Floats]:
        points, folds = self._data.points[at], self._data.folds[at]
        both = folds, (folds + 1) % FOLDS  # the next fold's model has seen the row
        return [np.array([_core.log_densities(self._mixtures, points, f) for f in both])]


class Means:
    """Gaussians that share one covariance: the least noisy view of a shift."""

    names: tuple[str, ...] = ("means",)

    def __init__(self, data: ClassRows) -> None:
        z = np.clip(data.points, -_CLIP, _CLIP)
        (count, dim), means = z.shape, data.shares.T @ z
        weights = data.shares @ data.sizes[:, 0]
        within = ((z.T * weights) @ z - (means * data.sizes).T @ means) / weights.sum()
        shrinkage = min(dim / count, 1)
        within = (1 - shrinkage) * within + np.diag(shrinkage * np.diag(within) + 1e-6)
        whitener = np.linalg.inv(np.linalg.cholesky(within)).T
        self._points, self._means = z @ whitener, means @ whitener
        self._noise = dim / data.sizes  # what a mean's own error adds to a squared distance

    def __call__(self, at: Indices, own: Floats) -> list[Floats]:
        z, means = self._points[at], self._means
        squared = np.square(means).sum(axis=1)[:, None] - 2 * means @ z.T + np.square(z).sum(axis=1)
        held_out = squared / (1 - own) ** 2 - self._noise / (1 - own)
        return [-0.5 * np.array([held_out, squared - self._noise])]


class Marginals:
    """Products of the columns' own densities, which see edges, modes and categories."""

    names: tuple[str, ...] = ("fine marginals", "coarse marginals")
    _WIDTHS = (0.12, 0.4)  # of the kernels, in normal scores of the pooled column

    def __init__(self, data: ClassRows) -> None:
        count, dim = data.rows.shape
        edges = np.linspace(1, -1, _BINS + 1) * ndtri(0.5 / count)
        ranks = np.round(ndtr(edges[1:-1]) * count).astype(np.int64)
        offsets = np.subtract.outer(edges[1:], edges[1:])
        kernels = np.exp(-0.5 * (offsets / np.array(self._WIDTHS)[:, None, None]) ** 2)
        self._bins = np.empty((dim, count), dtype=np.int8)
        self._tables = np.empty((dim, len(kernels), len(data.sizes), _BINS))
        entries = data.shares.tocoo()
        for column, values in enumerate(data.rows.T):
            cuts = np.append(np.sort(values), np.inf)[ranks]
            self._bins[column] = bins = np.searchsorted(cuts, values, side="right")
            cells = entries.col * _BINS + bins[entries.row]
            histograms = np.bincount(cells, entries.data, len(data.sizes) * _BINS)
            self._tables[column] = histograms.reshape(-1, _BINS) @ kernels
        self._floor = 1 / data.sizes.min()

    def __call__(self, at: Indices, own: Floats) -> list[Floats]:
        scores = np.zeros((len(self._WIDTHS), 2, *own.shape))
        for table, bins in zip(self._tables, self._bins[:, at], strict=True):
            nearby = table.take(bins, axis=2)
            scores[:, 0] += np.log((nearby - own) / (1 - own) + self._floor)
            scores[:, 1] += np.log(nearby + self._floor)
        return list(scores)


class NeighbourShares:
    """Each class's probability among the nearest pooled rows, which needs no model to be right.

    All classes are counted in the same ball, so its volume cancels, and with it the dimension.
    """

    names: tuple[str, ...] = ("near votes", "far votes")
    _FAR = 10  # times k

    def __init__(self, data: ClassRows, priors: Floats, k: int, threads: int) -> None:
        self._data, self._priors, self._threads = data, priors, threads
        self.reaches = [max(min(reach, len(data.rows) // 3), 1) for reach in (k, self._FAR * k)]
        self._index = _core.Index(data.points, threads=threads)

    def __call__(self, at: Indices, own: Floats) -> list[Floats]:
        from scipy.sparse import csr_array

        data, scores = self._data, []
        found = self._index.nearest(
            data.points[at], self.reaches[-1], leave_out=at, threads=self._threads
        )[1]
        for reach in self.reaches:
            starts = reach * np.arange(len(at) + 1)
            balls = csr_array(
                (np.ones(starts[-1]), found[:, :reach].ravel(), starts), (len(at), len(data.rows))
            )
            votes = (balls @ data.shares).T.toarray()
            masses = np.array([votes / (1 - own), votes + own]) + 1 / data.sizes
            # The row that was added to each class is added to the mixture that it is held against.
            mixture = (self._priors @ np.array([votes, votes + own]))[:, None] + 1 / data.sizes
            scores.append(np.log(masses / mixture))
        return scores


class Learners:
    """Trees and a network that tell each class from the rest, which see rules and curves."""

    names: tuple[str, ...] = LEARNERS

    def __init__(
        self, data: ClassRows, scores: Scores, weights: Floats, settings: Settings
    ) -> None:
        # The network's first weights are drawn by position, which must not follow the user's.
        inputs, at = scores[:, (data.shares.T @ scores).var(axis=0).argsort()], data.places
        self._scores = np.empty((len(LEARNERS), 2, len(data.sizes), len(inputs)), np.float32)
        for label in range(len(data.sizes)):
            is_own = (data.labels == label).astype(np.float64)
            odds = np.log((weights @ is_own) / (weights @ (1 - is_own)))
            learners = fit_learners(inputs[at], is_own, weights, data.folds[at], settings)
            ratios = [each.cross_fitted(inputs, data.folds, settings.threads) for each in learners]
            self._scores[:, :, label] = np.logaddexp(0, -odds) - np.logaddexp(0, -odds - ratios)

    def __call__(self, at: Indices, own: Floats) -> list[Floats]:
        return list(self._scores[..., at].astype(np.float64))
