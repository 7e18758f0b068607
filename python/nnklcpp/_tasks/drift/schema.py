"""The reference's columns and types, and batches read against them without raising."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._runtime.warnings import DroppedColumnsWarning, warn
from nnklcpp._tables.columns import DATES, ZONED_DATES, Column, DatesAsTextError, factorise, to_list
from nnklcpp._tables.convert import Matrix, describe_faults, read_columns, split_columns
from nnklcpp._tables.labels import labels_to_list
from nnklcpp._tables.roles import Role, role_of
from nnklcpp._tables.tables import listed
from nnklcpp._tables.text import respellings, show_respellings

CATEGORIES, NUMBERS = "categories", "numbers"
_CALENDAR = ("year", "quarter", "month", "week", "day")


class Batch(NamedTuple):
    """Rows in the reference's columns and codes, with NaN where missing or unusable."""

    rows: Floats
    names: list[Any]  # the reference's, then any extra ones
    labels: list[list[Any]]  # for each column the reference's, then any new ones
    faults: dict[int, str]


class Schema(NamedTuple):
    """Plain values only, which a file can hold."""

    given: list[Any] | None  # all of a reference frame's names
    skipped: list[Any]
    names: list[Any]
    kinds: list[str | None]  # None for an identifier, of which only the presence is watched
    labels: list[list[Any]]

    def read(self, columns: Any, names: Any, argument: str, exempt: Any = ()) -> Batch:
        """Match frames by name and arrays by position."""
        if names is None and self.given is not None:
            fits = (known for known in (self.given, self.names) if len(known) == len(columns))
            if (names := next(fits, None)) is None:
                raise ValueError(
                    f"{argument} has {len(columns)} columns without names, but the monitor watches "
                    f"{len(self.names)}; pass a frame, or the same columns in the same order"
                )
        names = [*range(len(columns))] if self.given is None else [*map(plain, names)]
        matrix, errors = read_columns(columns, None)
        _check_size(matrix, argument)
        position, counts = {name: at for at, name in enumerate(names)}, Counter(names)
        known = {*self.names, *self.skipped, *exempt}
        extra = [name for name in position if name not in known]
        rows = np.full((len(matrix.rows), len(self.names)), np.nan, order="F")
        batch = Batch(rows, self.names + extra, list(self.labels), {})
        for j, name in enumerate(batch.names):
            if j >= len(self.names):
                batch.faults[j] = "extra column"
            elif name not in position:
                pairs = [pair for pair in respellings([name, *extra]) if pair[0] == name]
                batch.faults[j] = "missing column" + (
                    f" ({show_respellings(pairs)})" if pairs else ""
                )
            elif counts[name] > 1:
                batch.faults[j] = f"{counts[name]} columns have this name"
            else:
                at = position[name]
                self._fill(batch, j, columns[at], matrix, at, errors.get(at))
        return batch

    def _fill(self, batch: Batch, j: int, raw: Any, matrix: Matrix, at: int, error: Any) -> None:
        values, labels, kind = matrix.rows[:, at], matrix.levels.get(at), _kind(matrix, at)
        if error and self.kinds[j] in (CATEGORIES, None):
            with suppress(TypeError):  # known labels may look like numbers in one batch
                codes, found = factorise(to_list(raw))
                values, labels = np.where(codes < 0, np.nan, codes), tuple(found)
                kind, error = CATEGORIES, None
        present = ~np.isnan(values)
        if error:
            batch.faults[j] = f"type changed: it {error}"
        elif self.kinds[j] not in (kind, None) and present.any():
            batch.faults[j] = f"type changed from {self.kinds[j]} to {kind}"
        elif self.kinds[j] == CATEGORIES and labels:
            codes, batch.labels[j] = factorise([*self.labels[j], *map(plain, labels)])
            batch.rows[present, j] = codes[len(self.labels[j]) + values[present].astype(np.int64)]
        else:
            batch.rows[:, j] = values


def plain(value: Any) -> Any:
    """A name or label as JSON can hold it, if tuples are lists."""
    if isinstance(value, tuple | list):
        return tuple(map(plain, value))
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


