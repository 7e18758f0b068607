"""A Dask frame, reduced where it lies: only summaries and samples travel.

Dask's current scheduler runs the tasks, and repeats whatever a dead worker held.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from typing import Any

from nnklcpp._runtime.lazy import lazy
from nnklcpp._tables.sources.frames import in_even_chunks
from nnklcpp._tables.sources.source import FIRST_ROWS, Columns, Source, Total, reduce_chunks

_MERGED_AT_ONCE = 8


@dataclass(eq=False)
class DaskSource(Source):
    """Its chunks are pandas frames."""

    frame: Any

    def known_length(self) -> int | None:
        return sum(self._lengths)

    def reduce(
        self,
        summarise: Callable[[Any], Total],
        merge: Callable[[Total, Total], Total],
        columns: Columns = None,
        *,
        progress: bool = False,
    ) -> Total:
        starts = [0] * self.frame.npartitions  # They would take a pass, and are not asked for.
        return self._reduce(partial(_unplaced, summarise), merge, columns, starts, progress)

    def reduce_placed(
        self,
        plan: Callable[[Any, int | None], Callable[[Any, int], Total]],
        merge: Callable[[Total, Total], Total],
        columns: Columns = None,
        *,
        progress: bool = False,
    ) -> Total:
        if not sum(self._lengths):
            self._refuse_empty()
        starts = [0, *accumulate(self._lengths[:-1])]
        wanted = min(FIRST_ROWS, sum(self._lengths))
        needed = sum(start < wanted for start in starts)
        summarise = plan(self._select(columns).head(wanted, needed), sum(self._lengths))
        return self._reduce(summarise, merge, columns, starts, progress)

    def read(self, columns: Columns = None, *, progress: bool = False) -> Any:
        with _progress(progress):
            return self._select(columns).compute()

    def _frames(self, columns: list[Hashable]) -> Iterator[Any]:
        for partition in self._select(columns).to_delayed():
            yield partition.compute()

    @lazy
    def _lengths(self) -> list[int]:
        return self.frame[list(self.names[:1])].map_partitions(len).compute().tolist()

    def _select(self, columns: Columns) -> Any:
        return self.frame if columns is None else self.frame[list(columns)]

    def _reduce(
        self,
        summarise: Callable[[Any, int], Total],
        merge: Callable[[Total, Total], Total],
        columns: Columns,
        starts: list[int],
        progress: bool,
    ) -> Total:
        from dask import delayed

        reducer = delayed(_Reducer(summarise, merge), traverse=False)  # It travels once.
        partitions = self._select(columns).to_delayed()
        totals = [
            reducer.of_partition(partition, start)
            for partition, start in zip(partitions, starts, strict=True)
        ]
        while len(totals) > 1:
            firsts = range(0, len(totals), _MERGED_AT_ONCE)
            totals = [reducer.merged(*totals[at : at + _MERGED_AT_ONCE]) for at in firsts]
        with _progress(progress):
            total = totals[0].compute()
        if total is None:
            self._refuse_empty()
        return total


@dataclass(frozen=True)
class _Reducer:
    """The work of a worker. None stands for the summary of no rows."""

    summarise: Callable[[Any, int], Any]
    merge: Callable[[Any, Any], Any]

    def of_partition(self, partition: Any, start: int) -> Any:
        if not len(partition):
            return None
        return reduce_chunks(in_even_chunks([partition]), self.summarise, self.merge, start)

    def merged(self, *totals: Any) -> Any:
        present = [total for total in totals if total is not None]
        return reduce(self.merge, present) if present else None


def _unplaced(summarise: Callable[[Any], Total], chunk: Any, start: int) -> Total:
    return summarise(chunk)


def _progress(shown: bool) -> Any:
    """A bar for Dask's local schedulers. A cluster shows progress on its dashboard."""
    if not shown:
        return nullcontext()
    from tqdm.dask import TqdmCallback

    return TqdmCallback(unit="task")
