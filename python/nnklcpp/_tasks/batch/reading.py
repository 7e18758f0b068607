"""From a stream of the user's pairs to chunks of validated samples."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from nnklcpp._tables.loading import load_sample
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.raw import (
    NO_ROW_OPTIONS,
    RawSample,
    RowOptions,
    row_options_by_sample,
)
from nnklcpp._tables.tables import Table

_MAX_PAIRS = 512
CHUNK_VALUES = 1 << 17
# A sample is recognised while it is among the latest few, or within the latest bytes.
_REMEMBERED_SAMPLES = 16
_REMEMBERED_BYTES = 16 << 20
_BYTES_PER_SAMPLE = 4096  # what the objects around a sample's rows weigh


@dataclass(eq=False, slots=True, weakref_slot=True)
class KnownSample:
    """A converted sample of our own, which gathers all that is worked out about it alone."""

    raw: RawSample
    uses: int = 0

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return KnownSample, (self.raw, self.uses)

    @property
    def table(self) -> Table:
        """Its columns, which may still hold NaN."""
        return self.raw.table

    def with_row_options(self, row_options: RowOptions) -> "KnownSample":
        if all(value is None for value in row_options):
            return self
        return replace(self, raw=self.raw._replace(row_options=deepcopy(row_options)))


# Two samples, or the reason why they could not be read.
Pair: TypeAlias = tuple[KnownSample, KnownSample] | Exception


class SampleReader:
    """Gives the same `KnownSample` for the same content.

    Identity would not do: a generator may yield one buffer again and again, with new rows in it.
    For the same reason, rows are copied.
    """

    def __init__(self, options: TableOptions) -> None:
        self._options = options
        self._recent: OrderedDict[Hashable, KnownSample] = OrderedDict()
        self._bytes = 0

    def read_pair(self, pair: Any, row_options: RowOptions = NO_ROW_OPTIONS) -> Pair:
        """`row_options` are the pair's, as a single call takes them."""
        try:
            x, y = _unpack(pair)
            of_x, of_y = row_options_by_sample(row_options, 2)
            return self.read(x, "x", of_x), self.read(y, "y", of_y)
        except (ValueError, TypeError) as error:
            return error

    def read(self, data: Any, argument: str, row_options: RowOptions) -> KnownSample:
        raw = load_sample(data, argument, self._options, row_options)
        return self._recognise(raw).with_row_options(raw.row_options)

    def _recognise(self, raw: RawSample) -> KnownSample:
        table = raw.table
        rows = table.rows
        key = (rows.shape, raw.input_names, rows[0].tobytes(), rows[-1].tobytes())
        known = self._recent.pop(key, None)
        if known is not None and _same_content(known.table, table):
            self._recent[key] = known
            return known
        sample = self._recent[key] = KnownSample(
            RawSample(table.detached(), NO_ROW_OPTIONS, raw.input_names)
        )
        self._bytes += 0 if known else rows.nbytes + _BYTES_PER_SAMPLE
        while self._bytes > _REMEMBERED_BYTES and len(self._recent) > _REMEMBERED_SAMPLES:
            self._bytes -= self._recent.popitem(last=False)[1].table.rows.nbytes + _BYTES_PER_SAMPLE
        return sample


def in_chunks(pairs: Iterable[Pair], count: int | None, workers: int) -> Iterator[list[Pair]]:
    """Runs of pairs, short enough that every worker gets several of the `count`, if it is known."""
    chunk, values = [], 0
    for read, pair in enumerate(pairs, 1):
        chunk.append(pair)
        values += count_values(pair)
        for sample in pair if isinstance(pair, tuple) else ():
            sample.uses += 1
        share = _MAX_PAIRS if workers == 1 else min((count or read) / (4 * workers), _MAX_PAIRS)
        if values >= CHUNK_VALUES or len(chunk) >= share:
            yield chunk
            chunk, values = [], 0
    if chunk:
        yield chunk


def count_values(pair: Pair) -> int:
    return 0 if isinstance(pair, Exception) else pair[0].table.rows.size + pair[1].table.rows.size


def _unpack(pair: Any) -> tuple[Any, Any]:
    is_sequence = isinstance(pair, tuple | list) or (isinstance(pair, np.ndarray) and pair.ndim > 1)
    if not (is_sequence and len(pair) == 2):
        found = type(pair).__name__ + (f" of length {len(pair)}" if is_sequence else "")
        raise TypeError(f"each item of pairs must be two samples, (x, y); got {found}")
    return pair[0], pair[1]


def _same_content(first: Table, second: Table) -> bool:
    same_kinds = first.levels == second.levels and first.times == second.times
    return same_kinds and np.array_equal(first.rows, second.rows, equal_nan=True)
