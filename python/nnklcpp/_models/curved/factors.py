"""A log density ratio as a sum of small parts, by the chain rule.

One classifier of many columns needs many rows to find a thin ridge, and cannot measure odds beyond
their number. Here the columns are split into blocks that are independent in both samples, and the
blocks' log ratios add up. Within a block, so do those of each bent column given its inputs, and
that of the remaining columns. Where the conditional model does not describe a block, as on a ring,
the smooth classifier reads it better, and is taken in its place.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._models.conditional import Predictors
from nnklcpp._models.curved.axes import Axes
from nnklcpp._models.curved.conditional_ratio import ConditionalRatio, fit_conditional_ratio
from nnklcpp._models.curved.margins import MarginRatio, fit_margin
from nnklcpp._models.curved.pairs import ROOT
from nnklcpp._models.curved.triangular import TriangularMap, fit_triangular_map
from nnklcpp._models.densities import fit_densities
from nnklcpp._models.folds import CrossFitted, slices_of
from nnklcpp._models.links import linked_groups
from nnklcpp._models.ratio import SmoothRatio, fit_ratio
from nnklcpp._models.warp import Transform
from nnklcpp._runtime.archive import require_indices, require_shape
from nnklcpp._runtime.types import Floats, Indices

SUREST_NATS = 6.0  # Log ratios are compared within this, so that a few wild rows do not decide.
_MAX_UNSTRAIGHTENED = 3  # columns, up to which mixtures may follow a curve by themselves


class BlockRatio(NamedTuple):
    """The smooth log ratio of some columns, straightened or not."""

    columns: Indices
    is_straightened: bool
    ratio: SmoothRatio


@dataclass(frozen=True, eq=False)
class FactorisedRatio:
    """The function log(p_x / p_y), as the sum of three kinds of part."""

    triangular_map: TriangularMap
    margins: list[MarginRatio]
    conditionals: list[ConditionalRatio]
    blocks: list[BlockRatio]

    def check(self) -> None:
        warp, centre, matrix, bends = self.triangular_map
        dim = len(centre)
        if warp is not None:
            require_shape(warp.matrix, (dim, dim), "the warp")
        require_shape(matrix, (dim, dim), "the axes")
        models = [bend.model for bend in bends]
        for conditional in self.conditionals:
            models += [conditional.x_model, conditional.y_model]
        for model in models:
            model.check_columns(dim)
        columns = [bend.column for bend in bends]
        columns += [margin.column for margin in self.margins]
        columns += [conditional.column for conditional in self.conditionals]
        columns += [column for block in self.blocks for column in block.columns]
        require_indices(columns, dim, "the parts' columns")

    def __call__(self, points: Floats, threads: int = 1) -> Floats:
        rows = self.triangular_map(points)
        total = np.zeros(len(points))
        for margin in self.margins:
            total += margin(rows.along_axes)
        for conditional in self.conditionals:
            total += conditional(rows)
        for columns, is_straightened, ratio in self.blocks:
            values = rows.residuals if is_straightened else rows.along_axes
            total += ratio.log_ratio(np.ascontiguousarray(values[:, columns]), threads)
        return total


class Blend(NamedTuple):
    """A factorised log ratio, weighted with another."""

    ratio: FactorisedRatio
    weight: float
    other_weight: float
    intercept: float

    def mix(self, factorised: Floats, other: Floats) -> Floats:
        return self.weight * factorised + self.other_weight * other + self.intercept


class PooledRows(NamedTuple):
    """The rows of x and then those of y, with Kish's weights and any shared `records`."""

    points: Floats
    sizes: list[int]
    weights: Floats
    records: Indices | None

    @property
    def labels(self) -> Floats:
        return np.array([1.0, 0.0]).repeat(self.sizes)

    def loss(self, log_ratios: Floats) -> float:
        """Minus the log likelihood of the labels."""
        labels = self.labels
        log_odds = np.log((self.weights @ labels) / (self.weights @ (1 - labels)))
        logits = log_ratios.clip(-SUREST_NATS, SUREST_NATS) + log_odds
        return float(self.weights @ np.logaddexp(0, (1 - 2 * labels) * logits))


