"""A smooth log density ratio, by logistic regression of which sample each row is from.

It needs no density, so thin sets and unequal sizes do not bias it. Its fault is of another kind:
what its features cannot express is missing from the divergence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._models.densities import Densities
from nnklcpp._models.features import Features, Scores, make_features, normal_scores
from nnklcpp._models.folds import FOLDS, kish_weights
from nnklcpp._models.logistic import fit_logistic, probabilities
from nnklcpp._runtime.types import Floats, Indices

_MODEL_CLIP = 15.0


@dataclass(frozen=True, eq=False)
class SmoothRatio:
    """A fitted log(p_x / p_y). The pooled rows are those of x, then those of y.

    Attributes
    ----------
    densities, features
        What the regression is made of.
    scores, labels, weights, ids
        Of the pooled rows: normal scores, 1 for x and 0 for y, weights that sum to each sample's
        effective size, and record numbers or None.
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
    scores: Scores
    labels: Floats
    weights: Floats
    ids: Indices | None
    model: Floats
    offset: float
    coefficients: Floats
    logits: Floats
    logit_variances: Floats

    @property
    def model_slope(self) -> float:
        """The coefficient of the mixtures' log ratio: 0 if they add nothing to the features."""
        return max(float(self.coefficients[1]), 0.0)

    @property
    def has_plane(self) -> bool:
        return self.features.plane is not None

    @property
    def seen(self) -> list[Floats]:
        """The log ratio at the rows of x, and at those of y."""
        return self._by_sample(self.logits)

    @property
    def held_out(self) -> list[Floats]:
        """The same had each record been left out, by one Newton step from the fit."""
        p = probabilities(self.logits)
        pull, curvature = self.weights * (self.labels - p), self.weights * p * (1 - p)
        if self.ids is not None:
            pull, curvature = (np.bincount(self.ids, each)[self.ids] for each in (pull, curvature))
        kept = np.maximum(1 - curvature * self.logit_variances, 0.05)  # positive but for rounding
        return self._by_sample(self.logits - pull * self.logit_variances / kept)

    def seen_model(self, threads: int = 1) -> Floats:
        """`model` by the next fold's mixtures, which were fitted to the row too."""
        return _model_ratio(self.densities, 1, threads)

    def log_ratio(self, rows: Floats, threads: int = 1) -> Floats:
        """The log ratio at unseen rows, shaped (n, D)."""
        own, other = self.densities.log_density(rows)
        model = (own - other).clip(-_MODEL_CLIP, _MODEL_CLIP)
        blocks = _design(self.features, self.features.scores(rows, threads), model)
        return np.concatenate([self.coefficients @ block for block in blocks]) - self.offset

    def with_plane(self, plane: Floats, threads: int = 1) -> "SmoothRatio":
        """Fitted again, with bumps over two directions among the normal scores: (D, 2)."""
        features = replace(self.features, plane=plane)
        blocks = _design(features, self.scores, self.model)
        coefficients, logits, variances = fit_logistic(
            blocks, self.labels, self.weights, features.families
        )
        return replace(
            self,
            features=features,
            coefficients=coefficients,
            logits=logits,
            logit_variances=variances,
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
    own, other = (kish_weights(w, len(z)) for w, z in zip(densities.weights, samples, strict=True))
    weights, labels = np.concatenate([own, other]), np.repeat([1.0, 0.0], [len(own), len(other)])
    scores = normal_scores(densities.quantiles, np.concatenate(samples), threads)
    features = make_features(densities.quantiles, scores, labels, weights)
    model = _model_ratio(densities, 0, threads)
    fit = fit_logistic(_design(features, scores, model), labels, weights, features.families)
    offset, records = np.log(own.sum() / other.sum()), None if ids is None else np.concatenate(ids)
    return SmoothRatio(densities, features, scores, labels, weights, records, model, offset, *fit)


def _design(features: Features, scores: Scores, model: Floats) -> list[Floats]:
    parts = [slice(start, start + 2048) for start in range(0, len(scores), 2048)]
    return [np.vstack([np.ones_like(model[at]), model[at], features(scores[at])]) for at in parts]


def _model_ratio(densities: Densities, shift: int, threads: int) -> Floats:
    """The mixtures' log ratio at the pooled rows, by the fold `shift` after each row's own."""
    points, folds = np.concatenate(densities.points), np.concatenate(densities.folds)
    own, other = (each.log_density(points, (folds + shift) % FOLDS) for each in densities.mixtures)
    return (own - other).clip(-_MODEL_CLIP, _MODEL_CLIP)
