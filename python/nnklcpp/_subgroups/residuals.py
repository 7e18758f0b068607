"""Each numeric column's residual given the other columns.

A price that doubles in 5% of the rows hides among the other prices, but not from a model that
knows each row's size and grade. The model is additive on normal scores: a broken line for each
numeric column, and a step for each level. Terms are chosen by forward selection on one Gram matrix,
so all columns together cost little more than one, and a batch costs one matrix product.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from nnklcpp import _core
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import require, require_indices, require_shape
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask, Singles
from nnklcpp._subgroups.bins import Bins, level_bins, round_quantiles, value_counts

_KNOT_SHARES = ndtr(np.linspace(-2.75, 2.75, 23))
_BENDS = (-1.0, 0.0, 1.0)  # the scores at which a predictor's line may bend
_LARGEST_SCORE = 6.0  # a wild value is as odd as can be, without overflow
_LARGEST_PREDICTOR = 3.5  # but it should not drag the other columns' predictions far
_FEWEST_KNOTS = 5  # a column with fewer distinct values is a predictor only
_MAX_LEVELS = 128
_MAX_TERMS = 64  # in one column's model
_FITTED_ROWS = 20_000  # more would hardly improve a model of this size
_LEAST_VARIANCE = 1e-4  # below which a residual or a term is rounding error
_BLOCK_VALUES = 1 << 19  # of the terms, at a time


@dataclass(frozen=True, eq=False)
class ScoreCurve:
    """A broken line from a column's values to their normal scores, which goes on past its ends."""

    knots: Floats
    scores: Floats

    def to_scores(self, values: Floats) -> Floats:
        if len(self.knots) < 2:
            return np.where(np.isnan(values), np.nan, 0.0)
        return _core.interpolate(values, *self._extended)

    def to_values(self, scores: Floats) -> Floats:
        knots, knot_scores = self._extended
        return np.interp(scores, knot_scores, knots)

    @lazy
    def _extended(self) -> tuple[Floats, Floats]:
        ends = np.array([-_LARGEST_SCORE, _LARGEST_SCORE])
        with np.errstate(over="ignore"):  # the line stops at the largest float
            slopes = np.diff(self.knots)[[0, -1]] / np.diff(self.scores)[[0, -1]]
            first, last = np.nan_to_num(
                self.knots[[0, -1]] + slopes * (ends - self.scores[[0, -1]])
            )
        return np.hstack([first, self.knots, last]), np.hstack([ends[0], self.scores, ends[1]])

    def check(self) -> None:
        require_shape(self.knots, (None,), "knots")
        require_shape(self.scores, self.knots.shape, "scores")
        require((np.diff(self.scores) > 0).all(), "scores do not ascend")


