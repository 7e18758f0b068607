"""Least squares on curves of single variables and their products, chosen as the evidence allows.

It is forward selection in the manner of MARS (Friedman, 1991). A term must beat the luckiest of all
those on offer, so a fit to noise stays empty, and no rows need to be held out. Arrays here have one
variable a row, and weights have mean 1.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from nnklcpp._runtime.types import Floats, Singles

_ROUNDS = 10
_SHORTLIST = 8
_MAX_TRIPLES = 12  # variables, up to which all products of three are tried
_INDEX_STEPS = 3
_MARGIN = 5.0  # of a squared score, beyond the largest that chance is expected to give
_NEGLIGIBLE = 1e-7  # mean square of a term that only repeats others


class TermBasis(NamedTuple):
    """The terms on offer, before any products."""

    linear: Singles
    curves: Singles


def join(*bases: TermBasis) -> TermBasis:
    return TermBasis(*map(np.concatenate, zip(*bases, strict=True)))


def curves_of(values: Floats | Singles, orders: int = 12) -> Singles:
    """A standardised variable, its square, and cosines from smooth to rough."""
    z, frequencies = values.astype(np.float32), np.arange(1, orders + 1, dtype=np.float32) * np.pi
    return np.vstack([z, z * z - 1, np.cos(np.outer(frequencies, z.clip(-3.3, 3.3) / 6.6 + 0.5))])


def evidence(left: Floats | Singles, right: Floats | Singles) -> Singles:
    """Squared z-scores of the mean products of two sets of variables, of which one is centred.

    Each is scaled by its own terms, so weights, tails and unequal spreads do not inflate it.
    """
    same: np.ndarray = left.astype(right.dtype, copy=False)
    return np.asarray(np.square(same @ right.T) / (np.square(same) @ np.square(right).T + 1e-12))


def threshold(tests: int) -> float:
    """The `evidence` that chance rarely reaches in so many tests."""
    return float(2 * np.log(tests) + _MARGIN)


class Regression:
    """A set of `terms`, orthonormal under the weights, and the model's `size` in parameters."""

    def __init__(self, weights: Floats) -> None:
        self.weights, self.size, self.is_linear = weights, 1, True
        self.terms = np.full((1, len(weights)), len(weights) ** -0.5)
        self._parents = np.ones((1, len(weights)), np.float32)  # what curves may be multiplied by

    def fitted(self, values: Floats | Singles) -> Floats:
        return np.asarray((values * self.weights) @ self.terms.T @ self.terms)

    def including(self, terms: Singles) -> Self:
        """A copy with all of these terms, less whatever they repeat."""
        new, rest = copy(self), terms - self.fitted(terms)
        squares, axes = np.linalg.eigh((rest * self.weights) @ rest.T)
        kept = squares > _NEGLIGIBLE * len(self.weights)
        new.terms = np.vstack([self.terms, (axes[:, kept] / np.sqrt(squares[kept])).T @ rest])
        new.size += int(kept.sum())
        return new

    def grown(self, basis: TermBasis, target: Floats) -> Self:
        """A copy with the terms that the target calls for."""
        new, (linear, curves) = copy(self), basis
        for turn in range(_ROUNDS if len(linear) else 0):
            residuals = target - new.fitted(target)
            if (
                turn < 2
                and (index := self._index(TermBasis(linear, curves), target, residuals)) is not None
            ):
                curves, new.size = np.vstack([curves, curves_of(index)]), new.size + len(linear)
            families = [(new._parents, curves), (linear, linear)]
            if turn:  # A curve of the fit itself sharpens steps, and bends sums of curves.
                families.append((new._parents[:1], curves_of(_standardised(target - residuals))))
            elif len(linear) <= _MAX_TRIPLES:
                first, second = np.triu_indices(len(linear))
                families.append((linear, linear[first] * linear[second]))
            if not new._add_best(families, residuals):
                break
        return new

    def _add_best(self, families: list[tuple[Singles, Singles]], residuals: Floats) -> bool:
        """Add the families' best products one by one, while significant. Tell if any was."""
        pulls, factors, tests = residuals * self.weights, [], 0
        for left, right in families:
            scores = evidence(left * pulls.astype(np.float32), right)
            i, j = np.unravel_index(np.argsort(-scores, axis=None)[:_SHORTLIST], scores.shape)
            factors.append((left[i], right[j]))
            tests += scores.size
        first, second = map(np.concatenate, zip(*factors, strict=True))
        rest: Floats = first * second - self.fitted(first * second)
        size = self.size
        while self.size < len(residuals) / 4:
            pulls, squares = residuals * self.weights, np.square(rest) @ self.weights
            gains = np.square(rest @ pulls) / np.where(
                squares > _NEGLIGIBLE * len(pulls), squares, np.inf
            )
            best = gains.argmax()
            if not gains[best] or evidence(pulls, rest[best]) < threshold(tests):
                break
            term = rest[best] / np.sqrt(squares[best])
            rest -= np.outer(rest @ (term * self.weights), term)
            residuals = residuals - (pulls @ term) * term
            self.terms, self.size = np.vstack([self.terms, term]), self.size + 1
            parts = [first[best], second[best]] if np.ptp(first[best]) else []
            self._parents = np.vstack([self._parents, first[best] * second[best], *parts])
            self.is_linear = False
        return self.size > size

    def _index(self, basis: TermBasis, target: Floats, residuals: Floats) -> Singles | None:
        """A sum of many variables along which the residuals bend, by projection pursuit."""
        linear = basis.linear
        if not 2 < len(linear) < len(target) / 20:
            return None
        roots, pulls = np.sqrt(self.weights, dtype=np.float32), residuals * self.weights
        design, response = linear * roots, (residuals * roots).astype(np.float32)
        bends, axes = np.linalg.eigh((linear * pulls.astype(np.float32)) @ linear.T)
        # The search starts in the direction of most slope, or in that of most curvature.
        starts = _solve(design, target * roots), axes[:, np.abs(bends).argmax()]
        indices = [_standardised(start @ linear) for start in starts]
        scores = [evidence(pulls, curves_of(index, 6)).max() for index in indices]
        price = 2 * len(linear) + threshold(16)
        if max(scores) < price or max(scores) < evidence(pulls, basis.curves).max():
            return None
        index = indices[np.argmax(scores)]
        for _ in range(_INDEX_STEPS):  # Gauss-Newton
            curves = curves_of(index, 8)
            fixed = np.vstack([curves * roots, design, roots])
            change = (curves_of(index + 0.01, 8) - curves) / 0.01
            slopes = _solve(fixed, response)[: len(curves)] @ change
            step = _solve(np.vstack([design * slopes, fixed]), response)[: len(linear)]
            index = _standardised(index + step @ linear)
        return index


def _solve(design: Singles, response: Floats | Singles) -> Singles:
    gram = design @ design.T
    gram += np.diag(1e-4 * gram.diagonal() + 1e-9)
    return np.linalg.solve(gram, design @ response.astype(np.float32))


def _standardised(values: Floats | Singles) -> Singles:
    return np.asarray((values - values.mean()) / (values.std() + 1e-12))
