"""Weighted least squares on terms that are added as the evidence allows.

It is forward selection in the manner of MARS (Friedman, 1991). A term must beat the luckiest of all
those on offer, so a fit to noise stays empty, and no rows need to be held out.
"""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from nnklcpp._models.conditional.directions import find_index, fit_units
from nnklcpp._models.conditional.levels import LevelEffects, LevelFit, Levels
from nnklcpp._models.conditional.predictors import (
    ColumnTerms,
    Offer,
    Predictors,
    evidence,
    join,
    threshold,
)
from nnklcpp._models.conditional.terms import Curve, Sum, Term
from nnklcpp._runtime.types import Floats

_MAX_ROUNDS = 10
_INDEX_ROUNDS = 2
_SHORTLIST = 8  # products of each family that are tried exactly in a round
_MAX_TRIPLE_LINES = 12  # up to which all products of three are tried
_STRONG_LINES = 4  # that may multiply any curve from the start
_FEW_LINES = 3  # up to which each column's whole curve is tried, though its line be flat
_ROWS_PER_PARAMETER = 4
_NEGLIGIBLE = 1e-9  # share of a term's mean square that is left when it only repeats others
_LEAST_NOVELTY = 1e-7  # the same share, for a curve that is added unseen with its neighbours
_NORMAL_MEDIAN_SQUARE = 0.455
_LEAST_TANGLED_TERMS = 2  # in several columns at once, from which a network is tried
_PARAMETER_COST = 3.0  # Akaike's 2, and half as much again since the terms were selected


class _Family(NamedTuple):
    """All products of a term on the left and one on the right."""

    left: Offer
    right: Offer


class Solution(NamedTuple):
    """A regression's answer for one target, and at the fitted rows."""

    total: Sum
    levels: list[LevelEffects]
    fitted: Floats
    leverage: Floats


