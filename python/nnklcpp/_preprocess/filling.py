"""Draw numbers for missing values, given the rest of their rows.

Any law that all samples share would keep the divergence. This one, a Gaussian copula of the pooled
rows, puts filled rows among the complete ones, where they do not blur the columns' relations.
"""

import numpy as np

from nnklcpp._runtime.types import Floats, Mask

_SWEEPS = 15
_MIN_KNOWN = 10  # fewer values do not outline a law


def fill_missing(rows: Floats, missing: Mask, unit: float, generator: np.random.Generator) -> None:
    """Overwrite the missing entries. `unit` is the spread for a column that is nearly empty."""
    from scipy.special import ndtr, ndtri

    scores = generator.standard_normal(rows.shape)
    for column, known in enumerate(~missing.T):
        ranks = rows[known, column].argsort().argsort()
        scores[known, column] = ndtri((ranks + 0.5) / len(ranks))
    gaps = {j: np.flatnonzero(missing[:, j]) for j in np.flatnonzero(missing.any(axis=0)).tolist()}
    _redraw(scores, gaps, generator)
    for column, at in gaps.items():
        values, drawn = np.sort(rows[~missing[:, column], column]), scores[at, column]
        if len(values) < _MIN_KNOWN:
            rows[at, column] = np.median(values) + (np.ptp(values) or unit) * drawn
        else:
            rows[at, column] = np.interp(ndtr(drawn), np.linspace(0, 1, len(values)), values)


def _redraw(scores: Floats, gaps: dict[int, np.ndarray], generator: np.random.Generator) -> None:
    """Stochastic EM: fit a Gaussian, draw each gap from its conditional law, and repeat."""
    n_rows, dim = scores.shape
    ridge = ((dim / n_rows) ** 2 + 1e-6) * np.eye(dim)
    for _ in range(_SWEEPS):
        precision = np.linalg.inv(scores.T @ scores / n_rows + ridge)
        for column, at in gaps.items():
            own = precision[column, column]
            noise = generator.standard_normal(len(at)) / np.sqrt(own)
            scores[at, column] += noise - scores[at] @ precision[column] / own
