"""Which kind of source an argument is."""

import os
from typing import Any

from nnklcpp._runtime.types import is_instance
from nnklcpp._tables.sources.parquet import open_dataset, open_parquet
from nnklcpp._tables.sources.partitions import DaskSource
from nnklcpp._tables.sources.source import Source
from nnklcpp._tables.sources.streams import LazySource, RelationSource, StreamSource, data_columns

_CLASSES = (
    ("pyarrow.dataset", "Dataset"),
    ("pyarrow.dataset", "Scanner"),
    ("duckdb", "DuckDBPyRelation"),
    ("polars", "LazyFrame"),
    ("dask.dataframe", "DataFrame"),
)


def is_source(data: Any) -> bool:
    """Whether an argument is a table that is not in memory."""
    if isinstance(data, Source | str | os.PathLike):
        return True
    is_stream = hasattr(type(data), "__arrow_c_stream__") and not hasattr(data, "__len__")
    return is_stream or any(is_instance(data, module, name) for module, name in _CLASSES)


def open_source(data: Any, argument: str, *, repeatable: bool = False) -> Source:
    """What `is_source` accepts. Ask for a `repeatable` one in order to make several passes."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return open_parquet(data, argument)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return open_dataset(data, argument)
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        return RelationSource(argument, tuple(data.columns), data)
    if is_instance(data, "polars", "LazyFrame"):
        return LazySource(argument, tuple(data.collect_schema().names()), data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return DaskSource(argument, tuple(data.columns), data)
    import pyarrow as pa

    if is_instance(data, "pyarrow.dataset", "Scanner"):
        data = data.to_reader()
    reader = (
        data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
    )
    return StreamSource(argument, data_columns(reader.schema), reader, repeatable)
