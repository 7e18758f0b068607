"""From a stream of the user's pairs to chunks of validated samples."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from nnklcpp._tables.reading import read_table
from nnklcpp._tables.tables import Table

_MAX_PAIRS = 512
# A sample is recognised while it is among the latest few, or within the latest bytes.
_REMEMBERED_SAMPLES = 16
_REMEMBERED_BYTES = 16 << 20
_BYTES_PER_SAMPLE = 4096  # what the objects around a sample's rows weigh


@dataclass(eq=False, slots=True, weakref_slot=True)
class KnownSample:
    """A validated sample of our own, which gathers all that is worked out about it alone."""

    table: Table
    uses: int = 0
    survey: Any = None  # for `bulk`

    def __reduce__(self) -> tuple[type, tuple[Table, int]]:
        return KnownSample, (self.table, self.uses)


# Two samples, or the reason why they could not be read.
Pair: TypeAlias = tuple[KnownSample, KnownSample] | Exception


class SampleReader:
    """Gives the same `KnownSample` for the same content.

    Identity would not do: a generator may yield one buffer again and again, with new rows in it.
    For the same reason, rows are copied.
    """

    def __init__(self, nan_policy: str) -> None:
        self._nan_policy = nan_policy
        self._recent: OrderedDict[Hashable, KnownSample] = OrderedDict()
        self._bytes = 0

    def read_pair(self, pair: Any) -> Pair:
        try:
            x, y = _unpack(pair)
            return self._read(x, "x"), self._read(y, "y")
        except (ValueError, TypeError) as error:
            return error

    def _read(self, data: Any, argument: str) -> KnownSample:
        table = read_table(data, argument, self._nan_policy)
        rows = table.rows
        key = (rows.shape, table.names, rows[0].tobytes(), rows[-1].tobytes())
        known = self._recent.pop(key, None)
        if known is not None and _same_content(known.table, table):
            self._recent[key] = known
            return known
        sample = self._recent[key] = KnownSample(table.detached())
        self._bytes += 0 if known else rows.nbytes + _BYTES_PER_SAMPLE
        while self._bytes > _REMEMBERED_BYTES and len(self._recent) > _REMEMBERED_SAMPLES:
            self._bytes -= self._recent.popitem(last=False)[1].table.rows.nbytes + _BYTES_PER_SAMPLE
        return sample


def in_chunks(pairs: Iterable[Pair], most_values: int) -> Iterator[list[Pair]]:
    """Runs of pairs that end once they hold `most_values` numbers."""
    chunk, values = [], 0
    for pair in pairs:
        chunk.append(pair)
        if isinstance(pair, tuple):
            for sample in pair:
                sample.uses += 1
                values += sample.table.rows.size
        if values >= most_values or len(chunk) == _MAX_PAIRS:
            yield chunk
            chunk, values = [], 0
    if chunk:
        yield chunk


def _unpack(pair: Any) -> tuple[Any, Any]:
    is_sequence = isinstance(pair, tuple | list) or (isinstance(pair, np.ndarray) and pair.ndim > 1)
    if not (is_sequence and len(pair) == 2):
        found = type(pair).__name__ + (f" of length {len(pair)}" if is_sequence else "")
        raise TypeError(f"each item of pairs must be two samples, (x, y); got {found}")
    return pair[0], pair[1]


def _same_content(first: Table, second: Table) -> bool:
    same_codes = first.levels == second.levels and first.stand_ins == second.stand_ins
    return same_codes and np.array_equal(first.rows, second.rows)
