"""The neighbour graph of the nodes, and sums of labels over it. Building it sees no label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._permutation.resampling import in_groups, parts
from nnklcpp._permutation.signs import SignUnits
from nnklcpp._preprocess.whitening import Whitener
from nnklcpp._runtime.search import nearest
from nnklcpp._runtime.types import Floats, Indices, Singles

_FEWEST_NEIGHBOURS = 8
_MOST_NEIGHBOURS = 64
_USUAL_EDGES = 1 << 21  # beyond which the default k falls
_MOST_EDGES = 1 << 27  # 1 GiB
# Any graph keeps the test exact. So many points are cut into boxes that are searched apart.
_SEARCHED_PAIRS = 1 << 27
_SMALLEST_BOX = 1024
# Whitening needs many rows for each column: with few, it makes all rows equally far apart.
_WHITENED_ROWS_PER_COLUMN = 5
_MOST_WHITENED_COLUMNS = 512
# A larger ridge hides changes between nearly equal columns; a smaller one magnifies rank noise.
_RIDGE = 0.001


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
    point_counts
        The observations at each point.
    members
        A sparse row for each point, which sums its nodes' labels to a common variance.
    """

    neighbours: Indices
    log_radii: Floats
    point_of: Indices
    point_counts: Floats
    members: Any

    @property
    def k(self) -> int:
        return int(self.neighbours.shape[1])

    def unlink(self, units: SignUnits) -> None:
        """Cut the edges between dependent nodes: they are near whatever the distributions are."""
        node_of = self.members.indices[self.members.indptr[:-1]]
        times = units.times[node_of]
        lags = units.lags[node_of]
        for neighbours in self.neighbours.T:
            neighbours[np.abs(times[neighbours] - times) < lags] = -1

    def agreement(self, labels: Singles, sizes: Sequence[int], threads: int) -> Floats:
        """Sums of label * neighbour's label, shaped (labellings, sizes).

        `labels` are (nodes, labellings). In a neighbourhood of some size, at most k, the nearest
        neighbour has that weight and the last one 1.
        """
        if len(self.neighbours) == len(labels) and self.point_counts.max() == 1:
            at_points = labels.take(self.members.indices, axis=0)
            return _edge_sums(at_points, self.neighbours, sizes, threads)
        at_points = self.members @ labels
        # A point's other observations are its nearest neighbours, and take those ranks' weights.
        others = np.minimum.outer(np.maximum(self.point_counts - 1, 0), sizes)
        weights = (others * (2 * np.array(sizes) + 1 - others) / 2).astype(np.float32)
        within = np.einsum("ps,pl->ls", weights, np.square(at_points))
        return within + _edge_sums(at_points, self.neighbours, sizes, threads)


def choose_k(k: int | None, nodes: int) -> int:
    """The size of the widest neighbourhood: the user's, if it is possible, or the default."""
    if k is None:
        affordable = max(_USUAL_EDGES // nodes, _FEWEST_NEIGHBOURS)
        return max(1, min(round(2 * nodes**0.5), nodes // 4, _MOST_NEIGHBOURS, affordable))
    if k >= nodes:
        raise ValueError(
            f"k={k} needs {k + 1} distinct rows in x and y together, but there are {nodes}; pass "
            "a smaller k"
        )
    most = max(_MOST_EDGES // nodes, _MOST_NEIGHBOURS)
    if k > most:
        raise ValueError(
            f"k={k} neighbours for each of {nodes:,} rows would take {k * nodes / 2**27:.1f} GiB "
            f"of memory; pass a k of at most {most}, or leave it out"
        )
    return k


def build_graph(
    rows: Floats,
    masses: Floats,
    k: int | None,
    threads: int,
    *,
    counts: Floats | None = None,
    whitened: bool = True,
    radius_rank: int | None = None,
) -> Graph:
    """Link the nodes by the distances of their rows: by default, of centred scores, whitened.

    `counts` are the observations that the nodes stand for, if not one each. A point's radius is
    the distance of its neighbour of `radius_rank`; by default the last.
    """
    from scipy.sparse import csr_array

    # Searches break ties by the points' order, which must follow from their values alone.
    _, node_of, point_of = np.unique(_hashes(rows), return_index=True, return_inverse=True)
    points = (_whiten(rows, masses) if whitened else rows)[node_of]
    k = min(k or choose_k(None, len(points)), len(points) - 1)

    neighbours = np.empty((len(points), k), dtype=np.int64)
    squared_radii = np.ones(len(points))
    largest_box = max(_SEARCHED_PAIRS // len(points), _SMALLEST_BOX, 4 * k)
    boxes = list(_boxes(points, np.arange(len(points)), largest_box))
    start = 0
    for box in boxes if k else ():
        inside = points[box]
        itself = np.arange(len(box))
        squared, numbers = nearest(inside, inside, k, leave_out=itself, threads=threads)
        neighbours[start : start + len(box)] = start + numbers
        squared_radii[start : start + len(box)] = squared[:, min(radius_rank or k, k) - 1]
        start += len(box)
    place_of = np.empty(len(points), dtype=np.int64)  # points are numbered box by box
    place_of[np.concatenate(boxes)] = np.arange(len(points))
    point_of = place_of[point_of]

    counts = np.ones(len(rows)) if counts is None else counts
    point_counts = np.bincount(point_of, counts).astype(float)
    # Under weights, a point of few nodes may have missed a heavy one, so it counts for less.
    unseen = ((masses / counts).max() * counts.sum()) ** 2 - 1
    factors = ((point_counts + unseen) ** -0.5).astype(np.float32)
    members = csr_array((factors[point_of], (point_of, np.arange(len(rows)))))
    log_radii = np.log(np.maximum(squared_radii, 1e-12))
    return Graph(neighbours, log_radii, point_of, point_counts, members)


def _whiten(scores: Floats, masses: Floats) -> Floats:
    n_nodes, width = scores.shape
    if width > min(n_nodes // _WHITENED_ROWS_PER_COLUMN, _MOST_WHITENED_COLUMNS):
        return scores
    return scores @ Whitener.of((scores.T * masses) @ scores, _RIDGE).matrix


def _hashes(rows: Floats) -> np.ndarray:
    """A number for each row that only identical rows share."""
    factors = np.random.default_rng(0).integers(1 << 63, size=rows.shape[1], dtype=np.uint64)
    bits = rows.view(np.uint64)
    return np.asarray((bits ^ bits >> np.uint64(32)) @ (factors | np.uint64(1)))


def _boxes(points: Floats, chosen: Indices, largest: int) -> Iterator[Indices]:
    """Halve the chosen points across their widest column, until no part has over `largest`."""
    if len(chosen) <= largest:
        yield chosen
        return
    widest = points[chosen[:: max(1, len(chosen) // 256)]].var(axis=0).argmax()
    for half in np.array_split(points[chosen, widest].argpartition(len(chosen) // 2), 2):
        yield from _boxes(points, chosen[np.sort(half)], largest)


def _edge_sums(labels: Singles, neighbours: Indices, sizes: Sequence[int], threads: int) -> Floats:
    grouped = in_groups(labels)
    sums = np.zeros((labels.shape[1], len(sizes)))
    for part in parts(len(neighbours), 1 + neighbours.shape[1]):
        sums += _core.edge_sums(grouped, part.start, neighbours[part], list(sizes), threads=threads)
    return sums
