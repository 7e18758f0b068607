"""The test of independence without conditions: each variable's features label the other's rows.

Features are a column's normal scores and a few cosines of its ranks. Their correlations see smooth
links, and their agreement among neighbours sees fine ones (Friedman and Rafsky 1983). A few
features cannot tell the many levels of a category apart, so those get Pearson's statistic too.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from nnklcpp import _core
from nnklcpp._permutation.features import unit_features
from nnklcpp._permutation.graph import Graph, build_graph
from nnklcpp._permutation.pool import Pool, Ranks
from nnklcpp._permutation.resampling import multiply, resample, standardised
from nnklcpp._permutation.signs import FARTHEST_SCORE
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.ranks import mid_ranks
from nnklcpp._tables.tables import Table
from nnklcpp._tasks.independence.pairings import Pairings, Pairs, SignedPairs

# Each component's head start in the soft maximum. Most links are monotone.
HEAD_STARTS = {
    "monotone": 0.5,
    "smooth": 0.0,
    "one_pair": 0.0,
    "neighbours_in_x": 0.0,
    "neighbours_in_z": 0.0,
    "levels": 0.0,
}
_WANTED_FEATURES = 12  # of a variable
_FEWEST_ORDERS = 2  # of a column
_MOST_ORDERS = 4
_MANY_LEVELS = _MOST_ORDERS + 2  # from which a column's features cannot tell all levels apart
_MOST_PAIRS = 256**2  # of columns; about ten seconds for each 1,000 rows
_COST_OF_TABULATING = 16  # of a pair of columns, against the products of its features
_RANGES = 4  # a number is cut into so many, to be tabulated against a category


class _Category(NamedTuple):
    """A column's level at each pair, and each level's share."""

    codes: Indices
    shares: Floats


class _Side(NamedTuple):
    """One variable at the pairs. A feature's order is 1 for a score, and j for j half waves."""

    graph: Graph
    features: Singles
    orders: Indices


def _has_many_levels(ranks: Ranks) -> bool:
    return ranks.is_category and ranks.n_values >= _MANY_LEVELS


def check_width(x: Table, z: Table) -> None:
    """Refuse variables so wide that the test would run for minutes."""
    n_pairs = x.rows.shape[1] * z.rows.shape[1]
    n_plain = 1
    for table in (x, z):
        n_many = sum(len(levels) >= _MANY_LEVELS for levels in table.levels.values())
        n_plain *= table.rows.shape[1] - n_many
    if n_plain + _COST_OF_TABULATING * (n_pairs - n_plain) > _MOST_PAIRS:
        raise ValueError(
            f"x has {x.rows.shape[1]:,} columns and z has {z.rows.shape[1]:,}, but the test takes "
            f"at most {_MOST_PAIRS:,} pairs of columns, of which one with a category of many "
            f"levels counts for {_COST_OF_TABULATING}; reduce the dimension, such as by "
            "n_components=50, or pass fewer columns"
        )


def marginal_evidence(
    pool: Pool,
    pairs: Pairs,
    x_columns: Indices,
    z_columns: Indices,
    n_resamples: int,
    *,
    threads: int,
    progress: bool,
) -> dict[str, Floats]:
    """Each component's standardised score under each resample, the observed one first."""
    x = _side(pool, pairs, pairs.x_nodes, x_columns, threads)
    z = _side(pool, pairs, pairs.z_nodes, z_columns, threads)
    tabulated = [
        (i, j)
        for i, j in product(x_columns, z_columns)
        if _has_many_levels(pool.ranks[i]) or _has_many_levels(pool.ranks[j])
    ]
    x_tabulated = {i for i, _ in tabulated}
    z_tabulated = {j for _, j in tabulated}
    categories = {i: _category(pool.ranks[i], pairs.x_nodes, pairs.masses) for i in x_tabulated}
    categories |= {j: _category(pool.ranks[j], pairs.z_nodes, pairs.masses) for j in z_tabulated}

    def statistics(numbers: slice) -> Floats:
        pairings = pairs.draw(numbers, pool.generator)
        columns = _feature_statistics(x, z, pairings, pairs.masses, threads)
        weights = pairings.weights
        if weights is None:
            weights = np.ones(pairings.partners.shape, np.float32)
        for i, j in tabulated:
            table = (*categories[i], *categories[j], pairings.partners, weights)
            # Wilson and Hilferty's root makes a chi-square variable about normal.
            columns.append(np.cbrt(_core.pearson_sums(*table, threads=threads)))
        return np.column_stack(columns)

    width = max(len(x.orders), len(z.orders))
    size = len(pairs.masses) * width
    work = width + x.graph.k + len(tabulated)
    values = resample(statistics, n_resamples, size, work, threads=threads, progress=progress)
    scores, pearson = np.hsplit(standardised(values), [len(HEAD_STARTS) - 1])
    levels = standardised(pearson.max(axis=1, keepdims=True)) if tabulated else 0 * scores[:, :1]
    return dict(zip(HEAD_STARTS, np.hstack([scores, levels]).T, strict=True))


