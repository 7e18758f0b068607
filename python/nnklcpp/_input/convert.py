"""Turn arrays, lists, frames and series into float64 matrices, with NaN for missing values."""

import sys
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from nnklcpp._types import Floats

Names: TypeAlias = tuple[Hashable, ...]

# Values per NumPy call on large input, so that Ctrl-C is seen between calls.
BLOCK_VALUES = 1 << 20

_REFUSED_KINDS = {
    "c": ("complex numbers", "pass the real and imaginary parts as two columns"),
    "U": ("text", "encode it as numbers or leave it out"),
    "S": ("text", "encode it as numbers or leave it out"),
    "T": ("text", "encode it as numbers or leave it out"),
    "M": ("dates", "convert them to numbers, such as days since a start, or leave them out"),
    "m": ("durations", "convert them to numbers, such as seconds, or leave them out"),
    "V": ("structured records", "pass a plain array or a data frame"),
}


def row_blocks(rows: np.ndarray, values: int = BLOCK_VALUES) -> list[slice]:
    """Slices that cover a matrix's rows, with about `values` entries each."""
    if rows.size <= values:
        return [slice(0, len(rows))] if len(rows) else []
    step = max(1, values // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def is_instance(data: Any, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional library, without importing the library."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def is_missing(value: Any) -> bool:
    """Whether one Python object stands for a missing value."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)  # NaN and NaT


def to_matrix(data: Any, argument: str) -> tuple[Floats, Names | None]:
    """A C-contiguous (n, D) matrix, which may be the user's own memory, and a frame's names."""
    if type(data) is np.ndarray:
        return _from_array(data, argument), None
    if is_instance(data, "pandas", "DataFrame"):
        return _from_columns(list(data.items()), len(data), argument)
    if is_instance(data, "polars", "DataFrame"):
        return _from_columns([(column.name, column) for column in data], len(data), argument)
    if is_instance(data, "pandas", "Series") or is_instance(data, "polars", "Series"):
        return _from_series(data, argument), None
    if is_instance(data, "scipy.sparse", "spmatrix") or is_instance(
        data, "scipy.sparse", "sparray"
    ):
        raise TypeError(f"{argument} is a sparse matrix; pass {argument}.toarray()")
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise ValueError(
            f"{argument} has rows of different lengths; give every row the same columns"
        ) from error
    if array.ndim == 0:
        raise TypeError(
            f"{argument} must be an array, a list of rows, a data frame or a series; "
            f"got {type(data).__name__}"
        )
    matrix = _from_array(np.asarray(array), argument)
    if isinstance(array, np.ma.MaskedArray):
        matrix = np.where(np.ma.getmaskarray(array).reshape(matrix.shape), np.nan, matrix)
    return matrix, None


def _from_columns(
    columns: list[tuple[Hashable, Any]], n_rows: int, argument: str
) -> tuple[Floats, Names]:
    matrix = np.empty((n_rows, len(columns)))
    for position, (name, column) in enumerate(columns):
        matrix[:, position] = _from_series(column, f"column {name!r} of {argument}")[:, 0]
    return matrix, tuple(name for name, _ in columns)


def _from_series(series: Any, subject: str) -> Floats:
    dtype = str(series.dtype)
    if dtype.startswith(("category", "Categorical", "Enum")):
        raise TypeError(f"{subject} holds categories; encode them as numbers or leave them out")
    if dtype.startswith(("Array", "List", "Struct")):
        raise TypeError(f"{subject} holds nested values ({dtype}); give each its own column")
    return _from_array(series.to_numpy(), subject)


def _from_array(array: np.ndarray, subject: str) -> Floats:
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(
            f"{subject} is a {array.ndim}-D array of shape {array.shape}; reshape it to "
            "(rows, columns), with one observation in each row"
        )
    if array.dtype == np.float64 and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.kind in _REFUSED_KINDS:
        content, remedy = _REFUSED_KINDS[array.dtype.kind]
        raise TypeError(f"{subject} holds {content} (dtype {array.dtype}); {remedy}")
    if array.dtype.kind == "O":
        return _from_objects(array, subject)
    matrix = np.empty(array.shape)
    with np.errstate(over="ignore"):  # a long double may become infinite, which is refused later
        for block in row_blocks(array):
            matrix[block] = array[block]
    return matrix


def _from_objects(array: np.ndarray, subject: str) -> Floats:
    """Convert value by value, because NumPy's cast would read the text "1" as a number."""
    matrix = np.empty(array.shape)
    for (row, column), value in np.ndenumerate(array):
        if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
            try:
                matrix[row, column] = value
            except OverflowError:
                matrix[row, column] = np.inf
        elif not hasattr(value, "__iter__") and is_missing(value):
            matrix[row, column] = np.nan
        else:
            content = "text" if isinstance(value, str | bytes) else f"a {type(value).__name__}"
            place = f"row {row}" if array.shape[1] == 1 else f"row {row}, column {column}"
            raise TypeError(
                f"{subject} holds {content} at {place} ({value!r}); encode it as real numbers or "
                "leave it out"
            )
    return matrix
