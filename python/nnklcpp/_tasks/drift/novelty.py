"""How far rows lie from the reference, in all columns together.

The reference is cut into k-means cells of about 25 rows, and never fewer than 10. A cell keeps its
mean and its leading principal directions, along which a row may stray at a discount. This is a
mixture of probabilistic PCAs (Tipping and Bishop, Neural Computation 1999) with hard assignments:
it finds foreign rows about as well as the nearest reference row does, and holds none.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.anonymity import FEWEST_SHARING_ROWS
from nnklcpp._runtime.archive import require, require_shape
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tasks.drift.margins import LevelMargin, NumberMargin

MOST_ROWS = 8192  # that the cells are fitted on, so that a batch's cost stops growing
FAR_SHARES = (0.1, 0.03, 0.01)  # of held-out rows, which lie beyond the thresholds

_ROWS_PER_CELL = 25
_DIRECTIONS = 6  # at most, and one for each three rows, so that they do not span the rows
_NEAREST_CELLS = 3  # the nearest mean need not be the nearest cell
_LLOYD_STEPS = 3
# A direction is half forgiven if it holds this share of its cell's variance. Less finds a new
# digit among images better, and more a shift inside a low-dimensional subspace.
_HALF_DISCOUNT = 0.07
EMBEDDING_WIDTH = 32  # from so many numeric columns up, they are taken to share a unit
_FARTHEST = 30  # standard deviations, beyond which a wild value counts no more
_BATCH_NEIGHBOURS = 11


@dataclass(frozen=True, eq=False)
class Embedding:
    """Rows as points: scaled numbers, 0 where missing, then an indicator for each common level."""

    numeric_columns: Indices
    centre: Floats
    scale: Floats
    indicator_columns: Indices
    indicator_codes: Indices

    def check(self) -> None:
        require_shape(self.centre, (len(self.numeric_columns),), "centre")
        require_shape(self.scale, self.centre.shape, "scale")
        require_shape(self.indicator_codes, (len(self.indicator_columns),), "indicator_codes")
        require((self.scale > 0).all(), "a scale is not positive")

    @property
    def width(self) -> int:
        return len(self.numeric_columns) + len(self.indicator_columns) + 1

    def __call__(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = (rows[:, self.numeric_columns] - self.centre) / self.scale
        scaled = np.nan_to_num(scaled).clip(-_FARTHEST, _FARTHEST)
        indicators = rows[:, self.indicator_columns] == self.indicator_codes
        padding = np.zeros((len(rows), 1))  # a search needs one column at least
        # Single precision rounds away the noise that a change of unit leaves.
        return np.hstack([scaled, indicators, padding]).astype(np.float32).astype(np.float64, "C")


@dataclass(frozen=True, eq=False)
class LocalMeans:
    """The cells. A direction's squared length is the share of a step along it that is forgiven."""

    means: Singles  # (cells, width)
    directions: Singles  # (cells, directions, width)

    def check(self) -> None:
        require(self.means.ndim == 2 and len(self.means), "there are no local means")
        require_shape(self.directions, (len(self.means), None, self.means.shape[1]), "directions")

    def distances(self, points: Floats, threads: int) -> Floats:
        """Each point's distance to its nearest cell."""
        means = self.means.astype(np.float64)
        squared, cells = nearest(means, points, min(_NEAREST_CELLS, len(means)), threads=threads)
        for block in row_blocks(points, 1 << 15):
            steps = (points[block, None] - means[cells[block]]).astype(np.float32)
            along = np.einsum("ncdw,ncw->ncd", self.directions[cells[block]], steps)
            squared[block] -= np.square(along).sum(axis=2)
        return np.sqrt(squared.min(axis=1).clip(min=0))


@dataclass(frozen=True, eq=False)
class NoveltyModel:
    """The cells, and the distances that rows have to cells that were fitted without them."""

    embedding: Embedding
    cells: LocalMeans
    median_distance: float
    thresholds: Floats  # for FAR_SHARES

    def check(self) -> None:
        require_shape(self.cells.means, (None, self.embedding.width), "means")
        require_shape(self.thresholds, (len(FAR_SHARES),), "thresholds")

    def is_far(self, rows: Floats, threads: int) -> np.ndarray:
        """(thresholds, rows) flags. The margin keeps ties among discrete rows on one side."""
        distances = self.cells.distances(self.embedding(rows), threads)
        return distances > self.thresholds[:, None] * (1 + 1e-4) + 1e-4

    def row_scores(self, rows: Floats, batch_sample: Floats, threads: int) -> Floats:
        """High for rows far from the reference, the more so if others of the batch are near.

        The ratio of the two distances would estimate the density ratio, and miss foreign rows that
        are scattered; the first alone misses those that gather. The score lies between the two.
        """
        points = self.embedding(rows)
        n_neighbours = min(_BATCH_NEIGHBOURS, len(batch_sample))
        squared, _ = nearest(self.embedding(batch_sample), points, n_neighbours, threads=threads)
        unit = self.median_distance or 1.0
        to_reference = self.cells.distances(points, threads) / unit
        to_batch = np.sqrt(squared.mean(axis=1)) / unit
        return np.log(to_reference + 0.1) - 0.4 * np.log(to_batch + 0.1)


