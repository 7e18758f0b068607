"""The default method for many small prepared pairs of one shape, in one loop of the core.

The loop stops at the smooth ratio, and hands back the whole fit of a pair that needs more. A pair
for which a single call would warn, or turn to ball masses, gets NaN.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.corrected import SHORTFALL_PER_GAP, ball_mass_weight
from nnklcpp._estimators.factorised import LEAST_COMPONENTS, LEAST_ROWS
from nnklcpp._estimators.overlap import share_beyond
from nnklcpp._estimators.ratio_fit import MANY_ROWS, MAX_IMBALANCE, FirstFit, ResidualCheck, refine
from nnklcpp._models.densities import Densities, density_options
from nnklcpp._models.folds import CrossFitted
from nnklcpp._models.influence import credible_slope, influence_on_regression
from nnklcpp._models.ratio import RATIO_OPTIONS, SmoothFit
from nnklcpp._preprocess import Sample
from nnklcpp._preprocess.checks import rows_needed
from nnklcpp._preprocess.pair_stack import PairStack, StackTerms
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.summary import Summary


class _PairFits(NamedTuple):
    """From `PairFit` of cpp/loops/small_pairs.hpp. The first four are (pairs, pooled rows)."""

    logits: Floats
    logit_variances: Floats
    model: Floats
    model_in_sample: Floats
    offsets: Floats
    model_slopes: Floats
    whole_fits: dict[int, tuple[Any, ...]]  # by the pair's place


def many_fitted_ratios(stack: PairStack, settings: Settings) -> list[Floats]:
    """The log ratio at x's rows and at y's, as `CrossFitted.side_by_side`: (pairs, rows, 2)."""
    x, y = stack.pairs[0]
    shorter, longer = sorted([len(x), len(y)])
    if rows_needed(x.shape[1]) <= shorter < MANY_ROWS and longer <= MAX_IMBALANCE * shorter:
        ratios = _fitted_ratios(stack, settings)
    else:
        ratios = np.full((len(stack.pairs), shorter + longer, 2), np.nan)
    return np.split(ratios, [len(x)], axis=1)


def many_kl(stack: PairStack, settings: Settings) -> Floats:
    """Each pair's KL."""
    [terms], _ = kl_terms_of(stack, many_fitted_ratios(stack, settings))
    return stack.mean(0, terms)


def kl_terms_of(stack: PairStack, ratios: list[Floats]) -> StackTerms:
    """The terms of `corrected_estimate`, from `many_fitted_ratios`."""
    at_x, at_y = map(CrossFitted.of_columns, ratios)
    corrections = SHORTFALL_PER_GAP * (at_x.gap - stack.mean(1, at_y.gap)[:, None])
    terms = at_x.out_of_fold + corrections
    is_far = ball_mass_weight(stack.mean(0, terms), stack.sizes(1)) > 0
    barely_overlaps = share_beyond(at_x.in_sample, at_y.in_sample) > 0
    terms[is_far | barely_overlaps] = np.nan
    return StackTerms([terms], stack.mean(0, corrections))


def _fitted_ratios(stack: PairStack, settings: Settings) -> Floats:
    """What `fit_log_ratio` gives for each pair, as (pairs, pooled rows, 2)."""
    size = np.minimum(stack.sizes(0), stack.sizes(1))
    options = density_options(stack.pairs[0][0].shape[1])
    may_be_curved = stack.is_continuous & (size >= LEAST_ROWS)
    kept_components = np.where(may_be_curved, LEAST_COMPONENTS, options.max_components + 1)
    fits = _PairFits(
        *_core.fit_pairs(
            stack.pairs, *stack.weights, options, RATIO_OPTIONS, kept_components, settings.threads
        )
    )
    ratios = _smooth_ratios(stack, fits)
    # A single call would check only some of the rows.
    is_unbalanced = max(map(len, stack.pairs[0])) > MAX_IMBALANCE * size
    ratios[is_unbalanced] = np.nan
    for at, fields in fits.whole_fits.items():
        smooth_ratios = ratios[at].copy()
        ratios[at] = np.nan
        # An interval must know what is left unexplained, and an error is the single call's to tell.
        if settings.confidence_level is None and not is_unbalanced[at]:
            first = _first_fit(stack, at, fields, smooth_ratios)
            with suppress(ValueError):
                refined = refine(first, settings, has_ties=not may_be_curved[at])
                ratios[at] = refined.ratios.side_by_side()
    return ratios


def _smooth_ratios(stack: PairStack, fits: _PairFits) -> Floats:
    """What `SmoothFit.log_ratios` gives for each pair."""
    x, y = stack.pairs[0]
    labels = np.array([1.0, 0.0]).repeat([len(x), len(y)])
    weights = np.hstack(
        [
            stack.row_weights(at) * stack.sizes(at)[:, None] / len(rows)
            for at, rows in enumerate((x, y))
        ]
    )
    fitted = fits.logits - fits.offsets[:, None]
    influence = influence_on_regression(fits.logits, fits.logit_variances, labels, weights)
    slopes = credible_slope(fits.model_slopes, fits.model, fits.logits, weights)
    in_sample = fitted + slopes * (fits.model_in_sample - fits.model)
    return CrossFitted(fitted - influence, in_sample).side_by_side()


def _first_fit(stack: PairStack, at: int, fields: tuple[Any, ...], ratios: Floats) -> FirstFit:
    of_densities, of_ratio, signs = fields
    weights = [None if stacked is None else stacked[at] for stacked in stack.weights]
    samples = [
        Sample(points, row_weights, None, None, Summary(points))
        for points, row_weights in zip(stack.pairs[at], weights, strict=True)
    ]
    densities = Densities.from_core(of_densities, weights)
    smooth = SmoothFit.from_core(of_ratio, densities)
    cross_fitted = CrossFitted.of_columns(ratios)
    return FirstFit(samples, smooth, cross_fitted, None, densities.orders, ResidualCheck(*signs))
