"""Invertible maps of the rows, shared by all samples, which therefore leave divergences alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnklcpp._models.folds import sort_columns
from nnklcpp._runtime.types import Floats, Indices

# A column's candidate curves: itself, asinh(stretch z) for heavy tails, and for skew a Box-Cox
# power of the distance from a point `gap` beyond its lowest (side 1) or highest (side -1) value.
_STRETCHES = np.array([0.5, 1.0, 2.0])
_SIDES, _GAPS, _POWERS = (
    grid.ravel() for grid in np.meshgrid([1.0, -1.0], [0.01, 0.03, 0.1, 0.3, 1.0], [0.0, 0.33, 0.6])
)
_WILD_SPANS = 3.0  # beyond a column's middle 99%, in units of their span
_QUANTILES = 128  # per sample and column, on which the curves are compared


@dataclass(frozen=True)
class ColumnWarp:
    """One smooth increasing curve per column."""

    curves: Indices  # 0 for none, then the stretches, then the powers
    low: Floats
    high: Floats

    def __call__(self, z: Floats) -> tuple[Floats, Floats]:
        """The warped rows, and the map's log Jacobian at each."""
        warped, log_jacobian = z.copy(), np.zeros(len(z))
        first_power = 1 + len(_STRETCHES)
        heavy = np.flatnonzero((self.curves > 0) & (self.curves < first_power))
        if heavy.size:
            warped[:, heavy], slopes = _asinh(z[:, heavy], _STRETCHES[self.curves[heavy] - 1])
            log_jacobian += slopes.sum(axis=1)
        skewed = np.flatnonzero(self.curves >= first_power)
        if skewed.size:
            warped[:, skewed], slopes = _box_cox(
                z[:, skewed], self.low[skewed], self.high[skewed], self.curves[skewed] - first_power
            )
            log_jacobian += slopes.sum(axis=1)
        return warped, log_jacobian


def _asinh(z: Floats, stretch: Floats) -> tuple[Floats, Floats]:
    return np.arcsinh(stretch * z), np.log(stretch / np.hypot(1, stretch * z))


def _box_cox(z: Floats, low: Floats, high: Floats, which: Indices) -> tuple[Floats, Floats]:
    side, power = _SIDES[which], _POWERS[which]
    inside = np.where(side > 0, z - low, high - z)
    log_distance = np.log(np.maximum(inside, 0) + _GAPS[which])
    raised = np.exp(power * log_distance) / np.where(power > 0, power, 1)
    log_slope = (power - 1) * log_distance
    beyond = np.minimum(inside, 0) * np.exp(log_slope)  # a straight line past the fitted range
    return side * (np.where(power > 0, raised, log_distance) + beyond), log_slope


