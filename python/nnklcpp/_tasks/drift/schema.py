"""The reference's columns and types, and batches read against them without raising.

A batch becomes a matrix with NaN where a cell is missing or unusable. Dates and durations are
seconds. A level is coded by its place among the column's labels; one that has no label there,
because it is rare or new, by the number of labels plus its short hash. So a code means the same in
every chunk, and in every process.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.anonymity import short_hash
from nnklcpp._runtime.archive import plain, require
from nnklcpp._runtime.types import Floats, Indices, Mask
from nnklcpp._tables.columns import (
    DATES,
    DURATIONS,
    ZONED_DATES,
    Column,
    read_column,
)
from nnklcpp._tables.factors import factorise_column
from nnklcpp._tables.text import respellings, show_respellings

CATEGORIES = "categories"
NUMBERS = "numbers"

# What can be wrong with single cells. No message quotes a cell, whose value may be personal.
INFINITY = "out of range: infinity"
TEXT = "type changed: it holds text"
NUMBERS_AS_TEXT = "type changed: it holds text that reads as numbers"
_UNREADABLE = "type changed: it holds nested or unknown values"

_BLOCK_ROWS = 1 << 16  # whose columns stay in the cache, and between which Ctrl-C is seen


class Defect(NamedTuple):
    """Something that is wrong with a column, however few rows it touches."""

    column: int
    what: str


class BatchRows(NamedTuple):
    """Rows in the reference's columns and codes."""

    values: Floats  # (rows, columns), in Fortran order
    defects: dict[Defect, Mask]  # the cells that could not be used
    other_labels: dict[int, dict[float, Any]]  # for each category column, behind its hashed codes

    def blocks(self) -> Iterator["BatchRows"]:
        """All rows in order; one block even if there are none."""
        for start in range(0, max(len(self.values), 1), _BLOCK_ROWS):
            yield self.take(slice(start, start + _BLOCK_ROWS))

    def take(self, rows: Indices | slice) -> "BatchRows":
        defects = {defect: cells[rows] for defect, cells in self.defects.items()}
        return BatchRows(np.asfortranarray(self.values[rows]), defects, self.other_labels)


class Matching(NamedTuple):
    """How a table's columns answer to the watched ones."""

    positions: dict[int, int]  # for each watched column that is there, where
    faults: dict[Any, str]  # for the name of each missing, extra or repeated column


