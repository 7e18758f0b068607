"""The smooth log ratio, joined by boosted trees and a network where they predict better.

Each learner is fitted once a fold. The three out-of-fold log ratios are then weighted by a
logistic regression whose weights may not be negative.

Reference: Breiman, "Stacked regressions", Machine Learning, 1996.
"""

from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from nnklcpp._models.curved.factors import Blend
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import CrossFitted, subsample
from nnklcpp._models.learners import LEARNERS, Learner, fit_learners
from nnklcpp._models.ratio import SmoothFit, SmoothRatio
from nnklcpp._models.stacking import fit_binary_stack
from nnklcpp._runtime.archive import require_indices
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

_LEAST_GAIN = 4.0  # in out-of-fold log likelihood; fitting three weights gives less by chance
# These give the learners' two extra inputs about the spread of a normal score.
_RADIUS_SCALE = 1.5
_PRODUCT_SCALE = 3


@dataclass(frozen=True, eq=False)
class Stack:
    """Learners beside the smooth ratio.

    Attributes
    ----------
    columns, product
        The learners' inputs are the normal scores of `columns`, the row's distance from the centre,
        and the product of the columns `product`, if there are any.
    weights, intercept
        Of the smooth ratio and of each of the `learners`, and a constant.
    """

    columns: Indices
    product: list[int]
    learners: list[Learner]
    weights: Floats
    intercept: float


@dataclass(frozen=True, eq=False)
class LogRatio:
    """The fitted function log(p_x / p_y). It has no `stack` where the `smooth` ratio is enough."""

    smooth: SmoothRatio
    stack: Stack | None
    blend: Blend | None = None  # of those two with a factorised ratio

    @property
    def expert_weights(self) -> dict[str, float]:
        """The weight of the smooth ratio, of each learner, and of any factorised ratio."""
        weights = [1.0, 0.0, 0.0] if self.stack is None else self.stack.weights.tolist()
        experts = dict(zip(("smooth", *LEARNERS), weights, strict=True))
        if self.blend is None:
            return experts
        experts = {name: weight * self.blend.other_weight for name, weight in experts.items()}
        return experts | {"factorised": self.blend.weight}

    def check(self) -> None:
        if self.stack is not None:
            dim = len(self.smooth.features.quantiles)
            require_indices(
                [*self.stack.columns, *self.stack.product], dim, "the learners' columns"
            )

    def __call__(self, points: Floats, threads: int = 1) -> Floats:
        """At any points, shaped (n, D)."""
        classified = self._classified(points, threads)
        if self.blend is None:
            return classified
        return self.blend.mix(self.blend.ratio(points, threads), classified)

    def _classified(self, points: Floats, threads: int) -> Floats:
        smooth = self.smooth.log_ratio(points, threads)
        if self.stack is None:
            return smooth
        scores = self.smooth.features.scores(points, threads)
        inputs = _learner_inputs(scores, self.stack.columns, self.stack.product)
        learnt = [learner.log_ratio(inputs, None, threads) for learner in self.stack.learners]
        return self.stack.intercept + self.stack.weights @ np.array([smooth, *learnt])


class TrainingRows(NamedTuple):
    """Some of the pooled rows, their weights, and the log odds of the samples among them."""

    rows: Indices
    weights: Floats
    log_odds: float


def training_rows(
    smooth: SmoothFit, limit: int, among: list[Indices] | None = None
) -> TrainingRows:
    """About `limit` rows of each sample at most: of all its rows, or of those `among`."""
    densities = smooth.densities
    x_order, y_order = among or densities.orders
    x_rows, x_weights = subsample(x_order, limit, densities.weights[0])
    y_rows, y_weights = subsample(y_order, limit, densities.weights[1])
    return TrainingRows(
        rows=np.concatenate([x_rows, y_rows + len(densities.orders[0])]),
        weights=np.concatenate([x_weights, y_weights]),
        log_odds=log(x_weights.sum() / y_weights.sum()),
    )


def fit_stack_of_learners(
    smooth: SmoothFit,
    smooth_ratios: CrossFitted,
    training: TrainingRows,
    folds: Indices,
    product: list[int],
    settings: Settings,
    design_effect: float = 1.0,
) -> tuple[Stack | None, CrossFitted]:
    """The stack if it predicts better than `smooth_ratios`, and the better log ratios."""
    rows = training.rows
    labels = smooth.labels[rows]
    columns = _columns_by_contrast(smooth)
    inputs = _learner_inputs(smooth.scores, columns, product)
    baseline = smooth_ratios.out_of_fold[rows]
    learners = fit_learners(inputs[rows], labels, training.weights, folds[rows], settings, baseline)
    unused = np.delete(np.arange(len(inputs)), rows)
    experts = [smooth_ratios]
    for learner in learners:
        ratios = CrossFitted(*learner.cross_fitted(inputs, folds, settings.threads))
        ratios.in_sample[unused] = ratios.out_of_fold[unused]
        experts.append(ratios)
    out_of_fold = np.array([expert.out_of_fold for expert in experts])
    weights, intercept, gain = fit_binary_stack(out_of_fold[:, rows], labels, training.weights)
    if gain < _LEAST_GAIN * design_effect:
        return None, smooth_ratios
    in_sample = np.array([expert.in_sample for expert in experts])
    stacked = CrossFitted(intercept + weights @ out_of_fold, intercept + weights @ in_sample)
    return Stack(columns, product, learners, weights, intercept), stacked


def _columns_by_contrast(smooth: SmoothFit) -> Indices:
    """An order that does not follow the user's: the network's first weights go by position."""
    centred_labels = smooth.labels - np.average(smooth.labels, weights=smooth.weights)
    return np.abs((smooth.weights * centred_labels) @ smooth.scores).argsort(kind="stable")


def _learner_inputs(scores: Scores, columns: Indices, product: list[int]) -> Scores:
    """What `Stack` describes."""
    ordered = scores[:, columns]
    extras = [_RADIUS_SCALE * (np.linalg.norm(ordered, axis=1) - len(columns) ** 0.5)]
    if product:
        extras.append(_PRODUCT_SCALE * scores[:, product].prod(axis=1, dtype=np.float64))
    return np.hstack([ordered, np.arcsinh(np.column_stack(extras))], dtype=np.float32)
