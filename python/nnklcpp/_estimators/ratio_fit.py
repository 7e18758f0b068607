"""The default method's log(p_x / p_y): which models are fitted, and when.

1. Gaussian mixtures are fitted to each sample, once a fold (`_models.densities`).
2. A logistic regression on their log ratio and on smooth features gives a first log ratio
   (`_models.ratio`).
3. Its residuals are checked for structure (cpp/models/residuals.hpp).
4. Only where it may have missed something do trees and a network join it (`_models.ensemble`).
5. On ridges, funnels and independent columns a sum of small parts may do better (`factorised`).

Besides the function, the result has two values at each training row: out-of-fold, by a fit that has
not seen the row, and in-sample. Every divergence is computed from those.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.factorised import factorise
from nnklcpp._models.densities import fit_densities
from nnklcpp._models.ensemble import LogRatio, TrainingRows, fit_stack_of_learners, training_rows
from nnklcpp._models.folds import FOLDS, CrossFitted
from nnklcpp._models.ratio import SmoothFit, fit_ratio
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._preprocess.checks import rows_needed
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

MAX_IMBALANCE = 8  # further rows of the larger sample would teach the learners next to nothing
_MOST_ROWS = 400_000  # of a sample that the check and the learners copy, which bounds memory
MANY_ROWS = 1500  # from so many a sample, the learners find what the check of residuals cannot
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
    size = min(x.size, y.size)
    records = None if x.duplicates(y) is None else [np.asarray(x.units), np.asarray(y.units)]
    with progress_bar(3, "step", shown=settings.progress) as advance:
        densities = fit_densities(prepared.arrays, records, [x.weights, y.weights], threads)
        advance(1)
        smooth = fit_ratio(prepared.arrays, densities, threads, records)
        # With fewer rows a covariance learns them by heart, which says nothing of the distribution.
        has_enough_rows = min(len(x.points), len(y.points)) >= rows_needed(x.points.shape[1])
        ratios = smooth.log_ratios(threads, refit_mixtures=has_enough_rows)
        advance(1)
        training = training_rows(smooth, min(int(MAX_IMBALANCE * size), _MOST_ROWS))
        check = _check_residuals(smooth, smooth.logits - smooth.ratio.offset, training, threads)
        advance(1)

    stack = None
    if thorough or check.has_failed or _may_hide_structure(smooth, ratios, x, y):
        folds = _scattered_folds(smooth) if thorough else densities.stacked.folds
        stack, ratios = fit_stack_of_learners(
            smooth, ratios, training, folds, check.product_columns, settings
        )
    factorised = factorise(
        prepared,
        densities,
        ratios,
        smooth.records,
        has_many_rows=size >= MANY_ROWS,
        threads=threads,
    )
    blend = None
    classified_share = 1.0
    if factorised is not None:
        blend, ratios, classified_share = factorised
    unexplained_score = check.agreement
    if stack is not None or blend is not None:
        unexplained_score = _check_residuals(
            smooth, ratios.out_of_fold, training, threads
        ).agreement

    log_ratio = LogRatio(smooth.ratio, stack, blend)
    diagnostics = densities.diagnostics | {
        "model_slope": smooth.ratio.model_slope,
        "residual_score": check.agreement,
        "unexplained_score": unexplained_score,
        "experts": log_ratio.expert_weights,
    }
    at_x, at_y = ratios.split(densities.stacked.sizes)
    return FittedRatio(log_ratio, at_x, at_y, unexplained_score, classified_share, diagnostics)


def _check_residuals(
    smooth: SmoothFit, log_ratios: Floats, training: TrainingRows, threads: int
) -> ResidualCheck:
    rows = training.rows
    logits = log_ratios[rows] + training.log_odds
    scores = smooth.scores.take(rows, axis=0)
    return ResidualCheck(
        *_core.check_residuals(scores, smooth.labels[rows], training.weights, logits, threads)
    )


def _may_hide_structure(smooth: SmoothFit, ratios: CrossFitted, x: Sample, y: Sample) -> bool:
    """Whether large samples differ, are not Gaussian, and the mixtures do not explain how."""
    if min(x.size, y.size) < MANY_ROWS or smooth.densities.is_gaussian:
        return False
    at_x, at_y = ratios.split(smooth.densities.stacked.sizes)
    mean_kl = (x.mean(at_x.out_of_fold) - y.mean(at_y.out_of_fold)) / 2  # of the two directions
    return mean_kl > _ALIKE_NATS and smooth.ratio.model_slope < _EXPLAINING_SLOPE


def _scattered_folds(smooth: SmoothFit) -> Indices:
    """Folds by a hash of the ranks, for a ratio that will be evaluated at new rows.

    The usual folds take turns along the rows' order. With few columns they then share their noise,
    and trees that follow it seem to predict.
    """
    return (_core.hash_rows(np.sort(smooth.scores).astype(np.float64)) % FOLDS).astype(np.int64)
