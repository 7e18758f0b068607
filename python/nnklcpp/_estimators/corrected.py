"""The default method for two samples: a stack of classifiers, read as a log density ratio.

A smooth regression comes first. Where it may have missed something, trees and a network join it,
with the weights of least held-out loss. At held-out rows the stack tells too little of the samples'
difference, by its own noise, and at rows that it has seen too much. Estimates lie between the two.
"""

from dataclasses import dataclass
from functools import partial
from math import log, nan
from typing import Any

import numpy as np
from scipy.special import expit

from nnklcpp import _core
from nnklcpp._estimators.ball_masses import fit_ball_masses
from nnklcpp._models.densities import fit_densities
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import FOLDS, subsample
from nnklcpp._models.learners import LEARNERS, Learner, fit_learners
from nnklcpp._models.ratio import SmoothRatio, fit_ratio
from nnklcpp._models.stacking import fit_binary_stack
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.checks import (
    NEGLIGIBLE_PRIOR,
    rows_needed,
    warn_of_poor_overlap,
    warn_of_unreliable_rows,
)
from nnklcpp._runtime.cluster import map_rows
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import ClassEstimate, Estimate, Settings
from nnklcpp._runtime.types import Floats, Indices

MAX_IMBALANCE = 8  # further rows of the larger sample would teach the learners next to nothing
# From this many rows in each sample, the learners find what the check of the residuals cannot. They
# are then tried unless the samples are Gaussian or alike, or the mixtures explain how they differ.
MANY_ROWS, _ALIKE_NATS, _EXPLAINING_SLOPE = 1500, 0.1, 0.7
_MOST_ROWS = 400_000  # of a sample that the check and the learners copy, which bounds memory
_LEAST_GAIN = 4.0  # in held-out log likelihood; weighing three readings gives less by chance
_CHANCE_CHI_SQUARE = 8
# A Bayesian fit's held-out KL is short by half of what seeing a row adds in x and takes away in y.
# Ours are shrunk further, so that equal laws read zero, and they fall short by a fifth more.
SHORTFALL_PER_GAP = 0.6
# Ball masses begin to take over this far below the log of y's rows, but never below a least KL.
_REACH_NATS, _LEAST_FAR_NATS, _TAKEOVER_NATS = 3.0, 3.5, 1.5
NOTHING_FITTED = {  # the diagnostics of an estimate that counting alone gave
    **dict.fromkeys(("smooth_value", "ball_mass_value", "mass_spread", "residual_score"), nan),
    **dict.fromkeys(("ball_mass_weight", "model_slope", "correction", "unexplained_score"), 0.0),
    **{"warped": False, "plane": False, "components": 0, "cuts": 0, "experts": {}},
}


@dataclass(frozen=True, eq=False)
class Stack:
    """Learners beside the smooth ratio.

    `weights` are those of the smooth ratio and of each learner. The learners' inputs are the normal
    scores of `columns`, the row's distance from the centre, and any `product` of columns.
    """

    columns: Indices
    product: list[int]
    learners: list[Learner]
    weights: Floats
    intercept: float


@dataclass(frozen=True, eq=False)
class RatioFit:
    """A fitted log(p_x / p_y).

    Attributes
    ----------
    smooth, stack
        What it is made of. There is no stack where the smooth ratio is enough.
    held_out, seen
        Its values at the points of x and at those of y, fitted without the point and with it.
    diagnostics
        What was chosen and how well it fitted, in plain Python values.
    """

    smooth: SmoothRatio
    stack: Stack | None
    held_out: list[Floats]
    seen: list[Floats]
    diagnostics: dict[str, Any]

    def log_ratio(self, points: Floats, threads: int = 1) -> Floats:
        """At unseen points, shaped (n, D)."""
        smooth, stack = self.smooth.log_ratio(points, threads), self.stack
        if stack is None:
            return smooth
        inputs = _inputs(self.smooth.features.scores(points, threads), stack.columns, stack.product)
        readings = [smooth, *(each.log_ratio(inputs, None, threads) for each in stack.learners)]
        return stack.intercept + stack.weights @ np.array(readings)


