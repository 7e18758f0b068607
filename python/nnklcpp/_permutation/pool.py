"""The rows of both samples as nodes: one for each record, however many copies of it there are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nnklcpp._preprocess import pool_observations
from nnklcpp._preprocess.cells import jitter_generator
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._tables.tables import Table

MIN_ROWS = 2


class Ranks(NamedTuple):
    """One column's nodes in rising order. Its i-th value has those at `bounds[i]:bounds[i + 1]`."""

    order: Indices
    bounds: Indices
    is_category: bool
    has_missing: bool  # as its last value

    def scores(self, masses: Floats) -> Floats:
        """Mid-ranks mapped to a normal law, so that units, skew and outliers do not matter."""
        shares, count = np.add.reduceat(masses[self.order], self.bounds[:-1]), len(masses)
        middles = (shares.cumsum() - shares / 2) * count / (count + 1) + 0.5 / (count + 1)
        scores = np.empty(count)
        scores[self.order] = ndtri(middles).repeat(np.diff(self.bounds))
        return scores - masses @ scores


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
        """The normal scores of some columns, under the law that gives each node its mass."""
        return np.array([self.ranks[j].scores(masses) for j in columns]).T


def pool_rows(tables: list[Table], ties: str, rng: Seed) -> Pool:
    """Prepare the tables as one, so that no decision depends on the labels."""
    pooled, columns, node_of = pool_observations(tables, ties, 2 * MIN_ROWS)
    rows, first_row = pooled.rows, np.unique(node_of, return_index=True)[1]
    generator = jitter_generator(rng, rows)
    ranks = [_rank(pooled, j, rows[first_row, j], generator) for j in range(rows.shape[1])]
    return Pool(pooled, ranks, columns, node_of, first_row, generator)


def _rank(table: Table, column: int, values: Floats, generator: np.random.Generator) -> Ranks:
    has_missing = column in table.stand_ins
    if levels := table.levels.get(column):
        # Codes follow the order of appearance, which would give the sample away.
        places = generator.permutation(len(levels))
        if has_missing := None in levels:
            places[levels.index(None)] = len(levels)
        values = places[values.astype(np.int64)].astype(np.float64)
    order = values.argsort()
    values = values[order]
    is_new = values[1:] != values[:-1]
    return Ranks(order, np.flatnonzero(np.r_[True, is_new, True]), bool(levels), has_missing)
