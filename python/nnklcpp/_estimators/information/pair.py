"""The information of one column and another, of any types.

1. Boxes on the ranks (cpp/loops/rank_boxes.hpp) give Kraskov's estimate for 1, 2, 4 and more
   neighbours. More have less noise but blur more, so the most are taken that do not fall
   significantly short of fewer, which is Lepski's method.
2. Where the boxes find no more than the correlation of normal scores explains, that stands in for
   them, since it has the least noise of all.
3. Where they blur, the rows may lie along a thin curve z = f(x). For the residual r = z - f(x),
   I(x; z) = H(z) - H(r) + I(x; r), whatever f is, and boxes do not blur the last term.

Blurring only lowers an estimate, so of 1 and 3 the higher counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from nnklcpp import _core
from nnklcpp._estimators.information.rows import robust_standard
from nnklcpp._models.conditional import curves_of, evidence, threshold
from nnklcpp._models.maps import column_log_density
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.ranks import normal_scores

_SHORTFALL_ERRORS = 2.0  # standard errors, by which more neighbours may give less than fewer
_DEPENDENCE_ERRORS = 3.0
_AVERAGED_ORDERS = 3
# What boxes may find beyond the scores' correlation and still be taken for noise: in nats, which
# bounds the harm of a wrong guess, and in standard errors.
_MOST_EXCESS = 0.05
_MOST_EXCESS_ERRORS = 4.0
_TEST_CURVES = 4
_BLUR = 1.5  # over the root of the rows: twice the estimate's own noise
_LEAST_DISTINCT = 0.9  # share of a column's rows, for its spacings to tell its density
_ROWS_PER_SEGMENT = 8
_SEGMENT_COUNTS = (1, 2, 4, 8, 16, 32, 64)
_SEGMENT_COST = 1.5  # of log likelihood: Akaike's 1, and half as much again for the choice
_FINEST_RESIDUAL = 1e-4  # of the column's spread; keeps an exact function's value finite


class RowMasses(NamedTuple):
    """How many observations each row stands for, and its share of the distribution."""

    counts: Floats
    shares: Floats
    is_weighted: bool  # whether the shares say more than the counts do

    @classmethod
    def of(
        cls, n_rows: int, weights: Floats | None = None, counts: Floats | None = None
    ) -> "RowMasses":
        if counts is not None:
            return cls(counts, counts / counts.sum(), is_weighted=False)
        if weights is not None:
            return cls(np.ones(n_rows), weights / weights.sum(), is_weighted=True)
        return cls(np.ones(n_rows), np.full(n_rows, 1 / n_rows), is_weighted=False)

    @property
    def size(self) -> float:
        """The effective number of observations."""
        return float(1 / (self.shares**2 / self.counts).sum())

    def standard_errors(self, terms: Floats) -> Floats:
        """Of the mean along the last axis. Two neighbours enter both their terms, hence the 2."""
        deviations = terms - (terms @ self.shares)[..., None]
        return np.asarray(np.sqrt(2 * deviations**2 @ (self.shares**2 / self.counts)))


@dataclass(frozen=True, eq=False)
class RankedColumn:
    """A column, with what is worked out once however many pairs it enters."""

    values: Floats
    masses: RowMasses
    is_category: bool = False

    @lazy
    def ranks(self) -> Indices:
        """Each row's place among the distinct values."""
        return np.unique(self.values, return_inverse=True)[1]

    @lazy
    def n_levels(self) -> int:
        return int(self.ranks.max()) + 1

    @lazy
    def distinct_share(self) -> float:
        """Distinct numbers for each observation; 0 for a category."""
        return 0.0 if self.is_category else self.n_levels / float(self.masses.counts.sum())

    @lazy
    def scores(self) -> Floats:
        """Normal scores, with mean 0 and variance 1."""
        scores = normal_scores(self.values, self.masses.shares)
        scores = scores - scores @ self.masses.shares
        return np.asarray(scores / np.sqrt(scores**2 @ self.masses.shares))

    @lazy
    def standard(self) -> Floats:
        """The values in a unit and a range that are safe to square."""
        return robust_standard(self.values)

    @lazy
    def log_density(self) -> Floats:
        """Of the `standard` values."""
        return _log_density(self.standard, self.masses)


class _Boxes(NamedTuple):
    terms: Floats
    blur: float  # how far the mean falls over the last two doublings of the neighbours


def pair_terms(x: RankedColumn, z: RankedColumn, k: int) -> Floats:
    """log(p(x, z) / (p(x) p(z))) at each row. Boxes hold up to 4 `k` neighbours."""
    masses = x.masses
    if min(x.n_levels, z.n_levels) == 1:
        return np.zeros(len(masses.shares))
    x, z = _in_standard_order(x, z)
    terms, blur = _count_boxes(x, z, k)
    if blur > _BLUR / np.sqrt(masses.size):
        along_curve = _terms_along_curve(x, z, k)
        if along_curve is not None and (along_curve - terms) @ masses.shares > 0:
            terms = along_curve
    # With many ties, the scores' correlation is no bound on the information.
    if min(x.distinct_share, z.distinct_share) > 0.5:
        gaussian = _gaussian_terms(x, z)
        if _is_gaussian(x, z, terms - gaussian):
            return gaussian
    return terms


