"""Simple estimates of each class's log density, which are stacked into one posterior.

Each gives its scores as a `CrossFitted` of (classes, rows): fitted without the row that it scores,
and with it. A score may be off by any amount that all classes share at a row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from nnklcpp import _core
from nnklcpp._estimators.pooled.masses import pool_samples
from nnklcpp._models.densities import Densities
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import FOLDS, CrossFitted, next_folds
from nnklcpp._models.learners import LEARNERS, fit_learners
from nnklcpp._preprocess import Sample
from nnklcpp._preprocess.whitening import Whitener
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

_CLIP = 6.0  # whitened units; beyond it one row would move a class's mean
_BINS = 48  # of each column's histogram
FAR_VOTES = 10  # times k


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

    def without(self, fold: int) -> "ClassRows":
        """The same rows, of which those of one fold have no share in any class."""
        shares = self.shares.multiply((self.folds != fold)[:, None])
        kept = np.maximum(shares.sum(axis=0), 1e-300)
        sizes = np.maximum(self.sizes * kept[:, None], 1)
        return replace(self, shares=shares.multiply(1 / kept).tocsr(), sizes=sizes)


def label_rows(
    samples: list[Sample], priors: Floats, densities: Densities, design_effects: Floats
) -> ClassRows:
    """Join the classes' points. One that several classes share becomes one row."""
    from scipy.sparse import csr_array

    mixture, by_class = pool_samples(samples, priors)
    rows = mixture.points
    places = np.concatenate(by_class)
    stacked = densities.stacked
    points = np.empty_like(rows)
    points[places] = stacked.points
    folds = np.empty(len(rows), np.int64)
    folds[places] = stacked.folds
    labels = np.repeat(np.arange(len(samples)), stacked.sizes)
    shares = csr_array((np.concatenate([sample.masses for sample in samples]), (places, labels)))
    sizes = np.maximum([sample.size for sample in samples] / design_effects, 1)[:, None]
    return ClassRows(rows, points, folds, shares, sizes, labels, places)


class Expert(Protocol):
    """Scores rows of a `ClassRows` in one way for each of `names`."""

    names: tuple[str, ...]

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        """`own_shares` is `ClassRows.own_shares(at)`."""


class Models:
    """The cross-fitted Gaussian mixtures, which see correlations and clusters."""

    names: tuple[str, ...] = ("mixtures",)

    def __init__(self, data: ClassRows, densities: Densities) -> None:
        self._data = data
        self._mixtures = densities.mixtures

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        points = self._data.points[at]
        folds = self._data.folds[at]
        out_of_fold = _core.log_densities(self._mixtures, points, folds)
        in_sample = _core.log_densities(self._mixtures, points, next_folds(folds))
        return [CrossFitted(out_of_fold, in_sample)]


class Means:
    """Gaussians that share one covariance: the least noisy view of a shift."""

    names: tuple[str, ...] = ("means",)

    def __init__(self, data: ClassRows) -> None:
        z = np.clip(data.points, -_CLIP, _CLIP)
        count, dim = z.shape
        means = data.shares.T @ z
        weights = data.shares @ data.sizes[:, 0]
        within = ((z.T * weights) @ z - (means * data.sizes).T @ means) / weights.sum()
        shrinkage = min(dim / count, 1)
        within = (1 - shrinkage) * within + np.diag(shrinkage * np.diag(within) + 1e-6)
        whitener = Whitener.of(within).matrix
        self._points = z @ whitener
        self._means = means @ whitener
        self._noise = dim / data.sizes  # what a mean's own error adds to a squared distance

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        z = self._points[at]
        means = self._means
        squared = np.square(means).sum(axis=1)[:, None] - 2 * means @ z.T + np.square(z).sum(axis=1)
        others = 1 - own_shares
        out_of_fold = squared / others**2 - self._noise / others
        return [CrossFitted(-0.5 * out_of_fold, -0.5 * (squared - self._noise))]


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

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        out_of_fold = np.zeros((len(self._WIDTHS), *own_shares.shape))
        in_sample = np.zeros_like(out_of_fold)
        for table, bins in zip(self._tables, self._bins[:, at], strict=True):
            nearby = table.take(bins, axis=2)
            out_of_fold += np.log((nearby - own_shares) / (1 - own_shares) + self._floor)
            in_sample += np.log(nearby + self._floor)
        return list(map(CrossFitted, out_of_fold, in_sample))


