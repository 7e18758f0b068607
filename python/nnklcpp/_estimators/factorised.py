"""When the default tries a factorised log ratio (`_models.curved`), and how much it trusts it.

The search costs several times the rest of the fit, so a quick screen comes first. It goes on only
if the columns fall into independent blocks, or if curves describe the samples about as well as the
mixtures do. The out-of-fold loss then decides, so a wrong guess costs time and nothing else.
"""

from typing import NamedTuple

import numpy as np

from nnklcpp._models.curved.axes import MAX_COLUMNS, Axes, best_axes, given_axes
from nnklcpp._models.curved.factors import (
    SUREST_NATS,
    Blend,
    PooledRows,
    fit_factorised,
    independent_blocks,
)
from nnklcpp._models.densities import Densities
from nnklcpp._models.folds import CrossFitted, slices_of, subsample
from nnklcpp._models.maps import resample_evenly
from nnklcpp._models.ratio import SmoothFit
from nnklcpp._models.stacking import fit_binary_stack
from nnklcpp._models.warp import ColumnMaps, Transform
from nnklcpp._preprocess import Prepared, Sample
from nnklcpp._runtime.types import Floats, Indices

LEAST_ROWS = 500  # of each sample, below which nothing is tried
_FEWEST_INDEPENDENT = 200  # rows of each, after dependent ones are thinned
LEAST_COMPONENTS = 3  # of the mixtures; a curve that fewer can follow is no trouble to them
_GLANCED_ROWS = 300  # of each sample
_SCREENED_ROWS = 1000
_FITTED_ROWS = 20_000  # of each sample; the parts are small, so more would add little
_WILD_SPREADS = 1e4  # interquartile ranges, from which one value takes the digits of the rest
_NEAR_NATS = 0.3  # The screen's curves are rough, and may be this far behind the mixtures.
_LEAST_GAIN = 4.0  # in out-of-fold log likelihood, for the factorised ratio to be taken
_CHANCE_GAIN = 15.0  # Two equally good ratios, and their blend, may differ by this much.
# From this KL on, much of it lies in rows that any classifier is sure of. The loss cannot judge
# those, and only the factorised ratio measures them, so it is taken unless it is clearly worse.
_FAR_NATS = 2.5


class Factorised(NamedTuple):
    """A better log ratio than the classifiers'.

    `classified_share` is the largest share of the KL that any one classifier had to measure.
    """

    blend: Blend
    ratios: CrossFitted
    classified_share: float


class _Space(NamedTuple):
    """Axes of the columns after any `warp`, and the unwarped rows' mean log density along them."""

    axes: Axes
    warp: Transform | None
    log_likelihood: float

    @property
    def has_curves(self) -> bool:
        return len(self.axes.children) > 0

    @property
    def is_split(self) -> bool:
        return 2 * max(map(len, independent_blocks(self.axes))) <= len(self.axes.matrix)


def factorise(
    samples: list[Sample],
    smooth: SmoothFit,
    ratios: CrossFitted,
    orders: list[Indices],
    threads: int,
    *,
    has_ties: bool,
    has_many_rows: bool,
) -> Factorised | None:
    """Improve on the classifiers' `ratios` at the pooled points, if the samples' shape allows.

    `orders` are each sample's independent rows, in the order of their values.
    """
    space = _promising_space(samples, smooth.densities, orders, has_ties, has_many_rows, threads)
    if space is None:
        return None
    points = np.concatenate([sample.points for sample in samples])
    rows, pooled = _fitted_rows(points, smooth, orders)
    fit = fit_factorised(pooled, space.axes, space.warp, threads)
    weights = _blend_weights(fit.values.out_of_fold, ratios.out_of_fold[rows], pooled)
    if weights is None:
        return None
    blend = Blend(fit.ratio, *weights)
    values = np.empty((2, len(points)))
    values[:, rows] = fit.values
    unfitted = np.delete(np.arange(len(points)), rows)
    if len(unfitted):
        values[:, unfitted] = fit.ratio(points[unfitted], threads)
    share = fit.classified_share if blend.other_weight == 0 else 1.0
    return Factorised(blend, CrossFitted(*blend.mix(values, np.array(ratios))), share)


