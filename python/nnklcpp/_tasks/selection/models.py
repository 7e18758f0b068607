"""The regressions that propose the default's next column, from the columns' normal scores.

A model's `gains` say what each column would add, on the scale of a chi-square statistic.
"""

import numpy as np
from scipy.special import entr

from nnklcpp._models.conditional import (
    ConditionalFit,
    Predictors,
    evidence,
    fit_conditional,
    threshold,
)
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tasks.selection.candidates import Candidates
from nnklcpp._tasks.selection.categories import Category

# The ridge penalty is this times log(columns) / rows, which sizes the largest chance correlation.
_PENALTY = 20.0
# Classes differ in mean more often than in spread, so a square's gain counts for less.
_SQUARE_WEIGHT = 0.5
# A square with no more than this left of its own belongs to a column of two values.
_LEAST_DEVIATION = 1e-6
_SILENT = 4.0  # a chi-square per class, below which a column's means show nothing
_LEAST_UNEXPLAINED = 0.05  # a ridge, so that near copies do not win by their noise
_CURVE_PRICE = 4.0  # in squared z-scores: lines are the more common
_CURVE_ORDERS = 5  # of the cosines by which a column is screened
_MAX_PAIRED = 1e10  # rows times columns squared, up to which all products of two are tried
_MAX_PAIRED_FOR_CLASSES = 1e9  # where it would otherwise take most of the time
_PARTNERS_AT_ONCE = 256  # bounds the memory
_MAX_PARTNERS = 20  # chosen columns that enter products and curves


def standardised_scores(rows: Floats) -> Floats:
    """Each column's normal scores, which ties would otherwise leave off centre and too narrow."""
    scores = normal_scores(rows)
    scores -= scores.mean(axis=0)
    deviations = np.sqrt(np.einsum("ij,ij->j", scores, scores) / len(rows))
    scores /= np.where(deviations > _LEAST_DEVIATION, deviations, np.inf)
    return scores


