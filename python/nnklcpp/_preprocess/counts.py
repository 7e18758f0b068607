"""How the number of copies varies with position.

A sample's density is that of its distinct rows times their mean count nearby. For duplicated
records that mean is flat. For a Metropolis chain or an importance resample it carries part of the
law. It is fitted by Poisson regression of the extra copies, with the simplest features that the
data demand. Neighbours' counts follow any shape, but blur it as the dimension grows; linear and
quadratic terms make up for that.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.search import Search
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.convert import row_blocks

_MAX_ANCHORS = 4000  # rows that the fit uses, which bounds its cost
_NEIGHBOURS = 20
_MIN_REPEATED = 10  # fewer repeated rows show no pattern
_ROWS_PER_FEATURE = 10
_CLIP = 6.0  # in robust spreads: four standard deviations of a normal law
_NEWTON_STEPS = 50


@dataclass(frozen=True, eq=False)
class _Features:
    """Maps points to a constant, their neighbours' counts, radius, coordinates and squares."""

    centre: Floats
    spread: Floats
    whitener: Floats
    anchors: Floats
    extra_copies: Floats
    search: Search

    def __call__(self, points: Floats, own_anchor: Indices) -> Floats:
        standard = _standardised(points, self.centre, self.spread)
        k = min(_NEIGHBOURS, len(self.anchors) - 1)
        neighbours = self.search(self.anchors, standard, k, leave_out=own_anchor)[1]
        mean = self.extra_copies.mean()
        nearby = np.log((self.extra_copies[neighbours].sum(axis=1) / mean + 1) / (k + 1))
        white = standard @ self.whitener
        squares = white**2 - 1
        return np.column_stack([np.ones(len(points)), nearby, squares.mean(axis=1), white, squares])


def log_relative_count(
    rows: Floats, counts: Indices, points: Floats, own_row: Indices | None, search: Search
) -> Floats:
    """log(mean count near each point / mean count overall), for distinct `rows` with `counts`.

    `own_row` is the row that is the same record as each point, or -1; it is not a neighbour.
    """
    result = np.zeros(len(points))
    chosen = np.arange(min(len(rows), _MAX_ANCHORS)) * max(len(rows), _MAX_ANCHORS) // _MAX_ANCHORS
    extra_copies = (counts[chosen] - 1).astype(np.float64)
    if np.count_nonzero(extra_copies) < _MIN_REPEATED or np.ptp(extra_copies) == 0:
        return result
    features = _make_features(rows[chosen], extra_copies, search)
    design = features(rows[chosen], np.arange(len(chosen)))
    coefficients = _select_model(design, extra_copies, rows.shape[1])
    if len(coefficients) == 1:
        return result

    fitted = design[:, : len(coefficients)] @ coefficients
    anchor_of = np.full(len(rows) + 1, -1)  # the last entry answers for an own row of -1
    anchor_of[chosen] = np.arange(len(chosen))
    own_anchor = np.full(len(points), -1) if own_row is None else anchor_of[own_row]
    for block in row_blocks(points, 1 << 16):
        predicted = features(points[block], own_anchor[block])[:, : len(coefficients)]
        result[block] = np.logaddexp(0, (predicted @ coefficients).clip(fitted.min(), fitted.max()))
    return result - np.log1p(np.exp(fitted).mean())


def _standardised(points: Floats, centre: Floats, spread: Floats) -> Floats:
    return (points - centre).clip(-_CLIP * spread, _CLIP * spread) / spread


def _make_features(rows: Floats, extra_copies: Floats, search: Search) -> _Features:
    centre, spread = robust_standardiser(rows)
    anchors = _standardised(rows, centre, spread)
    variances, axes = np.linalg.eigh(anchors.T @ anchors / len(anchors))
    return _Features(
        centre, spread, axes / np.sqrt(variances + 1e-6), anchors, extra_copies, search
    )


def _select_model(design: Floats, response: Floats, n_columns: int) -> Floats:
    """Coefficients of the leading features that are best by BIC, allowing for overdispersion."""
    n_rows = len(response)
    penalty = np.log(n_rows) / 2 * response.var() / response.mean()
    sizes = (1, 3, 3 + n_columns, 3 + 2 * n_columns)
    fits = [
        _fit_poisson(design[:, :size], response)
        for size in sizes
        if size * _ROWS_PER_FEATURE <= n_rows
    ]
    return max(fits, key=lambda fit: fit[0] - penalty * len(fit[1]))[1]


def _fit_poisson(design: Floats, response: Floats) -> tuple[float, Floats]:
    """The log likelihood and coefficients of a log-linear fit, with a unit ridge on the slopes."""
    ridge = np.append(0.0, np.ones(design.shape[1] - 1))

    def objective(coefficients: Floats) -> float:
        linear = np.minimum(design @ coefficients, 100)
        return float(response @ linear - np.exp(linear).sum() - ridge @ coefficients**2 / 2)

    coefficients = (1 - ridge) * np.log(response.mean())
    for _ in range(_NEWTON_STEPS):
        mean = np.exp(design @ coefficients)
        gradient = design.T @ (response - mean) - ridge * coefficients
        step = np.linalg.solve((design.T * mean) @ design + np.diag(ridge), gradient)
        if gradient @ step < 1e-6:
            break
        while objective(coefficients + step) < objective(coefficients):
            step /= 2
        coefficients = coefficients + step
    return objective(coefficients), coefficients
