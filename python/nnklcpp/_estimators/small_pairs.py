"""The default method for many small prepared pairs of one shape, in one loop of the core.

The loop stops at the smooth ratio. A pair for which a single call would go on, or warn, gets NaN.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.corrected import SHORTFALL_PER_GAP, ball_mass_weight
from nnklcpp._estimators.factorised import LEAST_COMPONENTS, LEAST_ROWS
from nnklcpp._estimators.overlap import share_beyond
from nnklcpp._estimators.ratio_fit import MANY_ROWS, MAX_IMBALANCE
from nnklcpp._models.densities import density_options
from nnklcpp._models.folds import CrossFitted
from nnklcpp._models.influence import credible_slope, influence_on_regression
from nnklcpp._models.ratio import RATIO_OPTIONS
from nnklcpp._preprocess.checks import rows_needed
from nnklcpp._preprocess.pair_stack import PairStack, StackTerms
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices, Mask


class _PairFits(NamedTuple):
    """`PairFit` of cpp/loops/small_pairs.hpp. The first four are shaped (pairs, pooled rows)."""

    logits: Floats
    logit_variances: Floats
    model: Floats
    model_in_sample: Floats
    offsets: Floats
    model_slopes: Floats
    components: Indices
    has_failed: Mask


def many_fitted_ratios(stack: PairStack, settings: Settings) -> list[Floats]:
    """The log ratio at x's rows and at y's, as `CrossFitted.side_by_side`: (pairs, rows, 2)."""
    x, y = stack.pairs[0]
    shorter, longer = sorted([len(x), len(y)])
    if rows_needed(x.shape[1]) <= shorter < MANY_ROWS and longer <= MAX_IMBALANCE * shorter:
        ratios = _smooth_ratios(stack, settings.threads)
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


def _smooth_ratios(stack: PairStack, threads: int) -> Floats:
    """What `SmoothFit.log_ratios` gives for each pair, or NaN where that is not enough."""
    x, y = stack.pairs[0]
    options = density_options(x.shape[1])
    fits = _PairFits(*_core.fit_pairs(stack.pairs, *stack.weights, options, RATIO_OPTIONS, threads))
    labels = np.array([1.0, 0.0]).repeat([len(x), len(y)])
    weights = np.hstack(
        [
            stack.row_weights(at) * stack.sizes(at)[:, None] / len(rows)
            for at, rows in enumerate((x, y))
        ]
    )
    fitted = fits.logits - fits.offsets[:, None]
    fitted[_needs_more(stack, fits)] = np.nan
    influence = influence_on_regression(fits.logits, fits.logit_variances, labels, weights)
    slopes = credible_slope(fits.model_slopes, fits.model, fits.logits, weights)
    in_sample = fitted + slopes * (fits.model_in_sample - fits.model)
    return CrossFitted(fitted - influence, in_sample).side_by_side()


def _needs_more(stack: PairStack, fits: _PairFits) -> Mask:
    """The pairs for which `fit_log_ratio` would try more, or would check only some of the rows."""
    size = np.minimum(stack.sizes(0), stack.sizes(1))
    is_unbalanced = max(map(len, stack.pairs[0])) > MAX_IMBALANCE * size
    may_be_curved = stack.is_continuous & (fits.components >= LEAST_COMPONENTS)
    return fits.has_failed | is_unbalanced | (may_be_curved & (size >= LEAST_ROWS))
