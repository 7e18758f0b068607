"""Sources that their own library streams: Arrow streams, DuckDB relations, polars' lazy frames."""

import tempfile
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NoReturn
from weakref import WeakSet

from nnklcpp._tables.sources.frames import CHUNK_ROWS
from nnklcpp._tables.sources.source import Source

# A call may be interrupted, and the next one must not take the rest of a stream for the whole.
_opened_readers: WeakSet[Any] = WeakSet()


def data_columns(schema: Any) -> tuple[Hashable, ...]:
    """An Arrow schema's names, without those under which pandas stored its index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return tuple(name for name in schema.names if name not in index)


def to_table(batch: Any) -> Any:
    """A record batch as a table, with its views of text as the plain text that kernels take."""
    import pyarrow as pa

    table = pa.Table.from_batches([batch])
    for at, field in enumerate(table.schema):
        if str(field.type) == "string_view":
            table = table.set_column(at, field.name, table.column(at).cast("large_string"))
    return table


@dataclass(eq=False)
class StreamSource(Source):
    """A stream of record batches, which can be read once.

    With `is_repeatable`, it is first copied to a temporary file that has no name.
    """

    reader: Any
    is_repeatable: bool
    _copy: IO[bytes] | None = None

    def _frames(self, columns: list[Hashable]) -> Iterator[Any]:
        for batch in self._replayed() if self.is_repeatable else self._consumed():
            yield to_table(batch.select(columns))

    def _consumed(self) -> Iterator[Any]:
        import pyarrow as pa

        if self.reader in _opened_readers:
            self._refuse_empty()
        _opened_readers.add(self.reader)
        try:
            yield from self.reader
        except (pa.ArrowException, OSError) as error:
            raise ValueError(
                f"the stream {self.argument} broke off ({error}); open it anew"
            ) from None

    def _replayed(self) -> Iterator[Any]:
        import pyarrow as pa

        if self._copy is None:
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            with pa.ipc.new_stream(copy, self.reader.schema) as writer:
                for batch in self._consumed():
                    writer.write_batch(batch)
            self._copy = copy
        self._copy.seek(0)
        yield from pa.ipc.open_stream(self._copy)

    def _refuse_empty(self) -> NoReturn:
        raise ValueError(
            f"the stream {self.argument} has no rows, or has been read already; a stream can be "
            "read only once, so open it anew"
        )

    def __del__(self) -> None:
        if self._copy is not None:
            self._copy.close()


@dataclass(eq=False)
class RelationSource(Source):
    """A DuckDB relation, whose query runs anew for each pass."""

    relation: Any

    def _frames(self, columns: list[Hashable]) -> Iterator[Any]:
        import pyarrow as pa

        quoted = ['"' + str(name).replace('"', '""') + '"' for name in columns]
        chosen = self.relation.project(", ".join(quoted))
        with pa.RecordBatchReader.from_stream(chosen) as reader:
            yield from map(to_table, reader)


@dataclass(eq=False)
class LazySource(Source):
    """A lazy frame of polars, whose query runs anew for each pass."""

    frame: Any

    def _frames(self, columns: list[Hashable]) -> Iterator[Any]:
        chosen = self.frame.select(columns)
        if hasattr(chosen, "collect_batches"):
            yield from chosen.collect_batches(chunk_size=CHUNK_ROWS)
        else:  # polars streams from 1.34 on
            yield chosen.collect()
