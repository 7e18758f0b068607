"""Divergences of the form E f(r), with r = log(p_x / p_y) at rows of the two laws' even mixture.

Each is f at the held-out ratio, plus one step towards the truth: how much better some odd, bounded
`slope` of the ratio parts the samples than the fit expects it to. Like the default's KL, that step
is the mean of its values at held-out rows and at seen rows.
"""

from collections.abc import Callable
from functools import partial
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats

_MAX_LOG = 600.0


class FDivergence(NamedTuple):
    """`finish` turns the mean of f, and the level of its noise, into the value."""

    f: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    finish: Callable[[float, float], float]
    is_bounded: bool = True  # whether f is

    def terms(self, log_ratios: Floats, sign: int) -> Floats:
        """At rows of x (sign 1) or y (-1), from held-out and seen ratios along the last axis."""
        held_out = log_ratios[..., 0]
        expected = self.slope(held_out) * np.tanh(held_out / 2)
        return self.f(held_out) + sign * self.slope(log_ratios).mean(axis=-1) - expected


def _root_beyond_noise(square: float, noise: float) -> float:
    """A plain root would turn a noise of 0.01 between equal laws into 0.1."""
    return sqrt(min(square - noise**2 / square, 1.0)) if square > noise else 0.0


def _hellinger(r: Floats) -> Floats:
    return np.tanh(r / 2) * np.tanh(r / 4)  # 1 - sech(r / 2), without overflow


def _total_variation(r: Floats) -> Floats:
    return np.abs(np.tanh(r / 2))


def _finish_total_variation(value: float, noise: float) -> float:
    return _root_beyond_noise(max(value, 0.0) ** 2, noise)  # It grows as a root does.


def _slope(height: float, width: float, r: Floats) -> Floats:
    return height * np.tanh(r / width)


def _renyi(order: float, r: Floats) -> Floats:
    """(p^a q^(1 - a) - a p - (1 - a) q) / (a - 1), over the mixture's density."""
    log_p, log_q = log(2) - np.logaddexp(0, -r), log(2) - np.logaddexp(0, r)
    product = np.exp(np.minimum(order * log_p + (1 - order) * log_q, _MAX_LOG))
    return (product - order * np.exp(log_p) - (1 - order) * np.exp(log_q)) / (order - 1)


def _finish_renyi(order: float, value: float, noise: float) -> float:
    """Below order 1, samples cannot show an overlap that is less than the noise."""
    return log(max(1 + (order - 1) * value, min(noise, 0.5))) / (order - 1)


HELLINGER = FDivergence(_hellinger, partial(_slope, 2, 4), _root_beyond_noise)
TOTAL_VARIATION = FDivergence(_total_variation, partial(_slope, 1, 0.5), _finish_total_variation)


def renyi(order: float) -> FDivergence:
    """Of any positive order but 1. Order 1/2 is -2 log(1 - Hellinger^2)."""
    slope = partial(_slope, 8 * order, 4)
    return FDivergence(partial(_renyi, order), slope, partial(_finish_renyi, order), order < 1)