def _is_gaussian(x: RankedColumn, z: RankedColumn, excess: Floats) -> bool:
    """Whether what the boxes find beyond the scores' correlation is noise."""
    masses = x.masses
    mean = float(excess @ masses.shares)
    error = float(masses.standard_errors(excess))
    if mean > min(_MOST_EXCESS, _MOST_EXCESS_ERRORS * error):
        return False
    if mean < error / 2:
        return True
    # Smooth departures, such as a bend or a changing spread, are seen better by score tests.
    correlation = (x.scores * z.scores) @ masses.shares
    for predictor, response in ((x, z), (z, x)):
        residuals = response.scores - correlation * predictor.scores
        curves = curves_of(residuals / (residuals.std() + 1e-12), _TEST_CURVES)
        pulls = (curves - (curves @ masses.shares)[:, None]) * masses.shares * len(residuals)
        scores = evidence(pulls, curves_of(predictor.scores, _TEST_CURVES))
        if scores.max() > threshold(scores.size):
            return False
    return True


def _in_standard_order(x: RankedColumn, z: RankedColumn) -> tuple[RankedColumn, RankedColumn]:
    """Boxes grow along x first, so the order must not be the caller's. A category comes last."""
    asymmetry = float((1.0 * x.ranks * z.ranks * (x.ranks - z.ranks)) @ x.masses.counts)
    if (x.is_category, -x.n_levels, asymmetry) > (z.is_category, -z.n_levels, 0.0):
        return z, x
    return x, z


def _count_boxes(x: RankedColumn, z: RankedColumn, k: int) -> _Boxes:
    masses = x.masses
    orders = [1 << power for power in range((4 * k).bit_length())]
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
    return _Boxes(terms, blur=float(means[-3] - means[-1]))


def _gaussian_terms(x: RankedColumn, z: RankedColumn) -> Floats:
    """Of a Gaussian copula, less the mean of what its one parameter gains by chance."""
    product = x.scores * z.scores
    correlation = float(product @ x.masses.shares)
    # Ranks resolve no finer than this, however they agree.
    unexplained = max(1 - correlation**2, 1 / x.masses.size)
    exponent = correlation**2 * (x.scores**2 + z.scores**2) - 2 * correlation * product
    return np.asarray(-(np.log(unexplained) + exponent / unexplained + 1 / x.masses.size) / 2)


class _Curve(NamedTuple):
    predictor: RankedColumn
    response: RankedColumn
    residuals: Floats
    segments: int


def _terms_along_curve(x: RankedColumn, z: RankedColumn, k: int) -> Floats | None:
    """Step 3, with either column as a curve of the other. None if ties rule that out."""
    masses = x.masses
    candidates = []
    for predictor, response in ((x, z), (z, x)):
        if predictor.is_category or response.distinct_share < _LEAST_DISTINCT:
            continue
        if (curve := _fit_curve(predictor, response)) is not None:
            gain = _log_density(curve.residuals, masses) - response.log_density
            candidates.append((gain - curve.segments / (2 * masses.size), curve))
    if not candidates:
        return None
    gain, curve = max(candidates, key=lambda candidate: candidate[0] @ masses.shares)
    residuals = RankedColumn(curve.residuals, masses)
    return gain + _count_boxes(curve.predictor, residuals, k).terms


def _fit_curve(predictor: RankedColumn, response: RankedColumn) -> _Curve | None:
    """The linear spline whose residuals are smallest for its number of segments.

    The conditional model would do, but takes fifty times as long, and a matrix has many pairs.
    """
    masses = predictor.masses
    noise = _FINEST_RESIDUAL * np.sin(np.square(1.0 + response.ranks))  # whatever the rows' order
    levels = np.unique(predictor.standard)
    place = levels.searchsorted(predictor.standard)
    best = None
    least_loss = np.inf
    for segments in _SEGMENT_COUNTS:
        if segments * _ROWS_PER_SEGMENT > len(levels):
            break
        first_levels = -(-np.arange(segments + 1) * (len(levels) - 1) // segments)
        segment_of = np.minimum(place * segments // (len(levels) - 1), segments - 1)
        fitted = _spline(levels[first_levels], segment_of, predictor, response)
        residuals = response.standard - fitted + noise
        sizes = np.abs(residuals)
        # A mean of logarithms, so that neither a jump nor an unequal spread decides.
        loss = np.log(sizes + 0.1 * sizes @ masses.shares) @ masses.shares
        loss += _SEGMENT_COST * segments / masses.size
        if loss < least_loss:
            least_loss = loss
            best = _Curve(predictor, response, residuals, segments)
    return best


def _spline(
    knots: Floats, segment_of: Indices, predictor: RankedColumn, response: RankedColumn
) -> Floats:
    """The least squares fit of straight segments between the knots, at each row."""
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


def _log_density(values: Floats, masses: RowMasses) -> Floats:
    weights = masses.shares * len(values) if masses.is_weighted else None
    return column_log_density(values, weights)