def corrected_estimate(prepared: Prepared, settings: Settings) -> Estimate:
    """Estimate KL by "corrected"."""
    warn_of_unreliable_rows(prepared)
    (x, y), fit = prepared.samples, fit_corrected(prepared, settings)
    warn_of_poor_overlap(prepared, *fit.seen)
    gaps = fit.seen[0] - fit.held_out[0] + _mean(fit.held_out[1] - fit.seen[1], y)
    terms = fit.held_out[0] + SHORTFALL_PER_GAP * gaps
    value = _mean(terms, x)
    weight = float(ball_mass_weight(value, y.size))
    diagnostics = fit.diagnostics | {
        "correction": SHORTFALL_PER_GAP * _mean(gaps, x),
        "smooth_value": value,
        "ball_mass_value": nan,
        "ball_mass_weight": weight,
        "mass_spread": nan,
    }
    if weight:
        masses = fit_ball_masses(x, y, settings.neighbours, settings.threads)
        by_mass = map_rows(masses, len(terms), settings)
        terms += weight * (by_mass - terms)
        diagnostics |= {"ball_mass_value": _mean(by_mass, x), "mass_spread": masses.spread()}
    return Estimate(terms, diagnostics)


def ball_mass_weight(value: Any, size: float) -> Any:
    """The ball masses' share in a KL, which rises as it outruns what `size` rows of y show."""
    start = max(log(size) - _REACH_NATS, _LEAST_FAR_NATS)
    return np.minimum(np.maximum((value - start) / _TAKEOVER_NATS, 0.0), 1.0)


def corrected_ratios(prepared: Prepared, priors: Floats, settings: Settings) -> ClassEstimate:
    """The held-out and the seen log ratio, side by side, at each sample's points."""
    warn_of_unreliable_rows(prepared, np.flatnonzero(priors > NEGLIGIBLE_PRIOR))
    fit = fit_corrected(prepared, settings)
    return ClassEstimate(
        [*map(np.column_stack, zip(fit.held_out, fit.seen, strict=True))], fit.diagnostics
    )


def fit_corrected(prepared: Prepared, settings: Settings, *, thorough: bool = False) -> RatioFit:
    """Fit the log ratio of two samples. With `thorough`, the learners are always tried."""
    (x, y), threads = prepared.samples, settings.threads
    ids = None if x.duplicates(y) is None else [np.asarray(x.units), np.asarray(y.units)]
    count, size = len(x.points), min(x.size, y.size)
    with progress_bar(3, "step", shown=settings.progress) as advance:
        densities = fit_densities(prepared.arrays, ids, [x.weights, y.weights], threads)
        advance(1)
        smooth = fit_ratio(prepared.arrays, densities, threads, ids)
        both = _smooth_readings(smooth, threads)
        advance(1)
        rows, weights, offset = _balanced_rows(smooth, min(int(MAX_IMBALANCE * size), _MOST_ROWS))
        check = partial(
            _core.check_residuals, smooth.scores.take(rows, 0), smooth.labels[rows], weights
        )
        logits = smooth.logits[rows] + (offset - smooth.offset)
        agreement, _, _, has_failed, product = check(logits, threads)
        advance(1)
    is_unexplained = (
        size >= MANY_ROWS
        and (densities.diagnostics["warped"] or densities.diagnostics["components"] > 1)
        and smooth.model_slope < _EXPLAINING_SLOPE
        and _mean(both[0, :count], x) - _mean(both[0, count:], y) > 2 * _ALIKE_NATS
    )
    stack = None
    if thorough or has_failed or is_unexplained:
        folds = _scattered_folds(smooth) if thorough else np.concatenate(densities.folds)
        stack, both = _fit_stack(smooth, both, rows, weights, folds, product, settings)
    unexplained = agreement if stack is None else check(both[0, rows] + offset, threads)[0]
    shares = [1.0, 0.0, 0.0] if stack is None else stack.weights.tolist()
    diagnostics = densities.diagnostics | {
        "model_slope": smooth.model_slope,
        "residual_score": agreement,
        "unexplained_score": unexplained,
        "experts": dict(zip(("smooth", *LEARNERS), shares, strict=True)),
        "cuts": _count_splits(stack.learners[0]) if stack and shares[1] else 0,
        "plane": shares[2] > 0,
    }
    held_out, seen = ([each[:count], each[count:]] for each in both)
    return RatioFit(smooth, stack, held_out, seen, diagnostics)


