"""A smooth log density ratio, by logistic regression of which sample each row is from.

By Bayes' rule the log odds that a pooled row is one of x are log(p_x / p_y) + log(n / m). They are
fitted as a sum of a constant, the out-of-fold log ratio of two Gaussian mixtures, and `Features` of
the columns' ranks, under normal priors whose variances are set by marginal likelihood. No density
is needed, so thin sets and unequal sizes do not bias it. Its fault is of another kind: what the
features cannot express is missing from the divergence.

Reference: Qin, "Inferences for case-control and semiparametric two-sample density ratio models",
Biometrika, 1998.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._models.densities import Densities
from nnklcpp._models.design_effects import DesignEffects
from nnklcpp._models.features import Features, Scores
from nnklcpp._models.folds import CrossFitted, next_folds
from nnklcpp._models.influence import credible_slope, influence_on_regression
from nnklcpp._models.mixtures import Mixtures
from nnklcpp._models.warp import Transform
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
    """The fitted function log(p_x / p_y).

    Attributes
    ----------
    transform, mixtures
        The map to the mixtures' space, and the mixtures of x and of y.
    features
        The other terms of the regression.
    coefficients
        Of a constant, the mixtures' log ratio, and the features.
    offset
        The samples' log odds, log(n / m). A logit less this is a log ratio.
    """

    transform: Transform
    mixtures: list[Mixtures]
    features: Features
    coefficients: Floats
    offset: float

    @property
    def model_slope(self) -> float:
        """The coefficient of the mixtures' log ratio: 0 if they add nothing to the features."""
        return max(float(self.coefficients[1]), 0.0)

    def log_ratio(self, rows: Floats, threads: int = 1) -> Floats:
        """At any rows, shaped (n, D)."""
        points, _ = self.transform(rows, threads)
        model = _model_ratio(self.mixtures, points, None, threads)
        scores = self.features.scores(rows, threads)
        logits = _core.predict_logits(self.features, self.coefficients, scores, model, threads)
        return logits - self.offset


@dataclass(frozen=True, eq=False)
class SmoothFit:
    """A `SmoothRatio` with its training rows. These are pooled: those of x, then those of y.

    Attributes
    ----------
    densities
        The rows' weights and folds, and the mixtures.
    records
        A number that a row shares with its twin in the other sample, or None if none has one.
    scores
        The rows' normal scores, shaped (rows, D).
    model
        The mixtures' out-of-fold log ratio.
    logits, logit_variances
        The fitted log odds, and their posterior variances.
    by_folds
        The log ratios by regressions that were fitted once a fold, if any were.
    """

    ratio: SmoothRatio
    densities: Densities
    records: Indices | None
    scores: Scores
    model: Floats
    logits: Floats
    logit_variances: Floats
    by_folds: CrossFitted | None

    @classmethod
    def from_core(
        cls, fields: tuple[Any, ...], densities: Densities, records: Indices | None = None
    ) -> "SmoothFit":
        """From what the core fitted on top of `densities`."""
        orders, pairs, scores, model, offset, coefficients, logits, variances, of_folds = fields
        features = Features(densities.quantiles, orders, pairs)
        ratio = SmoothRatio(densities.transform, densities.mixtures, features, coefficients, offset)
        by_folds = CrossFitted(*of_folds.reshape(2, -1)) if len(of_folds) else None
        return cls(ratio, densities, records, scores, model, logits, variances, by_folds)

    @property
    def labels(self) -> Floats:
        """1 for the rows of x, and 0 for those of y."""
        return np.array([1.0, 0.0]).repeat(self.densities.stacked.sizes)

    @property
    def weights(self) -> Floats:
        """They sum to each sample's effective size."""
        return self.densities.stacked.weights

    def log_ratios(self, threads: int = 1, *, refit_mixtures: bool = True) -> CrossFitted:
        """The log ratio at the training rows.

        With `refit_mixtures`, the in-sample value is by mixtures that were fitted to the row too.
        """
        # In this order the fewest arrays are alive at once, which sets the call's peak memory.
        gains = self.mixtures_influence(threads) if refit_mixtures else 0.0
        if self.by_folds is not None:
            return CrossFitted(self.by_folds.out_of_fold, self.by_folds.in_sample + gains)
        losses = influence_on_regression(
            self.logits, self.logit_variances, self.labels, self.weights, self.records
        )
        in_sample = self.logits - self.ratio.offset
        out_of_fold = np.subtract(in_sample, losses, out=losses)
        in_sample += gains
        return CrossFitted(out_of_fold, in_sample)

    def mixtures_influence(self, threads: int) -> Floats:
        """What each logit gains if the mixtures have seen the row."""
        slope = credible_slope(self.ratio.model_slope, self.model, self.logits, self.weights)
        stacked = self.densities.stacked
        folds = next_folds(stacked.folds)
        in_sample = _model_ratio(self.ratio.mixtures, stacked.points, folds, threads)
        return slope * (in_sample - self.model)


def fit_ratio(
    samples: Sequence[Floats],
    densities: Densities,
    threads: int = 1,
    records: Sequence[Indices] | None = None,
    *,
    effects: DesignEffects | None = None,
) -> SmoothFit:
    """Fit the log ratio of two prepared samples, with the weights that their `densities` have.

    Dependent rows have `effects`. Their weights are divided by those, so that the coefficients are
    shrunk as far as their true noise calls for. Leaving out one such row says nothing while the
    rows that it depends on stay in, so the regression is then also fitted once a fold.
    """
    x, y = samples
    if effects is not None:
        stacked = densities.stacked
        weights = stacked.weights / effects.samples.repeat(stacked.sizes)
        densities = replace(densities, stacked=stacked._replace(weights=weights))
    fields = _core.fit_ratio(
        x,
        y,
        densities.quantiles,
        densities.stacked,
        densities.order,
        densities.mixtures,
        RATIO_OPTIONS,
        threads,
        [] if effects is None else effects.columns.tolist(),
    )
    pooled_records = None if records is None else np.concatenate(records)
    return SmoothFit.from_core(fields, densities, pooled_records)


def _model_ratio(
    mixtures: list[Mixtures], points: Floats, folds: Indices | None, threads: int
) -> Floats:
    """The mixtures' log ratio by the given folds, or on average over all."""
    log_x, log_y = _core.log_densities(mixtures, points, folds, threads)
    return np.clip(log_x - log_y, -RATIO_OPTIONS.model_clip, RATIO_OPTIONS.model_clip)
