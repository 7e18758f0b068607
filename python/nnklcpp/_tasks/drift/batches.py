"""The user's table cut into batches, whether it is in memory or is read in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._runtime.archive import plain
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.types import Indices
from nnklcpp._tables.convert import split_columns
from nnklcpp._tables.labels import labels_to_list
from nnklcpp._tables.sources import Source, draw_sample, is_source, open_source
from nnklcpp._tables.sources.frames import take_rows
from nnklcpp._tables.sources.sampling import draw_positions
from nnklcpp._tasks.drift.keys import MissingKeyError, in_order, key_columns, split_rows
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
_MOST_BATCHES_IN_CHUNK = 2000  # fewer may be small only because the rest lies in other chunks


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
    is_in_memory: bool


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
    def sample(self, size: int, seed: int, ignore: list[Any]) -> TableSample:
        """At most `size` rows: the same ones, wherever the table lies."""

    @abstractmethod
    def summarise(
        self, schema: Schema, profile: ReferenceProfile, *, with_empty_periods: bool
    ) -> Iterator[CountedBatch]:
        """Count every row. The batches come in order, if asked with the periods without rows."""

    def _match(self, schema: Schema) -> Matching:
        return schema.match(self.names, self.width, self.argument, self.key_names)

    def _in_order(self, members: dict[Any, Indices]) -> dict[Hashable, Indices]:
        """A sample's batches, under the keys that the user sees."""
        ordered = in_order(members, self.period, with_empty_periods=False)
        return {shown: members[key] for key, shown in ordered.items() if len(members[key])}


class TableInMemory(BatchedTable):
    def __init__(
        self, data: Any, argument: str, by: Any, period: Period | None, progress: bool
    ) -> None:
        self._columns, names = split_columns(data, argument)
        super().__init__(argument, names, len(self._columns), period, progress)
        self._n_rows = len(self._columns[0]) if self.width else 0
        self._members: dict[Any, Indices] = {None: np.arange(self._n_rows)}
        if by is not None:
            self._require_rows()
            self.has_batches = True
            self._members = split_rows(self._key_parts(by), period)
            _check_batches([len(rows) for rows in self._members.values()], argument)

    def sample(self, size: int, seed: int, ignore: list[Any]) -> TableSample:
        self._require_rows()
        columns = dict(zip(self.column_names, self._columns, strict=True))
        if self._n_rows <= size:
            return TableSample(columns, self._in_order(self._members), 1)
        chosen = draw_positions(self._n_rows, size, seed=seed)
        columns = {
            name: take_rows(raw, chosen) for name, raw in columns.items() if name not in ignore
        }
        place = np.full(self._n_rows, -1)
        place[chosen] = np.arange(len(chosen))
        members = {key: place[rows][place[rows] >= 0] for key, rows in self._members.items()}
        return TableSample(columns, self._in_order(members), self._n_rows / len(chosen))

    def summarise(
        self, schema: Schema, profile: ReferenceProfile, *, with_empty_periods: bool
    ) -> Iterator[CountedBatch]:
        if not with_empty_periods:
            self._require_rows()
        matching = self._match(schema)
        columns = {j: self._columns[at] for j, at in matching.positions.items()}
        whole = schema.read(columns, self._n_rows)  # a copy, which later writes cannot change
        for defect in _excused(whole.defects):
            del whole.defects[defect]
        with progress_bar(self._n_rows, "row", shown=self.progress) as advance:
            for key, shown in in_order(self._members, self.period, with_empty_periods).items():
                members = self._members.get(key, np.empty(0, np.int64))
                rows = whole.take(members) if self.has_batches else whole
                summary = profile.summarise(rows)
                yield CountedBatch(shown, summary, matching.faults, rows.blocks, is_in_memory=True)
                advance(len(members))

    def _require_rows(self) -> None:
        if not self._n_rows:
            raise ValueError(f"{self.argument} is empty; pass at least one row")

    def _key_parts(self, by: Any) -> list[Any]:
        names = self.column_names
        key_names = key_columns(by, names, self._n_rows)
        if key_names is not None:
            self.key_names = key_names
            return [self._columns[names.index(name)] for name in key_names]
        if plain(getattr(by, "name", ())) in names:
            self.key_names = [plain(by.name)]
        # A series keeps its type, which is quicker to read and knows its time zone.
        if len(getattr(by, "shape", ())) == 1 and not hasattr(by, "levels"):
            [keys], _ = split_columns(by, "by")
        else:
            keys = np.fromiter(labels_to_list(by, "by"), object)
        if len(keys) != self._n_rows:
            raise ValueError(
                f"by has {len(keys)} entries for {self._n_rows} rows; pass one for each row"
            )
        return [keys]


