"""How labels are drawn under the null hypothesis. No statistic is known here.

A node's label is its share of x less its share of y, so a sum of label * value is a difference of
means. Where nodes are exchangeable the labels are permuted, which is exact. Weights and blocks
break that: two samples of one law may then differ in where their rows lie, and in how noisy they
are. Each independent unit then keeps its labels and gets a random sign (a wild bootstrap).
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp import _core
from nnklcpp._permutation.pool import Pool
from nnklcpp._preprocess.dependence import Block, find_blocks, row_times
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._runtime.warnings import warn
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import effective_size

_FEWEST_RUNS = 7  # fewer signs give no p-value below 0.025
# Copies that leave a smaller effective size than this share of the records may carry the law.
_EVEN_COPIES = 0.85
_FARTHEST_SCORE = 1.5


@dataclass(frozen=True, eq=False)
class Labels:
    """The observed labels, and what is needed to draw others. Each array has an entry per node.

    Attributes
    ----------
    observed
        They sum to 0.
    masses
        The law of the pooled samples. They sum to 1.
    unit_of
        Nodes of one unit share a random sign. None if labels are permuted instead.
    times, lags
        A node may depend on those whose time is less than its lag away. None without blocks.
    """

    observed: Floats
    masses: Floats
    unit_of: Indices | None = None
    times: Indices | None = None
    lags: Indices | None = None

    def bounded(self, scores: Floats) -> Floats:
        """Signs cannot tell of heavy rows that a sample has yet to draw in a far tail: clip it."""
        return scores if self.unit_of is None else scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)

    def draw(self, numbers: slice, generator: np.random.Generator, threads: int) -> Singles:
        """A column of labels for each number: 0 is the observed one, and the rest are random.

        Take the numbers in order; where the slices are cut then makes no difference.
        """
        if self.unit_of is None:
            seeds = generator.integers(1 << 63, size=numbers.stop - numbers.start)
            labels = _core.shuffled(self.observed, seeds, threads=threads)
        else:
            labels = self.signed(numbers, generator)
            labels -= labels.sum(axis=1, keepdims=True) * self.masses.astype(np.float32)
        if numbers.start == 0:
            labels[0] = self.observed
        return np.ascontiguousarray(labels.T)

    def signed(self, numbers: slice, generator: np.random.Generator) -> Singles:
        """A row of labels with their units' random signs for each number, yet to be centred."""
        assert self.unit_of is not None
        is_flipped = generator.random((numbers.stop - numbers.start, self.unit_of.max() + 1)) < 0.5
        labels = (1 - 2 * is_flipped.astype(np.float32)).take(self.unit_of, axis=1)
        # Centring takes this share of the variance.
        leverage = 1 / effective_size(np.bincount(self.unit_of, self.masses).astype(float))
        labels *= (self.observed / max(1 - leverage, 0.5) ** 0.5).astype(np.float32)
        if numbers.start == 0:
            labels[0] = self.observed
        return labels


def make_labels(pool: Pool, tables: list[Table], block: Block) -> Labels:
    """Choose how labels are drawn. Copies of a record go with the run of the first of them."""
    runs = [cut_into_runs(table, block) for table in tables]
    shares = node_shares(pool, tables, [taper for taper, *_ in runs])
    observed, nodes = shares[0] - shares[1], len(pool.first_row)
    if all(lag == 0 for *_, lag in runs):
        sizes = np.array([effective_size(own) for own in shares])
        is_even = (sizes > _EVEN_COPIES * np.count_nonzero(shares, axis=1)).all()
        if is_even and all(table.weights is None for table in tables):
            return Labels(observed, np.full(nodes, 1 / nodes))
        return Labels(observed, sizes @ shares / sizes.sum(), np.arange(nodes))

    _, (x_units, y_units), (x_times, y_times), lags = zip(*runs, strict=True)
    counts = [x_units.max() + 1, y_units.max() + 1]
    if sum(count for count, lag in zip(counts, lags, strict=True) if lag) < _FEWEST_RUNS:
        warn(
            f"block={block!r} leaves only {counts[0]} and {counts[1]} blocks, too few for a "
            "small p-value; pass more rows, or a shorter block if the dependence allows"
        )
    unit_of = np.append(x_units, counts[0] + y_units)[pool.first_row]
    times = np.append(x_times, -1 - max(lags) - y_times)[pool.first_row]
    lag_of = np.repeat(lags, [len(x_units), len(y_units)])[pool.first_row]
    sizes = np.array([effective_size(np.bincount(unit_of, own).astype(float)) for own in shares])
    return Labels(observed, sizes @ shares / sizes.sum(), unit_of, times, lag_of)


def node_shares(pool: Pool, tables: list[Table], factors: list[Floats] | None = None) -> Floats:
    """Each sample's law on the nodes, shaped (2, nodes), with a factor for each row's weight."""
    shares = np.empty((2, len(pool.first_row)))
    for at, nodes in enumerate(np.split(pool.node_of, [len(tables[0].rows)])):
        weights = tables[at].row_weights * (1.0 if factors is None else factors[at])
        shares[at] = np.bincount(nodes, weights / weights.sum(), shares.shape[1])
    return shares


def cut_into_runs(table: Table, block: Block) -> tuple[Floats, Indices, Indices, int]:
    """Each row's weight in its run, its run and its time; and the lag, 0 for independent rows."""
    blocks, rows = find_blocks(table, block), np.arange(len(table.rows))
    if blocks.length == 1:
        return np.ones(len(rows)), rows, rows, 0
    step, chain = np.divmod(row_times(table), blocks.period)
    steps, lag = int(step[-1]) + 1, blocks.steps
    if block == "auto":
        lag = min(2 * lag, steps // 2)  # a seventh of the correlation outlasts one such time
    elif steps < 2 * lag:
        raise ValueError(
            f"block={block} needs at least {2 * blocks.length} rows in each sample, but "
            f'{table.argument} has {len(rows)}; pass a shorter block, "auto" or more rows'
        )
    # Adjacent runs depend on each other at their ends. So runs are longer than the lag where
    # enough of them remain, and rows weigh less near the ends.
    count = max(steps // (2 * lag), min(steps // lag, -(-_FEWEST_RUNS // blocks.period)))
    run, place = np.divmod((step + 0.5) * count / steps, 1)
    return (
        np.sin(np.pi * place),
        chain * count + run.astype(np.int64),
        chain * 2 * steps + step,
        lag,
    )