def _side(pool: Pool, pairs: Pairs, nodes: Indices, columns: Indices, threads: int) -> _Side:
    node_masses = np.bincount(nodes, pairs.masses, len(pool.first_row)).astype(float)
    scores = pool.scores(node_masses, columns)[nodes]
    graph = build_graph(scores, pairs.masses, None, threads, counts=pairs.counts)
    if pairs.units is not None:
        graph.unlink(pairs.units)
    orders = np.arange(
        1, 1 + np.clip(_WANTED_FEATURES // len(columns), _FEWEST_ORDERS, _MOST_ORDERS)
    )
    waves = [np.cos(np.pi * order * ranks) for order in orders[1:] for ranks in ndtr(scores.T)]
    if isinstance(pairs, SignedPairs):
        scores = scores.clip(-FARTHEST_SCORE, FARTHEST_SCORE)
    features = unit_features([*scores.T, *waves], pairs.masses)
    return _Side(graph, features, orders.repeat(len(columns)))


def _category(ranks: Ranks, nodes: Indices, masses: Floats) -> _Category:
    values = ranks.values[nodes]
    if not ranks.is_category and ranks.n_values > _RANGES:
        values = np.floor(_RANGES * mid_ranks(values, masses))
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    # Two levels of one row each would be a decisive cell, so all such levels count as one.
    codes = np.unique(np.where(sizes[codes] > 1, codes, -1), return_inverse=True)[1]
    return _Category(codes, np.bincount(codes, masses).astype(float))


def _feature_statistics(
    x: _Side, z: _Side, pairings: Pairings, masses: Floats, threads: int
) -> list[Floats]:
    """All components but "levels", with a value for each resample."""
    count, n_pairs = pairings.partners.shape
    inverse = np.empty_like(pairings.partners)
    np.put_along_axis(inverse, pairings.partners, np.arange(n_pairs), axis=1)
    z_at_x = _labels(z.features, pairings.partners, pairings.weights, masses)
    x_at_z = _labels(x.features, inverse, pairings.weights, masses)

    sums = multiply(z_at_x.T.reshape(count, -1, n_pairs), x.features).reshape(count, -1)
    squares = np.square(sums, dtype=np.float64)
    orders = np.outer(z.orders, x.orders).ravel()
    in_x = x.graph.agreement(z_at_x, [x.graph.k], threads).reshape(count, -1)
    in_z = z.graph.agreement(x_at_z, [z.graph.k], threads).reshape(count, -1)
    return [
        np.sqrt(squares[:, orders == 1].sum(axis=1)),
        np.sqrt((squares / orders)[:, orders > 1].sum(axis=1)),
        np.sqrt(squares.max(axis=1)),
        (in_x / z.orders).sum(axis=1),
        (in_z / x.orders).sum(axis=1),
    ]


def _labels(features: Singles, rows: Indices, weights: Singles | None, masses: Floats) -> Singles:
    """The features at the rows of each resample, shaped (pairs, resamples * features)."""
    labels = features.take(rows.T, axis=0)
    if weights is not None:
        labels *= weights.T[..., None]
        labels -= masses.astype(np.float32)[:, None, None] * labels.sum(axis=0)
    return labels.reshape(len(masses), -1)