class Schema(NamedTuple):
    """Plain values only, which a file can hold."""

    given: list[Any] | None  # all of a reference frame's names
    skipped: list[Any]
    names: list[Any]
    kinds: list[str | None]  # None for a column of which only the presence is watched
    labels: list[list[Any]]  # of the levels that many rows share, by falling frequency

    def check(self) -> None:
        kinds = {None, NUMBERS, CATEGORIES, DATES, ZONED_DATES, DURATIONS}
        require(len(self.names) == len(self.kinds) == len(self.labels) > 0, "columns do not match")
        require(set(self.kinds) <= kinds, f"the kinds are {self.kinds}")

    def time(self, column: int) -> str | None:
        """Which kind of time a column holds, if any."""
        return None if self.kinds[column] in (NUMBERS, CATEGORIES) else self.kinds[column]

    def match(
        self, names: Collection[Any] | None, width: int, argument: str, exempt: Collection[Any]
    ) -> Matching:
        """Match frames by name and arrays by position. `exempt` columns may be extra."""
        if self.given is None:
            if names is not None:
                exempt = [at for at, name in enumerate(map(plain, names)) if name in exempt]
            names = range(width)
        elif names is None:
            fitting = (known for known in (self.given, self.names) if len(known) == width)
            names = next(fitting, None)
        if names is None:
            raise ValueError(
                f"{argument} has {width} columns without names, but the monitor watches "
                f"{len(self.names)}; pass a frame, or the same columns in the same order"
            )
        position = {plain(name): at for at, name in enumerate(names)}
        occurrences = Counter(map(plain, names))
        known = {*self.names, *self.skipped, *exempt}
        extra = [name for name in position if name not in known]
        matching = Matching({}, {})
        for column, name in enumerate(self.names):
            if occurrences[name] == 1:
                matching.positions[column] = position[name]
            elif occurrences[name]:
                matching.faults[name] = f"{occurrences[name]} columns have this name"
            else:
                pairs = [pair for pair in respellings([name, *extra]) if pair[0] == name]
                hint = f" ({show_respellings(pairs)})" if pairs else ""
                matching.faults[name] = f"missing column{hint}"
        matching.faults.update(dict.fromkeys(extra, "extra column"))
        return matching

    def read(self, columns: Mapping[int, Any], n_rows: int) -> BatchRows:
        """Read the raw column of each watched one. One that is not there is unusable throughout."""
        rows = BatchRows(np.full((n_rows, len(self.names)), np.nan, order="F"), {}, {})
        for j, kind in enumerate(self.kinds):
            column = read_leniently(columns[j]) if j in columns else None
            if column is None:
                rows.defects[Defect(j, _UNREADABLE)] = np.ones(n_rows, bool)
            elif kind is None:
                rows.values[:, j] = _fingerprints(column)
            elif kind == CATEGORIES:
                self._read_levels(column, j, rows)
            else:
                self._read_measurements(column, j, rows)
        # NaN has many bit patterns, and equal rows must have equal hashes.
        np.copyto(rows.values, np.nan, where=np.isnan(rows.values))
        return rows

    def _read_levels(self, column: Column, j: int, rows: BatchRows) -> None:
        known = self.labels[j]
        if column.labels is None:
            # Parquet and CSV give numbered categories back as numbers.
            if column.time or not any(isinstance(label, Real) for label in known):
                self._retyped(column, j, rows)
                return
            column = _numbers_as_levels(column.values)
        code_of = {label: code for code, label in enumerate(known)}
        labels = [plain_label(label) for label in column.labels or ()]
        codes = [
            code_of[label] if label in code_of else len(known) + short_hash(label)
            for label in labels
        ]
        rows.values[:, j] = _looked_up(column, codes)
        coded = zip(codes, labels, strict=True)
        rows.other_labels[j] = {code: label for code, label in coded if code >= len(known)}

    def _read_measurements(self, column: Column, j: int, rows: BatchRows) -> None:
        if column.labels is not None:
            column = self._parse(column, j, rows)
        if kind_of(column) != self.kinds[j]:
            self._retyped(column, j, rows)
            return
        rows.values[:, j] = column.values
        infinite = np.isinf(column.values)
        if infinite.any():
            rows.defects[Defect(j, INFINITY)] = infinite
            rows.values[infinite, j] = np.nan

    def _parse(self, column: Column, j: int, rows: BatchRows) -> Column:
        """Measurements among objects or text, cell by cell, so that a bad cell spoils no other."""
        objects = np.empty(len(column.labels or ()), object)
        defects: list[str | None] = [None] * len(objects)
        for code, label in enumerate(column.labels or ()):
            if isinstance(label, str | bytes):
                objects[code] = _as_number(label) if self.kinds[j] == NUMBERS else None
                defects[code] = TEXT if objects[code] is None else NUMBERS_AS_TEXT
            else:
                objects[code] = label
        try:
            parsed = read_column(objects)
        except TypeError:
            parsed = Column(np.full(len(objects), np.nan))
            defects = [_UNREADABLE] * len(objects)
        for what in sorted(set(filter(None, defects))):
            rows.defects[Defect(j, what)] = _looked_up(column, [d == what for d in defects]) == 1
        return Column(_looked_up(column, parsed.values), time=parsed.time)

    def _retyped(self, column: Column, j: int, rows: BatchRows) -> None:
        what = f"type changed from {self.kinds[j]} to {kind_of(column)}"
        present = ~np.isnan(column.values)  # an empty column's type is an accident
        if present.any():
            rows.defects[Defect(j, what)] = present


def kind_of(column: Column) -> str:
    return CATEGORIES if column.labels is not None else column.time or NUMBERS


def plain_label(label: Any) -> Any:
    """A label as a file holds it. Numbers that are equal are one label, whatever their type."""
    return plain(float(label) if isinstance(label, Decimal) else label)


def read_leniently(raw: Any) -> Column | None:
    """Like `read_column`, but doubtful text and mixed types are labels. None if it is nested."""
    try:
        return read_column(raw)
    except TypeError:
        try:
            codes, labels = factorise_column(raw)
        except TypeError:
            return None
    return Column(np.where(codes < 0, np.nan, codes), tuple(labels))


def _looked_up(column: Column, values: Any) -> Floats:
    """For each row, the value that is given for its level."""
    codes = np.fmin(column.values, len(values)).astype(np.int64)  # NaN becomes the last
    return np.append(np.asarray(values, float), np.nan)[codes]


def _numbers_as_levels(values: Floats) -> Column:
    levels, codes = np.unique(values, return_inverse=True)
    labels = [int(v) if v.is_integer() else v for v in levels[~np.isnan(levels)].tolist()]
    return Column(np.where(np.isnan(values), np.nan, codes), tuple(labels))


def _fingerprints(column: Column) -> Floats:
    """Numbers that tell cells apart. They are never stored, and so a quick checksum will do."""
    if column.labels is None:
        return column.values
    return _looked_up(column, [zlib.crc32(ascii(label).encode()) for label in column.labels])


def _as_number(text: str | bytes) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