def fit_embedding(
    rows: Floats, numbers: list[NumberMargin], levels: list[LevelMargin]
) -> Embedding:
    centre = np.array([np.median(margin.quantiles) for margin in numbers])
    scale = np.array([_spread(rows[:, margin.column], margin) for margin in numbers])
    if len(numbers) >= EMBEDDING_WIDTH:  # one unit keeps the geometry, but no column may drown it
        scale = np.maximum(np.median(scale), scale / 5)
    indicators = [(margin.column, code) for margin in levels for code in range(margin.n_common)]
    numeric_columns = np.array([margin.column for margin in numbers], np.int64)
    return Embedding(
        numeric_columns, centre, scale, *np.array(indicators, np.int64).reshape(-1, 2).T
    )


def fit_novelty(
    embedding: Embedding, points: Floats, folds: Indices, n_folds: int, threads: int
) -> tuple[NoveltyModel, list[LocalMeans]]:
    """The model of points in random order, and for each fold the cells of the other folds."""
    out_of_fold = []
    distances = []
    for fold in range(n_folds):
        others = points[folds != fold] if (folds != fold).any() else points  # one giant batch
        cells = _fit_cells(others[:MOST_ROWS], threads)
        distances.append(cells.distances(points[folds == fold], threads))
        out_of_fold.append(cells)
    median, *thresholds = np.quantile(np.concatenate(distances), 1 - np.array([0.5, *FAR_SHARES]))
    cells = _fit_cells(points[:MOST_ROWS], threads)
    return NoveltyModel(embedding, cells, float(median), np.array(thresholds)), out_of_fold


def _fit_cells(points: Floats, threads: int) -> LocalMeans:
    members = _cluster(points, threads)
    means = np.array([points[rows].mean(axis=0) for rows in members])
    width = points.shape[1]
    directions = np.zeros((len(members), min(_DIRECTIONS, width), width), np.float32)
    sizes = np.array([len(rows) for rows in members])
    for size in np.unique(sizes).tolist():  # cells of one size are decomposed in one call
        cells = np.flatnonzero(sizes == size)
        centred = points[[members[cell] for cell in cells]] - means[cells, None]
        _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
        variances = lengths**2
        totals = variances.sum(axis=1, keepdims=True)
        discounts = variances / (variances + _HALF_DISCOUNT * totals + 1e-12)
        count = min(_DIRECTIONS, width, size // 3)
        directions[cells, :count] = (axes * np.sqrt(discounts[:, :, None]))[:, :count]
    return LocalMeans(means.astype(np.float32), directions)


def _cluster(points: Floats, threads: int) -> list[Indices]:
    """Each cell's rows, by Lloyd's algorithm. A cell that ends too small joins its neighbours."""
    _, distinct = np.unique(_core.hash_rows(points), return_index=True)
    means = points[np.sort(distinct)[: max(len(points) // _ROWS_PER_CELL, 1)]]
    cells = nearest(means, points, 1, threads=threads)[1][:, 0]
    for _ in range(_LLOYD_STEPS):
        means = _means(points, cells, np.unique(cells))
        cells = nearest(means, points, 1, threads=threads)[1][:, 0]
    sizes = np.bincount(cells)
    is_kept = sizes >= min(FEWEST_SHARING_ROWS, sizes.max())
    kept = np.flatnonzero(is_kept)
    strays = ~is_kept[cells]
    cells[strays] = kept[nearest(means[kept], points[strays], 1, threads=threads)[1][:, 0]]
    return np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells)[kept])[:-1])


def _means(points: Floats, cells: Indices, filled: Indices) -> Floats:
    sizes = np.bincount(cells)[filled]
    ordered = points[np.argsort(cells, kind="stable")]
    return np.add.reduceat(ordered, np.cumsum(sizes) - sizes) / sizes[:, None]


def _spread(values: Floats, margin: NumberMargin) -> float:
    """A standard deviation in which no wild value has a say."""
    low, median, high = np.quantile(margin.quantiles, [0, 0.5, 1], method="nearest")
    values = values[~np.isnan(values)]
    halves = (values.clip(low, high) if low < high else values) / 2 - median / 2
    unit = np.abs(halves).max(initial=0)  # against overflow in the squares
    if not unit:
        return abs(median) or 1.0
    return float(unit * np.sqrt(np.mean((halves / unit) ** 2)) * 2)