class Selection:
    """A set of terms on some columns of the `predictors`. Methods give changed copies."""

    def __init__(self, predictors: Predictors, columns: Sequence[int]) -> None:
        self._predictors = predictors
        self._weights = predictors.weights
        self._levels = Levels(predictors, columns)
        self._chosen = predictors.offer([()])
        self._parents = self._chosen  # what curves may be multiplied by
        self._axes = np.full((1, len(self._weights)), len(self._weights) ** -0.5)  # orthonormal
        self._hidden_parameters = 0.0  # of directions

    @property
    def parameters(self) -> float:
        """Their effective number, without the effects of levels."""
        return len(self._axes) + self._hidden_parameters

    @property
    def is_linear(self) -> bool:
        return all(_is_line(term) for term in self._chosen.terms)

    @property
    def has_directions(self) -> bool:
        """Whether any term follows a fitted sum of columns."""
        return self._hidden_parameters > 0

    def moved_to(self, predictors: Predictors, columns: Sequence[int]) -> "Selection":
        """The same terms of the same rows, under other weights or among more columns."""
        moved = Selection(predictors, columns).including(self._chosen)
        moved._parents = self._parents
        moved._hidden_parameters = self._hidden_parameters
        return moved

    def project(self, values: Floats) -> Floats:
        """The least squares fit of the terms to any values, one variable a row."""
        return np.asarray((values * self._weights) @ self._axes.T @ self._axes)

    def solve(self, target: Floats) -> Solution:
        levels = self._fit_levels(target)
        total = self._sum(target - levels.fitted)
        fitted = total.coefficients @ self._chosen.values + levels.fitted
        leverage = self._weights * np.square(self._axes).sum(axis=0) + levels.leverage
        leverage += self._weights * self._hidden_parameters / len(target)
        return Solution(total, levels.effects, fitted, leverage)

    def including(self, offer: Offer) -> Self:
        """With all of these terms."""
        new = copy(self)
        known = set(self._chosen.terms)
        offer = offer.take(i for i, term in enumerate(offer.terms) if term not in known)
        if not offer.terms:
            return new
        values = offer.values.astype(np.float64)
        values /= np.sqrt(np.square(values) @ self._weights + 1e-100)[:, None]
        rest = values - self.project(values)
        squares, axes = np.linalg.eigh((rest * self._weights) @ rest.T)
        kept = squares > _NEGLIGIBLE
        new._axes = np.vstack([self._axes, (axes[:, kept] / np.sqrt(squares[kept])).T @ rest])
        new._chosen = join([self._chosen, offer])
        return new

    def grown(self, offered: ColumnTerms, target: Floats, *, may_use_network: bool) -> Self:
        """With the terms that the target calls for."""
        grown = self._with_products(offered, target)
        added = grown._chosen.terms[len(self._chosen.terms) :]
        if not may_use_network or sum(map(_is_tangled, added)) < _LEAST_TANGLED_TERMS:
            return grown
        lines = offered.lines
        relevance = _relevance(lines, target - self._predictors.mean(target), added, self._weights)
        units = fit_units(lines, relevance, self._residuals(target), self._weights)
        if units is None:
            return grown
        rival = self.including(lines).including(self._predictors.offer(units.terms))
        rival._hidden_parameters += units.parameters
        rival = rival._with_products(offered, target)
        return min(grown, rival, key=lambda selection: selection._criterion(target))

    def _with_products(self, offered: ColumnTerms, target: Floats) -> Self:
        new = copy(self)
        lines, curves = offered
        if not lines.terms:
            return new
        constant = self._chosen.take([0])
        strong = self._strong_lines(lines, target)
        new._parents = join([self._parents, strong])
        levels = new._fit_levels(target)
        likely = lines if len(lines.terms) <= _FEW_LINES else strong
        new = new._with_whole_curves(likely.terms, curves, target - levels.fitted)
        for turn in range(_MAX_ROUNDS):
            residuals = new._unexplained(target - levels.fitted)
            families = [_Family(new._parents, curves), _Family(lines, lines)]
            if turn < _INDEX_ROUNDS:
                rival = float(evidence(residuals * self._weights, curves.values).max())
                index = find_index(lines, target, residuals, self._weights, rival)
                if index is not None:
                    curves = join([curves, self._predictors.curves_of_sum(index)])
                    families[0] = _Family(new._parents, curves)
            if turn:  # A curve of the fit itself sharpens steps, and bends sums of curves.
                itself = self._predictors.curves_of_sum(new._sum(target - levels.fitted))
                families.append(_Family(constant, itself))
            elif len(lines.terms) <= _MAX_TRIPLE_LINES:
                families.append(_Family(lines, _pairs(lines)))
            count = len(new._chosen.terms)
            if not new._add_best(families, residuals):
                break
            levels = new._fit_levels(target)
            added = new._chosen.terms[count:]
            on_offer = join([curves, itself]) if turn else curves
            new = new._with_whole_curves(added, on_offer, target - levels.fitted)
        indices = _indices(new._chosen.terms, lines) - _indices(self._chosen.terms, lines)
        new._hidden_parameters += len(indices) * (len(lines.terms) - 1)
        return new

    def _add_best(self, families: list[_Family], residuals: Floats) -> bool:
        """Add the families' best products one by one, while significant. Tell if any was."""
        left, right, tests = _shortlist(families, residuals * self._weights)
        products = left.values * right.values
        least_squares = _NEGLIGIBLE * (np.square(products, dtype=np.float64) @ self._weights)
        rest = self._unexplained(products.astype(np.float64))
        needed = threshold(tests) * self._predictors.design_effect
        count = len(self._axes)
        while self.parameters < len(residuals) / _ROWS_PER_PARAMETER:
            pulls = residuals * self._weights
            squares = np.square(rest) @ self._weights
            gains = np.square(rest @ pulls) / np.where(squares > least_squares, squares, np.inf)
            best = int(gains.argmax())
            if not gains[best] or evidence(pulls, rest[best]) < needed:
                break
            axis = rest[best] / np.sqrt(squares[best])
            rest -= np.outer(rest @ (axis * self._weights), axis)
            residuals = residuals - (pulls @ axis) * axis
            product = Offer([left.terms[best] + right.terms[best]], products[best, None])
            parts = [left.take([best]), right.take([best])] if left.terms[best] else []
            self._axes = np.vstack([self._axes, axis])
            self._chosen = join([self._chosen, product])
            self._parents = join([self._parents, product, *parts])
        return len(self._axes) > count

    def _with_whole_curves(self, terms: list[Term], curves: Offer, target: Floats) -> Self:
        """With the curves of these terms' variables, from smooth to as rough as is worthwhile.

        One curve may take a dozen cosines, of which few are significant alone.
        """
        new = self
        for regressor in dict.fromkeys(term[0].regressor for term in terms if len(term) == 1):
            block = curves.take(
                i for i, term in enumerate(curves.terms) if term[0].regressor is regressor
            )
            if not 1 < len(block.terms) < len(target) / _ROWS_PER_PARAMETER - new.parameters:
                continue
            scores = new._successive_evidence(block, target) / self._predictors.design_effect
            # A curve that only repeats chosen ones has no evidence, and costs nothing.
            gains = np.cumsum(scores - _PARAMETER_COST * (scores > 0))
            if gains.max() > threshold(len(gains)):
                new = new.including(block.take(np.flatnonzero(scores[: gains.argmax() + 1])))
        return new

    def _successive_evidence(self, offer: Offer, target: Floats) -> Floats:
        """Each term's squared z-score given those before it, with sandwich errors (HC3)."""
        roots = np.sqrt(self._weights)
        values = offer.values.astype(np.float64)
        values /= np.sqrt(np.square(values) @ self._weights + 1e-100)[:, None]
        rest = self._unexplained(values) * roots
        triangle = np.linalg.cholesky(rest @ rest.T + _NEGLIGIBLE * np.eye(len(rest)))
        axes = np.linalg.inv(triangle) @ rest
        axes[triangle.diagonal() ** 2 < _LEAST_NOVELTY] = 0
        residuals = self._unexplained(target) * roots
        slopes = axes @ residuals
        if slopes @ slopes < threshold(len(slopes)) * np.var(residuals - slopes @ axes) / 2:
            return np.zeros(len(slopes))  # Far from significant, as most are: save the rest.
        # Leave-one-out errors after each term, so that fitting a lone far row is no evidence.
        leverage = np.square(self._axes * roots).sum(axis=0) + np.square(axes).cumsum(axis=0)
        errors = residuals - (slopes[:, None] * axes).cumsum(axis=0)
        errors = np.square(errors / np.maximum(1 - leverage, 1e-6))
        # Where few rows carry a term, their errors may all be small by chance.
        typical = np.median(errors[-1]) / _NORMAL_MEDIAN_SQUARE
        variances = np.maximum((np.square(axes) * errors).sum(axis=1), typical)
        return np.asarray(slopes**2 / (variances + 1e-300))

    def _strong_lines(self, lines: Offer, target: Floats) -> Offer:
        pulls = (target - self._predictors.mean(target)) * self._weights
        scores = evidence(pulls, lines.values)
        strongest = np.argsort(-scores)[:_STRONG_LINES]
        return lines.take(strongest[scores[strongest] > threshold(len(scores))])

    def _criterion(self, target: Floats) -> float:
        variance = self._predictors.mean(self._residuals(target) ** 2) + 1e-300
        return float(self._predictors.size * np.log(variance) + _PARAMETER_COST * self.parameters)

    def _sum(self, target: Floats) -> Sum:
        weighted = self._axes * self._weights
        design = weighted @ self._chosen.values.T
        norms = np.linalg.norm(design, axis=0) + 1e-100
        coefficients = np.linalg.lstsq(design / norms, weighted @ target, rcond=None)[0]
        return Sum(tuple(self._chosen.terms), coefficients / norms)

    def _fit_levels(self, target: Floats) -> LevelFit:
        return self._levels.fit(target, self._unexplained)

    def _residuals(self, target: Floats) -> Floats:
        return self._unexplained(target - self._fit_levels(target).fitted)

    def _unexplained(self, values: Floats) -> Floats:
        return values - self.project(values)


