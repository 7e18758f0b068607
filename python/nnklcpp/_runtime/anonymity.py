"""What a stored fit may keep of the user's table: nothing that only a few rows share."""

from hashlib import blake2b
from typing import Any

import numpy as np

from nnklcpp._runtime.archive import plain

FEWEST_SHARING_ROWS = 10  # of a value or a label that is kept, and behind any stored mean


def short_hash(label: Any) -> int:
    """32 bits that stand for a label. They are the same in every process, and for 2 and 2.0."""
    return int.from_bytes(blake2b(repr(_canonical(plain(label))).encode(), digest_size=4).digest())


def _canonical(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_canonical, label))
    return int(label) if isinstance(label, int | float) and label == int(label) else label


def power_of_two_below(size: Any) -> Any:
    """A round step for values of this size, whose multiples are exact."""
    return np.ldexp(0.5, np.frexp(size)[1])


def rounded_outwards(value: Any, direction: Any, precision: Any) -> Any:
    """The next round number above (`direction` 1) or below (-1), at most `precision` away."""
    step = power_of_two_below(precision)
    return direction * np.ceil(direction * value / step) * step
