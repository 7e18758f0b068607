"""Invertible maps of the rows, shared by all samples, which therefore leave divergences alone.

Each column is scaled and may get a curve (see cpp/models/transform.hpp). Rows are then whitened.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.anonymity import rounded_outwards
from nnklcpp._runtime.archive import NON_FINITE, require
from nnklcpp._runtime.types import Floats


class ColumnMaps(NamedTuple):
    """The columns of `Transform.columns`; see `ColumnMap` in cpp/models/transform.hpp."""

    low: Floats
    high: Floats
    unit: Floats
    centre: Floats
    spread: Floats
    stretch: Floats
    side: Floats
    edge: Floats
    gap: Floats
    power: Floats


class Transform(NamedTuple):
    """The columns' maps, one a row, and the matrix that whitens what they give."""

    columns: Annotated[Floats, NON_FINITE]
    matrix: Floats
    log_determinant: float

    def check(self) -> None:
        maps = ColumnMaps(*self.columns.T)
        require(
            np.isfinite(maps[2:]).all() and (maps.low <= maps.high).all(), "a map is not finite"
        )
        require((maps.unit > 0).all() and (maps.spread > 0).all(), "a scale is not positive")

    def __call__(self, rows: Floats, threads: int = 1) -> tuple[Floats, Floats]:
        """Any rows mapped, and the log Jacobian at each."""
        points, log_jacobian = _core.map_rows(self.columns, self.matrix, rows, threads)
        return points, log_jacobian + self.log_determinant

    def rounded(self, centre: Floats) -> "Transform":
        """Nearly the same about another centre, with round numbers in place of extreme values."""
        maps = ColumnMaps(*self.columns.T)
        edge = maps.edge + (maps.centre - centre) / maps.spread  # It is counted from the centre.
        rounded = maps._replace(
            low=rounded_outwards(maps.low, -1, maps.unit),
            high=rounded_outwards(maps.high, 1, maps.unit),
            centre=centre,
            edge=rounded_outwards(edge, -maps.side, maps.gap / 4),
        )
        return self._replace(columns=np.column_stack(rounded))

    def of_single_columns(self) -> "Transform":
        """The columns' maps without the whitening, holding no row's value."""
        maps = ColumnMaps(*self.columns.T)
        rounded = self.rounded(rounded_outwards(maps.centre, 1, maps.spread / 16))
        return Transform(rounded.columns, np.eye(len(self.columns)), 0.0)


def standardise(rows: Floats) -> tuple[Floats, Floats]:
    """Columns with median 0 and interquartile range 1, and the log Jacobian at each row."""
    return _core.map_rows(_core.fit_scalings(np.sort(rows.T)), None, rows)


def fit_whitening(
    samples: Sequence[Floats], weights: Sequence[Floats] | None = None
) -> tuple[Floats, float]:
    """The matrix that makes the samples' average covariance the identity, and its log Jacobian.

    Of all such matrices this one keeps the new axes closest to the columns. Each sample's weights
    sum to its effective size.
    """
    rows = np.concatenate(samples)
    masses = np.ones(len(rows)) if weights is None else np.concatenate(weights)
    return _core.fit_whitening(rows, [len(sample) for sample in samples], masses)
