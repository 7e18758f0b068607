"""Which sample each node is from, and how that is drawn anew under the null hypothesis.

A node's label is its share of x less its share of y, so a sum of label * value is a difference of
means. Where observations are exchangeable they are dealt out to the samples again, which is exact.
Weights and dependence break that: two samples of one distribution may then differ in where their
rows lie, and in how noisy they are. The labels then get random `signs`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nnklcpp import _core
from nnklcpp._permutation.pool import Pool
from nnklcpp._permutation.signs import (
    FARTHEST_SCORE,
    Signs,
    SignUnits,
    find_units,
    warn_of_few_units,
)
from nnklcpp._runtime.types import Floats, Singles
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import effective_size

# Copies that leave a smaller effective size than this share of the records may carry the
# distribution, as those of an importance resample do. They are then weights.
_EVEN_COPIES = 0.85
_MOST_DEALT = 10**9  # NumPy's limit for hypergeometric draws


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(ABC):
    """The observed labels, and the way to draw others. Each array has an entry for each node.

    Attributes
    ----------
    observed
        They sum to 0.
    masses
        The distribution of the pooled samples. They sum to 1.
    counts
        How many observations the node stands for.
    variances
        Of the label under the null hypothesis, were the nodes independent.
    x_share
        The share of the observations that are in x.
    units
        Which nodes depend on each other, if any do.
    """

    is_exact: ClassVar[bool] = True

    observed: Floats
    masses: Floats
    counts: Floats
    variances: Floats
    x_share: float
    units: SignUnits | None = None

    @property
    def spread(self) -> float:
        """The standard deviation of a sum of label * value, for values of variance 1."""
        return float(np.sqrt(max(self.variances.sum(), 1e-30)))

    def bounded(self, scores: Floats) -> Floats:
        """Normal scores, as far out as these labels can judge them."""
        return scores if self.is_exact else scores.clip(-FARTHEST_SCORE, FARTHEST_SCORE)

    def draw(self, numbers: slice, generator: np.random.Generator, threads: int) -> Singles:
        """A column of labels for each number: 0 is the observed one, and the rest are random.

        Take the numbers in order; where the slices are cut then makes no difference.
        """
        labels = self._random(numbers.stop - numbers.start, generator, threads)
        if numbers.start == 0:
            labels[0] = self.observed
        return np.ascontiguousarray(labels.T)

    @abstractmethod
    def _random(self, count: int, generator: np.random.Generator, threads: int) -> Singles:
        """Shaped (count, nodes)."""


class PermutedLabels(Labels):
    """Of independent rows of equal weight."""

    def _random(self, count: int, generator: np.random.Generator, threads: int) -> Singles:
        seeds = generator.integers(1 << 63, size=count)
        return _core.shuffled(self.observed, seeds, threads=threads)


class CountedLabels(Labels):
    """Of aggregated rows: what a permutation of all their observations would give each node."""

    def _random(self, count: int, generator: np.random.Generator, threads: int) -> Singles:
        counts = self.counts.astype(np.int64)
        x_size = round(self.x_share * counts.sum())
        y_size = counts.sum() - x_size
        in_x = generator.multivariate_hypergeometric(counts, x_size, size=count)
        return np.asarray(in_x / x_size - (counts - in_x) / y_size, dtype=np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class SignedLabels(Labels):
    """Of weighted or dependent rows. Each node's label is its amplitude times a random sign."""

    is_exact = False

    amplitudes: Floats
    signs: Signs

    def _random(self, count: int, generator: np.random.Generator, threads: int) -> Singles:
        labels = self.signs.draw(count, generator)
        labels *= self.amplitudes.astype(np.float32)
        labels -= labels.sum(axis=1, keepdims=True) * self.masses.astype(np.float32)
        return labels


