"""The neighbour graph of the pooled rows, and the values at its nodes. No label is seen here."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices, Singles

_MOST_NEIGHBOURS, _FEWEST_NEIGHBOURS = 64, 8
_EDGE_BUDGET = 1 << 24
# Whitening needs many rows for each column: with few, it makes all rows equally far apart.
_WHITENED_ROWS_PER_COLUMN, _MOST_WHITENED_COLUMNS = 5, 512
# A larger ridge hides changes between nearly equal columns; a smaller one magnifies rank noise.
_RIDGE = 0.001
# Products of columns are quadratic in number. Beyond this, only the edges see correlation.
_MOST_PAIRED_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Graph:
    """What the statistic needs to know of the nodes.

    Attributes
    ----------
    neighbours
        Each node's, nearest first; -1 for an edge that was cut.
    features
        The log radius of each node's neighbourhood, then its normal scores; all standardised.
    band
        Each feature is multiplied by this many, from itself onwards: all of them, or only itself.
    product_scales
        For each such product, one over its spread; 0 for those with the radius.
    """

    neighbours: Indices
    features: Singles
    band: int
    product_scales: Floats

    @property
    def work_per_node(self) -> int:
        """About how many edges and products a labelling costs at one node."""
        return self.neighbours.shape[1] + self.features.shape[1] * self.band


def default_k(nodes: int) -> int:
    """Many neighbours see broad changes; the falling weights keep fine ones visible."""
    affordable = max(_EDGE_BUDGET // nodes, _FEWEST_NEIGHBOURS)
    return max(1, min(round(2 * nodes**0.5), nodes // 4, _MOST_NEIGHBOURS, affordable))


def build_graph(rows: Floats, k: int, generator: np.random.Generator, threads: int) -> Graph:
    """Link the rows by the distances of their whitened normal scores."""
    nodes, dim = rows.shape
    scores = _normal_scores(rows, generator)
    points = _whiten(scores)
    squared, neighbours = nearest(points, points, k, leave_out=np.arange(nodes), threads=threads)
    radius = np.log(squared[:, k // 2])
    del squared, points

    features = np.empty((nodes, 1 + dim), dtype=np.float32)
    for at, column in enumerate([radius, *scores.T]):
        centred = column - column.mean()
        features[:, at] = centred * _reciprocal_spread(np.mean(centred**2))
    band = 1 + dim if dim <= _MOST_PAIRED_COLUMNS else 1
    return Graph(neighbours, features, band, _product_scales(features, band))


def unlink_close_in_time(graph: Graph, time: Indices, lag: int) -> None:
    """Cut the edges between rows under `lag` steps apart: they are near whatever the laws are."""
    for neighbours in graph.neighbours.T:
        neighbours[np.abs(time[neighbours] - time) < lag] = -1


def _normal_scores(rows: Floats, generator: np.random.Generator) -> Floats:
    """Ranks mapped to a normal law, so that units, skew and outliers do not matter."""
    quantiles = ndtri(np.arange(1, len(rows) + 1) / (len(rows) + 1))
    scores = np.empty(rows.shape, order="F")
    for column, values in zip(scores.T, rows.T, strict=True):
        shuffled = generator.permutation(len(rows))  # spreads an atom over all dimensions
        column[shuffled[values[shuffled].argsort(kind="stable")]] = quantiles
    return scores


def _whiten(scores: Floats) -> Floats:
    nodes, dim = scores.shape
    if dim > min(nodes // _WHITENED_ROWS_PER_COLUMN, _MOST_WHITENED_COLUMNS):
        return np.ascontiguousarray(scores)
    variances, axes = np.linalg.eigh(scores.T @ scores / nodes)
    return scores @ (axes / np.sqrt(variances + _RIDGE))


def _product_scales(features: Singles, band: int) -> Floats:
    values = features.astype(np.float64)
    values[:, 0] = 0
    if band == 1:
        return _reciprocal_spread(np.var(values**2, axis=0))
    means = values.T @ values / len(values)
    values **= 2
    variances = values.T @ values / len(values) - means**2
    return _reciprocal_spread(variances[np.triu_indices(band)])


def _reciprocal_spread(variances: Floats) -> Floats:
    return (variances > 1e-12) / np.sqrt(np.maximum(variances, 1e-12))