def _promising_space(
    samples: list[Sample],
    densities: Densities,
    orders: list[Indices],
    has_ties: bool,
    has_many_rows: bool,
    threads: int,
) -> _Space | None:
    dim = samples[0].points.shape[1]
    if densities.is_gaussian or dim > MAX_COLUMNS or min(map(len, orders)) < _FEWEST_INDEPENDENT:
        return None
    # Rounded columns and categories were measured one by one: a rotation would mean nothing.
    may_turn = not has_ties and densities.components >= LEAST_COMPONENTS
    size = min(sample.size for sample in samples)
    if not has_many_rows and not (may_turn and size >= LEAST_ROWS):
        return None
    warp = densities.transform.of_single_columns()
    is_wild = _has_wild_value(samples, warp)
    best = None
    # Most measured tables are turned away at a first glance, which keeps them fast.
    for limit in [_SCREENED_ROWS] if may_turn else [_GLANCED_ROWS, _SCREENED_ROWS]:
        screened, rival = _screened_samples(samples, densities, orders, limit, threads)
        spaces = [_warped_space(screened, warp) if is_wild else _plain_space(given_axes(screened))]
        if may_turn and not is_wild and (spaces[0].has_curves or not spaces[0].is_split):
            turned = best_axes(screened, spaces[0].axes, rival, is_quick=not has_many_rows)
            if turned.log_likelihood > rival:
                spaces.append(_plain_space(turned))
            spaces.append(_warped_space(screened, warp))
        promising = [
            space
            for space in spaces
            if space.is_split or (space.has_curves and space.log_likelihood > rival)
        ]
        if not promising:
            return None
        best = max(promising, key=lambda space: space.log_likelihood)
    return best


def has_spread_ties(prepared: Prepared) -> bool:
    """Whether any column was spread. The chain rule may have taken such columns out."""
    encoder = prepared.encoder
    spread = {*encoder.cells, *encoder.slices}
    untied = {column for at, column in enumerate(encoder.columns.tolist()) if at not in spread}
    return not untied.issuperset(prepared.columns.tolist())


def _screened_samples(
    samples: list[Sample], densities: Densities, orders: list[Indices], limit: int, threads: int
) -> tuple[list[Floats], float]:
    """Some rows of each sample, transposed, and the mean log density that curves must reach."""
    screened = []
    by_mixtures = []
    for at, sample in enumerate(samples):
        rows = resample_evenly(orders[at], limit, sample.weights)
        screened.append(sample.points[rows].T)
        points, log_jacobian = densities.transform(sample.points[rows])
        log_density = densities.mixtures[at].log_density(points, densities.folds[at][rows], threads)
        by_mixtures.append(np.mean(log_density + log_jacobian))
    return screened, float(np.mean(by_mixtures)) - _NEAR_NATS


def _plain_space(axes: Axes) -> _Space:
    return _Space(axes, None, axes.log_likelihood)


def _has_wild_value(samples: list[Sample], warp: Transform) -> bool:
    ranges = [[np.ptp(column) for column in sample.points.T] for sample in samples]
    return bool(np.any(ranges > _WILD_SPREADS * ColumnMaps(*warp.columns.T).spread))


def _warped_space(samples: list[Floats], warp: Transform) -> _Space:
    """With wild values pulled in and long tails curved, either of which hides a ridge."""
    warped, log_jacobians = zip(
        *(warp(np.ascontiguousarray(rows.T)) for rows in samples), strict=True
    )
    axes = given_axes([rows.T for rows in warped])
    log_jacobian = float(np.mean([values.mean() for values in log_jacobians]))
    return _Space(axes, warp, axes.log_likelihood + log_jacobian)


def _fitted_rows(
    points: Floats, smooth: SmoothFit, orders: list[Indices]
) -> tuple[Indices, PooledRows]:
    """The numbers of the pooled points that the parts are fitted to, and those points."""
    chosen = []
    weights = []
    for at, part in enumerate(slices_of(smooth.densities.stacked.sizes)):
        rows, kish = subsample(orders[at], _FITTED_ROWS, smooth.densities.weights[at])
        chosen.append(rows + part.start)
        weights.append(kish)
    rows = np.concatenate(chosen)
    sizes = [len(sample) for sample in chosen]
    shared = None if smooth.records is None else smooth.records[rows]
    return rows, PooledRows(points[rows], sizes, np.concatenate(weights), shared)


def _blend_weights(
    factorised: Floats, classified: Floats, pooled: PooledRows
) -> tuple[float, float, float] | None:
    """The weights of two out-of-fold log ratios and an intercept, or None if the second will do."""
    advantage = pooled.loss(classified) - pooled.loss(factorised)
    both = np.clip([factorised, classified], -SUREST_NATS, SUREST_NATS)
    weights, intercept, gain = fit_binary_stack(both, pooled.labels, pooled.weights)
    # The classifiers are weighed alone too, so that a mere rescaling of them counts for nothing.
    rescaling_gain = fit_binary_stack(both[1:], pooled.labels, pooled.weights)[2]
    if min(gain, gain + advantage - rescaling_gain) > _CHANCE_GAIN:
        return float(weights[0]), float(weights[1]), intercept
    is_far = np.average(factorised, weights=pooled.weights * pooled.labels) > _FAR_NATS
    return (1.0, 0.0, 0.0) if advantage > (-_CHANCE_GAIN if is_far else _LEAST_GAIN) else None
