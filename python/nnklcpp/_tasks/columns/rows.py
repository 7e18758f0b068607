"""Smoothed log density ratios that rank the rows responsible for a difference.

A score is the mean of two readings. The regression of "corrected" sees broad changes. The other
sees small clusters: it weighs the two samples among a row's neighbours and their neighbours, never
counting the row itself. Columns that did not change only blur that. So several sets of the leading
columns and several widths are tried, and blended by how well they predict each row's own sample.
"""

from collections.abc import Iterator

import numpy as np

from nnklcpp._models import fit_densities
from nnklcpp._models.ratio import fit_ratio
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tasks.two_sample.graph import build_graph, default_k

# The columns of each set, by rank; None stands for the last.
_COLUMN_SETS = ((0, 1), (1, 2), (2, 3), (0, 2), (0, 3), (0, 5), (0, 8), (0, None))
_REGRESSED_COLUMNS, _FEWEST_ROWS = 32, 20
_LEAST_WEIGHT = 1e-3  # rows are still ranked where nothing predicts their sample


def node_scores(
    nodes: Floats, masses: Floats, ranking: Indices, generator: np.random.Generator, threads: int
) -> Floats:
    """log(p_x / p_y) near each node. `masses` has its shares of x and of y, shaped (2, nodes)."""
    scores = _by_neighbours(nodes, masses, ranking, generator, threads)
    members = [np.flatnonzero(own) for own in masses]
    if min(map(len, members)) < _FEWEST_ROWS:
        return scores
    samples = [nodes[np.ix_(own, np.sort(ranking[:_REGRESSED_COLUMNS]))] for own in members]
    ratio = fit_ratio(samples, fit_densities(samples, members), threads)
    smooth = np.zeros(len(nodes))
    smooth[members[0]], smooth[members[1]] = ratio.seen
    return (scores + smooth) / 2


def _by_neighbours(
    nodes: Floats, masses: Floats, ranking: Indices, generator: np.random.Generator, threads: int
) -> Floats:
    from scipy.optimize import nnls

    candidates: list[Floats] = []
    for columns in dict.fromkeys(tuple(ranking[start:stop]) for start, stop in _COLUMN_SETS):
        if columns:
            graph = build_graph(nodes[:, columns], default_k(len(nodes)), generator, threads)
            candidates += _smoothed_leanings(graph.neighbours, masses)
    leanings, root = np.column_stack(candidates), np.sqrt(masses.sum(axis=0))
    weights, _ = nnls(leanings * root[:, None], (masses[0] - masses[1]) / root)
    return 2 * np.arctanh(leanings) @ (weights + _LEAST_WEIGHT)


def _smoothed_leanings(neighbours: Indices, masses: Floats) -> Iterator[Floats]:
    """(p_x - p_y) / (p_x + p_y) after two steps along the graph, for short and long steps."""
    from scipy.sparse import csr_array

    count, most = neighbours.shape
    for k in (max(1, most // 6), max(1, most // 2), most):
        edges = np.ones(count * k), neighbours[:, :k].ravel(), np.arange(count + 1) * k
        step = csr_array(edges, shape=(count, count), copy=True)
        returns = step.multiply(step.T).sum(axis=1)  # walks that end where they began
        once = step @ masses.T
        x, y = (once + step @ once - returns[:, None] * masses.T).clip(0).T
        yield (x - y) / (x + y + 2 * k / count)  # about one more row keeps the logarithm finite
