"""Turn category codes and missing values into coordinates that keep every divergence.

A level gets a slice of the normal law as its cell, as wide as its share of all rows, and its rows
are drawn from that slice. A missing number is drawn from a law that all samples share, and one
more category column records which numbers were missing. Both steps can be undone and treat all
samples alike, so they lose nothing; and they leave laws that smooth models fit.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nnklcpp._preprocess.cells import spread_ties
from nnklcpp._preprocess.filling import fill_missing
from nnklcpp._preprocess.records import Grouping
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._preprocess.screen import hash_rows
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Indices, Mask, Seed
from nnklcpp._tables.tables import Table

_NORMAL_MAD = 0.6745


@dataclass(frozen=True, eq=False)
class Coded:
    """Which entries of the samples' stacked, reduced rows are not measurements."""

    categories: list[int]
    missing: Mask
    in_pattern: Mask  # the columns whose missing values the extra column records
    blind: bool


def find_coded(
    tables: list[Table], columns: Indices, blind: bool, counted: Collection[int]
) -> Coded | None:
    """The codes among the input `columns` that are left, or None if there are none."""
    categories = [new for new, column in enumerate(columns) if column in tables[0].levels]
    missing = np.zeros((sum(len(table.rows) for table in tables), len(columns)), dtype=bool)
    for new, column in enumerate(columns):
        if column in tables[0].stand_ins:
            missing[:, new] = np.concatenate([table.is_missing(column) for table in tables])
    in_pattern = missing.any(axis=0) & ~np.isin(columns, list(counted))
    return Coded(categories, missing, in_pattern, blind) if categories or missing.any() else None


def spread_mixed(
    records: Floats,
    grouping: Grouping,
    coded: Coded,
    tied: list[int],
    generator: np.random.Generator,
) -> Floats:
    """Continuous coordinates for the records, which are overwritten; `tied` columns are spread."""
    missing, spreads = coded.missing[grouping.source], []
    for column in sorted(set(range(records.shape[1])) - set(coded.categories)):
        known = ~missing[:, column]
        if column in tied or np.count_nonzero(known) == 1:
            records[known, column] = spread_ties(records[known, column], generator)
        if np.count_nonzero(known) > 1:
            spreads.append(robust_standardiser(records[known, column, None])[1][0])
    # Methods that heed units should see a category as they see a typical numeric column.
    unit = np.median(spreads) / _NORMAL_MAD if spreads else 1.0
    members = [] if coded.blind else [sample.ids for sample in grouping.samples]
    for column in coded.categories:
        records[:, column] = unit * _spread_levels(records[:, column], members, generator)
    if missing.any():
        fill_missing(records, missing, unit, generator)
    if not coded.in_pattern.any():
        return records
    patterns = hash_rows(missing[:, coded.in_pattern].astype(np.float64))
    return np.column_stack([records, unit * _spread_levels(patterns, members, generator)])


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


def _spread_levels(
    codes: np.ndarray, members: list[Indices], generator: np.random.Generator
) -> Floats:
    """Standard normal values, in which each level has a slice to itself."""
    from scipy.special import ndtri

    _, level_of, counts = np.unique(codes, return_inverse=True, return_counts=True)
    by_sample = np.array([np.bincount(level_of[ids], minlength=len(counts)) for ids in members])
    leaning = _leaning(by_sample) if len(members) > 1 else np.zeros(len(counts))
    order = np.lexsort((generator.random(len(counts)), -counts, leaning))
    start = np.empty(len(counts))
    start[order] = np.cumsum(counts[order]) - counts[order]
    position = start[level_of] + counts[level_of] * generator.random(len(codes))
    return ndtri((position + 0.01) / (len(codes) + 0.02))


def _leaning(counts: Indices) -> Floats:
    """Each level's place on the axis that best parts the samples, by correspondence analysis.

    In this order a change of shares is a shift, which shows even among many other columns.
    """
    totals = np.maximum(counts.sum(axis=0), 1)
    expected = np.outer(counts.sum(axis=1) / counts.sum(), totals)
    _, strengths, axes = np.linalg.svd((counts - expected) / np.sqrt(expected), full_matrices=False)
    # Sorting also lines up the noise, which adds `chance` to Pearson's statistic. It pays where
    # the signal is clearly the larger part.
    chance = sum(size - 1 for size in counts.shape)
    if strengths[0] ** 2 <= 2 * chance + 3 * np.sqrt(chance):
        return np.zeros(len(totals))
    axis = axes[0] * np.copysign(1, axes[0] @ (counts[0] - expected[0]))
    return (axis / np.sqrt(totals)).round(12)
