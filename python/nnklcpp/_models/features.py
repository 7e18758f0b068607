"""The smooth functions in which a log density ratio is expanded (see cpp/models/features.hpp)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnklcpp import _core
from nnklcpp._runtime.archive import require
from nnklcpp._runtime.types import Floats, Indices

Scores = NDArray[np.float32]


class Features(NamedTuple):
    """Curves of single columns, and products of two.

    Attributes
    ----------
    quantiles
        Evenly spaced quantiles of each column, shaped (D, levels).
    orders
        How many orthonormal curves of its normal score each column has, from smooth to rough.
    pairs
        The columns whose normal scores are multiplied, shaped (2, products).
    """

    quantiles: Floats
    orders: int
    pairs: Indices

    def check(self) -> None:
        require((np.diff(self.quantiles) >= 0).all(), "the quantiles do not ascend")

    def scores(self, rows: Floats, threads: int = 1) -> Scores:
        """The normal scores of any rows' ranks, shaped (n, D). They end where the quantiles do."""
        return _core.normal_scores(self.quantiles, rows, threads)
