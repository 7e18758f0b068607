"""The neighbour graph of the nodes, and sums of labels over it. Building it sees no label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices, Singles

_MOST_NEIGHBOURS, _FEWEST_NEIGHBOURS = 64, 8
_USUAL_EDGES, _MOST_EDGES = 1 << 21, 1 << 27
# Any graph keeps the test exact. So many points are cut into regions that are searched apart.
_SEARCHED_PAIRS, _SMALLEST_REGION = 1 << 27, 1024
# Whitening needs many rows for each column: with few, it makes all rows equally far apart.
_WHITENED_ROWS_PER_COLUMN, _MOST_WHITENED_COLUMNS = 5, 512
# A larger ridge hides changes between nearly equal columns; a smaller one magnifies rank noise.
_RIDGE = 0.001
# The size of a part of the graph sets the order of sums, so it must not depend on the threads.
_WORK_IN_PART = 1 << 21


@dataclass(frozen=True, eq=False)
class Graph:
    """Links between points. Nodes with identical rows are one point, and are counted there.

    Attributes
    ----------
    neighbours
        Each point's, nearest first; -1 for an edge that was cut.
    log_radii
        The size of each point's neighbourhood.
    point_of
        Each node's point.
    members
        A sparse row for each point, which marks its nodes; of unit length if masses are equal.
    """

    neighbours: Indices
    log_radii: Floats
    point_of: Indices
    members: Any

    def unlink_close_in_time(self, times: Indices, lags: Indices) -> None:
        """Cut the edges between dependent nodes: they are near whatever the laws are."""
        node_of = self.members.indices[self.members.indptr[:-1]]
        times, lags = times[node_of], lags[node_of]
        for neighbours in self.neighbours.T:
            neighbours[np.abs(times[neighbours] - times) < lags] = -1

    def agreement(self, labels: Singles, threads: int) -> Floats:
        """For each column of (nodes, labellings), the sum of label * label over the edges."""
        count, k = self.neighbours.shape
        if count == len(labels):
            at_points = labels.take(self.members.indices, axis=0)
            return label_sums(at_points, threads, neighbours=self.neighbours)[:, 0]
        at_points = self.members @ labels
        # A point's other nodes are its nearest neighbours, and take the weights of those ranks.
        others = np.minimum(np.diff(self.members.indptr) - 1, k)
        weights = (others * (2 * k + 1 - others) / 2).astype(np.float32)
        within = np.einsum("p,pl,pl->l", weights, at_points, at_points)
        return within + label_sums(at_points, threads, neighbours=self.neighbours)[:, 0]


def choose_k(k: int | None, nodes: int) -> int:
    """Many neighbours see broad changes; the falling weights keep fine ones visible."""
    if k is None:
        affordable = max(_USUAL_EDGES // nodes, _FEWEST_NEIGHBOURS)
        return max(1, min(round(2 * nodes**0.5), nodes // 4, _MOST_NEIGHBOURS, affordable))
    if k >= nodes:
        raise ValueError(
            f"k={k} needs {k + 1} distinct rows in x and y together, but there are {nodes}; pass "
            "a smaller k"
        )
    if k > (most := max(_MOST_EDGES // nodes, _MOST_NEIGHBOURS)):
        raise ValueError(
            f"k={k} neighbours for each of {nodes:,} rows would take {k * nodes / 2**27:.1f} GiB "
            f"of memory; pass a k of at most {most}, or leave it out"
        )
    return k


def build_graph(scores: Floats, masses: Floats, k: int | None, threads: int) -> Graph:
    """Link the nodes by the distances of their whitened scores."""
    from scipy.sparse import csr_array

    # Searches break ties by the points' order, which must follow from their values alone.
    factors = np.random.default_rng(0).integers(1 << 63, size=scores.shape[1], dtype=np.uint64)
    bits = scores.view(np.uint64)
    keys = (bits ^ bits >> np.uint64(32)) @ (factors | np.uint64(1))
    _, node_of, point_of = np.unique(keys, return_index=True, return_inverse=True)
    points = _whiten(scores, masses)[node_of]
    k = min(k or choose_k(None, len(points)), len(points) - 1)

    neighbours, radii = np.empty((len(points), k), dtype=np.int64), np.ones(len(points))
    largest = max(_SEARCHED_PAIRS // len(points), _SMALLEST_REGION, 4 * k)
    regions, start = list(_regions(points, np.arange(len(points)), largest)), 0
    for region in regions if k else ():
        own, place = points[region], slice(start, start + len(region))
        squared, found = nearest(own, own, k, leave_out=np.arange(len(own)), threads=threads)
        neighbours[place], radii[place], start = start + found, squared[:, k // 2], place.stop
    point_of = np.concatenate(regions).argsort()[point_of]
    # Under weights, a point of few nodes may have missed a heavy one, so it counts for less.
    unseen = (masses.max() * len(masses)) ** 2 - 1
    marks = ((np.bincount(point_of) + unseen) ** -0.5).astype(np.float32)[point_of]
    members = csr_array((marks, (point_of, np.arange(len(scores)))))
    return Graph(neighbours, np.log(np.maximum(radii, 1e-12)), point_of, members)


def label_sums(
    labels: Singles,
    threads: int,
    *,
    neighbours: Indices | None = None,
    features: Singles | None = None,
    band: int = 0,
) -> Floats:
    """The core's sums for each column of (nodes, labellings), in parts that Ctrl-C can stop."""
    nodes, lanes = len(labels), _core.LABELLINGS_IN_GROUP
    # A group's labels at a node move as one item, which is several times quicker.
    grouped = labels.view(f"V{4 * lanes}").T.copy().view(np.float32).reshape(-1, nodes, lanes)
    neighbours = np.empty((nodes, 0), np.int64) if neighbours is None else neighbours
    features = np.empty((nodes, 0), np.float32) if features is None else features
    step = max(1, _WORK_IN_PART // (1 + neighbours.shape[1] + features.shape[1] * max(band, 1)))
    sums = np.zeros(1)
    for first in range(0, nodes, step):
        part = neighbours[first : first + step], features[first : first + step]
        sums = sums + _core.label_sums(grouped, first, *part, band, threads=threads)
    return sums


def _regions(points: Floats, chosen: Indices, largest: int) -> Iterator[Indices]:
    """Halve the chosen points across their widest column, until no part has over `largest`."""
    if len(chosen) <= largest:
        yield chosen
        return
    widest = points[chosen[:: max(1, len(chosen) // 256)]].var(axis=0).argmax()
    for half in np.array_split(points[chosen, widest].argpartition(len(chosen) // 2), 2):
        yield from _regions(points, chosen[np.sort(half)], largest)


def _whiten(scores: Floats, masses: Floats) -> Floats:
    nodes, dim = scores.shape
    if dim > min(nodes // _WHITENED_ROWS_PER_COLUMN, _MOST_WHITENED_COLUMNS):
        return scores
    variances, axes = np.linalg.eigh((scores.T * masses) @ scores)
    return scores @ (axes / np.sqrt(variances + _RIDGE))
