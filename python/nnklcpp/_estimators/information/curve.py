"""One column as a thin curve of another: a linear spline, by least squares.

The conditional model would fit such a curve too, but takes several times as long, and a matrix has
many pairs. The curve need not be the true one: it only has to leave residuals that are no curve.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._estimators.information.ranked import RankedColumn
from nnklcpp._runtime.types import Floats, Indices

_LEAST_DISTINCT = 0.9  # share of a column's rows, for its spacings to tell its density
_ROWS_PER_SEGMENT = 8
_SEGMENT_COUNTS = (1, 2, 4, 8, 16, 32, 64)
_SEGMENT_COST = 1.5  # of log likelihood: Akaike's 1, and half as much again for the choice
_FINEST_RESIDUAL = 1e-4  # of the column's spread; keeps an exact function's value finite


class FittedCurve(NamedTuple):
    """`gain` is log p(residual) - log p(response) at each row, less the fit's optimism."""

    predictor: RankedColumn
    residuals: Floats
    gain: Floats


def best_curve(x: RankedColumn, z: RankedColumn) -> FittedCurve | None:
    """Of either column against the other. None if ties or categories rule both out."""
    curves = [
        _fit_curve(predictor, response)
        for predictor, response in ((x, z), (z, x))
        if response.distinct_share >= _LEAST_DISTINCT and not predictor.is_category
    ]
    fitted = [curve for curve in curves if curve is not None]
    return max(fitted, key=lambda curve: curve.gain @ x.masses.shares, default=None)


def _fit_curve(predictor: RankedColumn, response: RankedColumn) -> FittedCurve | None:
    """The spline whose residuals are smallest for its number of segments."""
    masses = predictor.masses
    levels, level_of = np.unique(predictor.standard, return_inverse=True)
    # Noise that follows the ranks is the same in any order of the rows.
    noise = _FINEST_RESIDUAL * np.sin(np.square(1.0 + response.ranks))
    residuals_of = {}
    for segments in _SEGMENT_COUNTS:
        if segments * _ROWS_PER_SEGMENT <= len(levels):
            first_levels = -(-np.arange(segments + 1) * (len(levels) - 1) // segments)
            segment_of = np.minimum(level_of * segments // (len(levels) - 1), segments - 1)
            fitted = _spline(levels[first_levels], segment_of, predictor, response)
            residuals_of[segments] = response.standard - fitted + noise
    if not residuals_of:
        return None

    def loss(segments: int) -> float:
        """A mean of logarithms, so that neither a jump nor an unequal spread decides."""
        sizes = np.abs(residuals_of[segments])
        log_sizes = np.log(sizes + 0.1 * sizes @ masses.shares)
        return float(log_sizes @ masses.shares + _SEGMENT_COST * segments / masses.size)

    segments = min(residuals_of, key=loss)
    gain = masses.log_density(residuals_of[segments]) - response.log_density
    return FittedCurve(predictor, residuals_of[segments], gain - segments / (2 * masses.size))


def _spline(
    knots: Floats, segment_of: Indices, predictor: RankedColumn, response: RankedColumn
) -> Floats:
    """The least squares fit of straight segments between the knots, at each row."""
    from scipy.linalg import solveh_banded

    shares = predictor.masses.shares
    right = (predictor.standard - knots[segment_of]) / np.diff(knots)[segment_of]
    left = 1 - right

    def at_knots(at_left: Floats, at_right: Floats) -> Floats:
        sums = np.bincount(segment_of, shares * at_left, len(knots)).astype(float)
        return sums + np.bincount(segment_of + 1, shares * at_right, len(knots))

    diagonal = at_knots(left**2, right**2) * (1 + 1e-12)
    off_diagonal = np.bincount(segment_of + 1, shares * left * right, len(knots))
    targets = at_knots(left * response.standard, right * response.standard)
    heights = solveh_banded([off_diagonal, diagonal], targets, check_finite=False)
    return np.asarray(left * heights[segment_of] + right * heights[segment_of + 1])
