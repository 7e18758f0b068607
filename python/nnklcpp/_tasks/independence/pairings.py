"""How the rows of x are paired with those of z anew, under the hypothesis of independence.

| Rows | A resample |
|---|---|
| independent | permutes z against x, which is exact |
| two short series | shifts z around in time, which keeps the memory of both |
| counts of a small contingency table | is a table drawn from the product of its margins |
| weighted, grouped, long series, other counts | keeps the pairs, and gives them random signs |
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnklcpp import _core
from nnklcpp._permutation.pool import Pool
from nnklcpp._permutation.signs import (
    Signs,
    SignUnits,
    find_units,
    has_enough_runs,
    warn_of_few_units,
)
from nnklcpp._preprocess.mixed import shuffle_codes
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.dependence import Dependence
from nnklcpp._tables.tables import Table

# A contingency table is drawn whole if it has no more cells than this, or than this many a row.
_FEW_CELLS = 4096
_CELLS_PER_ROW = 4


class Pairings(NamedTuple):
    """Resamples: pair i joins its x to the z of pair `partners[r, i]`, with `weights[r, i]`."""

    partners: Indices
    weights: Singles | None = None  # None for 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Pairs(ABC):
    """The observed pairs, and the way to draw others. Each array has an entry for each pair.

    Attributes
    ----------
    x_nodes, z_nodes
        The nodes of the pool that hold its two values.
    masses
        Its share of the joint distribution.
    counts
        The observations that it stands for, if not 1.
    units
        Which pairs depend on each other, if any do.
    """

    x_nodes: Indices
    z_nodes: Indices
    masses: Floats
    counts: Floats | None = None
    units: SignUnits | None = None

    def draw(self, numbers: slice, generator: np.random.Generator) -> Pairings:
        """The resamples of these numbers, to be taken in order. Number 0 is the observed one."""
        in_place = np.tile(np.arange(len(self.masses)), (numbers.stop - numbers.start, 1))
        pairings = self._random(in_place, generator)
        if numbers.start == 0:
            pairings.partners[0] = np.arange(len(self.masses))
            if pairings.weights is not None:
                pairings.weights[0] = self._observed_weights()
        return pairings

    @abstractmethod
    def _random(self, in_place: Indices, generator: np.random.Generator) -> Pairings:
        """As many resamples as `in_place`, which pairs each x with its own z, has rows."""

    def _observed_weights(self) -> Floats:
        return self.masses * len(self.masses)


class PermutedPairs(Pairs):
    def _random(self, in_place: Indices, generator: np.random.Generator) -> Pairings:
        return Pairings(generator.permuted(in_place, axis=1))


class ShiftedPairs(Pairs):
    def _random(self, in_place: Indices, generator: np.random.Generator) -> Pairings:
        shifts = generator.integers(len(self.masses), size=(len(in_place), 1))
        return Pairings((in_place + shifts) % len(self.masses))


@dataclass(frozen=True, eq=False, kw_only=True)
class TabulatedPairs(Pairs):
    """A pair for each cell of a table. `masses` and `counts` are those that independence gives."""

    observed_counts: Floats

    def _random(self, in_place: Indices, generator: np.random.Generator) -> Pairings:
        total = self.observed_counts.sum()
        tables = generator.multinomial(int(total), self.masses, len(in_place))
        return Pairings(in_place, self._departures(tables))

    def _observed_weights(self) -> Floats:
        return self._departures(self.observed_counts).astype(np.float64)

    def _departures(self, tables: Floats | Indices) -> Singles:
        """Less their expectation, which would drown them in single precision."""
        total = self.observed_counts.sum()
        scale = np.sqrt(len(self.masses) / total)
        return np.asarray((tables - total * self.masses) * scale, dtype=np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class SignedPairs(Pairs):
    """Signs cannot tell of rare values that have yet to meet, so each resample swaps one pair too.

    The two rows are drawn by their `rarities`: cumulative sums for x and for z, shaped (2, pairs).
    """

    signs: Signs
    rarities: Floats
    swapper: np.random.Generator  # a stream of its own, so that chunks change no draw

    def _random(self, in_place: Indices, generator: np.random.Generator) -> Pairings:
        resamples = np.arange(len(in_place))
        shares = self.swapper.random((len(in_place), 2))
        x_rows = self.rarities[0].searchsorted(self.rarities[0, -1] * shares[:, 0])
        z_rows = self.rarities[1].searchsorted(self.rarities[1, -1] * shares[:, 1])
        amplitudes = self._observed_weights()
        if self.counts is None:
            in_place[resamples, x_rows] = z_rows
            in_place[resamples, z_rows] = x_rows
        else:
            amplitudes /= np.sqrt(self.counts)
        weights = self.signs.draw(len(in_place), generator) * amplitudes.astype(np.float32)
        return Pairings(in_place, weights)


def dependence_of_pairs(x: Table, z: Table) -> Dependence | None:
    """`shared_dependence`, unless one variable has a memory and the other at least an order."""
    if (x.dependence is None) == (z.dependence is None):
        return shared_dependence(x.dependence, z.dependence)
    # A trend or a few runs is no memory by itself, but cannot be permuted against one.
    undecided = x if x.dependence is None else z
    is_ordered = _core.may_depend(shuffle_codes(undecided, 0).rows)
    return (x.dependence or z.dependence) if is_ordered else None


def shared_dependence(x: Dependence | None, z: Dependence | None) -> Dependence | None:
    """That of the products of two independent variables: they forget when either one does."""
    if x is None or z is None:
        return None
    if x.blocks is None or z.blocks is None:
        return x
    return x if x.blocks.length <= z.blocks.length else z


def make_pairs(pool: Pool, joint: Table, x_width: int, merges_copies: bool) -> Pairs:
    """Choose how the pairs of a table of x's columns, and then z's, are drawn."""
    dependence = joint.dependence
    if dependence is None and joint.counts is not None:
        return _pairs_of_counts(
            pool, np.bincount(pool.node_of, joint.counts).astype(float), x_width
        )
    if dependence is None:
        nodes = np.arange(len(pool.first_row)) if merges_copies else pool.node_of
        if joint.weights is None:
            even = np.full(len(nodes), 1 / len(nodes))
            return PermutedPairs(x_nodes=nodes, z_nodes=nodes, masses=even)
        weights = np.bincount(pool.node_of, joint.weights) if merges_copies else joint.weights
        return _signed_pairs(pool, nodes, weights / weights.sum(), x_width)

    nodes = pool.node_of  # in a series, a copy is a step in time
    units = find_units(dependence, len(nodes))
    if dependence.blocks and joint.weights is None and not has_enough_runs(units):
        even = np.full(len(nodes), 1 / len(nodes))
        return ShiftedPairs(x_nodes=nodes, z_nodes=nodes, masses=even, units=units)
    units = units.take(np.arange(len(nodes)))
    warn_of_few_units(units.unit_of.max() + 1, joint.argument)
    weights = units.tapers * joint.row_weights
    return _signed_pairs(pool, nodes, weights / weights.sum(), x_width, units=units)


def _pairs_of_counts(pool: Pool, counts: Floats, x_width: int) -> Pairs:
    x_rows, z_rows = np.hsplit(pool.table.rows[pool.first_row], [x_width])
    _, x_nodes, x_value_of = np.unique(x_rows, axis=0, return_index=True, return_inverse=True)
    _, z_nodes, z_value_of = np.unique(z_rows, axis=0, return_index=True, return_inverse=True)
    if len(x_nodes) * len(z_nodes) > max(_FEW_CELLS, _CELLS_PER_ROW * len(counts)):
        nodes = np.arange(len(counts))
        return _signed_pairs(pool, nodes, counts / counts.sum(), x_width, counts=counts)
    table = np.zeros((len(x_nodes), len(z_nodes)))
    table[x_value_of.ravel(), z_value_of.ravel()] = counts
    masses = np.outer(table.sum(axis=1), table.sum(axis=0)).ravel()
    masses /= masses.sum()
    return TabulatedPairs(
        x_nodes=x_nodes.repeat(len(z_nodes)),
        z_nodes=np.tile(z_nodes, len(x_nodes)),
        masses=masses,
        counts=masses * counts.sum(),
        observed_counts=table.ravel(),
    )


def _signed_pairs(
    pool: Pool,
    nodes: Indices,
    masses: Floats,
    x_width: int,
    *,
    counts: Floats | None = None,
    units: SignUnits | None = None,
) -> SignedPairs:
    node_masses = np.bincount(nodes, masses).astype(float)
    squares = pool.scores(node_masses, np.arange(len(pool.ranks)))[nodes] ** 2
    rarities = np.array([side.sum(axis=1).cumsum() for side in np.hsplit(squares, [x_width])])
    unit_of = np.arange(len(nodes)) if units is None else units.unit_of
    return SignedPairs(
        x_nodes=nodes,
        z_nodes=nodes,
        masses=masses,
        counts=counts,
        units=units,
        signs=Signs(unit_of, masses, counts),
        rarities=rarities,
        swapper=np.random.default_rng(pool.generator.integers(1 << 63)),
    )
