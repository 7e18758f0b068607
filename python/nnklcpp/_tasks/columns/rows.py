"""Smoothed log density ratios that rank the rows responsible for a difference.

A score is the mean of two estimates. The regression of "corrected" sees broad changes. The other
sees small clusters: it weighs the two samples among a row's neighbours and their neighbours, never
counting the row itself. Columns that did not change only blur that. So several sets of the leading
columns and several widths are tried, and blended by how well they predict each row's own sample.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnklcpp._models.densities import fit_densities
from nnklcpp._models.ratio import fit_ratio
from nnklcpp._permutation.graph import Graph, build_graph
from nnklcpp._permutation.pool import Pool
from nnklcpp._preprocess import prepare_columns
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.tables import normalised

# The columns of each set, by rank; None stands for the last.
_COLUMN_SETS = ((0, 1), (1, 2), (2, 3), (0, 2), (0, 3), (0, 5), (0, 8), (0, None))
_REGRESSED_COLUMNS = 32  # the leading ones; more would add time, and little else
_FEWEST_ROWS = 20  # in each sample, for a regression
_LEAST_WEIGHT = 1e-3  # rows are still ranked where nothing predicts their sample


def node_scores(pool: Pool, masses: Floats, ranking: Indices, threads: int) -> Floats:
    """log(p_x / p_y) near each node. `masses` has its shares of x and of y, shaped (2, nodes)."""
    if not len(ranking):
        return np.zeros(len(pool.first_row))
    scores = _by_neighbours(pool, masses, ranking, threads)
    members = [np.flatnonzero(shares) for shares in masses]
    if min(map(len, members)) < _FEWEST_ROWS:
        return scores
    table = replace(pool.table, rows=pool.table.rows[pool.first_row], weights=None)
    table = table.select(np.sort(ranking[:_REGRESSED_COLUMNS]).tolist())
    nodes = prepare_columns(table, rng=pool.generator, per_column=True)
    samples = [nodes[rows] for rows in members]
    weights = [normalised(shares[rows]) for shares, rows in zip(masses, members, strict=True)]
    fit = fit_ratio(samples, fit_densities(samples, members, weights, threads), threads)
    smooth = np.zeros(len(nodes))
    smooth[np.concatenate(members)] = fit.logits - fit.ratio.offset
    return (scores + smooth) / 2


def _by_neighbours(pool: Pool, masses: Floats, ranking: Indices, threads: int) -> Floats:
    from scipy.optimize import nnls

    even = np.full(masses.shape[1], 1 / masses.shape[1])
    scores = pool.scores(even, ranking)
    candidates: list[Floats] = []
    for columns in dict.fromkeys(range(len(ranking))[slice(*ends)] for ends in _COLUMN_SETS):
        if columns:
            candidates += _smoothed_leanings(
                build_graph(scores[:, columns], even, None, threads), masses
            )
    leanings = np.column_stack(candidates)
    root = np.sqrt(masses.sum(axis=0))
    weights, _ = nnls(leanings * root[:, None], (masses[0] - masses[1]) / root)
    return 2 * np.arctanh(leanings) @ (weights + _LEAST_WEIGHT)


def _smoothed_leanings(graph: Graph, masses: Floats) -> Iterator[Floats]:
    """(p_x - p_y) / (p_x + p_y) after two steps along the graph, for short and long steps."""
    from scipy.sparse import csr_array

    count, most = graph.neighbours.shape
    point_of = graph.point_of
    at_points = np.column_stack([np.bincount(point_of, shares) for shares in masses])
    identical = at_points[point_of] - masses.T
    sizes = np.bincount(point_of)
    for k in (max(1, most // 6), max(1, most // 2), most):
        edges = np.ones(count * k), graph.neighbours[:, :k].ravel(), np.arange(count + 1) * k
        step = csr_array(edges, shape=(count, count), copy=True)
        returns = step.multiply(step.T).sum(axis=1)  # walks that end where they began
        once = step @ at_points
        around = once + step @ once - returns[:, None] * at_points
        # A point of several nodes needs less help from its neighbours, which may hold many more.
        borrowed = (1 + (sizes - 1) * (step @ sizes) / k) ** -1.0
        x, y = ((around * borrowed[:, None])[point_of] + k * identical).clip(0).T
        yield (x - y) / (x + y + 2 * k / len(point_of))  # one more row keeps the logarithm finite
