"""The default method's log(p_x / p_y): which models are fitted, and when.

1. Gaussian mixtures are fitted to each sample, once a fold (`_models.densities`).
2. A logistic regression on their log ratio and on smooth features gives a first log ratio
   (`_models.ratio`).
3. Its residuals are checked for structure (cpp/models/residuals.hpp).
4. Only where it may have missed something do trees and a network join it (`_models.ensemble`).
5. On ridges, funnels and independent columns a sum of small parts may do better (`factorised`).

Dependent rows are folded by whole units, and count for less (`_models.design_effects`).

Besides the function, the result has two values at each training row: out-of-fold, by a fit that has
not seen the row, and in-sample. Every divergence is computed from those.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.factorised import factorise, has_spread_ties
from nnklcpp._models.densities import fit_densities
from nnklcpp._models.design_effects import DesignEffects, measure_effects
from nnklcpp._models.ensemble import LogRatio, TrainingRows, fit_stack_of_learners, training_rows
from nnklcpp._models.folds import FOLDS, CrossFitted
from nnklcpp._models.ratio import SmoothFit, fit_ratio
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.checks import rows_needed
from nnklcpp._preprocess.sample import fold_keys
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices

MAX_IMBALANCE = 8  # further rows of the larger sample would teach the learners next to nothing
_MOST_ROWS = 400_000  # of a sample that the check and the learners copy, which bounds memory
MANY_ROWS = 1500  # from so many a sample, the learners find what the check of residuals cannot
_FEWEST_CHECKED = 20  # rows of a sample
_ALIKE_NATS = 0.1  # samples whose KL is below this leave them too little to find
_EXPLAINING_SLOPE = 0.7  # mixtures that explain how the samples differ get a slope near 1


@dataclass(frozen=True, eq=False)
class FittedRatio:
    """A fitted log(p_x / p_y), and its values at the training rows.

    Attributes
    ----------
    log_ratio
        The function, which holds no rows.
    at_x, at_y
        Its values at the points of each sample.
    effects
        Those of dependent rows, else None.
    unexplained_score
        How far the out-of-fold residuals of neighbours still agree, in standard deviations.
    classified_share
        The largest share of KL that any one classifier had to measure; 1 unless it is factorised.
    diagnostics
        What was chosen and how well it fitted, in plain Python values.
    """

    log_ratio: LogRatio
    at_x: CrossFitted
    at_y: CrossFitted
    effects: DesignEffects | None
    unexplained_score: float
    classified_share: float
    diagnostics: dict[str, Any]


class ResidualCheck(NamedTuple):
    """Signs that a fit has missed something; see cpp/models/residuals.hpp."""

    agreement: float
    quadrants: float
    product: float
    has_failed: bool
    product_columns: list[int]
    neighbours: Indices


class FirstFit(NamedTuple):
    """What steps 1 to 3 give. `orders` are each sample's independent rows, by their values."""

    samples: list[Sample]
    smooth: SmoothFit
    ratios: CrossFitted
    effects: DesignEffects | None
    orders: list[Indices]
    check: ResidualCheck


class RefinedFit(NamedTuple):
    """The best function, its values at the pooled points, and its `classified_share`."""

    log_ratio: LogRatio
    ratios: CrossFitted
    classified_share: float


def fit_log_ratio(prepared: Prepared, settings: Settings, *, thorough: bool = False) -> FittedRatio:
    """Fit the log ratio of two samples. With `thorough`, the learners are always tried."""
    samples = prepared.samples
    threads = settings.threads
    sizes = np.array([sample.size for sample in samples])
    with progress_bar(2, "step", shown=settings.progress) as advance:
        smooth, ratios, effects = _fit_smooth(*samples, threads=threads)
        advance(1)
        orders = smooth.densities.orders
        rows = sizes.min()
        if effects is not None:  # The residuals of dependent neighbours agree whatever the fit.
            orders = _independent_orders(smooth, samples, effects)
            rows = min(map(len, orders))
        checked = training_rows(smooth, _row_limit(rows), orders)
        check = _check_residuals(smooth, checked, threads)
        advance(1)

    first = FirstFit(samples, smooth, ratios, effects, orders, check)
    log_ratio, ratios, classified_share = refine(
        first, settings, has_ties=has_spread_ties(prepared), thorough=thorough
    )
    unexplained_score = check.agreement
    if log_ratio.stack is not None or log_ratio.blend is not None:
        logits = ratios.out_of_fold[checked.rows] + checked.log_odds
        unexplained_score = _core.residual_agreement(
            check.neighbours, smooth.labels[checked.rows], checked.weights, logits
        )
    diagnostics = smooth.densities.diagnostics | {
        "model_slope": smooth.ratio.model_slope,
        "residual_score": check.agreement,
        "unexplained_score": unexplained_score,
        "experts": log_ratio.expert_weights,
    }
    if effects is not None:
        diagnostics["independent_rows"] = (sizes / effects.samples).tolist()
    at_x, at_y = ratios.split(smooth.densities.stacked.sizes)
    return FittedRatio(
        log_ratio, at_x, at_y, effects, unexplained_score, classified_share, diagnostics
    )


