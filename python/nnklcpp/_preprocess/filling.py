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
    scores = np.empty(rows.shape)
    scores[missing] = generator.standard_normal(np.count_nonzero(missing))
    for column, known in enumerate(~missing.T):
        scores[:, column][known] = normal_scores(rows[:, column][known])
    is_complete = ~missing.any(axis=1)
    complete = scores[is_complete]
    fixed_scatter = complete.T @ complete
    scores = scores[~is_complete]
    gaps = _gaps(missing[~is_complete])
    for _ in range(_SWEEPS):  # stochastic EM
        _redraw(scores, gaps, _precision(fixed_scatter + scores.T @ scores, len(rows)), generator)
    for column, at in gaps.items():
        is_gap = missing[:, column]
        values = np.sort(rows[:, column][~is_gap])
        drawn = scores[at, column]
        if len(values) < _MIN_KNOWN:
            rows[is_gap, column] = np.median(values) + (np.ptp(values) or unit) * drawn
        else:
            rows[is_gap, column] = _quantiles(values, drawn)


class Copula(NamedTuple):
    """The law of complete rows, with which further rows are filled one by one."""

    ordered: Floats  # each column sorted
    precision: Floats

    @classmethod
    def fit(cls, rows: Floats) -> "Copula":
        scores = normal_scores(rows)
        return cls(np.sort(rows, axis=0), _precision(scores.T @ scores, len(rows)))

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


def _precision(scatter: Floats, n_rows: int) -> Floats:
    dim = len(scatter)
    ridge = (dim / n_rows) ** 2 + 1e-6
    return np.asarray(np.linalg.inv(scatter / n_rows + ridge * np.eye(dim)), np.float64)


def _redraw(
    scores: Floats,
    gaps: dict[int, Indices],
    precision: Floats,
    generator: np.random.Generator | None,
) -> None:
    """Draw each gap from its conditional law, or set it to that law's mean."""
    for column, at in gaps.items():
        own = precision[column, column]
        noise = 0.0 if generator is None else generator.standard_normal(len(at)) / own**0.5
        scores[at, column] += noise - scores.take(at, axis=0) @ precision[column] / own
