"""Draw numbers for missing values, given the rest of their rows.

Any law that all samples share would keep the divergence. This one, a Gaussian copula of the pooled
rows, puts filled rows among the complete ones, where they do not blur the columns' relations.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.ranks import normal_scores

_SWEEPS = 15
_MIN_KNOWN = 10  # fewer values do not outline a law


def fill_missing(rows: Floats, missing: Mask, unit: float, generator: np.random.Generator) -> None:
    """Overwrite the missing entries. `unit` is the spread for a column that is nearly empty."""
    scores = generator.standard_normal(rows.shape)
    for column, known in enumerate(~missing.T):
        scores[known, column] = normal_scores(rows[known, column])
    gaps = _gaps(missing)
    for _ in range(_SWEEPS):  # stochastic EM
        _redraw(scores, gaps, _precision(scores), generator)
    for column, at in gaps.items():
        values, drawn = np.sort(rows[~missing[:, column], column]), scores[at, column]
        if len(values) < _MIN_KNOWN:
            rows[at, column] = np.median(values) + (np.ptp(values) or unit) * drawn
        else:
            rows[at, column] = _quantiles(values, drawn)


class Copula(NamedTuple):
    """The law of complete rows, with which further rows are filled one by one."""

    ordered: Floats  # each column sorted
    precision: Floats

    @classmethod
    def fit(cls, rows: Floats) -> "Copula":
        return cls(np.sort(rows, axis=0), _precision(normal_scores(rows)))

    def fill(self, rows: Floats) -> None:
        """Overwrite each NaN with its conditional median."""
        gaps = _gaps(np.isnan(rows))
        grid = normal_scores(np.arange(len(self.ordered), dtype=np.float64))
        columns = zip(rows.T, self.ordered.T, strict=True)
        scores = np.nan_to_num([np.interp(own, known, grid) for own, known in columns]).T
        for _ in range(_SWEEPS):
            _redraw(scores, gaps, self.precision, None)
        for column, at in gaps.items():
            rows[at, column] = _quantiles(self.ordered[:, column], scores[at, column])


def _gaps(missing: Mask) -> dict[int, Indices]:
    return {j: np.flatnonzero(missing[:, j]) for j in np.flatnonzero(missing.any(axis=0)).tolist()}


def _quantiles(ordered: Floats, scores: Floats) -> Floats:
    return np.interp(ndtr(scores), np.linspace(0, 1, len(ordered)), ordered)


def _precision(scores: Floats) -> Floats:
    n_rows, dim = scores.shape
    return np.linalg.inv(scores.T @ scores / n_rows + ((dim / n_rows) ** 2 + 1e-6) * np.eye(dim))


def _redraw(
    scores: Floats,
    gaps: dict[int, Indices],
    precision: Floats,
    generator: np.random.Generator | None,
) -> None:
    """Draw each gap from its conditional law, or set it to that law's mean."""
    for column, at in gaps.items():
        own = precision[column, column]
        noise = 0.0 if generator is None else generator.standard_normal(len(at)) / np.sqrt(own)
        scores[at, column] += noise - scores[at] @ precision[column] / own
