"""The terms that a set of columns offers to a regression, and the test that a term must pass."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional.terms import (
    Curve,
    Evaluator,
    Factor,
    Regressor,
    Scaling,
    Sum,
    Term,
)
from nnklcpp._runtime.types import Floats, Singles

_COSINES = 12
FLAGGED_LEVELS = 16  # The most frequent levels of a category get an indicator each.
_LEAST_FLAGGED_ROWS = 5
_ATOM_SHARE = 0.05  # of the rows, from which a number gets an indicator too
_MARGIN = 5.0  # of a squared score, beyond the largest that chance is expected to give


class Offer(NamedTuple):
    """Terms, and their values as (terms, rows)."""

    terms: list[Term]
    values: Singles

    def take(self, chosen: Iterable[int]) -> "Offer":
        numbers = list(chosen)
        return Offer([self.terms[number] for number in numbers], self.values[numbers])


def join(offers: Sequence[Offer]) -> Offer:
    terms = [term for offer in offers for term in offer.terms]
    return Offer(terms, np.concatenate([offer.values for offer in offers]))


class ColumnTerms(NamedTuple):
    """What columns offer. `lines` are scores and indicators, and are among the `curves` too."""

    lines: Offer
    curves: Offer


class Predictors:
    """Rows that conditional models are fitted to. A column's curves are computed once.

    Parameters
    ----------
    inputs
        Finite values, shaped (rows, columns).
    categories
        The columns that hold the codes of levels.
    weights
        Of the rows; only their ratios matter.
    size
        How many independent rows these are worth, if fewer than the weights say.
    """

    def __init__(
        self,
        inputs: Floats,
        categories: Iterable[int] = (),
        weights: Floats | None = None,
        size: float | None = None,
    ) -> None:
        self.inputs = np.asfortranarray(inputs, dtype=np.float64)
        self.categories = frozenset(categories)
        self.weights = np.ones(len(inputs)) if weights is None else weights / weights.mean()
        kish_size = float(len(inputs) / np.mean(self.weights**2))
        self.size = kish_size if size is None else min(size, kish_size)
        self.design_effect = kish_size / self.size
        self.evaluator = Evaluator(self.inputs)
        self._columns: dict[int, ColumnTerms] = {}
        self._radial: tuple[list[Term], Offer] = [], self.offer([])

    def reweighted(self, factors: Floats) -> "Predictors":
        """The same rows and curves, with each weight multiplied by a factor."""
        other = copy(self)
        other.weights = self.weights * factors / np.mean(self.weights * factors)
        return other

    def mean(self, values: Floats) -> float:
        return float(values @ self.weights) / len(values)

    def offered(self, columns: Sequence[int]) -> ColumnTerms:
        """The terms of these columns, and curves of the numeric ones' distance from the centre."""
        for column in columns:
            if column not in self._columns:
                self._columns[column] = self._column_terms(column)
        parts = [self._columns[column] for column in columns]
        lines = join([self.offer([]), *(part.lines for part in parts)])
        curves = [self.offer([]), *(part.curves for part in parts)]
        squares = [line * 2 for line in lines.terms if line[0].curve == Curve.SCORE_POWER]
        if len(squares) > 1:
            if self._radial[0] != squares:  # Fits to the same columns mostly follow each other.
                radius = Sum(tuple(squares), np.ones(len(squares)))
                self._radial = squares, self.curves_of_sum(radius)
            curves.append(self._radial[1])
        return ColumnTerms(lines, join(curves))

    def offer(self, terms: Sequence[Term]) -> Offer:
        values = np.empty((len(terms), len(self.inputs)), np.float32)
        for row, term in zip(values, terms, strict=True):
            row[:] = self.evaluator.factor(term[0]) if len(term) == 1 else self.evaluator.term(term)
        return Offer(list(terms), values)

    def curves_of_sum(self, total: Sum) -> Offer:
        """What a sum of terms offers as a variable of its own."""
        values = self.evaluator.sum(total)
        if not np.ptp(values):
            return self.offer([])
        return self.offer(_curve_terms(Regressor(total, Scaling.fit(values))))

    def _column_terms(self, column: int) -> ColumnTerms:
        values = self.inputs[:, column]
        regressor = Regressor(column, Scaling.fit(values))
        levels, counts = np.unique(values, return_counts=True)
        # A number with two values has no curve but an indicator.
        is_category = column in self.categories or len(levels) <= 2
        least = _LEAST_FLAGGED_ROWS
        if not is_category:
            least = max(least, round(_ATOM_SHARE * len(values)))
        frequent = np.argsort(-counts, kind="stable")[:FLAGGED_LEVELS]
        frequent = frequent[(counts[frequent] >= least) & (counts[frequent] < len(values))]
        flags: list[Term] = [
            (Factor(regressor, Curve.EQUALS, level),) for level in levels[frequent]
        ]
        if is_category:
            offer = self.offer(flags)
            return ColumnTerms(offer, offer)
        curves = self.offer(_curve_terms(regressor) + flags)
        return ColumnTerms(curves.take([0]), curves)


def _curve_terms(regressor: Regressor) -> list[Term]:
    """A variable's line first, then its curves from smooth to rough."""
    factors = [Factor(regressor, Curve.SCORE_POWER, 1)]
    if len(regressor.scaling.knots):
        factors += [Factor(regressor, Curve.RAW_POWER, power) for power in (1, 2)]
    factors += [Factor(regressor, Curve.SCORE_POWER, power) for power in (2, 3)]
    factors += [Factor(regressor, Curve.COSINE, order) for order in range(1, _COSINES + 1)]
    return [(factor,) for factor in factors]


def curves_of(values: Floats | Singles, orders: int = _COSINES) -> Singles:
    """A standardised variable, its square, and cosines from smooth to rough, for score tests."""
    z = values.astype(np.float32)
    frequencies = np.arange(1, orders + 1, dtype=np.float32) * np.pi
    position = z.clip(-3.3, 3.3) / 6.6 + 0.5
    return np.vstack([z, z * z - 1, np.cos(np.outer(frequencies, position))])


def evidence(left: Floats | Singles, right: Floats | Singles) -> Singles:
    """Squared z-scores of the mean products of two sets of variables, of which one is centred.

    Each is scaled by its own terms, so weights, tails and unequal spreads do not inflate it.
    """
    same: np.ndarray = left.astype(right.dtype, copy=False)
    return np.asarray(np.square(same @ right.T) / (np.square(same) @ np.square(right).T + 1e-12))


def threshold(tests: int) -> float:
    """The `evidence` that chance rarely reaches in so many tests."""
    return float(2 * np.log(tests) + _MARGIN)
