"""A smooth log density ratio, by logistic regression of which sample each row is from.

It needs no density, so thin sets and unequal sizes do not bias it. Its fault is of another kind:
what its features cannot express is missing from the divergence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nnklcpp import _core
from nnklcpp._models.densities import Densities
from nnklcpp._models.features import Features, Scores
from nnklcpp._models.folds import FOLDS
from nnklcpp._runtime.types import Floats, Indices


class RatioOptions(NamedTuple):
    """What may be fitted. Small samples get fewer curves than this allows."""

    max_curves: int = 320  # of all columns together
    max_products: int = 70  # if pairs of columns are more, they are screened
    screened_products: int = 20
    model_clip: float = 15.0  # on the mixtures' log ratio


RATIO_OPTIONS = RatioOptions()


@dataclass(frozen=True, eq=False)
class SmoothRatio:
    """A fitted log(p_x / p_y). The pooled rows are those of x, then those of y.

    Attributes
    ----------
    densities, features
        What the regression is made of.
    ids, scores
        The pooled rows' record numbers or None, and their normal scores.
    model
        The mixtures' held-out log ratio at the pooled rows.
    offset
        A logit less this is a log ratio.
    coefficients
        Of a constant, `model` and the features.
    logits, logit_variances
        At the pooled rows, with their posterior variances.
    """

    densities: Densities
    features: Features
    ids: Indices | None
    scores: Scores
    model: Floats
    offset: float
    coefficients: Floats
    logits: Floats
    logit_variances: Floats

    @property
    def labels(self) -> Floats:
        """1 for the pooled rows of x, and 0 for those of y."""
        return np.array([1.0, 0.0]).repeat(self.densities.stacked.sizes)

    @property
    def weights(self) -> Floats:
        """Of the pooled rows. They sum to each sample's effective size."""
        return self.densities.stacked.weights

    @property
    def model_slope(self) -> float:
        """The coefficient of the mixtures' log ratio: 0 if they add nothing to the features."""
        return max(float(self.coefficients[1]), 0.0)

    @property
    def seen(self) -> list[Floats]:
        """The log ratio at the rows of x, and at those of y."""
        return self._by_sample(self.logits)

    @property
    def held_out(self) -> list[Floats]:
        """The same had each record been left out, by one Newton step from the fit."""
        p = expit(self.logits)
        pull, curvature = self.weights * (self.labels - p), self.weights * p * (1 - p)
        del p  # On millions of rows, these arrays set the call's peak memory.
        if self.ids is not None:
            pull[:] = np.bincount(self.ids, pull)[self.ids]
            curvature[:] = np.bincount(self.ids, curvature)[self.ids]
        curvature *= self.logit_variances
        pull *= self.logit_variances
        pull /= np.maximum(1 - curvature, 0.05, out=curvature)  # positive but for rounding
        return self._by_sample(np.subtract(self.logits, pull, out=pull))

    def seen_model(self, threads: int = 1) -> Floats:
        """`model` by the next fold's mixtures, which were fitted to the row too."""
        points, _, _, folds = self.densities.stacked
        return _model_ratio(self.densities, points, (folds + 1) % FOLDS, threads)

    def log_ratio(self, rows: Floats, threads: int = 1) -> Floats:
        """The log ratio at unseen rows, shaped (n, D)."""
        model = _model_ratio(
            self.densities, self.densities.transform(rows, threads)[0], None, threads
        )
        features, scores = self.features, self.features.scores(rows, threads)
        return (
            _core.predict_logits(features, self.coefficients, scores, model, threads) - self.offset
        )

    def _by_sample(self, logits: Floats) -> list[Floats]:
        log_ratio, count = logits - self.offset, len(self.densities.points[0])
        return [log_ratio[:count], log_ratio[count:]]


def fit_ratio(
    samples: Sequence[Floats],
    densities: Densities,
    threads: int = 1,
    ids: Sequence[Indices] | None = None,
) -> SmoothRatio:
    """Fit the log ratio of two prepared samples, with the weights that their `densities` have."""
    (x, y), quantiles = samples, densities.quantiles
    orders, pairs, *fit = _core.fit_ratio(
        x,
        y,
        quantiles,
        densities.stacked,
        densities.order,
        densities.mixtures,
        RATIO_OPTIONS,
        threads,
    )
    records = None if ids is None else np.concatenate(ids)
    return SmoothRatio(densities, Features(quantiles, orders, pairs), records, *fit)


def _model_ratio(
    densities: Densities, points: Floats, folds: Indices | None, threads: int
) -> Floats:
    """The mixtures' log ratio by the given folds, or on average over all."""
    both = _core.log_densities(densities.mixtures, points, folds, threads)
    return np.clip(both[0] - both[1], -RATIO_OPTIONS.model_clip, RATIO_OPTIONS.model_clip)