class RidgeModel:
    """Ridge regression of the classes on each column and its square, so that spreads count too.

    An infinite penalty would rank terms one by one, like the t-score; none would be stepwise
    discriminant analysis. A choice costs one Cholesky step.
    """

    def __init__(self, rows: Floats, candidates: Candidates) -> None:
        n_rows, n_columns = rows.shape
        self._terms = np.hstack([rows, rows])
        squares = self._terms[:, n_columns:]
        # z (z - skew) - 1 is what a constant and z itself leave of the square.
        squares -= np.einsum("ij,ij,ij->j", rows, rows, rows) / n_rows
        squares *= rows
        squares -= squares.mean(axis=0)
        deviations = np.sqrt(np.einsum("ij,ij->j", squares, squares) / n_rows)
        squares /= np.where(deviations > _LEAST_DEVIATION, deviations, np.inf)
        means = np.array([part.mean(axis=0) for part in candidates.by_class(self._terms)])
        self._covariances = np.sqrt(candidates.sizes)[:, None] * means
        self._variances = np.full(2 * n_columns, 1 + _PENALTY * np.log(1 + n_columns) / n_rows)
        self._factor = np.empty((0, 2 * n_columns))
        self._candidates = candidates
        self._is_free = np.ones(n_columns, dtype=bool)
        alone = np.square(self._covariances[:, :n_columns]).mean(axis=0)
        self._is_silent = alone < _SILENT
        self._luck = np.zeros(n_columns)
        if (units := candidates.units) is not None:
            for indicator in candidates.standardised_indicators():
                self._luck += _luck_of_units(rows.T, indicator, units)

    def gains(self) -> Floats:
        """What each column would add to the fit; meaningless for those that are in it."""
        linear, square = np.split((self._covariances**2).sum(axis=0) / self._variances, 2)
        gains = linear + _SQUARE_WEIGHT * square - self._luck
        if gains[self._is_free].max() < threshold(len(gains)):
            return np.where(self._pair_gains > 0, self._pair_gains, gains)
        return gains

    @lazy
    def _pair_gains(self) -> Floats:
        """Each column's best significant product, among those that tell nothing alone; else 0."""
        candidates = self._candidates
        gains = np.zeros(len(self._is_free))
        columns = self._terms.T[np.flatnonzero(self._is_silent)].astype(np.float32)
        cost = (len(candidates.classes) - 1) * len(columns) * columns.size
        # Products of dependent rows are significant too often.
        if candidates.units is None and 0 < cost <= _MAX_PAIRED_FOR_CLASSES:
            for indicator in candidates.standardised_indicators():
                scores = _product_gains(columns, columns, indicator.astype(np.float32))
                gains[self._is_silent] = np.maximum(gains[self._is_silent], scores)
        return np.where(gains > threshold(len(gains)), gains, 0)

    def margin(self, gain: float) -> float:
        """The squared z-score that neighbours need to overrule a gain: none, as it is shrunk."""
        return 0.0

    def add(self, column: int) -> float:
        """Take a column in. The information that the fit shows is not known, and given as -inf."""
        self._is_free[column] = False
        terms = self._terms
        for term in (column, terms.shape[1] // 2 + column):
            root = np.sqrt(self._variances[term])
            products = terms[:, term] @ terms / len(terms)
            loadings = (products - self._factor[:, term] @ self._factor) / root
            self._covariances -= np.outer(self._covariances[:, term] / root, loadings)
            self._variances -= loadings**2
            self._factor = np.vstack([self._factor, loadings])
        return -np.inf


class CurveModel:
    """The conditional model of a continuous target's scores, given the chosen columns."""

    def __init__(
        self, rows: Floats, target: Floats, candidates: Candidates, categories: dict[int, Category]
    ) -> None:
        self._columns = rows.T.astype(np.float32)
        self._target = target
        self._categories = categories
        self._units = candidates.units
        inputs = rows.copy(order="F")
        inputs[:, [*categories]] = candidates.table.rows[:, [*categories]]
        self._predictors = Predictors(inputs, categories)
        self._chosen: list[int] = []
        self._fit: ConditionalFit | None = None
        self._residuals = target
        self._unexplained = np.ones(rows.shape[1])  # the share of each column's variance
        # A target with ties has no more to tell than its entropy.
        self._entropy = float(entr(np.unique(target, return_counts=True)[1] / len(target)).sum())

    def gains(self) -> Floats:
        """Each column's best squared z-score with the residuals, less a price for the choice."""
        columns = self._columns
        residuals = self._residuals / (self._residuals.std() + 1e-12)
        singles = residuals.astype(np.float32)
        squares = len(residuals) * (self._unexplained + _LEAST_UNEXPLAINED)
        gains = np.square(columns @ singles) / squares

        sizes = np.abs(singles) - np.abs(singles).mean()
        others = evidence(sizes, columns)
        for order in range(1, 1 + _CURVE_ORDERS):
            curves = np.cos(np.float32(np.pi * order) * (columns.clip(-2.5, 2.5) / 5 + 0.5))
            curves -= curves.mean(axis=1, keepdims=True)
            others = np.maximum(others, evidence(singles, curves))
        if self._chosen:
            partners = columns[self._chosen[:_MAX_PARTNERS]]
            others = np.maximum(others, _product_gains(columns, partners, singles))
        if len(columns) * columns.size <= _MAX_PAIRED:
            others = np.maximum(others, _product_gains(columns, columns, singles))
        for column, category in self._categories.items():
            if (effects := category.effects(residuals)) is not None and effects @ residuals > 0:
                others[column] = max(
                    others[column], (effects @ residuals) ** 2 / (effects @ effects)
                )
        gains = np.maximum(gains, others - _CURVE_PRICE)
        if self._units is not None:
            gains -= _luck_of_units(columns, residuals, self._units)
        return np.asarray(gains)

    def margin(self, gain: float) -> float:
        """The squared z-score that neighbours need to overrule a gain, which is one itself."""
        return gain

    def add(self, column: int) -> float:
        """Take a column in, and give the information that the fit shows at least."""
        self._chosen.append(column)
        if self._fit is None or len(self._chosen) <= _MAX_PARTNERS:
            self._fit = fit_conditional(
                self._target, self._predictors, self._chosen, spread=False, start=self._fit
            )
        further = self._predictors.offered(self._chosen[_MAX_PARTNERS:]).lines
        terms = self._fit.mean_terms.including(further)
        solution = terms.solve(self._target)
        self._residuals = self._target - solution.fitted
        for block in row_blocks(self._columns):
            explained = np.square(terms.project(self._columns[block].astype(float))).mean(axis=1)
            self._unexplained[block] = 1 - explained

        freedom = len(self._target) - solution.leverage.sum()
        if freedom < 1:
            return -np.inf
        information = -np.log(self._residuals @ self._residuals / freedom + 1e-12) / 2
        return min(float(information), self._entropy)


def _product_gains(columns: Singles, partners: Singles, residuals: Singles) -> Singles:
    """A product of two columns can matter where neither does alone. This is each column's best."""
    scores = np.zeros(len(columns), dtype=np.float32)
    for start in range(0, len(partners), _PARTNERS_AT_ONCE):
        products = partners[start : start + _PARTNERS_AT_ONCE] * residuals
        scores = np.maximum(scores, evidence(products, columns).max(axis=0))
    return np.asarray(scores - 2 * np.log(len(partners)))


def _luck_of_units(columns: Floats | Singles, residuals: Floats, units: Indices) -> Floats:
    """How much more the luckiest of the columns would gain by chance, were it like each of them.

    Chance gains grow by the design effect: the variance of a column's product with the residuals,
    summed by unit, over what it would be for independent rows.
    """
    effects = np.ones(len(columns))
    for at, column in enumerate(columns):
        products = column * residuals
        products -= products.mean()
        effects[at] = np.square(np.bincount(units, products)).sum() / (products @ products + 1e-12)
    return np.asarray(2 * np.log(1 + len(columns)) * (effects - 1).clip(0))