def read_batches(columns: Any, names: Any, by: Any) -> tuple[list[Any], list[Indices], list[Any]]:
    """The keys in order, each batch's rows, and the names of the columns that hold the keys."""
    names = [*map(plain, names or range(len(columns)))]
    n_rows = len(columns[0]) if len(columns) else 0
    is_name = (
        isinstance(by, str) or not hasattr(by, "__len__") or (type(by) is tuple and by in names)
    )
    if is_name or (isinstance(by, list) and 0 < len(by) <= len(names) and len(by) != n_rows):
        used = _known_names([by] if is_name else by, names, "by")
        parts = [labels_to_list(columns[names.index(name)], "by") for name in used]
    else:
        parts = [labels_to_list(by, "by")]
        used = [name] if (name := plain(getattr(by, "name", ()))) in names else []
    if len(parts[0]) != n_rows:
        raise ValueError(f"by has {len(parts[0])} entries for {n_rows} rows; pass one for each row")
    for part in parts:
        if len(gaps := np.flatnonzero(factorise(part)[0] < 0)):
            raise ValueError(f"by is missing at row {gaps[0]} ({len(gaps)} in all); drop such rows")
    codes, keys = factorise(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    order = list(range(len(keys)))
    with suppress(TypeError):  # keys of several types stay in order of appearance
        order = sorted(order, key=keys.__getitem__)
    return [keys[at] for at in order], [members[at] for at in order], used


def read_reference(data: Any, by: Any, ignore: list[Any]) -> tuple[Schema, Floats, list[Indices]]:
    """The schema, the rows of its columns, and the rows of each batch if there is a `by`."""
    columns, given = split_columns(data, "reference")
    names = [*map(plain, given or range(len(columns)))]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"reference repeats the column names {listed(repeated)}; rename them")
    _, batches, skipped = ([], [], []) if by is None else read_batches(columns, given, by)
    skipped += _known_names(ignore, names, "ignore")
    matrix, errors = read_columns(columns, tuple(names))
    _check_size(matrix, "reference")
    if not (kept := [j for j, name in enumerate(names) if name not in skipped]):
        raise ValueError("by and ignore leave reference no columns; keep at least one")
    faults = {j: errors[j] for j in kept if j in errors}
    if faults := {j: e for j, e in faults.items() if not isinstance(e, DatesAsTextError)}:
        raise TypeError(describe_faults(faults, matrix, "reference"))
    if infinite := [names[j] for j in kept if np.isinf(matrix.rows[:, j]).any()]:
        raise ValueError(f"reference has infinity in {listed(infinite)}; replace it by NaN")

    kinds = [None if _says_nothing(matrix, j, batches) else _kind(matrix, j) for j in kept]
    labels = [
        [*map(plain, matrix.levels[j])] if kind == CATEGORIES else []
        for j, kind in zip(kept, kinds, strict=True)
    ]
    if idle := [names[j] for j, kind in zip(kept, kinds, strict=True) if kind is None]:
        warn(
            f"only missing values are watched in {listed(idle)}: they are empty, or identify "
            "rows or their time, and so differ in every batch; pass them in ignore= to leave "
            "them out altogether",
            DroppedColumnsWarning,
        )
    schema = Schema(names if given else None, skipped, [names[j] for j in kept], kinds, labels)
    if errors.keys() & kept:  # dates as text, of which the gaps are wanted
        return schema, schema.read(columns, given, "reference").rows, batches
    return schema, matrix.rows[:, kept], batches


def _says_nothing(matrix: Matrix, column: int, batches: list[Indices]) -> bool:
    """Whether a column is empty, an identifier, or moves on from batch to batch by its nature."""
    values, kind = matrix.rows[:, column], _kind(matrix, column)
    if (
        np.isnan(values).all()
        or role_of(Column(values, matrix.levels.get(column))) is Role.IDENTIFIER
    ):
        return True
    parts = [own[~np.isnan(own)] for own in (values[rows] for rows in batches)]
    parts = [own for own in parts if len(own)]
    if len(parts) < 2:
        return kind in (DATES, ZONED_DATES)
    if str((matrix.names or ())[column]).lower() in _CALENDAR and not any(map(np.ptp, parts)):
        return True
    if kind == CATEGORIES:
        spread = np.bincount(np.concatenate([np.unique(own) for own in parts]).astype(np.int64))
        return bool(np.mean(spread[np.concatenate(parts).astype(np.int64)] == 1) > 0.5)
    ranges = np.array([(own.min(), own.max()) for own in parts])
    if kind != NUMBERS:  # keys need not sort in order of time
        ranges = ranges[ranges[:, 0].argsort()]
    # Batches are later than those before the last, so that neighbours may overlap.
    return len(ranges) > 2 and bool(np.mean(ranges[2:, 0] > ranges[:-2, 1]) > 0.9)


def _kind(matrix: Matrix, column: int) -> str:
    return CATEGORIES if column in matrix.levels else matrix.times.get(column, NUMBERS)


def _known_names(wanted: list[Any], names: list[Any], argument: str) -> list[Any]:
    if unknown := [name for name in wanted if plain(name) not in names]:
        raise ValueError(f"{argument} names {listed(unknown)}, but the columns are {listed(names)}")
    return [*map(plain, wanted)]


def _check_size(matrix: Matrix, argument: str) -> None:
    if not matrix.rows.size:
        raise ValueError(f"{argument} is empty (shape {matrix.rows.shape}); pass at least one row")
