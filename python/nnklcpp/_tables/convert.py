"""Turn arrays, lists, frames and series into float64 matrices, with NaN for missing values."""

import sys
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnklcpp._runtime.types import Floats, is_instance

Names: TypeAlias = tuple[Hashable, ...]
Levels: TypeAlias = dict[int, Names]  # for each category column, the label of each code

# Values per NumPy call on large input, so that Ctrl-C is seen between calls.
BLOCK_VALUES = 1 << 20

_SERIES = (("pandas", "Series"), ("pandas", "Categorical"), ("polars", "Series"))
_TEXT_REMEDY = (
    'make it a category column of a data frame, by .astype("category") in pandas or '
    ".cast(pl.Categorical) in polars, or leave it out"
)
_REFUSED_KINDS = {
    "c": ("complex numbers", "pass the real and imaginary parts as two columns"),
    "U": ("text", _TEXT_REMEDY),
    "S": ("text", _TEXT_REMEDY),
    "T": ("text", _TEXT_REMEDY),
    "M": ("dates", "convert them to numbers, such as days since a start, or leave them out"),
    "m": ("durations", "convert them to numbers, such as seconds, or leave them out"),
    "V": ("structured records", "pass a plain array or a data frame"),
}


class Matrix(NamedTuple):
    """C-contiguous (n, D) rows, which may be the user's own memory, and what a frame adds."""

    rows: Floats
    names: Names | None
    levels: Levels


def row_blocks(rows: np.ndarray, values: int = BLOCK_VALUES) -> list[slice]:
    """Slices that cover a matrix's rows, with about `values` entries each."""
    if rows.size <= values:
        return [slice(0, len(rows))] if len(rows) else []
    step = max(1, values // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def is_frame(data: Any) -> bool:
    return is_instance(data, "pandas", "DataFrame") or is_instance(data, "polars", "DataFrame")


def is_missing(value: Any) -> bool:
    """Whether one Python object stands for a missing value."""
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)  # NaN and NaT


def to_matrix(data: Any, argument: str) -> Matrix:
    """Convert one sample. Categories become codes, in order of appearance."""
    if type(data) is np.ndarray:
        return Matrix(_from_array(data, argument), None, {})
    if is_instance(data, "pandas", "DataFrame"):
        return _from_columns(list(data.items()), len(data), argument)
    if is_instance(data, "polars", "DataFrame"):
        return _from_columns([(column.name, column) for column in data], len(data), argument)
    if is_instance(data, "pyarrow", "Table") or is_instance(data, "pyarrow", "RecordBatch"):
        return to_matrix(data.to_pandas(), argument)
    if any(is_instance(data, *kind) for kind in _SERIES):
        rows, labels = _from_series(data, argument)
        return Matrix(rows, None, {} if labels is None else {0: labels})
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
    return Matrix(matrix, None, {})


def _from_columns(columns: list[tuple[Hashable, Any]], n_rows: int, argument: str) -> Matrix:
    matrix, levels = np.empty((n_rows, len(columns))), {}
    for position, (name, column) in enumerate(columns):
        values, labels = _from_series(column, f"column {name!r} of {argument}")
        matrix[:, position] = values[:, 0]
        if labels is not None:
            levels[position] = labels
    return Matrix(matrix, tuple(name for name, _ in columns), levels)


def _from_series(series: Any, subject: str) -> tuple[Floats, Names | None]:
    """One column, and its labels if it holds categories."""
    dtype = str(series.dtype)
    if dtype.startswith(("category", "dictionary")):  # pandas
        codes, labels = series.factorize()
        return np.where(codes < 0, np.nan, codes)[:, None], tuple(labels.tolist())
    if dtype.startswith(("Categorical", "Enum")):  # polars
        labels = series.drop_nulls().unique(maintain_order=True).to_list()
        codes = series.cast(str).cast(sys.modules["polars"].Enum(labels)).to_physical()
        return _from_array(codes.to_numpy(), subject), tuple(labels)
    if dtype.startswith(("Array", "List", "Struct")):
        raise TypeError(f"{subject} holds nested values ({dtype}); give each its own column")
    return _from_array(series.to_numpy(), subject), None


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
            content, remedy = (
                ("text", _TEXT_REMEDY)
                if isinstance(value, str | bytes)
                else (f"a {type(value).__name__}", "encode it as real numbers or leave it out")
            )
            place = f"row {row}" if array.shape[1] == 1 else f"row {row}, column {column}"
            raise TypeError(f"{subject} holds {content} at {place} ({value!r}); {remedy}")
    return matrix
