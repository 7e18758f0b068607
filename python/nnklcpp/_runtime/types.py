"""Array types shared by the package."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Pairs: TypeAlias = list[tuple[Floats, Floats]]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"


def is_instance(data: Any, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional library, without importing the library."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
