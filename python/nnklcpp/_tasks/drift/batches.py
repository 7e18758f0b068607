"""The user's table cut into batches, whether it is in memory or is read in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.archive import plain
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.types import Indices
from nnklcpp._tables.convert import split_columns
from nnklcpp._tables.labels import labels_to_list
from nnklcpp._tasks.drift.keys import in_order, key_columns, split_rows, take
from nnklcpp._tasks.drift.periods import Period, read_period
from nnklcpp._tasks.drift.profile import BatchSummary, ReferenceProfile
from nnklcpp._tasks.drift.schema import (
    NUMBERS_AS_TEXT,
    TEXT,
    BatchRows,
    Defect,
    Matching,
    Schema,
)

_FEWEST_ROWS = 5  # of a typical batch; fewer show nothing, and mean that `by` is a raw timestamp
_FEW_BATCHES = 50  # so few are taken at their word, however small


class TableSample(NamedTuple):
    """A uniform sample of a table's rows, or all of them."""

    columns: dict[Any, Any]  # raw, by name
    batches: dict[Hashable, Indices]  # in order
    scale: float  # how many of the table's rows each stands for


class CountedBatch(NamedTuple):
    key: Hashable  # None for a table that is one batch
    summary: BatchSummary
    schema_faults: dict[Any, str]
    read_rows: Callable[[], Iterable[BatchRows]]
    is_in_memory: bool = True


class BatchedTable(ABC):
    """A table with `by` and `period`. Without `by` it is one batch."""

    def __init__(
        self, argument: str, names: Any, width: int, period: Period | None, progress: bool
    ) -> None:
        self.argument = argument
        self.names = names and [plain(name) for name in names]  # None for an array
        self.width = width
        self.period = period
        self.progress = progress
        self.has_batches = False
        self.key_names: list[Any] = []

    @property
    def column_names(self) -> list[Any]:
        return self.names or list(range(self.width))

    @abstractmethod
    def sample(self, size: int, generator: np.random.Generator) -> TableSample:
        """At most `size` rows."""

    @abstractmethod
    def summarise(
        self, schema: Schema, profile: ReferenceProfile, *, with_gaps: bool
    ) -> Iterator[CountedBatch]:
        """Count every row. The batches come in order, `with_gaps` also the periods without rows."""

    def _match(self, schema: Schema) -> Matching:
        return schema.match(self.names, self.width, self.argument, self.key_names)

    def _check_batches(self, sizes: list[float]) -> None:
        """Refuse a `by` that gives nearly every row a batch of its own."""
        if len(sizes) > _FEW_BATCHES and np.median(sizes) < _FEWEST_ROWS:
            raise ValueError(
                f"by cuts {self.argument} into {len(sizes):,} batches of about "
                f"{np.median(sizes):.0f} rows, too few to judge; if it is a time, pass a period "
                'such as period="1D", or else a coarser key'
            )

    def _refuse_no_rows(self) -> None:
        raise ValueError(f"{self.argument} is empty; pass at least one row")


class TableInMemory(BatchedTable):
    def __init__(
        self, data: Any, argument: str, by: Any, period: Period | None, progress: bool
    ) -> None:
        self._columns, names = split_columns(data, argument)
        super().__init__(argument, names, len(self._columns), period, progress)
        self._n_rows = len(self._columns[0]) if self.width else 0
        self._members: dict[Any, Indices] = {None: np.arange(self._n_rows)}
        if by is not None:
            self.has_batches = True
            self._members = split_rows(self._key_parts(by), period)
            self._check_batches([len(rows) for rows in self._members.values()])

    def sample(self, size: int, generator: np.random.Generator) -> TableSample:
        if not self._n_rows:
            self._refuse_no_rows()
        columns = list(self._columns)
        members = self._members
        if self._n_rows > size:
            chosen = np.sort(generator.choice(self._n_rows, size, replace=False))
            columns = [take(column, chosen) for column in columns]
            place = np.full(self._n_rows, -1)
            place[chosen] = np.arange(size)
            members = {key: place[rows][place[rows] >= 0] for key, rows in members.items()}
        ordered = in_order(members, self.period, with_gaps=False)
        batches = {shown: members[key] for key, shown in ordered.items() if len(members[key])}
        named = dict(zip(self.column_names, columns, strict=True))
        return TableSample(named, batches, max(self._n_rows / size, 1))

    def summarise(
        self, schema: Schema, profile: ReferenceProfile, *, with_gaps: bool
    ) -> Iterator[CountedBatch]:
        if not self._n_rows and not with_gaps:
            self._refuse_no_rows()
        matching = self._match(schema)
        columns = {j: self._columns[at] for j, at in matching.positions.items()}
        whole = schema.read(columns, self._n_rows)  # a copy, which later writes cannot change
        for defect in _excused(whole.defects):
            del whole.defects[defect]
        ordered = in_order(self._members, self.period, with_gaps)
        with progress_bar(self._n_rows, "row", shown=self.progress) as advance:
            for key, shown in ordered.items():
                members = self._members.get(key, np.empty(0, np.int64))
                rows = whole.take(members) if self.has_batches else whole
                yield CountedBatch(
                    shown, profile.summarise(rows), matching.faults, partial(list, [rows])
                )
                advance(len(members))

    def _key_parts(self, by: Any) -> list[Any]:
        if not self._n_rows:
            self._refuse_no_rows()
        names = self.column_names
        key_names = key_columns(by, names, self._n_rows)
        if key_names is not None:
            self.key_names = key_names
            return [self._columns[names.index(name)] for name in key_names]
        if plain(getattr(by, "name", ())) in names:
            self.key_names = [plain(by.name)]
        is_series = hasattr(by, "shape") and len(by.shape) == 1 and not hasattr(by, "levels")
        keys = (
            split_columns(by, "by")[0][0]
            if is_series
            else np.fromiter(labels_to_list(by, "by"), object)
        )
        if len(keys) != self._n_rows:
            raise ValueError(
                f"by has {len(keys)} entries for {self._n_rows} rows; pass one for each row"
            )
        return [keys]


def open_table(
    data: Any, argument: str, *, by: Any = None, period: Any = None, progress: bool
) -> BatchedTable:
    if period is not None and by is None:
        raise ValueError(f"period={period!r} needs the column of times to cut; name it in by")
    length = None if period is None else read_period(period)
    return TableInMemory(data, argument, by, length, progress)


def _excused(defects: Iterable[Defect]) -> list[Defect]:
    """One word makes a parser read a whole column as text. The other cells are not to blame."""
    present = set(defects)
    return [d for d in present if d.what == NUMBERS_AS_TEXT and d._replace(what=TEXT) in present]