class TableInChunks(BatchedTable):
    """A source that is not in memory. A batch's rows may lie in any of its chunks."""

    def __init__(
        self, source: Source, key_names: list[Any], period: Period | None, progress: bool
    ) -> None:
        super().__init__(source.argument, source.names, len(source.names), period, progress)
        self.has_batches = bool(key_names)
        self.key_names = key_names
        self._source = source
        self._source_name = dict(zip(self.column_names, source.names, strict=True))
        self._splitter = _ChunkSplitter(
            [self._source_name[name] for name in key_names], period, source.argument
        )

    def sample(self, size: int, seed: int, ignore: list[Any]) -> TableSample:
        names = [name for name in self.column_names if name in self.key_names or name not in ignore]
        wanted = [self._source_name[name] for name in names]
        drawn = draw_sample(self._source, size, wanted, seed=seed, progress=self.progress)
        columns = {name: drawn.frame[self._source_name[name]] for name in names}
        members = self._splitter.members(drawn.frame)
        _check_batches([len(rows) for rows in members.values()], self.argument)
        return TableSample(columns, self._in_order(members), drawn.n_source / len(drawn.positions))

    def summarise(
        self, schema: Schema, profile: ReferenceProfile, *, with_empty_periods: bool
    ) -> Iterator[CountedBatch]:
        matching = self._match(schema)
        names = {j: self._source.names[at] for j, at in matching.positions.items()}
        counter = _ChunkCounter(self._splitter, schema, names, profile)
        empty = profile.summarise(schema.read({}, 0))
        if with_empty_periods and not self.has_batches and self._source.known_length() == 0:
            summaries = {None: empty}
        else:
            summaries = self._source.reduce(
                counter, _added, counter.columns, progress=self.progress
            )
        _check_batches([summary.n_rows for summary in summaries.values()], self.argument)
        excused = _excused(defect for summary in summaries.values() for defect in summary.defects)
        for key, shown in in_order(summaries, self.period, with_empty_periods).items():
            summary = summaries.pop(key, empty)
            for defect in excused:
                del summary.defects[defect]
            read_rows = partial(counter.read_again, self._source, key, excused)
            yield CountedBatch(shown, summary, matching.faults, read_rows, is_in_memory=False)


@dataclass(frozen=True)
class _ChunkSplitter:
    key_columns: list[Hashable]
    period: Period | None
    argument: str

    def members(self, chunk: Any) -> dict[Any, Indices]:
        if not self.key_columns:
            return {None: np.arange(len(chunk))}
        try:
            return split_rows([chunk[name] for name in self.key_columns], self.period)
        except MissingKeyError:  # whose row number is that in the chunk
            raise ValueError(f"by is missing in rows of {self.argument}; drop such rows") from None


@dataclass(frozen=True, eq=False)
class _ChunkCounter:
    """Summarises each batch's part of a chunk. On a cluster it runs on the workers."""

    splitter: _ChunkSplitter
    schema: Schema
    names: dict[int, Hashable]  # in the source, of the watched columns that it has
    profile: ReferenceProfile

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.splitter.key_columns, *self.names.values()]))

    def __call__(self, chunk: Any) -> dict[Any, BatchSummary]:
        members = self.splitter.members(chunk)
        if len(members) > _MOST_BATCHES_IN_CHUNK:  # before each gets a summary
            _check_batches([len(rows) for rows in members.values()], self.splitter.argument)
        whole = self._read(chunk)
        if len(members) == 1:
            return dict.fromkeys(members, self.profile.summarise(whole))
        return {key: self.profile.summarise(whole.take(rows)) for key, rows in members.items()}

    def read_again(self, source: Source, key: Any, excused: list[Defect]) -> Iterator[BatchRows]:
        """The rows of one batch."""
        for chunk in source.chunks(self.columns):
            members = self.splitter.members(chunk)
            if key in members:
                rows = self._read(take_rows(chunk, members[key]))
                for defect in excused:
                    rows.defects.pop(defect, None)
                yield from rows.blocks()

    def _read(self, chunk: Any) -> BatchRows:
        return self.schema.read({j: chunk[name] for j, name in self.names.items()}, len(chunk))


def open_table(
    data: Any,
    argument: str,
    *,
    by: Any = None,
    period: Any = None,
    repeatable: bool,
    progress: bool,
) -> BatchedTable:
    """Ask for a `repeatable` table in order to pass over it more than once."""
    if period is not None and by is None:
        raise ValueError(f"period={period!r} needs the column of times to cut; name it in by")
    length = None if period is None else read_period(period)
    if is_source(data):
        data = open_source(data, argument, repeatable=repeatable)
        key_names = [] if by is None else key_columns(by, list(plain(data.names)), None)
        if key_names is not None:  # else `by` has a key for each row, and so the rows fit in memory
            return TableInChunks(data, key_names, length, progress)
    return TableInMemory(data, argument, by, length, progress)


def _check_batches(sizes: list[int], argument: str) -> None:
    """Refuse a `by` that gives nearly every row a batch of its own."""
    if len(sizes) > _FEW_BATCHES and np.median(sizes) < _FEWEST_ROWS:
        raise ValueError(
            f"by cuts {argument} into batches of about {np.median(sizes):.0f} rows, too few to "
            'judge; if it is a time, pass a period such as period="1D", or else a coarser key'
        )


def _added(first: dict[Any, BatchSummary], second: dict[Any, BatchSummary]) -> dict[Any, Any]:
    return first | {
        key: first[key] + part if key in first else part for key, part in second.items()
    }


def _excused(defects: Iterable[Defect]) -> list[Defect]:
    """One word makes a parser read a whole column as text. The other cells are not to blame."""
    present = set(defects)
    return [d for d in present if d.what == NUMBERS_AS_TEXT and d._replace(what=TEXT) in present]
