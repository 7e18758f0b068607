"""The default method's log(p_x / p_y): which models are fitted, and when.

1. Gaussian mixtures are fitted to each sample, once a fold (`_models.densities`).
2. A logistic regression on their log ratio and on smooth features gives a first log ratio
   (`_models.ratio`).
3. Its residuals are checked for structure (cpp/models/residuals.hpp).
4. Only where it may have missed something do trees and a network join it (`_models.ensemble`).
5. On ridges, funnels and independent columns a sum of small parts may do better (`factorised`).

Dependent rows are folded by whole units, and count for less (`_models.dependent_ratio`).

Besides the function, the result has two values at each training row: out-of-fold, by a fit that has
not seen the row, and in-sample. Every divergence is computed from those.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.factorised import factorise
from nnklcpp._models.densities import fit_densities
from nnklcpp._models.dependent_ratio import cross_fit_ratio, measure_effects
from nnklcpp._models.design_effects import DesignEffects
from nnklcpp._models.ensemble import LogRatio, TrainingRows, fit_stack_of_learners, training_rows
from nnklcpp._models.folds import FOLDS, CrossFitted
from nnklcpp._models.ratio import SmoothFit, fit_ratio
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.checks import rows_needed
from nnklcpp._preprocess.sample import fold_keys
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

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


def fit_log_ratio(prepared: Prepared, settings: Settings, *, thorough: bool = False) -> FittedRatio:
    """Fit the log ratio of two samples. With `thorough`, the learners are always tried."""
    x, y = prepared.samples
    threads = settings.threads
    with progress_bar(2, "step", shown=settings.progress) as advance:
        smooth, ratios, effects = _fit_smooth(x, y, threads)
        advance(1)
        sizes = np.array([x.size, y.size])
        training = training_rows(smooth, min(int(MAX_IMBALANCE * sizes.min()), _MOST_ROWS))
        orders = smooth.densities.orders
        checked = training
        if effects is not None:  # The residuals of dependent neighbours agree whatever the fit.
            orders = _independent_orders(smooth, [x, y], effects)
            limit = min(MAX_IMBALANCE * min(map(len, orders)), _MOST_ROWS)
            checked = training_rows(smooth, limit, orders)
        fitted = smooth.logits[checked.rows] - smooth.ratio.offset
        check = _check_residuals(smooth, fitted, checked, threads)
        advance(1)

    stack = None
    if thorough or check.has_failed or _may_hide_structure(smooth, ratios, x, y, effects):
        is_scattered = thorough and effects is None
        folds = _scattered_folds(smooth) if is_scattered else smooth.densities.stacked.folds
        inflation = 1.0 if effects is None else float(effects.samples.mean())
        stack, ratios = fit_stack_of_learners(
            smooth, ratios, training, folds, check.product_columns, settings, inflation
        )
    has_many_rows = bool(sizes.min() >= MANY_ROWS)
    factorised = None
    if effects is None or effects.is_even:  # It leaves out one row at a time.
        factorised = factorise(prepared, smooth, ratios, orders, has_many_rows, threads)
    blend = None
    classified_share = 1.0
    if factorised is not None:
        blend, ratios, classified_share = factorised
    unexplained_score = check.agreement
    if stack is not None or blend is not None:
        fitted = ratios.out_of_fold[checked.rows]
        unexplained_score = _check_residuals(smooth, fitted, checked, threads).agreement

    log_ratio = LogRatio(smooth.ratio, stack, blend)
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


def _fit_smooth(
    x: Sample, y: Sample, threads: int
) -> tuple[SmoothFit, CrossFitted, DesignEffects | None]:
    """Steps 1 and 2: the fit, its values at the rows, and the design effects of dependent rows."""
    arrays = [x.points, y.points]
    weights = [x.weights, y.weights]
    # With fewer rows a covariance learns them by heart, which says nothing of the distribution.
    fewest_rows = rows_needed(x.points.shape[1])
    if x.units is not None or y.units is not None:
        densities = fit_densities(arrays, fold_keys([x, y]), weights, threads)
        effects = measure_effects(arrays, densities, [x.units, y.units], threads)
        has_enough_rows = min(densities.stacked.sizes / effects.samples) >= fewest_rows
        smooth, ratios = cross_fit_ratio(
            arrays, densities, effects, threads, refit_mixtures=has_enough_rows
        )
        return smooth, ratios, effects
    records = None if x.duplicates(y) is None else fold_keys([x, y])
    smooth = fit_ratio(arrays, fit_densities(arrays, records, weights, threads), threads, records)
    has_enough_rows = min(map(len, arrays)) >= fewest_rows
    return smooth, smooth.log_ratios(threads, refit_mixtures=has_enough_rows), None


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


def _check_residuals(
    smooth: SmoothFit, log_ratios: Floats, training: TrainingRows, threads: int
) -> ResidualCheck:
    """`log_ratios` are those at the `training` rows."""
    rows = training.rows
    logits = log_ratios + training.log_odds
    scores = smooth.scores.take(rows, axis=0)
    return ResidualCheck(
        *_core.check_residuals(scores, smooth.labels[rows], training.weights, logits, threads)
    )


def _may_hide_structure(
    smooth: SmoothFit, ratios: CrossFitted, x: Sample, y: Sample, effects: DesignEffects | None
) -> bool:
    """Whether large samples differ, are not Gaussian, and the mixtures do not explain how."""
    if min(x.size, y.size) < MANY_ROWS or smooth.densities.is_gaussian:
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
