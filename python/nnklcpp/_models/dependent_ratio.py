"""The smooth log ratio for dependent rows, whose folds hold whole units.

Leaving out one row says nothing while the rows that it depends on stay in. So the regression is
fitted once a fold, like the learners. Its weights are divided by the design effects, so that it
shrinks its coefficients as far as their true noise calls for.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnklcpp import _core
from nnklcpp._models.densities import Densities
from nnklcpp._models.design_effects import DesignEffects, design_effects
from nnklcpp._models.folds import FOLDS, CrossFitted, next_folds
from nnklcpp._models.ratio import SmoothFit, fit_ratio
from nnklcpp._runtime.types import Floats, Indices

_LEFT_OUT_WEIGHT = 1e-9  # not 0, since the core tells the samples apart by their weights' signs


def measure_effects(
    samples: Sequence[Floats], densities: Densities, units: Sequence[Indices | None], threads: int
) -> DesignEffects:
    """The design effects of prepared samples, on the normal scores that are fitted."""
    scores = [_core.normal_scores(densities.quantiles, rows, threads) for rows in samples]
    return design_effects(scores, densities.weights, units)


def cross_fit_ratio(
    samples: Sequence[Floats],
    densities: Densities,
    effects: DesignEffects,
    threads: int,
    *,
    refit_mixtures: bool,
) -> tuple[SmoothFit, CrossFitted]:
    """The fit to all rows, and the log ratios at them by the fits to four folds.

    `refit_mixtures` is as in `SmoothFit.log_ratios`.
    """
    stacked = densities.stacked
    weights = stacked.weights / effects.samples.repeat(stacked.sizes)

    def fit(weights: Floats) -> SmoothFit:
        weighted = replace(densities, stacked=stacked._replace(weights=weights))
        return fit_ratio(samples, weighted, threads, inflation=effects.columns)

    ratios = CrossFitted(np.empty(len(weights)), np.empty(len(weights)))
    for fold in range(FOLDS):
        is_left_out = stacked.folds == fold
        is_probed = next_folds(stacked.folds) == fold
        smooth = fit(weights * np.where(is_left_out, _LEFT_OUT_WEIGHT, 1))
        log_ratios = smooth.logits - smooth.ratio.offset
        ratios.out_of_fold[is_left_out] = log_ratios[is_left_out]
        ratios.in_sample[is_probed] = log_ratios[is_probed]
    smooth = fit(weights)
    if refit_mixtures:
        ratios.in_sample[:] += smooth.mixtures_influence(threads)
    return smooth, ratios
