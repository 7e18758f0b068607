"""The information of one column and another, of any types.

1. Boxes on the ranks (cpp/loops/rank_boxes.hpp) give Kraskov's estimate for 1, 2, 4 and more
   neighbours. More have less noise but blur more, so the most are taken that do not fall
   significantly short of fewer, which is Lepski's method.
2. Where they blur, the rows may lie along a thin curve z = f(x). For the residual r = z - f(x),
   I(x; z) = H(z) - H(r) + I(x; r), whatever f is, and boxes do not blur the last term. Blurring
   only lowers an estimate, so the higher of the two counts.
3. Where that finds no more than a Gaussian model of the ranks does, the model stands in for it.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._estimators.information.curve import best_curve
from nnklcpp._estimators.information.gaussian import FEW_VALUES, gaussian_terms
from nnklcpp._estimators.information.ranked import RankedColumn, RowMasses
from nnklcpp._runtime.types import Floats, Indices

_SHORTFALL_ERRORS = 2.0  # standard errors, by which more neighbours may give less than fewer
_DEPENDENCE_ERRORS = 4.0  # The noise of one neighbour has a long upper tail.
_AVERAGED_ORDERS = 3
_ROWS_PER_NEIGHBOUR = 16  # A larger box spans a quarter of each column, and blurs any shape.
_BLUR = 0.09  # times the neighbours over the root of the rows; at 16, twice the estimate's noise


class _Boxes(NamedTuple):
    terms: Floats
    is_blurred: bool  # whether the mean falls much over the last two doublings of the neighbours


def pair_terms(x: RankedColumn, z: RankedColumn, k: int) -> Floats:
    """log(p(x, z) / (p(x) p(z))) at each row. Boxes hold up to 4 `k` neighbours."""
    masses = x.masses
    if min(x.n_levels, z.n_levels) == 1:
        return np.zeros(len(masses.shares))
    x, z = _in_standard_order(x, z)
    terms, is_blurred = _count_boxes(x, z, k)
    if is_blurred and (curve := best_curve(x, z)) is not None:
        residuals = RankedColumn(curve.residuals, masses)
        along_curve = curve.gain + _count_boxes(curve.predictor, residuals, k).terms
        if (along_curve - terms) @ masses.shares > 0:
            terms = along_curve
    gaussian = gaussian_terms(x, z, terms)
    terms = terms if gaussian is None else gaussian
    if z.is_category or z.n_levels <= FEW_VALUES:  # No row tells more than its own level does.
        terms = np.minimum(terms, -np.log(np.bincount(z.ranks, masses.shares))[z.ranks])
    return terms


def counted_terms(x: Indices, z: Indices, masses: RowMasses) -> Floats:
    """The same for two categories of so few rows that there is no choice of neighbours to make."""
    x_ranks, z_ranks = (np.unique(codes, return_inverse=True)[1] for codes in (x, z))
    shares = masses.shares if masses.is_weighted else None
    return np.asarray(_core.box_terms(x_ranks, z_ranks, True, True, masses.counts, shares, [1])[0])


def _in_standard_order(x: RankedColumn, z: RankedColumn) -> tuple[RankedColumn, RankedColumn]:
    """Boxes grow along x first, so the order must not be the caller's. A category comes last."""
    asymmetry = float((1.0 * x.ranks * z.ranks * (x.ranks - z.ranks)) @ x.masses.counts)
    if (x.is_category, -x.n_levels, asymmetry) > (z.is_category, -z.n_levels, 0.0):
        return z, x
    return x, z


def _count_boxes(x: RankedColumn, z: RankedColumn, k: int) -> _Boxes:
    masses = x.masses
    most = min(4 * k, max(round(masses.counts.sum() / _ROWS_PER_NEIGHBOUR), 4))
    orders = [1 << power for power in range(most.bit_length())]
    by_order = _core.box_terms(
        x.ranks,
        z.ranks,
        x.is_category,
        z.is_category,
        masses.counts,
        masses.shares if masses.is_weighted else None,
        orders,
    )
    means = by_order @ masses.shares
    # Only dependence can be blurred, so an estimate that may be 0 is no reason to take fewer.
    shows_dependence = means > _DEPENDENCE_ERRORS * masses.standard_errors(by_order)
    chosen = len(orders) - 1
    while shows_dependence[:chosen].any():
        errors = masses.standard_errors(by_order[:chosen] - by_order[chosen])
        falls_short = means[:chosen] - means[chosen] > _SHORTFALL_ERRORS * errors
        if not (falls_short & shows_dependence[:chosen]).any():
            break
        chosen -= 1
    terms = by_order[: chosen + 1][-_AVERAGED_ORDERS:].mean(axis=0)
    is_blurred = means[-3] - means[-1] > _BLUR * orders[-1] / np.sqrt(masses.size)
    return _Boxes(terms, bool(is_blurred))