class FactorisedFit(NamedTuple):
    """The function, its values at the pooled rows, and the largest share of KL in a classifier."""

    ratio: FactorisedRatio
    values: CrossFitted
    classified_share: float


class _Part(NamedTuple):
    function: MarginRatio | ConditionalRatio | BlockRatio
    values: CrossFitted


def independent_blocks(axes: Axes, columns: Indices | None = None) -> list[Indices]:
    """Sets of columns, among these or all, with no link from one set to another."""
    columns = np.arange(len(axes.matrix)) if columns is None else columns
    is_linked = axes.strengths[np.ix_(columns, columns)] > 0
    return [columns[group] for group in linked_groups(is_linked)]


def fit_factorised(
    pooled: PooledRows, axes: Axes, warp: Transform | None, threads: int
) -> FactorisedFit:
    fitter = _PartFitter(pooled, axes, warp, threads)
    parts = [part for block in independent_blocks(axes) for part in fitter.best_parts(block)]
    functions = [part.function for part in parts]
    ratio = FactorisedRatio(
        fitter.triangular_map,
        [function for function in functions if isinstance(function, MarginRatio)],
        [function for function in functions if isinstance(function, ConditionalRatio)],
        [function for function in functions if isinstance(function, BlockRatio)],
    )
    x_weights = pooled.weights * pooled.labels
    kl = np.array([max(part.values.midpoint @ x_weights, 1e-9) for part in parts])
    is_classifier = [not isinstance(function, ConditionalRatio) for function in functions]
    return FactorisedFit(ratio, _total(parts), float(kl[is_classifier].max() / kl.sum()))


class _PartFitter:
    def __init__(
        self, pooled: PooledRows, axes: Axes, warp: Transform | None, threads: int
    ) -> None:
        self._pooled = pooled
        self._axes = axes
        self._threads = threads
        self._slices = slices_of(pooled.sizes)
        # The map is fitted blind to the labels, so it cannot set the samples apart by itself.
        self.triangular_map, _ = fit_triangular_map(pooled.points, axes, pooled.weights, warp)
        self._rows = self.triangular_map(pooled.points)
        self._samples = [
            Predictors(self._rows.along_axes[part], weights=pooled.weights[part])
            for part in self._slices
        ]

    def best_parts(self, block: Indices) -> list[_Part]:
        """Of the ways to read a block, the one with the least out-of-fold loss."""
        bends = [bend for bend in self.triangular_map.bends if bend.column in block]
        roots = block[self._axes.parents[block] == ROOT]
        chained = [self._unbent(columns) for columns in independent_blocks(self._axes, roots)]
        if not bends:
            return chained
        chained += [
            _Part(*fit_conditional_ratio(self._rows, bend, self._samples)) for bend in bends
        ]
        ways = [chained, [self._smooth(block, is_straightened=True)]]
        if len(block) <= _MAX_UNSTRAIGHTENED:
            ways.append([self._smooth(block, is_straightened=False)])
        return min(ways, key=lambda parts: self._pooled.loss(_total(parts).out_of_fold))

    def _unbent(self, columns: Indices) -> _Part:
        if len(columns) > 1:
            return self._smooth(columns, is_straightened=False)
        pooled = self._pooled
        return _Part(
            *fit_margin(self._rows.along_axes, int(columns[0]), pooled.labels, pooled.weights)
        )

    def _smooth(self, columns: Indices, *, is_straightened: bool) -> _Part:
        pooled = self._pooled
        values = self._rows.residuals if is_straightened else self._rows.along_axes
        samples = [np.ascontiguousarray(values[part][:, columns]) for part in self._slices]
        weights = [sample.weights if np.ptp(sample.weights) else None for sample in self._samples]
        records = None if pooled.records is None else [pooled.records[at] for at in self._slices]
        densities = fit_densities(samples, records, weights, self._threads)
        fit = fit_ratio(samples, densities, self._threads, records)
        return _Part(BlockRatio(columns, is_straightened, fit.ratio), fit.log_ratios(self._threads))


def _total(parts: list[_Part]) -> CrossFitted:
    return CrossFitted(*np.sum([part.values for part in parts], axis=0))
