"""Checks of scalar options. Each returns the value as a plain Python type."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Seed


def check_choice(value: Any, argument: str, choices: Collection[str]) -> str:
    """Require one of a few strings."""
    if not (isinstance(value, str) and value in choices):
        allowed = ", ".join(f'"{choice}"' for choice in choices)
        raise ValueError(f"{argument} must be one of {allowed}; got {value!r}")
    return str(value)


def check_flag(value: Any, argument: str) -> bool:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} must be True or False; got {value!r}")
    return bool(value)


def check_integer(value: Any, argument: str, minimum: int = 1, maximum: int | None = None) -> int:
    """Require an integer from `minimum` to `maximum`, both included."""
    is_integer = _is_integer(value)
    if is_integer and minimum <= value and (maximum is None or value <= maximum):
        return int(value)
    allowed = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    error = ValueError if is_integer else TypeError
    raise error(f"{argument} must be an integer {allowed}; got {value!r}")


def check_real(
    value: Any, argument: str, low: float = -math.inf, high: float = math.inf, *, ends: str = "()"
) -> float:
    """Require a number in an interval; `ends` is "()", "[)", "(]" or "[]", as in mathematics."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if is_real:
        above = value >= low if ends[0] == "[" else value > low
        below = value <= high if ends[1] == "]" else value < high
        if above and below:
            return float(value)
    error = ValueError if is_real else TypeError
    raise error(
        f"{argument} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}; got {value!r}"
    )


def check_seed(value: Any, argument: str = "rng") -> Seed:
    """Require something that `np.random.default_rng` takes.

    Making the Generator costs as much as reading a small sample, so code that needs random
    numbers calls `make_generator` itself.
    """
    is_integer = _is_integer(value)
    if is_integer and value >= 0:
        return int(value)
    if value is None or isinstance(value, np.random.Generator | np.random.SeedSequence):
        return value
    error = ValueError if is_integer else TypeError
    raise error(
        f"{argument} must be a non-negative integer, a numpy.random.Generator, a SeedSequence or "
        f"None; got {value!r}"
    )


def check_random_state(value: Any) -> Seed:
    """The seed that a scikit-learn estimator's `random_state` stands for."""
    if value is None or isinstance(value, np.random.RandomState):
        return int((value or np.random).randint(2**31))
    return check_seed(value, "random_state")


def make_generator(seed: Seed) -> np.random.Generator:
    """A stream of the package's own, derived from a checked seed.

    Users often draw their data from `default_rng(0)`. With `rng=0` that same stream would give
    noise that depends on the data.
    """
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2))


def _is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
