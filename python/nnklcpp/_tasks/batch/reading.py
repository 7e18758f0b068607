"""From a stream of the user's pairs to chunks of validated samples."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from nnklcpp._runtime.warnings import NNKLWarning, collect_warnings
from nnklcpp._tables.reading import read_table
from nnklcpp._tables.tables import Table
from nnklcpp._tables.weights import pair_of_weights

_MAX_PAIRS = 512
CHUNK_VALUES = 1 << 17
# A sample is recognised while it is among the latest few, or within the latest bytes.
_REMEMBERED_SAMPLES = 16
_REMEMBERED_BYTES = 16 << 20
_BYTES_PER_SAMPLE = 4096  # what the objects around a sample's rows weigh


@dataclass(eq=False, slots=True, weakref_slot=True)
class KnownSample:
    """A validated sample of our own, which gathers all that is worked out about it alone."""

    table: Table
    warnings: list[NNKLWarning]  # from reading it
    uses: int = 0
    weights: Any = None  # as the user gave them

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return KnownSample, (self.table, self.warnings, self.uses, self.weights)

    def with_weights(self, weights: Any) -> "KnownSample":
        return self if weights is None else replace(self, weights=deepcopy(weights))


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

    def read_pair(self, pair: Any, weights: Any = None) -> Pair:
        try:
            (x, y), (of_x, of_y) = _unpack(pair), pair_of_weights(weights)
            return self._read(x, "x").with_weights(of_x), self._read(y, "y").with_weights(of_y)
        except (ValueError, TypeError) as error:
            return error

    def _read(self, data: Any, argument: str) -> KnownSample:
        with collect_warnings() as warnings:
            table = read_table(data, argument, self._nan_policy)
        rows = table.rows
        key = (rows.shape, table.names, rows[0].tobytes(), rows[-1].tobytes())
        known = self._recent.pop(key, None)
        if known is not None and _same_content(known.table, table):
            self._recent[key] = known
            return known
        sample = self._recent[key] = KnownSample(table.detached(), warnings)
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
    same_codes = first.levels == second.levels and first.stand_ins == second.stand_ins
    own, other = (table.expand(table.rows) for table in (first, second))  # with their gaps
    return same_codes and first.times == second.times and np.array_equal(own, other, equal_nan=True)
