"""The rows of all samples as nodes: one for each record, however many copies of it there are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp._preprocess import pool_observations
from nnklcpp._preprocess.cells import jitter_generator
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._tables.ranks import mid_ranks, normal_scores
from nnklcpp._tables.tables import Table

MIN_ROWS = 2
# A column's unit is its range without this share at either end, so that outliers do not set it.
_OUTER_SHARE = 0.01
_FARTHEST_VALUE = 0.5  # such units beyond that range


class Ranks(NamedTuple):
    """One column at the nodes.

    Attributes
    ----------
    values
        Each node's. The levels of a category are numbered at random.
    order, bounds
        The nodes in rising order. The i-th value has those at `bounds[i]:bounds[i + 1]` of it.
    has_missing
        Whether the last value stands for missing ones.
    """

    values: Floats
    order: Indices
    bounds: Indices
    is_category: bool
    has_missing: bool

    @property
    def n_values(self) -> int:
        return len(self.bounds) - 1

    def scores(self, masses: Floats) -> Floats:
        """Centred normal scores, in which units, skew and outliers do not matter."""
        scores = normal_scores(self.values, masses)
        return np.asarray(scores - masses @ scores)

    def scaled_values(self, masses: Floats) -> Floats:
        """The values, about from 0 to 1. Unlike ranks, they keep the gaps between clusters."""
        if self.is_category:
            return mid_ranks(self.values, masses)
        known = self.order[: self.bounds[-2]] if self.has_missing else self.order
        halves = self.values / 2  # whose differences cannot overflow
        below = masses[known].cumsum()
        ends = below.searchsorted(below[-1] * np.array([_OUTER_SHARE, 1 - _OUTER_SHARE]))
        low, high = halves[known[ends]]
        if low == high:  # nearly all rows have one value
            low, high = halves[self.order[[0, -1]]]
        with np.errstate(over="ignore"):
            scaled = np.clip((halves - low) / (high - low), -_FARTHEST_VALUE, 1 + _FARTHEST_VALUE)
        # Or else the rounding errors of a change of units would choose among equidistant rows.
        return np.asarray(scaled.round(7) + 0.0)  # adding 0 turns -0.0 into 0.0


@dataclass(frozen=True, eq=False)
class Pool:
    """The nodes. Nothing here depends on which sample a row is in.

    Attributes
    ----------
    table
        The rows of x, then those of y.
    ranks
        One for each input column.
    columns
        The input columns that are not constant, nor a linear function of others.
    node_of
        The node of each of those rows.
    first_row
        Each node's first place among those rows.
    generator
        A stream that depends on the data too. Otherwise every call of one size would draw the same
        permutations, and the level would hold only on average over seeds.
    """

    table: Table
    ranks: list[Ranks]
    columns: Indices
    node_of: Indices
    first_row: Indices
    generator: np.random.Generator

    def scores(self, masses: Floats, columns: Indices) -> Floats:
        """The normal scores of some columns, in the distribution that gives each node its mass."""
        return np.array([self.ranks[j].scores(masses) for j in columns]).T


def pool_rows(tables: list[Table], ties: str, rng: Seed) -> Pool:
    """Prepare the tables as one, so that no decision depends on the labels."""
    is_aggregated = any(table.counts is not None for table in tables)
    if is_aggregated and ties == "auto":
        ties = "count"
    pooled, columns, node_of = pool_observations(tables, ties, 2 * MIN_ROWS)
    if is_aggregated and all(table.dependence is None for table in tables):
        # Or else the number of nodes at a value would tell whether both samples hold it.
        node_of = np.unique(pooled.rows, axis=0, return_inverse=True)[1].ravel()
    first_row = np.unique(node_of, return_index=True)[1]
    generator = jitter_generator(rng, pooled.rows)
    ranks = [
        _rank(pooled, column, values[first_row], generator)
        for column, values in enumerate(pooled.rows.T)
    ]
    return Pool(pooled, ranks, columns, node_of, first_row, generator)


def _rank(table: Table, column: int, values: Floats, generator: np.random.Generator) -> Ranks:
    levels = list(table.levels.get(column, ()))
    has_missing = column in table.stand_ins or None in levels
    if levels:
        # Codes follow the order of appearance, which would give the sample away.
        places = generator.permutation(len(levels))
        if has_missing:
            places[levels.index(None)] = len(levels)
        values = places[values.astype(np.int64)].astype(np.float64)
    order = values.argsort()
    rising = values[order]
    bounds = np.flatnonzero(np.r_[True, rising[1:] != rising[:-1], True])
    return Ranks(values, order, bounds, bool(levels), has_missing)
