"""The few things that are done to a chunk, which may be a frame of Arrow, polars or pandas."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Indices, is_instance

CHUNK_ROWS = 1 << 18  # enough to hide Python's cost for a chunk, at some tens of megabytes


def take_rows(data: Any, rows: Indices) -> Any:
    """Some rows of a frame, a series, an array or a list, by position."""
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    if isinstance(data, list | tuple):
        return [data[row] for row in rows.tolist()]
    if type(data).__module__.startswith("pyarrow"):
        return data.take(rows)
    return (data if hasattr(data, "shape") else np.asarray(data))[rows]


def concatenate(frames: list[Any]) -> Any:
    """The rows of frames of one library, one frame after another."""
    if len(frames) == 1:
        return frames[0]
    if is_instance(frames[0], "polars", "DataFrame"):
        import polars as pl

        return pl.concat(frames)
    if is_instance(frames[0], "pandas", "DataFrame"):
        from dask.dataframe.dispatch import concat  # It unites the partitions' categories.

        return concat(frames)
    import pyarrow as pa

    return pa.concat_tables(frames)


def in_even_chunks(frames: Iterable[Any]) -> Iterator[Any]:
    """The same rows in chunks of about `CHUNK_ROWS`, however they were cut."""
    waiting: list[Any] = []
    n_waiting = 0
    for frame in frames:
        rows = getattr(frame, "iloc", frame)
        for start in range(0, len(frame), CHUNK_ROWS):
            waiting.append(rows[start : start + CHUNK_ROWS])
            n_waiting += len(waiting[-1])
            if 2 * n_waiting > CHUNK_ROWS:
                yield concatenate(waiting)
                waiting = []
                n_waiting = 0
    if waiting:
        yield concatenate(waiting)
