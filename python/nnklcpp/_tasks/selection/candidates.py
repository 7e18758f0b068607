"""The candidate columns and their target, validated and sorted by class."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnklcpp._preprocess.mixed import shuffle_codes
from nnklcpp._preprocess.screen import tied_columns
from nnklcpp._preprocess.ties import refuse_tied_columns
from nnklcpp._preprocess.units import if_enough_units
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.dependence import Block
from nnklcpp._tables.labels import are_classes, check_classes, read_with_labels
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import with_dependence
from nnklcpp._tables.tables import Table

_MAX_BINS = 8  # of a continuous target: with more, a row's neighbours seldom share its bin


@dataclass(frozen=True, eq=False)
class Candidates:
    """Rows sorted by class.

    Attributes
    ----------
    codes, classes
        Each row's class number, and the classes' labels.
    target
        The ranks of a continuous target, whose classes are bins of it; else None.
    """

    table: Table
    codes: Indices
    classes: list[Hashable]
    target: Floats | None = None

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.codes)

    @property
    def units(self) -> Indices | None:
        """Each row's group or run, numbered from 0; None if rows are independent."""
        dependence = self.table.dependence
        units = if_enough_units(None if dependence is None else dependence.units)
        return None if units is None else np.unique(units, return_inverse=True)[1]

    def by_class(self, rows: Floats) -> list[Floats]:
        return np.split(rows, np.cumsum(self.sizes)[:-1])

    def standardised_indicators(self) -> Iterator[Floats]:
        """Of each class. Of two classes, the second alone says everything."""
        shares = self.sizes / len(self.codes)
        for code in range(len(shares) == 2, len(shares)):
            yield ((self.codes == code) - shares[code]) / np.sqrt(shares[code] * (1 - shares[code]))

    def take(self, rows: Indices) -> "Candidates":
        table = replace(self.table.subset(rows), kept=None)
        target = None if self.target is None else self.target[rows]
        return replace(self, table=table, codes=self.codes[rows], target=target)


def read_candidates(
    x: Any, labels: Any, reading: TableOptions, settings: Settings, *, finds_runs: bool
) -> Candidates:
    """Validate rows and their target. Unless `finds_runs`, ``block="auto"`` finds none."""
    labels = list(labels) if isinstance(labels, Iterator) else labels
    arguments = {"x": x, "labels": labels}
    table, label_column = read_with_labels(arguments, "labels", replace(reading, block=None))
    codes = label_column.rows[:, 0].astype(np.int64)
    classes = list(label_column.levels[0])
    ranks = None
    if are_classes(labels):
        check_classes(label_column)
    else:
        ranks, codes, classes = _binned(classes, codes)
        label_column = replace(label_column, rows=ranks[:, None], levels={})
    # Among more columns than rows, some always seem to persist.
    can_tell = finds_runs and table.rows.shape[1] < len(table.rows)
    if reading.groups is None and reading.block and (can_tell or reading.block != "auto"):
        table = _with_runs(table, label_column, reading.block)
    if settings.ties == "raise" and (tied := tied_columns(table)):
        refuse_tied_columns(table, np.array(tied))
    candidates = Candidates(shuffle_codes(table, settings.rng), codes, classes, ranks)
    return candidates.take(codes.argsort(kind="stable"))


def _with_runs(table: Table, target: Table, block: Block) -> Table:
    """The target stands beside the columns, or rows sorted by it would pass for a series."""
    levels = table.levels | {table.rows.shape[1] + j: labels for j, labels in target.levels.items()}
    joined = replace(table, rows=np.hstack([table.rows, target.rows]), levels=levels)
    return replace(table, dependence=with_dependence(joined, block).dependence)


def _binned(values: list[Any], codes: Indices) -> tuple[Floats, Indices, list[Any]]:
    """A continuous target's ranks, bins of about equal counts, and their numbers.

    A bin is not named by a value of the target, which a pickled selector would then hold.
    """
    if any(value is None for value in values):
        raise ValueError(
            "labels has missing values, which cannot be a level of a continuous target; drop such "
            'rows, or pass nan_policy="omit"'
        )
    target = np.array(values)[codes]
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise ValueError("labels holds infinity; drop such rows, or replace it by a finite value")
    distinct, ranks, counts = np.unique(target, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        raise ValueError(f"labels has only the value {values[0]!r}; pass a target that varies")
    n_bins = np.clip(round(len(target) ** (1 / 3) / 1.5), 2, _MAX_BINS)
    places = (counts.cumsum() - counts / 2) * n_bins // len(target)
    numbers, bins = np.unique(places, return_inverse=True)
    return ranks.astype(float), bins[ranks], list(range(len(numbers)))