class NeighbourShares:
    """Each class's probability among the nearest pooled rows, which needs no model to be right.

    All classes are counted in the same ball, so its volume cancels, and with it the dimension.
    """

    names: tuple[str, ...] = ("near votes", "far votes")

    def __init__(self, data: ClassRows, priors: Floats, k: int, threads: int) -> None:
        self._data = data
        self._priors = priors
        self._threads = threads
        self._voters = np.flatnonzero(data.shares.sum(axis=1))
        self._voter_of = np.full(len(data.rows), -1)
        self._voter_of[self._voters] = np.arange(len(self._voters))
        self._reaches = [max(min(reach, len(self._voters) // 3), 1) for reach in (k, FAR_VOTES * k)]
        is_everyone = len(self._voters) == len(data.rows)  # which spares a copy
        points = data.points if is_everyone else data.points[self._voters]
        self._index = _core.Index(points, threads=threads)

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        _, nearest = self._index.nearest(
            self._data.points[at],
            self._reaches[-1],
            leave_out=self._voter_of[at],
            threads=self._threads,
        )
        neighbours = self._voters[nearest]
        return [self._scores(neighbours[:, :reach], own_shares) for reach in self._reaches]

    def _scores(self, neighbours: Indices, own_shares: Floats) -> CrossFitted:
        from scipy.sparse import csr_array

        data = self._data
        count, reach = neighbours.shape
        entries = (np.ones(neighbours.size), neighbours.ravel(), reach * np.arange(count + 1))
        votes = (csr_array(entries, (count, len(data.rows))) @ data.shares).T.toarray()
        # One more row in each class is added to the mixture that it is held against too.
        one_row = 1 / data.sizes
        out_of_fold = (votes / (1 - own_shares) + one_row) / (self._priors @ votes + one_row)
        votes += own_shares
        in_sample = (votes + one_row) / (self._priors @ votes + one_row)
        return CrossFitted(np.log(out_of_fold), np.log(in_sample))


class ByFolds:
    """An expert fitted once a fold, for dependent rows, of which leaving out one says nothing."""

    def __init__(self, fit: Callable[[ClassRows], Expert], data: ClassRows) -> None:
        self._folds = data.folds
        self._experts = [fit(data.without(fold)) for fold in range(FOLDS)]
        self.names = self._experts[0].names

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        out_of_fold = self._scores(at, self._folds[at], len(own_shares))
        in_sample = self._scores(at, next_folds(self._folds[at]), len(own_shares))
        return list(map(CrossFitted, out_of_fold, in_sample))

    def _scores(self, at: Indices, folds: Indices, classes: int) -> Floats:
        """By the expert of the fold given for each row, as (names, classes, rows)."""
        scores = np.empty((len(self.names), classes, len(at)))
        for fold in np.unique(folds):
            rows = at[folds == fold]
            of_fold = self._experts[fold](rows, np.zeros((classes, len(rows))))
            scores[..., folds == fold] = [score.in_sample for score in of_fold]
        return scores


class Learners:
    """Trees and a network that tell each class from the rest, which see rules and curves."""

    names: tuple[str, ...] = LEARNERS

    def __init__(
        self, data: ClassRows, scores: Scores, weights: Floats, settings: Settings
    ) -> None:
        # The network's first weights are drawn by position, which must not follow the user's.
        inputs = scores[:, (data.shares.T @ scores).var(axis=0).argsort()]
        shape = (len(data.sizes), len(inputs))
        self._scores = [CrossFitted(*np.empty((2, *shape), np.float32)) for _ in LEARNERS]
        for label in range(len(data.sizes)):
            in_class = (data.labels == label).astype(np.float64)
            log_odds = np.log((weights @ in_class) / (weights @ (1 - in_class)))
            folds = data.folds[data.places]
            learners = fit_learners(inputs[data.places], in_class, weights, folds, settings)
            for learner, stored in zip(learners, self._scores, strict=True):
                ratios = learner.cross_fitted(inputs, data.folds, settings.threads)
                # log(P(class | row) / prior)
                gains = np.logaddexp(0, -log_odds) - np.logaddexp(0, -log_odds - np.asarray(ratios))
                stored.out_of_fold[label], stored.in_sample[label] = gains

    def __call__(self, at: Indices, own_shares: Floats) -> list[CrossFitted]:
        return [
            CrossFitted(*(values[:, at].astype(np.float64) for values in stored))
            for stored in self._scores
        ]