def _shortlist(families: list[_Family], pulls: Floats) -> tuple[Offer, Offer, int]:
    """The two factors of each family's most promising products, and how many were screened."""
    lefts = []
    rights = []
    tests = 0
    for left, right in families:
        scores = evidence(left.values * pulls.astype(np.float32), right.values)
        i, j = np.unravel_index(np.argsort(-scores, axis=None)[:_SHORTLIST], scores.shape)
        lefts.append(left.take(i))
        rights.append(right.take(j))
        tests += scores.size
    return join(lefts), join(rights), tests


def _pairs(lines: Offer) -> Offer:
    first, second = np.triu_indices(len(lines.terms))
    terms = [lines.terms[i] + lines.terms[j] for i, j in zip(first, second, strict=True)]
    return Offer(terms, lines.values[first] * lines.values[second])


def _relevance(lines: Offer, centred: Floats, terms: list[Term], weights: Floats) -> Floats:
    """Ranks lines by how many of the terms use their column, and then by their own evidence."""
    regressors = [factor.regressor for term in terms for factor in term]
    uses = np.array([regressors.count(line[0].regressor) for line in lines.terms])
    return np.asarray(uses + evidence(centred * weights, lines.values) / len(centred))


def _indices(terms: list[Term], lines: Offer) -> set[object]:
    """The variables in these terms that `find_index` made of these lines."""
    regressors = {factor.regressor for term in terms for factor in term}
    return {
        regressor
        for regressor in regressors
        if isinstance(regressor.origin, Sum) and list(regressor.origin.terms) == lines.terms
    }


def _is_line(term: Term) -> bool:
    """Whether a term is the constant, a column's score or an indicator."""
    if len(term) != 1:
        return not term
    regressor, curve, parameter = term[0]
    is_score = curve == Curve.SCORE_POWER and parameter == 1
    return not isinstance(regressor.origin, Sum) and (is_score or curve == Curve.EQUALS)


def _is_tangled(term: Term) -> bool:
    """Whether a term depends on several columns."""
    regressors = {factor.regressor for factor in term}
    return len(regressors) > 1 or any(isinstance(regressor.origin, Sum) for regressor in regressors)
