"""A column's distinct values and each row's place among them, by the column's own library."""

from typing import Any

import numpy as np

from nnklcpp._runtime.types import Indices, is_instance


def is_missing(value: Any) -> bool:
    """Whether one Python object stands for a missing value."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)  # NaN and NaT


def factorise(values: list[Any]) -> tuple[Indices, list[Any]]:
    """Each value's place among the distinct ones, in order of appearance, or -1 if missing."""
    labels = [label for label in dict.fromkeys(values) if not is_missing(label)]
    code_of = {label: code for code, label in enumerate(labels)}
    return np.fromiter((code_of.get(value, -1) for value in values), np.int64, len(values)), labels


def to_list(column: Any) -> list[Any]:
    """Python objects. By way of NumPy, integers beside a gap would turn to floats."""
    if isinstance(column, np.ndarray) and column.dtype == "M8[ns]":
        return list(column)  # `tolist` would give integers
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return getattr(column, method)()
    return np.asarray(column).tolist()


def factorise_column(column: Any) -> tuple[Indices, list[Any]]:
    """`factorise` for a series or array, without a Python object for each row where that can be."""
    if getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow":  # pandas on Arrow
        column = getattr(column, "array", column).__arrow_array__()
    if is_instance(column, "pyarrow", "Array") or is_instance(column, "pyarrow", "ChunkedArray"):
        codes, labels = _encode_arrow(column)
    elif is_instance(column, "polars", "Series") and _is_polars_text(column):
        codes, labels = _encode_polars(column)
    elif hasattr(column, "factorize"):  # pandas
        codes, distinct = column.factorize()
        labels = to_list(distinct)
    else:
        return factorise(to_list(column))
    # Each library has its own idea of what is missing; `factorise` has the last word.
    renumbered, labels = factorise([*labels, None])  # the last is for the code -1
    return renumbered[codes], labels


def _encode_arrow(column: Any) -> tuple[Indices, list[Any]]:
    import pyarrow as pa

    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    if pa.types.is_dictionary(column.type):  # Each chunk may have a dictionary of its own.
        parts = [_plain_text(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        column = pa.chunked_array(parts, None if parts else pa.null())
    if column.null_count == len(column):
        return np.full(len(column), -1), []
    encoded = _plain_text(column).dictionary_encode().combine_chunks()
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return codes.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()


def _plain_text(column: Any) -> Any:
    """Arrow has few kernels for its views of text."""
    return column.cast("large_string") if str(column.type) == "string_view" else column


def _is_polars_text(column: Any) -> bool:
    return str(column.dtype).startswith(("String", "Categorical", "Enum"))


def _encode_polars(column: Any) -> tuple[Indices, list[Any]]:
    import polars as pl

    text = column.cast(pl.String)
    labels = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1)
    return codes.to_numpy(), labels.to_list()