def _summarise(z: Floats) -> tuple[Floats, Floats]:
    """Order statistics of each column, dense in the tails, and how many rows each stands for."""
    steps = np.linspace(0, np.pi, _QUANTILES + 1)
    edges = np.unique(np.round(len(z) * (1 - np.cos(steps)) / 2).astype(np.int64))
    edges = np.union1d(edges, [1, len(z) - 1])
    return z[(edges[:-1] + edges[1:]) // 2], np.diff(edges).astype(float)


def fit_warp(samples: Sequence[Floats]) -> ColumnWarp:
    """Per standardised column, the curve under which the sorted samples look most normal."""
    summaries = [_summarise(z) for z in samples]
    low = np.min([z[0] for z, _ in summaries], axis=0)
    high = np.max([z[-1] for z, _ in summaries], axis=0)
    likelihood = np.zeros((1 + len(_STRETCHES) + len(_POWERS), len(low)))
    for z, counts in summaries:
        curves = [
            (z[None], np.zeros_like(z)[None]),
            _asinh(z, _STRETCHES[:, None, None]),
            _box_cox(z, low, high, np.arange(len(_POWERS))[:, None, None]),
        ]
        values, log_slopes = (np.concatenate(part) for part in zip(*curves, strict=True))
        shares = counts / counts.sum()
        variance = shares @ (values - (shares @ values)[:, None]) ** 2
        # The floor follows each curve's slope, so a column without spread prefers none of them.
        floor = 1e-20 * np.exp(2 * shares @ log_slopes)
        likelihood += counts @ log_slopes - counts.sum() / 2 * np.log(variance + floor)
    likelihood[0] += np.log(sum(map(len, samples)))  # A curve must pay for its parameters.
    return ColumnWarp(likelihood.argmax(axis=0), low, high)


@dataclass(frozen=True)
class Scaling:
    """Gives columns median 0 and interquartile range 1, and pulls in values beyond their edges."""

    low: Floats
    high: Floats
    unit: Floats
    centre: Floats
    spread: Floats

    def __call__(self, rows: Floats) -> tuple[Floats, float]:
        edges = rows.clip(self.low, self.high)
        beyond = np.log1p(np.log1p(np.abs(rows - edges) / self.unit))
        rows = edges + self.unit * np.copysign(beyond, rows - edges)
        # Beyond the clip, squares of squares would overflow.
        z = np.clip((rows - self.centre) / self.spread, -1e50, 1e50)
        return z, float(-np.log(self.spread).sum())


def fit_scaling(columns: Floats, clip_outliers: bool) -> Scaling:
    """From sorted columns. One wild value would otherwise own a covariance, even after a warp."""
    ordered, last, few = columns.T, columns.shape[1] - 1, max(columns.shape[1] // 200, 2)
    spread = ordered[last - last // 4] - ordered[last // 4]
    spread = np.where(spread > 0, spread, ordered[last] - ordered[0])
    centre = (ordered[last // 2] + ordered[last - last // 2]) / 2
    low, high = ordered[min(few, last)], ordered[max(last - few, 0)]
    reach = np.where((high > low) & clip_outliers, _WILD_SPANS * (high - low), np.inf)
    low, high = low - reach, high + reach
    for column in np.flatnonzero((ordered[0] < low) | (ordered[-1] > high)):
        values = columns[column]
        low[column], high[column] = values[(values >= low[column]) & (values <= high[column])][
            [0, -1]
        ]
    unit = np.where(reach < np.inf, reach / (10 * _WILD_SPANS), 1)
    return Scaling(low, high, unit, centre, np.where(spread > 0, spread, 1))


def standardise(rows: Floats) -> tuple[Floats, float]:
    """Columns with median 0 and interquartile range 1, and the log Jacobian."""
    return fit_scaling(sort_columns(rows), clip_outliers=False)(rows)


@dataclass(frozen=True)
class Transform:
    """Scaling, a warp of each column if one helps, and whitening."""

    scaling: Scaling
    warp: ColumnWarp | None
    centre: Floats
    matrix: Floats
    log_determinant: float

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        """The mapped rows, and the log Jacobian at each."""
        z, log_scale = self.scaling(rows)
        z, log_slopes = (z, np.zeros(len(z))) if self.warp is None else self.warp(z)
        return (z - self.centre) @ self.matrix, log_slopes + (log_scale + self.log_determinant)


def fit_whitening(
    samples: Sequence[Floats], weights: Sequence[Floats] | None = None
) -> tuple[Floats, float]:
    """The matrix that makes the samples' average covariance the identity, and its log Jacobian.

    Of all such matrices this one keeps the new axes closest to the columns.
    """
    weights = [np.ones(len(z)) for z in samples] if weights is None else weights
    rows = np.vstack(
        [
            (z - w @ z / w.sum()) * np.sqrt(w / w.sum() / len(samples))[:, None]
            for z, w in zip(samples, weights, strict=True)
        ]
    )
    count, dim = sum(w.sum() for w in weights), rows.shape[1]
    scale = np.maximum(np.linalg.norm(rows, axis=0), 1e-10)
    # Few rows cannot tell a thin direction from chance: shrink towards uncorrelated columns.
    shrinkage = max(1 - count / (4 * (dim + len(samples))), 1e-20)
    stacked = np.vstack([rows / scale * np.sqrt(1 - shrinkage), np.sqrt(shrinkage) * np.eye(dim)])
    # Factoring the rows, not their covariance, keeps the digits of nearly collinear columns.
    _, spreads, axes = np.linalg.svd(np.linalg.qr(stacked, mode="r"))
    matrix = (axes.T / spreads) @ axes / scale[:, None]
    return matrix, float(-np.log(spreads).sum() - np.log(scale).sum())
