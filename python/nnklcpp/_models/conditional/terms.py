"""What a regression is made of, and its value at any rows.

A variable is a column, or a sum of terms. A factor is a curve of one variable, and a term is a
product of factors. None of them holds any rows.
"""

from collections.abc import Container
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from nnklcpp._runtime.anonymity import rounded_outwards
from nnklcpp._runtime.archive import require
from nnklcpp._runtime.types import Floats, Singles

_KNOTS = 33  # quantiles, evenly spaced in normal scores, that a long-tailed variable keeps
_END_PRECISION = 1 / 32  # standard deviations, to which a range is rounded
_FARTHEST = 1e4  # standard deviations; products of farther values would overflow
# A normal sample ends near sqrt(2 log n) standard deviations. This much beyond is a long tail.
_TAIL_MARGIN = 0.8


class Scaling(NamedTuple):
    """How a variable is standardised, and how it becomes a score that lies in [low, high].

    The score of a long-tailed variable is its normal score, interpolated between `knots`. Any
    other has no knots and is its own score, because a fitted map would only roughen its curves.
    """

    centre: float
    scale: float
    low: float
    high: float
    knots: Floats

    @classmethod
    def fit(cls, values: Floats) -> "Scaling":
        centre = float(values.mean())
        scale = float(values.std()) or 1.0
        ends = (np.array([values.min(), values.max()]) - centre) / scale
        if np.abs(ends).max() > np.sqrt(2 * np.log(len(values))) + _TAIL_MARGIN:
            return cls.of_ranks(values, _KNOTS)
        low, high = rounded_outwards(ends, np.array([-1, 1]), _END_PRECISION).tolist()
        return cls(centre, scale, low, high, np.empty(0))

    @classmethod
    def of_ranks(cls, values: Floats, count: int) -> "Scaling":
        """To normal scores, by `count` knots. Those are rounded, so that none is a row's value."""
        centre = float(values.mean())
        scale = float(values.std()) or 1.0
        high = float(-ndtri(0.5 / len(values)))
        places = ndtr(np.linspace(-high, high, count)) * len(values) - 0.5
        knots = np.interp(places, np.arange(len(values)), np.sort(values - centre) / scale)
        gaps = np.pad(np.diff(knots), 1, mode="edge")
        gaps = np.minimum(gaps[:-1], gaps[1:])
        apart = gaps > 0  # Equal knots are a value that many rows share.
        outwards = np.where(np.arange(count) < count / 2, -1, 1)
        knots[apart] = rounded_outwards(knots[apart], outwards[apart], gaps[apart] / 8)
        return cls(centre, scale, -high, high, knots)

    def check(self) -> None:
        require(self.scale > 0 and self.knots.ndim == 1, "a scaling is malformed")

    def standard(self, values: Floats) -> Floats:
        return np.clip((values - self.centre) / self.scale, -_FARTHEST, _FARTHEST)

    def score(self, values: Floats) -> Floats:
        if not len(self.knots):
            return self.standard(values)
        knots, place = np.unique(self.knots, return_inverse=True)
        # A frequent value spans several knots, and gets their mean score.
        totals = np.bincount(place, np.linspace(self.low, self.high, len(place)))
        scores = totals / np.bincount(place)
        return np.interp(self.standard(values), knots, scores)


UNSCALED = Scaling(0.0, 1.0, -1.0, 1.0, np.empty(0))


class Curve(IntEnum):
    """The kinds of factor. Stored models hold these numbers."""

    SCORE_POWER = 1
    RAW_POWER = 2  # of the standardised value
    COSINE = 3  # with so many half periods over the score's range
    TANH = 4
    EQUALS = 5  # 1 at one level of a category, or at one frequent number


@dataclass(frozen=True, eq=False)
class Regressor:
    """A variable: the number of a column or a sum of terms, with its scaling."""

    origin: "int | Sum"
    scaling: Scaling


class Factor(NamedTuple):
    regressor: Regressor
    curve: Curve
    parameter: float


Term: TypeAlias = tuple[Factor, ...]  # The empty product is the constant.


class Sum(NamedTuple):
    terms: tuple[Term, ...]
    coefficients: Floats


class Evaluator:
    """Factors, terms and sums at the rows of `inputs`. Each variable is computed once."""

    def __init__(self, inputs: Floats) -> None:
        self.inputs = inputs
        self._values: dict[Regressor, Floats] = {}
        self._scores: dict[Regressor, Singles] = {}

    def sum(self, total: Sum) -> Floats:
        # Cosines and powers cancel each other within the fitted range, and not beyond it. So a
        # variable that has cosines is held at its range's ends, while any other is extrapolated.
        factors = [factor for term in total.terms for factor in term]
        held = {factor.regressor for factor in factors if factor.curve == Curve.COSINE}
        values = np.zeros(len(self.inputs))
        for term, coefficient in zip(total.terms, total.coefficients, strict=True):
            values += coefficient * self.term(term, held)
        return values

    def term(self, term: Term, held: Container[Regressor] = ()) -> Floats:
        values = np.ones(len(self.inputs))
        for factor in term:
            values *= self.factor(factor, is_held=factor.regressor in held)
        return values

    def factor(self, factor: Factor, *, is_held: bool = False) -> Singles:
        regressor, curve, parameter = factor
        scaling = regressor.scaling
        if curve == Curve.EQUALS:
            return np.asarray(self.values(regressor) == parameter, dtype=np.float32)
        if curve == Curve.RAW_POWER:
            raw = scaling.standard(self.values(regressor)).astype(np.float32)
            if is_held:
                raw = raw.clip(float(scaling.knots[0]), float(scaling.knots[-1]))
            return _power(raw, parameter)
        if regressor not in self._scores:
            self._scores[regressor] = scaling.score(self.values(regressor)).astype(np.float32)
        score = self._scores[regressor]
        if is_held:
            score = score.clip(scaling.low, scaling.high)
        if curve == Curve.SCORE_POWER:
            return _power(score, parameter)
        if curve == Curve.TANH:
            return np.tanh(score)
        frequency = np.pi * parameter / (scaling.high - scaling.low)
        return np.asarray(np.cos((score - scaling.low) * frequency))

    def values(self, regressor: Regressor) -> Floats:
        if not isinstance(regressor.origin, Sum):
            return self.inputs[:, regressor.origin]
        if regressor not in self._values:
            self._values[regressor] = self.sum(regressor.origin)
        return self._values[regressor]


def _power(values: Singles, exponent: float) -> Singles:
    """By multiplication, which is many times faster than `**` for a cube."""
    return values if exponent == 1 else values * _power(values, exponent - 1)