@dataclass(frozen=True, eq=False)
class ResidualModel:
    """Predicts the normal scores of `columns`, with errors of standard deviation `spreads`.

    `curves` and `levels` describe the numeric and the category columns, by position.
    `coefficients` has a row for each of `columns`, and an entry for each term.
    """

    curves: list[ScoreCurve | None]
    levels: list[Bins | None]
    columns: Indices
    coefficients: Floats
    spreads: Floats

    def residuals(self, rows: Floats) -> Floats:
        """Standardised, with shape (n, len(columns)), and NaN where the column is missing."""
        observed, predicted = self._scores(rows)
        observed -= predicted
        observed /= self.spreads[:, None]
        return observed.T

    def predict(self, rows: Floats) -> Floats:
        """What the other columns lead one to expect of each of `columns`, in its own unit."""
        _, predicted = self._scores(rows)
        for scores, column in zip(predicted, self.columns, strict=True):
            curve = self.curves[column]
            assert curve is not None
            scores[:] = curve.to_values(scores)
        return predicted.T

    def predictors(self, column: int) -> list[int]:
        """The columns that the prediction of one of `columns` depends on."""
        is_used = self.coefficients[self.columns.tolist().index(column)] != 0
        return np.unique(_term_columns(self.curves, self.levels)[1:][is_used[1:]]).tolist()

    def keeping(self, is_kept: Mask) -> "ResidualModel":
        """The model for some of `columns`."""
        return replace(
            self,
            columns=self.columns[is_kept],
            coefficients=self.coefficients[is_kept],
            spreads=self.spreads[is_kept],
        )

    def _scores(self, rows: Floats) -> tuple[Floats, Floats]:
        observed = np.empty((len(self.columns), len(rows)))
        predicted = np.empty_like(observed)
        term_columns = _term_columns(self.curves, self.levels)
        used = np.union1d(self.columns, term_columns[1:][self.coefficients[:, 1:].any(axis=0)])
        categories = {j: bins for j in used if (bins := self.levels[j]) is not None}
        numeric = np.setdiff1d(used, list(categories))
        curves = [self.curves[j] for j in numeric]
        is_line = np.isin(term_columns, [-1, *numeric])
        coefficients = self.coefficients[:, is_line].astype(np.float32)
        step = max(_BLOCK_VALUES // coefficients.shape[1], 1024)
        for start in range(0, len(rows) if len(self.columns) else 0, step):
            block = slice(start, start + step)
            terms, scores = _terms(rows[block, numeric], curves, [None] * len(curves))
            observed[:, block] = scores[numeric.searchsorted(self.columns)]
            predicted[:, block] = coefficients @ terms
        # A category's step is looked up, which is far quicker than a product with its indicators.
        for column, bins in categories.items():
            steps = np.pad(self.coefficients[:, term_columns == column], ((0, 0), (0, 1)))
            codes = bins.codes(rows[:, column]).astype(np.int64)
            for position in np.flatnonzero(steps.any(axis=1)):
                predicted[position] += steps[position].take(codes)
        return observed, predicted

    def check(self) -> None:
        require(len(self.curves) == len(self.levels), "curves and levels differ in length")
        require_shape(self.columns, (None,), "columns")
        require_indices(self.columns, len(self.curves), "columns")
        require(all(_is_graded(self.curves[j]) for j in self.columns), "a column has no curve")
        term_count = len(_term_columns(self.curves, self.levels))
        require_shape(self.coefficients, (len(self.columns), term_count), "coefficients")
        require_shape(self.spreads, self.columns.shape, "spreads")
        require((self.spreads > 0).all(), "a spread is not positive")


def fit_residuals(rows: Floats, is_category: Mask, counts: Floats | None = None) -> ResidualModel:
    """Fit every numeric column that has enough distinct values. `counts` weighs the rows."""
    if len(rows) > _FITTED_ROWS:
        chosen = np.random.default_rng(0).choice(len(rows), _FITTED_ROWS, replace=False)
        rows = rows[chosen]
        counts = None if counts is None else counts[chosen]
    curves = [None if is_category[j] else _fit_curve(v, counts) for j, v in enumerate(rows.T)]
    levels = [
        level_bins(values, _MAX_LEVELS, counts) if is_category[j] else None
        for j, values in enumerate(rows.T)
    ]
    columns = np.flatnonzero([_is_graded(curve) for curve in curves])
    term_columns = _term_columns(curves, levels)
    coefficients = np.zeros((len(columns), len(term_columns)))
    spreads = np.ones(len(columns))
    if not len(columns):
        return ResidualModel(curves, levels, columns, coefficients, spreads)

    terms, scores = _terms(rows, curves, levels)
    weights = np.ones(len(rows)) if counts is None else counts
    terms *= np.sqrt(weights).astype(np.float32)
    whole_gram = (terms @ terms.T).astype(np.float64)
    for position, column in enumerate(columns):
        is_missing = np.isnan(scores[column])
        absent = terms[:, is_missing]
        gram = whole_gram - absent @ absent.T if is_missing.any() else whole_gram
        response = int(np.argmax(term_columns == column))
        size = len(rows) - int(is_missing.sum())
        coefficients[position], variance = _select(gram, response, term_columns != column, size)
        spreads[position] = np.sqrt(max(variance, _LEAST_VARIANCE))
    return ResidualModel(curves, levels, columns, coefficients, spreads)


def _is_graded(curve: ScoreCurve | None) -> bool:
    return curve is not None and len(curve.knots) >= _FEWEST_KNOTS


def _fit_curve(values: Floats, counts: Floats | None) -> ScoreCurve:
    distinct, totals = value_counts(values, counts)
    total = totals.sum()
    shares = _KNOT_SHARES[np.minimum(_KNOT_SHARES, 1 - _KNOT_SHARES) * total >= FEWEST_SHARING_ROWS]
    if len(distinct) < 2 or not len(shares):
        return ScoreCurve(np.empty(0), np.empty(0))
    frequent = distinct[totals >= max(total / len(_KNOT_SHARES), FEWEST_SHARING_ROWS)]
    knots = np.union1d(round_quantiles(distinct, totals, shares), frequent)
    below = np.append(0, np.cumsum(totals))
    mid_ranks = below[distinct.searchsorted(knots)] + below[distinct.searchsorted(knots, "right")]
    scores, first = np.unique(ndtri((mid_ranks + 1) / (2 * total + 2)), return_index=True)
    is_inside = np.abs(scores) < _LARGEST_SCORE
    return ScoreCurve(knots[first][is_inside], scores[is_inside])


def _term_columns(curves: list[ScoreCurve | None], levels: list[Bins | None]) -> Indices:
    """The column of each of `_terms`, with -1 for the constant."""
    widths = [len(_BENDS) + 2 if bins is None else len(bins) + 1 for bins in levels]
    return np.repeat(np.arange(-1, len(curves)), [1, *widths])


def _terms(
    rows: Floats, curves: list[ScoreCurve | None], levels: list[Bins | None]
) -> tuple[Singles, Floats]:
    """The predictors as (terms, n), and the numeric columns' scores as (D, n).

    After the constant, a number has its score, its bends and "is missing"; a category its levels.
    """
    parts = [np.ones((1, len(rows)), bool)]
    scores = np.zeros(rows.shape[::-1])
    for column, values in enumerate(rows.T):
        curve = curves[column]
        bins = levels[column]
        if bins is not None:
            parts.append(bins.codes(values) == np.arange(len(bins) + 1, dtype=np.uint8)[:, None])
        elif curve is not None:
            scores[column] = curve.to_scores(values)
            is_missing = np.isnan(scores[column])
            line = scores[column].clip(-_LARGEST_PREDICTOR, _LARGEST_PREDICTOR).astype(np.float32)
            line[is_missing] = 0
            bends = np.maximum(line - np.array(_BENDS, np.float32)[:, None], 0)
            parts += [line[None], bends, is_missing[None]]
    return np.concatenate(parts, dtype=np.float32), scores


def _select(gram: Floats, response: int, is_usable: Mask, size: int) -> tuple[Floats, float]:
    """Forward selection by a pivoted Cholesky factor: the coefficients, and the variance left.

    Term 0 is the constant. A term must gain more than the best of so many useless ones would, which
    is the risk inflation criterion (Foster and George 1994).
    """
    total = gram[0, 0]
    variances = gram.diagonal() / total  # of each term, given the chosen ones
    covariances = gram[response] / total  # with the response, likewise
    least_variances = _LEAST_VARIANCE * variances + 1 / size**2
    factor = np.zeros((_MAX_TERMS, len(gram)))
    chosen: list[int] = []
    term = 0
    while len(chosen) < _MAX_TERMS:
        remainder = gram[term] / total - factor[: len(chosen), term] @ factor[: len(chosen)]
        direction = factor[len(chosen)] = remainder / np.sqrt(variances[term])
        chosen.append(term)
        variances = variances - direction**2
        covariances = covariances - direction * direction[response]
        is_open = is_usable & (variances > least_variances)
        gains = np.where(is_open, covariances**2 / np.maximum(variances, least_variances), 0)
        term = int(gains.argmax())
        left = max(variances[response], _LEAST_VARIANCE)
        if gains[term] * (size - len(chosen)) <= 2 * np.log(len(gram)) * left:
            break
    coefficients = np.zeros(len(gram))
    used = factor[: len(chosen)]
    coefficients[chosen] = np.linalg.solve(used[:, chosen], used[:, response])
    return coefficients, float(variances[response])
