"""Turn category codes and missing values into coordinates that keep every divergence.

A level gets a slice of the normal law as its cell, as wide as its share of all rows, and its rows
are drawn from that slice. A missing number is drawn from a law that all samples share, and one
more category column records which numbers were missing. Both steps can be undone and treat all
samples alike, so they lose nothing; and they leave laws that smooth models fit.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nnklcpp._preprocess.filling import fill_missing
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Indices, Mask, Seed
from nnklcpp._tables.ranks import median
from nnklcpp._tables.tables import Table

_NORMAL_MAD = 0.6745


class Slices(NamedTuple):
    """Where each level of a category lies in a normal law, in rows counted from its lower end."""

    labels: Sequence[Hashable]
    start: Floats
    width: Indices
    unit: float  # the law's standard deviation

    def place(self, level_of: Indices, uniform: Floats) -> Floats:
        """Coordinates within the levels' slices. Level -1, of which nothing is known, has all."""
        total = self.width.sum()
        start, width = np.append(self.start, 0)[level_of], np.append(self.width, total)[level_of]
        return self.unit * ndtri((start + width * uniform + 0.01) / (total + 0.02))

    def find(self, labels: Sequence[Hashable]) -> Indices:
        """The level of each label, or -1."""
        level_of = {label: level for level, label in enumerate(self.labels)}
        return np.array([level_of.get(label, -1) for label in labels])


def missing_patterns(missing: Mask) -> tuple[list[int], Indices]:
    """A label for each combination of missing columns that occurs, and each row's."""
    keys = hash_rows(missing.astype(np.float64))
    labels = np.unique(keys)
    return labels.tolist(), labels.searchsorted(keys)


def spread_mixed(
    records: Floats,
    levels: Mapping[int, Sequence[Hashable]],
    members: list[Indices],
    generator: np.random.Generator,
) -> tuple[Floats, dict[int, Slices], list[int]]:
    """Continuous coordinates for records that hold codes and NaN; the records are overwritten.

    `members` are the records of each sample, if the layout may look at that. Also gives the slices
    by column, and the columns whose pattern of missing values a last column records.
    """
    missing, width = np.isnan(records), records.shape[1]
    n_missing = missing.sum(axis=0).tolist()
    numeric = [j for j in range(width) if j not in levels and len(records) - n_missing[j] > 1]
    # Methods that heed units should see a category as they see a typical numeric column.
    unit = median(robust_standardiser(records[:, numeric])[1]) / _NORMAL_MAD if numeric else 1.0
    slices = {}

    def spread(column: int, labels: Sequence[Hashable], level_of: Indices) -> Floats:
        slices[column] = _lay_out(labels, level_of, members, unit, generator)
        return slices[column].place(level_of, generator.random(len(level_of)))

    for column, labels in levels.items():
        records[:, column] = spread(column, labels, records[:, column].astype(np.int64))
    if in_pattern := [j for j in range(width) if n_missing[j]]:
        fill_missing(records, missing, unit, generator)
        pattern = spread(width, *missing_patterns(missing[:, in_pattern]))
        records = np.column_stack([records, pattern])
    return records, slices, in_pattern


def shuffle_codes(table: Table, rng: Seed) -> Table:
    """The table with each category column renumbered at random.

    Codes come in order of appearance. Taken as numbers, they would look like a trend in a series,
    and would give away the labels of rows that are sorted by class.
    """
    if not table.levels:
        return table
    rows, levels, generator = table.rows.copy(), {}, make_generator(rng)
    for column, labels in table.levels.items():
        codes = generator.permutation(len(labels))
        rows[:, column] = codes[rows[:, column].astype(np.int64)]
        levels[column] = tuple(labels[old] for old in codes.argsort())
    return replace(table, rows=rows, levels=levels)


def _lay_out(
    labels: Sequence[Hashable],
    level_of: Indices,
    members: list[Indices],
    unit: float,
    generator: np.random.Generator,
) -> Slices:
    """Give each level a slice as wide as its share of the rows."""
    counts = np.bincount(level_of, minlength=len(labels))
    present = np.flatnonzero(counts)
    by_sample = [np.bincount(level_of[own], minlength=len(labels))[present] for own in members]
    leaning = _leaning(np.array(by_sample)) if len(members) > 1 else np.zeros(len(present))
    order = present[np.lexsort((generator.random(len(present)), -counts[present], leaning))]
    start = np.full(len(labels), len(level_of) / 2)
    start[order] = np.cumsum(counts[order]) - counts[order]
    return Slices(labels, start, counts, unit)


def _leaning(counts: Indices) -> Floats:
    """Each level's place on the axis that best parts the samples, by correspondence analysis.

    In this order a change of shares is a shift, which shows even among many other columns.
    """
    totals = np.maximum(counts.sum(axis=0), 1)
    expected = np.outer(counts.sum(axis=1) / counts.sum(), totals)
    residuals = (counts - expected) / np.sqrt(expected)
    # Sorting also lines up the noise, which adds `chance` to Pearson's statistic. It pays where
    # the signal is clearly the larger part.
    chance = sum(size - 1 for size in counts.shape)
    least = 2 * chance + 3 * chance**0.5
    if np.square(residuals).sum() <= least:  # No axis has more than the whole statistic.
        return np.zeros(len(totals))
    _, strengths, axes = np.linalg.svd(residuals, full_matrices=False)
    if strengths[0] ** 2 <= least:
        return np.zeros(len(totals))
    axis = axes[0] * np.copysign(1, axes[0] @ (counts[0] - expected[0]))
    return (axis / np.sqrt(totals)).round(12)
