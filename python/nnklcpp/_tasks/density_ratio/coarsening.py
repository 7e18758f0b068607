"""Take the rare values out of a fitted ratio, so that it can be stored.

Most parameters are sums over many rows. These are not: the quantiles are the sorted columns, a tie
cell ends half-way to the next value, a column's map holds its median and extremes, and a mixture's
component may sit on one row. Each is replaced by a mean of at least ten values or by a round
number, which moves the log ratio by far less than its error. The trees' thresholds are scores of
ranks, so with the quantiles gone they lead back to no value.

Reference: Domingo-Ferrer and Mateo-Sanz, "Practical data-oriented microaggregation for statistical
disclosure control", IEEE Transactions on Knowledge and Data Engineering, 2002.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from nnklcpp._models.ensemble import LogRatio
from nnklcpp._models.folds import FOLDS, kish_weights, thin
from nnklcpp._models.mixtures import Mixtures
from nnklcpp._models.ratio import SmoothRatio
from nnklcpp._preprocess import Prepared
from nnklcpp._preprocess.encoder import Encoder
from nnklcpp._preprocess.filling import Copula
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS, power_of_two_below
from nnklcpp._runtime.types import Floats, Indices

_MOST_QUANTILES = 1024  # of a column: their normal scores reach 3.3
_COPULA_QUANTILES = 128  # It only fills gaps, with values near the middle.
_MOST_ROWS = 10_000  # from which the copula's correlations and the mixtures' shift are taken


def coarsened(prepared: Prepared, ratio: LogRatio, threads: int) -> tuple[Encoder, LogRatio]:
    """The encoder and the ratio that were fitted to `prepared`, in the form that may be stored."""
    points = np.concatenate(prepared.arrays)
    weights = np.concatenate([kish_weights(s.weights, len(s.points)) for s in prepared.samples])
    sizes = [sample.size for sample in prepared.samples]
    coarsen = partial(_coarse_smooth_ratio, weights=weights, sizes=sizes, threads=threads)
    ratio = replace(ratio, smooth=coarsen(ratio.smooth, points))
    if ratio.blend is not None:
        factorised = ratio.blend.ratio
        mapped = factorised.triangular_map(points)
        blocks = []
        for block in factorised.blocks:
            values = mapped.residuals if block.is_straightened else mapped.along_axes
            blocks.append(block._replace(ratio=coarsen(block.ratio, values[:, block.columns])))
        ratio = replace(ratio, blend=ratio.blend._replace(ratio=replace(factorised, blocks=blocks)))

    width = len(prepared.encoder.columns)  # without the column for the pattern of missing values
    quantiles = ratio.smooth.features.quantiles[:width]
    step = -(-quantiles.shape[1] // _COPULA_QUANTILES)
    copula = Copula.fit(_some(points)[:, :width])._replace(
        ordered=quantiles.T[step // 2 :: step].copy()
    )
    return replace(_coarse_encoder(prepared), copula=copula), ratio


def _coarse_smooth_ratio(
    smooth: SmoothRatio, points: Floats, *, weights: Floats, sizes: list[float], threads: int
) -> SmoothRatio:
    quantiles = np.array([_smooth_quantiles(column, weights) for column in points.T])
    middle = quantiles.shape[1] // 2
    transform = smooth.transform.rounded((quantiles[:, middle - 1] + quantiles[:, middle]) / 2)
    # The mixtures move with the points.
    shifts = transform(_some(points), threads)[0] - smooth.transform(_some(points), threads)[0]
    mixtures = [
        mixture._replace(means=mixture.means + shifts.mean(axis=0))
        for mixture in _without_small_components(smooth.mixtures, sizes)
    ]
    features = smooth.features._replace(quantiles=quantiles)
    return replace(smooth, transform=transform, mixtures=mixtures, features=features)


def _some(points: Floats) -> Floats:
    return points[thin(np.arange(len(points)), _MOST_ROWS)]


def _smooth_quantiles(values: Floats, weights: Floats) -> Floats:
    """Evenly spaced quantiles, interpolated between the means of blocks of sorted values."""
    order = values.argsort()
    n_blocks = int(np.clip(len(values) // FEWEST_SHARING_ROWS, 2, 4 * _MOST_QUANTILES))
    starts = np.arange(n_blocks) * len(values) // n_blocks
    shares = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    scores = _block_means(ndtri(shares.clip(1e-9, 1 - 1e-9)), starts)
    means = _block_means(values[order], starts)
    # Beyond the outer blocks, go on as a normal distribution would.
    levels = min(len(values), _MOST_QUANTILES)
    wanted = ndtri((np.arange(levels) + 0.5) / levels)
    slopes = np.diff(means) / np.maximum(np.diff(scores), 1e-9)
    below = slopes[0] * np.minimum(wanted - scores[0], 0)
    above = slopes[-1] * np.maximum(wanted - scores[-1], 0)
    return np.asarray(np.interp(wanted, scores, means) + below + above)


def _block_means(ascending: Floats, starts: Indices) -> Floats:
    """Each is of a block without its two ends, so that one wild value neither shows nor harms."""
    ends = np.append(starts[1:], len(ascending))
    inner = ascending.copy()
    inner[starts] = inner[ends - 1] = 0
    return np.add.reduceat(inner, starts) / (ends - starts - 2)


def _without_small_components(mixtures: list[Mixtures], sizes: list[float]) -> list[Mixtures]:
    """Give a component of few rows the shape of the other sample's, or else the standard one."""
    is_small = [
        np.exp(mixture.log_weights) * size * (1 - 1 / FOLDS) < FEWEST_SHARING_ROWS
        for mixture, size in zip(mixtures, sizes, strict=True)
    ]
    changed = []
    for sample, other in ((0, 1), (1, 0)):
        means = mixtures[sample].means.copy()
        factors = mixtures[sample].factors.copy()
        means[is_small[sample]] = mixtures[other].means[is_small[sample]]
        factors[is_small[sample]] = mixtures[other].factors[is_small[sample]]
        means[is_small[0] & is_small[1]] = 0
        factors[is_small[0] & is_small[1]] = np.eye(means.shape[-1])
        changed.append(Mixtures(mixtures[sample].log_weights, means, factors))
    return changed


def _coarse_encoder(prepared: Prepared) -> Encoder:
    encoder = prepared.encoder
    cells = {}
    if encoder.cells:
        rows = np.concatenate([encoder.rescaled(table) for table in prepared.tables])
        cells = {at: _frequent_cells(given, rows[:, at]) for at, given in encoder.cells.items()}
    projection = encoder.projection
    if projection is not None:  # Centre it on the columns' means, in place of their medians.
        old = projection.components
        means = old.median + old.mean * old.typical
        components = old._replace(median=means, mean=np.zeros_like(means))
        projection = replace(projection, components=components)
    cells = {at: kept for at, kept in cells.items() if len(kept)}
    return replace(encoder, cells=cells, projection=projection)


def _frequent_cells(cells: Floats, column: Floats) -> Floats:
    """The cells of frequent values, narrowed to a round width that tells nothing of the next."""
    ascending = np.sort(column)
    first = np.searchsorted(ascending, cells[:, 0])
    end = np.searchsorted(ascending, cells[:, 1], side="right")
    is_frequent = end - first >= FEWEST_SHARING_ROWS
    values = ascending[(first + end)[is_frequent] // 2]
    low, high, low_moved, high_moved = cells[is_frequent].T
    reach = power_of_two_below(np.minimum(values - low, high - values))
    return np.column_stack([values - reach, values + reach, low_moved, high_moved])
