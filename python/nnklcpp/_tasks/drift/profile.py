"""What the monitor keeps of the reference, and a batch's summary in the same terms.

A summary holds counts only, so those of a batch's chunks add up to that of the batch. Every check
is worked out from it, and never from the rows.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np

from nnklcpp import _core
from nnklcpp._runtime.archive import require, require_indices
from nnklcpp._runtime.lazy import lazy
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tasks.drift.distinct import DistinctRows
from nnklcpp._tasks.drift.margins import (
    LevelMargin,
    NumberMargin,
    ValueCounts,
    fit_level_margin,
    fit_number_margin,
)
from nnklcpp._tasks.drift.novelty import (
    MOST_ROWS,
    NoveltyModel,
    fit_embedding,
    fit_novelty,
)
from nnklcpp._tasks.drift.relations import NO_BIN, Bins, Relations, fit_relations
from nnklcpp._tasks.drift.schema import CATEGORIES, BatchRows, Defect, Schema
from nnklcpp._tasks.drift.subgroups import SubgroupWatch

NO_COMPANION = -1
_TOP_VALUES = 128  # a value that is not among so many commonest of a chunk has under 1% of it


@dataclass(frozen=True, eq=False)
class ColumnCounts:
    """One watched column of a batch."""

    present: int
    strange: int  # outside the range, or a new level
    fractional: int
    above_cuts: Indices  # empty for categories
    histogram: Indices  # over a number's bins, or over the levels that have a label
    top: ValueCounts  # the commonest values
    top_labels: dict[float, Any]  # behind the hashed codes among those

    def __add__(self, other: Self) -> "ColumnCounts":
        top = _commonest(self.top.merged(other.top))
        return ColumnCounts(
            self.present + other.present,
            self.strange + other.strange,
            self.fractional + other.fractional,
            self.above_cuts + other.above_cuts,
            self.histogram + other.histogram,
            top,
            _labels_of(top, self.top_labels | other.top_labels),
        )


@dataclass(frozen=True, eq=False)
class BatchSummary:
    """All that the checks need to know of a batch."""

    n_rows: int
    defects: Counter[Defect]
    usable: Indices  # for each column, the cells that hold a value or are plainly missing
    missing: Indices
    missing_alone: Indices  # although the column's companion is not
    columns: dict[int, ColumnCounts]
    cross_tables: Indices
    subgroups: Indices
    distinct: DistinctRows  # in the columns that have a margin
    distinct_with_keys: DistinctRows  # in all, with identifiers and times; it keeps no rows

    def __add__(self, other: Self) -> "BatchSummary":
        return BatchSummary(
            self.n_rows + other.n_rows,
            self.defects + other.defects,
            self.usable + other.usable,
            self.missing + other.missing,
            self.missing_alone + other.missing_alone,
            {j: counts + other.columns[j] for j, counts in self.columns.items()},
            self.cross_tables + other.cross_tables,
            self.subgroups + other.subgroups,
            self.distinct + other.distinct,
            self.distinct_with_keys + other.distinct_with_keys,
        )


@dataclass(frozen=True, eq=False)
class ReferenceProfile:
    """The reference in brief. It defines the events whose shares are watched."""

    companions: Indices  # for each column, the one that is usually missing with it
    numbers: list[NumberMargin]
    levels: list[LevelMargin]
    relations: Relations
    novelty: NoveltyModel
    subgroups: SubgroupWatch | None

    def check(self) -> None:
        width = len(self.companions)
        require_indices(self.companions - NO_COMPANION, width + 1, "companions")
        require_indices(list(self.margins), width, "the margins' columns")
        embedding = self.novelty.embedding
        used = [self.relations.pairs, embedding.numeric_columns, embedding.indicator_columns]
        require(all(np.isin(j, list(self.margins)).all() for j in used), "a column has no margin")

    @lazy
    def margins(self) -> dict[int, NumberMargin | LevelMargin]:
        return {m.column: m for m in self.numbers} | {m.column: m for m in self.levels}

    @lazy
    def _has_margin(self) -> Mask:
        return np.isin(np.arange(len(self.companions)), list(self.margins))

    def summarise(self, rows: BatchRows) -> BatchSummary:
        return reduce(add, map(self._summarise_block, rows.blocks()))

    def _summarise_block(self, rows: BatchRows) -> BatchSummary:
        values = rows.values
        empty = np.isnan(values)
        missing = empty.copy(order="F")
        for defect, cells in rows.defects.items():
            missing[:, defect.column] &= ~cells
        n_missing = np.count_nonzero(missing, axis=0)
        missing_alone = [
            np.count_nonzero(missing[:, j] & ~empty[:, companion])
            for j, companion in enumerate(self.companions)
        ]
        hashes = _core.hash_rows(values)
        keyed_hashes = hashes[:0]
        if len(self.margins) < values.shape[1]:
            keyed_hashes = hashes
            hashes = _core.hash_rows(np.where(self._has_margin, values, 0))
        return BatchSummary(
            n_rows=len(values),
            defects=+Counter(
                {d: int(np.count_nonzero(cells)) for d, cells in rows.defects.items()}
            ),
            usable=len(values) - np.count_nonzero(empty, axis=0) + n_missing,
            missing=n_missing,
            missing_alone=np.array(missing_alone),
            columns={j: _count_column(margin, rows) for j, margin in self.margins.items()},
            cross_tables=self.relations.cross_tables(_bins(self.numbers, self.levels, values)),
            subgroups=self.subgroups.count(values) if self.subgroups else np.empty(0, np.int64),
            distinct=DistinctRows.of(hashes, values),
            distinct_with_keys=DistinctRows.of(keyed_hashes, values[:, :0]),
        )

    def bins(self, values: Floats) -> Bins:
        return _bins(self.numbers, self.levels, values)

    def knowing(self, values: Floats) -> Self:
        """The same events, with the ranges, levels and rare cells that these rows show."""

        def refitted(margin: Any) -> Any:
            counted = ValueCounts.of(values[:, margin.column])
            return margin.knowing(counted) if counted.total else margin

        numbers = [refitted(margin) for margin in self.numbers]
        levels = [refitted(margin) for margin in self.levels]
        relations = self.relations.knowing(_bins(numbers, levels, values))
        return replace(self, numbers=numbers, levels=levels, relations=relations)


def fit_profile(
    schema: Schema, values: Floats, folds: Indices, threads: int
) -> tuple[ReferenceProfile, list[ReferenceProfile]]:
    """The profile of rows in random order, and for each fold one that does not know its rows.

    A row is never out of range, new or unusual in a profile that was fitted on it. How often
    ordinary rows are must be measured out of fold.
    """
    numbers = []
    levels = []
    for j, kind in enumerate(schema.kinds):
        if kind == CATEGORIES:
            levels.append(fit_level_margin(j, ValueCounts.of(values[:, j]), len(schema.labels[j])))
        elif kind is not None:
            numbers.append(fit_number_margin(j, ValueCounts.of(values[:, j])))
    relations = fit_relations(_bins(numbers, levels, values), {m.column for m in numbers})
    embedding = fit_embedding(values, numbers, levels)
    some = slice(2 * MOST_ROWS)  # so that the other folds have enough
    novelty, cells = fit_novelty(
        embedding, embedding(values[some]), folds[some], folds.max() + 1, threads
    )
    companions = find_companions(np.isnan(values))
    profile = ReferenceProfile(companions, numbers, levels, relations, novelty, None)
    out_of_fold = [
        replace(profile.knowing(values[folds != fold]), novelty=replace(novelty, cells=fold_cells))
        for fold, fold_cells in enumerate(cells)
    ]
    return profile, out_of_fold


def find_companions(missing: Mask) -> Indices:
    """For each column, the one that is missing in most of the rows in which it is."""
    gaps = missing[missing.any(axis=1)].astype(np.float32)
    together = gaps.T @ gaps
    n_missing = together.diagonal().copy()
    np.fill_diagonal(together, 0)
    return np.where(together.max(axis=1) > n_missing / 2, together.argmax(axis=1), NO_COMPANION)


def _bins(numbers: list[NumberMargin], levels: list[LevelMargin], values: Floats) -> Bins:
    """A faulty cell is its own column's affair, and says nothing about relations."""
    bins = {}
    margins: list[NumberMargin | LevelMargin] = [*numbers, *levels]
    for margin in margins:
        column = np.ascontiguousarray(values[:, margin.column])
        is_faulty = np.isnan(column) | margin.is_strange(column)
        if isinstance(margin, NumberMargin):
            is_faulty |= margin.is_fractional(column)
        bins[margin.column] = margin.bins(column)
        bins[margin.column][is_faulty] = NO_BIN
    return bins


