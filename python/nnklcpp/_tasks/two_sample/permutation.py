"""What a two-sample permutation test permutes, and its p-values. No statistic is known here.

The pooled rows become nodes: one for each record, however many copies of it there are. A node's
label is its share of x less its share of y, so a sum of label * value is a difference of means.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp import _core
from nnklcpp._preprocess import prepare
from nnklcpp._preprocess.dependence import warn_if_dependent
from nnklcpp._preprocess.precision import match_precision
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._runtime.warnings import UnreliableEstimateWarning, warn
from nnklcpp._tables.tables import Table

MIN_ROWS = 2
MAX_RESAMPLES = 10_000_000
# With fewer ways to assign the blocks, no p-value is below 0.05.
_FEW_ASSIGNMENTS = 40


@dataclass(frozen=True, eq=False)
class Pool:
    """Both samples' records, in an order that tells nothing of their sample.

    Attributes
    ----------
    rows
        One prepared row for each node. Only the rows of an atom can be equal.
    node_of
        The node of each row of x, then of y.
    first_row
        Each node's first place among the rows of x, then y.
    columns
        The input columns that are left.
    codes
        Each node's levels in the category columns.
    """

    rows: Floats
    node_of: Indices
    first_row: Indices
    columns: Indices
    codes: Floats


def stack_samples(x: Table, y: Table) -> Table:
    """One table of x's rows, then y's."""
    rows = np.vstack([table.rows for table in match_precision([x, y])])
    argument = f"{x.argument} stacked on {y.argument}"
    return replace(x, rows=rows, argument=argument, kept=None, n_input=len(rows))


def pool_samples(x: Table, y: Table, ties: str, generator: np.random.Generator) -> Pool:
    """Prepare the samples as one, so that no decision depends on the labels."""
    pooled = stack_samples(x, y)
    rows = pooled.rows
    prepared = prepare([pooled], ties=ties, rng=generator, min_rows=2 * MIN_ROWS, per_column=True)
    position = prepared.records(0).position
    # An atom's rows are separate observations, and how often it occurs is part of the law.
    in_atom = position >= len(prepared.arrays[0])
    record = np.where(in_atom, len(rows) + np.arange(len(rows)), position)
    _, first_row, record_of = np.unique(record, return_index=True, return_inverse=True)
    # Searches break ties by row number, which must not give the sample away.
    order = generator.permutation(len(first_row))
    first_row = first_row[order]
    node_of = np.argsort(order)[record_of]
    points, codes = prepared.points()[position[first_row]], rows[:, list(pooled.levels)][first_row]
    return Pool(points, node_of, first_row, prepared.columns, codes)


@dataclass(frozen=True, eq=False)
class Units:
    """The labels that are permuted: the nodes' own, or those of blocks of consecutive rows."""

    labels: Floats
    block_of: Indices | None = None  # for each node
    weights: Floats | float = 1.0  # each node's label over its block's

    def labellings(self, numbers: slice, generator: np.random.Generator, threads: int) -> Singles:
        """A row of node labels for each number: 0 is the observed one, and the rest are permuted.

        Take the numbers in order; where the slices are cut then makes no difference.
        """
        seeds = generator.integers(1 << 63, size=numbers.stop - numbers.start)
        labels = _core.shuffled(self.labels, seeds, threads=threads)
        if numbers.start == 0:
            labels[0] = self.labels
        if self.block_of is not None:
            labels = labels.take(self.block_of, axis=1)
            labels *= self.weights
            labels -= labels.mean(axis=1, keepdims=True)  # blocks differ a little in weight
        return labels


def make_units(pool: Pool, x: Table, y: Table, block: int | None) -> Units:
    """Choose the units. Copies of a record go with the block of the first of them."""
    sizes = [len(x.rows), len(y.rows)]
    if block is None:
        warn_if_dependent([x, y], effect="makes p-values too small")
        return Units(_node_labels(pool, np.ones(sizes[0]), np.ones(sizes[1])))
    counts = _block_counts([x, y], block)
    # Each row's place in its sample, measured in blocks.
    x_places, y_places = (
        (np.arange(size) + 0.5) * count / size for size, count in zip(sizes, counts, strict=True)
    )
    block_of = np.append(x_places, counts[0] + y_places).astype(np.int64)[pool.first_row]
    labels = np.repeat([1 / counts[0], -1 / counts[1]], counts)
    at_nodes = _node_labels(pool, _taper(x_places), _taper(y_places))
    return Units(labels, block_of, at_nodes / labels[block_of])


def p_values(observed: Floats, resampled: Floats) -> Floats:
    """(1 + resamples at least as large) / (1 + resamples), with resamples along the first axis."""
    slack = 1e-9 * np.abs(observed)  # equal statistics may have been rounded differently
    return (1 + np.sum(resampled >= observed - slack, axis=0)) / (1 + len(resampled))


def _node_labels(pool: Pool, x_weights: Floats, y_weights: Floats) -> Floats:
    shares = np.append(x_weights / x_weights.sum(), -y_weights / y_weights.sum())
    return np.bincount(pool.node_of, shares).astype(np.float64)


def _taper(places: Floats) -> Floats:
    """Less weight near a block's ends, which is where it depends on the next block."""
    return np.sin(np.pi * (places % 1))


def _block_counts(tables: list[Table], block: int) -> list[int]:
    counts = [len(table.rows) // block for table in tables]
    for table, count in zip(tables, counts, strict=True):
        if count < 2:
            raise ValueError(
                f"block={block} needs at least {2 * block} rows in each sample, but "
                f"{table.argument} has {len(table.rows)}; pass a shorter block or more rows"
            )
    if sum(counts) < _FEW_ASSIGNMENTS and math.comb(sum(counts), counts[0]) < _FEW_ASSIGNMENTS:
        warn(
            UnreliableEstimateWarning(
                f"block={block} leaves only {counts[0]} and {counts[1]} blocks, too few for a "
                "small p-value; pass a shorter block or more rows"
            )
        )
    return counts
