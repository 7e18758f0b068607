"""What every source offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NoReturn, TypeVar

from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._tables.sources.frames import concatenate, in_even_chunks

FIRST_ROWS = 1 << 15  # fewer than any chunk but the last has

Total = TypeVar("Total")
Columns = Sequence[Hashable] | None


@dataclass(eq=False)
class Source(ABC):
    """A table that is read a chunk at a time.

    Attributes
    ----------
    argument
        What messages call it.
    names
        Those of all its columns.
    """

    argument: str
    names: tuple[Hashable, ...]

    @abstractmethod
    def _frames(self, columns: list[Hashable]) -> Iterator[Any]:
        """These columns of all rows, in order, cut as the library likes."""

    def known_length(self) -> int | None:
        """The number of rows, if it can be had without a pass over them here."""
        return None

    def chunks(self, columns: Columns = None, *, progress: bool = False) -> Iterator[Any]:
        """All rows in order, as frames of a few hundred thousand. Only `columns` are read."""
        is_empty = True
        total = self.known_length() if progress else None
        frames = self._frames(list(columns or self.names))
        with progress_bar(total, "row", shown=progress) as advance:
            for chunk in in_even_chunks(frames):
                is_empty = False
                yield chunk
                advance(len(chunk))
        if is_empty:
            self._refuse_empty()

    def read(self, columns: Columns = None, *, progress: bool = False) -> Any:
        """All rows as one frame."""
        return concatenate(list(self.chunks(columns, progress=progress)))

    def reduce(
        self,
        summarise: Callable[[Any], Total],
        merge: Callable[[Total, Total], Total],
        columns: Columns = None,
        *,
        progress: bool = False,
    ) -> Total:
        """Merge the summaries of all chunks, earlier ones on the left.

        On a cluster both functions run on the workers, so they must pickle, and must not change
        their arguments: a task is repeated if its worker dies.
        """
        chunks = self.chunks(columns, progress=progress)
        return reduce_chunks(chunks, lambda chunk, start: summarise(chunk), merge)

    def reduce_placed(
        self,
        plan: Callable[[Any, int | None], Callable[[Any, int], Total]],
        merge: Callable[[Total, Total], Total],
        columns: Columns = None,
        *,
        progress: bool = False,
    ) -> Total:
        """`reduce` by a function that is also told each chunk's first row number.

        `plan` makes that function from the `FIRST_ROWS`, and from the number of rows if known.
        """
        chunks = self.chunks(columns, progress=progress)
        first = next(chunks)
        summarise = plan(getattr(first, "iloc", first)[:FIRST_ROWS], None)
        return reduce_chunks(chain([first], chunks), summarise, merge)

    def _refuse_empty(self) -> NoReturn:
        raise ValueError(f"{self.argument} has no rows; pass one row per observation")


def reduce_chunks(
    chunks: Iterator[Any],
    summarise: Callable[[Any, int], Total],
    merge: Callable[[Total, Total], Total],
    start: int = 0,
) -> Total:
    """Of at least one chunk, of which the first begins at row `start`."""
    chunk = next(chunks)
    total = summarise(chunk, start)
    start += len(chunk)
    for chunk in chunks:
        total = merge(total, summarise(chunk, start))
        start += len(chunk)
    return total