def _count_column(margin: NumberMargin | LevelMargin, rows: BatchRows) -> ColumnCounts:
    counted = ValueCounts.of(rows.values[:, margin.column])
    if isinstance(margin, NumberMargin):
        fractional = int(counted.counts[margin.is_fractional(counted.values)].sum())
        above = counted.at_least(margin.just_above(np.concatenate([margin.cuts, margin.edges])))
        above_cuts, above_edges = np.split(above, [len(margin.cuts)])
        histogram = -np.diff([counted.total, *above_edges.tolist(), 0])
    else:
        fractional = 0
        above_cuts = np.empty(0, np.int64)
        has_label = counted.values < len(margin.shares)
        histogram = np.zeros(len(margin.shares), np.int64)
        histogram[counted.values[has_label].astype(np.int64)] = counted.counts[has_label]
    strange = int(counted.counts[margin.is_strange(counted.values)].sum())
    top = _commonest(counted)
    labels = _labels_of(top, rows.other_labels.get(margin.column, {}))
    return ColumnCounts(counted.total, strange, fractional, above_cuts, histogram, top, labels)


def _commonest(counted: ValueCounts) -> ValueCounts:
    repeated = np.flatnonzero(counted.counts >= counted.total // _TOP_VALUES)
    kept = np.sort(repeated[np.argsort(-counted.counts[repeated], kind="stable")[:_TOP_VALUES]])
    return ValueCounts(counted.values[kept], counted.counts[kept])


def _labels_of(top: ValueCounts, labels: dict[float, Any]) -> dict[float, Any]:
    return {code: labels[code] for code in top.values.tolist() if code in labels} if labels else {}