def make_labels(pool: Pool, tables: list[Table]) -> Labels:
    """Choose how the labels of two pooled tables are drawn."""
    if any(table.dependence is not None for table in tables):
        return _labels_of_dependent_rows(pool, tables)
    if any(table.counts is not None for table in tables):
        return _labels_of_counts(pool, tables)
    shares = node_shares(pool, tables)
    sizes = np.array([effective_size(sample_shares) for sample_shares in shares])
    has_even_copies = (sizes > _EVEN_COPIES * np.count_nonzero(shares, axis=1)).all()
    if not has_even_copies or any(table.weights is not None for table in tables):
        return _signed(shares, None)
    observed = shares[0] - shares[1]
    return PermutedLabels(
        observed=observed,
        masses=np.full(len(observed), 1 / len(observed)),
        counts=np.ones(len(observed)),
        variances=observed**2,
        x_share=float(np.mean(observed > 0)),
    )


def node_shares(pool: Pool, tables: list[Table], factors: Floats | None = None) -> Floats:
    """Each sample's distribution on the nodes, shaped (2, nodes). `factors` scale the weights."""
    weights = np.concatenate([table.row_weights for table in tables])
    totals = _node_totals(pool, tables, weights if factors is None else weights * factors)
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))


def _node_totals(pool: Pool, tables: list[Table], amounts: Floats) -> Floats:
    """The sum of the pooled rows' amounts in each sample and node."""
    n_nodes = len(pool.first_row)
    is_in_y = np.arange(len(amounts)) >= len(tables[0].rows)
    totals = np.bincount(pool.node_of + n_nodes * is_in_y, amounts, 2 * n_nodes)
    return totals.astype(float).reshape(2, n_nodes)


def _labels_of_counts(pool: Pool, tables: list[Table]) -> Labels:
    amounts = [table.row_weights if table.counts is None else table.counts for table in tables]
    x_counts, y_counts = _node_totals(pool, tables, np.concatenate(amounts))
    x_size = x_counts.sum()
    y_size = y_counts.sum()
    counts = x_counts + y_counts
    masses = counts / counts.sum()
    variances = masses * (1 / x_size + 1 / y_size)
    fields = {
        "observed": x_counts / x_size - y_counts / y_size,
        "masses": masses,
        "counts": counts,
        "variances": variances,
        "x_share": x_size / counts.sum(),
    }
    if counts.sum() < _MOST_DEALT:
        return CountedLabels(**fields)
    signs = Signs(np.arange(len(counts)), masses, counts)
    return SignedLabels(**fields, amplitudes=np.sqrt(variances), signs=signs)


def _labels_of_dependent_rows(pool: Pool, tables: list[Table]) -> Labels:
    """Copies of a record go with the unit of the first of them."""
    x_units, y_units = (find_units(table.dependence, len(table.rows), 2) for table in tables)
    if not all(table.dependence and table.dependence.blocks is None for table in tables):
        # Only a group can have rows in both samples.
        y_units = y_units._replace(
            unit_of=y_units.unit_of + x_units.unit_of.max() + 1,
            times=y_units.times + x_units.times.max() + max(x_units.lags[0], y_units.lags[0]) + 1,
        )
    row_units = SignUnits._make(map(np.append, x_units, y_units))
    units = row_units.take(pool.first_row)
    dependent = " and ".join(table.argument for table in tables if table.dependence)
    warn_of_few_units(len(np.unique(row_units.unit_of[row_units.lags > 0])), dependent)
    return _signed(node_shares(pool, tables, row_units.tapers), units)


def _signed(shares: Floats, units: SignUnits | None) -> SignedLabels:
    observed = shares[0] - shares[1]
    unit_of = np.arange(len(observed)) if units is None else units.unit_of
    unit_shares = [np.bincount(unit_of, sample_shares).astype(float) for sample_shares in shares]
    sizes = np.array([effective_size(sample_shares) for sample_shares in unit_shares])
    masses = sizes @ shares / sizes.sum()
    return SignedLabels(
        observed=observed,
        masses=masses,
        counts=np.ones(len(observed)),
        variances=observed**2,
        x_share=float(np.mean(observed > 0)),
        units=units,
        amplitudes=observed,
        signs=Signs(unit_of, masses),
    )
