"""A test for a change of pattern: whether short pieces of a series have their neighbours on their
own side of a split.

The statistic is the edge count of Chen and Zhang (2015), as a correlation between the sides of an
edge's two ends. Pieces that overlap share their neighbours, so its variance comes from blocks of
edges, not from permutations.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.changes.splits import TRIM, Split, Stretch, log_mean_exp

_MIN_ROWS = 128  # in fewer, the edges' variance is too uncertain
# The steps in a piece, and whether it loses its own level and scale.
_PIECES = ((4, False), (8, False), (16, False), (32, False), (64, False), (16, True), (32, True))
_MIN_PIECES = 8  # side by side in a stretch
_MIN_REACH = 16  # rows around a piece in which it may not have neighbours
# Bounds on the cost: the values in a piece, the pieces that search, and those that are searched.
_MAX_COLUMNS = 256
_MAX_QUERIES = 400
_MAX_CANDIDATES = 4000
_MAX_BLOCKS = 32  # from which the variance is taken
# Real regimes drift a little, and neighbours are sensitive enough to see it. So the variance is
# taken to be this much larger, and a split must beat a steady drift by this factor.
_DRIFT_VARIANCE = 2.0
_DRIFT_MARGIN = 1.1


def graph_split(stretch: Stretch, edge: int, k: int, threads: int) -> Split | None:
    """None if the stretch is too short, or has too many channels."""
    values = np.ascontiguousarray(stretch.values.T)
    length, channels = values.shape
    longest = min(length // _MIN_PIECES, _MAX_COLUMNS // channels, length // 3 - k)
    pieces = [piece for piece in _PIECES if piece[0] <= longest]
    if length < _MIN_ROWS or not pieces:
        return None
    # Even short pieces of a slow channel resemble those that are near in time.
    longest = max(steps for steps, _ in pieces)
    reaches = {piece: max(piece[0], min(longest, _MIN_REACH)) for piece in pieces}
    graphs = [_edges(values, *piece, reach, k, threads) for piece, reach in reaches.items()]
    sources, targets = np.hstack(graphs)
    weights = np.hstack([np.full(g.shape[1], 1 / g.shape[1] / len(graphs)) for g in graphs])
    margin = max(edge, longest, int(TRIM * length))
    places = np.arange(margin, length - margin + 1)

    def share_before(ends: Indices) -> Floats:
        return np.cumsum(np.bincount(ends, weights, length))[places - 1]

    # The rows that a search leaves out are on the query's own side, which this makes up for.
    bias = 2 * sum(reaches.values()) / len(pieces) / length
    before = share_before(sources)
    covariance = share_before(np.maximum(sources, targets)) - before * share_before(targets)
    agreement = covariance / (before * (1 - before)).clip(1e-9) + bias
    drift = np.cov(stretch.times[sources], stretch.times[targets], aweights=weights)[0]
    is_abrupt = agreement >= _DRIFT_MARGIN * max(drift[1] / drift[0] + bias, 0)
    blocks = min(_MAX_BLOCKS, length // longest)
    variance = _variance(sources * blocks // length, targets * blocks // length, weights, blocks)
    ratios = agreement.clip(0) ** 2 / (2 * _DRIFT_VARIANCE * variance)
    return Split.best_of(places, ratios, float(log_mean_exp(np.where(is_abrupt, ratios, 0))))


def _edges(
    values: Floats, steps: int, normalise: bool, reach: int, k: int, threads: int
) -> Indices:
    """The middle rows of some pieces, and of their nearest pieces more than `reach` rows away."""
    stride = -(-len(values) // max(_MAX_CANDIDATES, 4 * k))
    pieces = sliding_window_view(values, steps, axis=0)[::stride]
    if normalise:
        pieces = pieces - pieces.mean(axis=2, keepdims=True)
        pieces /= np.sqrt(np.einsum("ijk,ijk->ij", pieces, pieces))[:, :, None].clip(1e-300)
    rows = np.ascontiguousarray(pieces).reshape(len(pieces), -1)
    queries = np.arange(0, len(rows), max(1, steps // 4 // stride, len(rows) // _MAX_QUERIES))
    _, neighbours = _core.Index(rows).nearest(
        rows[queries],
        k,
        leave_out=queries,
        reach=reach // stride,
        threads=threads,
    )
    return np.array([queries.repeat(neighbours.shape[1]), neighbours.ravel()]) * stride + steps // 2


def _variance(sources: Indices, targets: Indices, weights: Floats, blocks: int) -> float:
    """Of the agreement, if the numbers of edges between pairs of blocks vary independently."""
    shares = np.bincount(sources * blocks + targets, weights, blocks**2).reshape(blocks, blocks)
    excess = shares - np.outer(shares.sum(axis=1), shares.sum(axis=0))
    between = np.triu(excess + excess.T, 1)
    return max(float(np.square(between).sum()) * blocks / (blocks - 1), 1e-12)