def refine(
    first: FirstFit, settings: Settings, *, has_ties: bool, thorough: bool = False
) -> RefinedFit:
    """Steps 4 and 5, where they can matter. `has_ties` says whether any column was spread."""
    samples, smooth, ratios, effects, orders, check = first
    size = min(sample.size for sample in samples)
    stack = None
    if thorough or check.has_failed or (size >= MANY_ROWS and _may_hide_structure(first)):
        training = training_rows(smooth, _row_limit(size))
        is_scattered = thorough and effects is None
        folds = _scattered_folds(smooth) if is_scattered else smooth.densities.stacked.folds
        inflation = 1.0 if effects is None else float(effects.samples.mean())
        stack, ratios = fit_stack_of_learners(
            smooth, ratios, training, folds, check.product_columns, settings, inflation
        )
    if effects is None or effects.is_even:  # It leaves out one row at a time.
        factorised = factorise(
            samples,
            smooth,
            ratios,
            orders,
            settings.threads,
            has_ties=has_ties,
            has_many_rows=size >= MANY_ROWS,
        )
        if factorised is not None:
            blend, ratios, classified_share = factorised
            return RefinedFit(LogRatio(smooth.ratio, stack, blend), ratios, classified_share)
    return RefinedFit(LogRatio(smooth.ratio, stack), ratios, 1.0)


def _row_limit(fewer_rows: float) -> int:
    return min(int(MAX_IMBALANCE * fewer_rows), _MOST_ROWS)


def _fit_smooth(
    x: Sample, y: Sample, *, threads: int
) -> tuple[SmoothFit, CrossFitted, DesignEffects | None]:
    """Steps 1 and 2: the fit, its values at the rows, and the design effects of dependent rows."""
    arrays = [x.points, y.points]
    weights = [x.weights, y.weights]
    is_dependent = x.units is not None or y.units is not None
    keys = fold_keys([x, y]) if is_dependent or x.duplicates(y) is not None else None
    densities = fit_densities(arrays, keys, weights, threads)
    if is_dependent:
        effects = measure_effects(arrays, densities, [x.units, y.units], threads)
        smooth = fit_ratio(arrays, densities, threads, effects=effects)
        rows = min(densities.stacked.sizes / effects.samples)
    else:
        effects = None
        smooth = fit_ratio(arrays, densities, threads, keys)
        rows = min(densities.stacked.sizes)
    # With fewer rows a covariance learns them by heart, which says nothing of the distribution.
    has_enough_rows = rows >= rows_needed(x.points.shape[1])
    return smooth, smooth.log_ratios(threads, refit_mixtures=has_enough_rows), effects


def _independent_orders(
    smooth: SmoothFit, samples: list[Sample], effects: DesignEffects
) -> list[Indices]:
    """Each sample's rows in the order of their values, thinned until they are about independent."""
    orders = list(smooth.densities.orders)
    for at, sample in enumerate(samples):
        if sample.units is not None:
            rows = effects.independent_rows(at, sample.units, _FEWEST_CHECKED)
            orders[at] = orders[at][np.isin(orders[at], rows)]
    return orders


def _check_residuals(smooth: SmoothFit, training: TrainingRows, threads: int) -> ResidualCheck:
    rows = training.rows
    logits = smooth.logits[rows] - smooth.ratio.offset + training.log_odds
    scores = smooth.scores.take(rows, axis=0)
    return ResidualCheck(
        *_core.check_residuals(scores, smooth.labels[rows], training.weights, logits, threads)
    )


def _may_hide_structure(first: FirstFit) -> bool:
    """Whether the samples differ, are not Gaussian, and the mixtures do not explain how."""
    (x, y), smooth, ratios, effects, _, _ = first
    if smooth.densities.is_gaussian:
        return False
    if effects is not None:  # The smooth fit is shrunk as far as the slowest columns call for.
        return True
    at_x, at_y = ratios.split(smooth.densities.stacked.sizes)
    mean_kl = (x.mean(at_x.out_of_fold) - y.mean(at_y.out_of_fold)) / 2  # of the two directions
    return mean_kl > _ALIKE_NATS and smooth.ratio.model_slope < _EXPLAINING_SLOPE


def _scattered_folds(smooth: SmoothFit) -> Indices:
    """Folds by a hash of the ranks, for a ratio that will be evaluated at new rows.

    The usual folds take turns along the rows' order. With few columns they then share their noise,
    and trees that follow it seem to predict.
    """
    return (_core.hash_rows(np.sort(smooth.scores).astype(np.float64)) % FOLDS).astype(np.int64)