def _smooth_readings(smooth: SmoothRatio, threads: int) -> Floats:
    """The log ratio at the pooled rows, as (held out or seen, rows)."""
    # The mixtures' log ratio enters the regression held out, but they too were fitted to the rows.
    # They gain much by that, so a slope that chance could give must not count.
    p, slope = expit(smooth.logits), smooth.model_slope
    evidence = float((smooth.weights * p * (1 - p)) @ (slope * smooth.model) ** 2)
    slope *= evidence**2 / (evidence**2 + _CHANCE_CHI_SQUARE**2)
    if min(smooth.densities.stacked.sizes) < rows_needed(smooth.scores.shape[1]):
        slope = 0.0  # A covariance then learns its rows by heart, which says nothing of the laws.
    del p
    seen = slope * (smooth.seen_model(threads) - smooth.model) + smooth.logits - smooth.offset
    return np.array([np.concatenate(smooth.held_out), seen])


def _balanced_rows(smooth: SmoothRatio, limit: int) -> tuple[Indices, Floats, float]:
    """About `limit` pooled rows of each sample at most, their weights, and their log odds."""
    densities = smooth.densities
    (own, at_x), (other, at_y) = (
        subsample(order, limit, weights)
        for order, weights in zip(densities.orders, densities.weights, strict=True)
    )
    rows = np.concatenate([own, other + len(densities.orders[0])])
    return rows, np.concatenate([at_x, at_y]), log(at_x.sum() / at_y.sum())


def _scattered_folds(smooth: SmoothRatio) -> Indices:
    """Folds by a hash of the ranks, for a ratio that will be read at new rows.

    The usual folds take turns along the rows' order. With few columns they then share their noise,
    and trees that follow it seem to predict.
    """
    return (_core.hash_rows(np.sort(smooth.scores).astype(np.float64)) % FOLDS).astype(np.int64)


def _fit_stack(
    smooth: SmoothRatio,
    both: Floats,
    rows: Indices,
    weights: Floats,
    folds: Indices,
    product: list[int],
    settings: Settings,
) -> tuple[Stack | None, Floats]:
    """Fit learners to some rows. Gives the stack if it gains, and what `both` readings become."""
    labels = smooth.labels
    # The network's first weights are drawn by position, which must not follow the user's columns.
    contrast = smooth.weights * (labels - np.average(labels, weights=smooth.weights))
    columns = np.abs(contrast @ smooth.scores).argsort(kind="stable")
    inputs, threads = _inputs(smooth.scores, columns, product), settings.threads
    learners = fit_learners(inputs[rows], labels[rows], weights, folds[rows], settings)
    readings = np.array([both, *(each.cross_fitted(inputs, folds, threads) for each in learners)])
    unfitted = np.delete(np.arange(len(labels)), rows)
    readings[1:, 1, unfitted] = readings[1:, 0, unfitted]
    shares, intercept, gain = fit_binary_stack(readings[:, 0, rows], labels[rows], weights)
    if gain < _LEAST_GAIN:
        return None, both
    stack = Stack(columns, product, learners, shares, intercept)
    return stack, intercept + np.tensordot(shares, readings, 1)


def _inputs(scores: Scores, columns: Indices, product: list[int]) -> Scores:
    """What `Stack` describes."""
    ordered = scores[:, columns]
    radii = np.linalg.norm(ordered, axis=1) - len(columns) ** 0.5
    products = [scores[:, product].prod(axis=1, dtype=np.float64)] if product else []
    extra = np.arcsinh(np.column_stack([1.5 * radii, *(3 * each for each in products)]))
    return np.hstack([ordered, extra], dtype=np.float32)


def _count_splits(trees: Learner) -> int:
    return int(np.count_nonzero(trees.models[0][:, 0] >= 0))


def _mean(values: Floats, sample: Sample) -> float:
    return float(values.sum() if sample.weights is None else values @ sample.weights) / len(values)
