"""Turn arrays, lists, frames and series into float64 matrices, with NaN for missing values."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnklcpp._runtime.types import Floats, is_instance
from nnklcpp._tables.columns import Names, read_column
from nnklcpp._tables.factors import is_missing
from nnklcpp._tables.sources import is_source, open_source
from nnklcpp._tables.sources.streams import data_columns

Levels: TypeAlias = dict[int, Names]  # for each category column, the label of each code

# Values per NumPy call on large input, so that Ctrl-C is seen between calls.
BLOCK_VALUES = 1 << 20

_FLOAT64 = np.dtype(np.float64)
_FRAMES = {"pandas": ["DataFrame"], "polars": ["DataFrame"], "pyarrow": ["Table", "RecordBatch"]}
_SERIES = {
    "pandas": ["Series", "Index"],
    "pandas.api.extensions": ["ExtensionArray"],
    "polars": ["Series"],
    "pyarrow": ["Array", "ChunkedArray"],
}


class Matrix(NamedTuple):
    """C-contiguous (n, D) rows, which may be the user's own memory, and what a frame adds."""

    rows: Floats
    names: Names | None
    levels: Levels
    times: dict[int, str]  # for each column of seconds, whether they were dates or durations


def row_blocks(rows: np.ndarray, values: int = BLOCK_VALUES) -> list[slice]:
    """Slices that cover a matrix's rows, with about `values` entries each."""
    if rows.size <= values:
        return [slice(0, len(rows))] if len(rows) else []
    step = max(1, values // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def is_frame(data: Any) -> bool:
    return _is_one_of(data, _FRAMES)


def in_memory(data: Any) -> Any:
    """A Dask collection computed, and anything else as it is."""
    return data.compute() if hasattr(type(data), "__dask_graph__") else data


def to_matrix(data: Any, argument: str) -> Matrix:
    """Convert one sample. Categories become codes, in order of appearance."""
    return convert_columns(*split_columns(data, argument), None, argument)


def convert_columns(
    columns: Any, names: Names | None, positions: tuple[int, ...] | None, argument: str
) -> Matrix:
    """What `split_columns` gave, or the columns at some `positions` of it."""
    if names is not None and positions is not None:
        names = tuple(names[j] for j in positions)
    matrix, faults = read_columns(columns, names)
    if faults:
        raise TypeError(
            describe_faults(faults, matrix._replace(names=names or positions), argument)
        )
    return matrix


def split_columns(data: Any, argument: str) -> tuple[Any, Names | None]:
    """A sample's columns, as a list or a transposed array, and a frame's names for them."""
    if type(data) is np.ndarray:
        return _as_2d(data, argument).T, None
    if is_source(data):
        data = open_source(data, argument).read()
    data = in_memory(data)
    if is_instance(data, "pandas", "DataFrame"):
        return _pandas_columns(data), comparable(data.columns.tolist())
    if is_instance(data, "polars", "DataFrame"):
        return data.get_columns(), tuple(data.columns)
    if is_frame(data):
        names = data_columns(data.schema)
        return [data.column(j) for j, name in enumerate(data.schema.names) if name in names], names
    if _is_one_of(data, _SERIES):
        return [data], None
    return _as_2d(_as_array(data, argument), argument).T, None


def read_columns(columns: Any, names: Names | None) -> tuple[Matrix, dict[int, TypeError]]:
    """The matrix, and what is wrong with each column that could not be read. Those are NaN."""
    if type(columns) is np.ndarray and columns.dtype.kind in "biuf":
        return Matrix(_as_floats(columns.T), names, {}, {}), {}
    rows = np.full((len(columns[0]) if len(columns) else 0, len(columns)), np.nan)
    matrix, faults = Matrix(rows, names, {}, {}), {}
    for position, column in enumerate(columns):
        try:
            values, labels, time = read_column(column)
        except TypeError as error:
            faults[position] = error
            continue
        rows[:, position] = values
        if labels is not None:
            matrix.levels[position] = labels
        if time is not None:
            matrix.times[position] = time
    return matrix, faults


def describe_faults(faults: dict[int, TypeError], matrix: Matrix, argument: str) -> str:
    """One message for all the columns that could not be read."""
    if (
        matrix.names is None
        and len(set(map(str, faults.values()))) == 1
        and len(faults) == matrix.rows.shape[1]
    ):
        return f"{argument} {faults[0]}"
    names = matrix.names or range(matrix.rows.shape[1])
    return "\n".join(f"column {names[j]!r} of {argument} {fault}" for j, fault in faults.items())


def comparable(names: Any) -> Names:
    """Names with one object for every NaN, which tuples and dictionaries then find equal."""
    return tuple(np.nan if is_missing(name) else name for name in names)


def _pandas_columns(frame: Any) -> Any:
    """Making a series takes longer than copying a small frame's floats all at once."""
    is_small = 0 < math.prod(frame.shape) <= BLOCK_VALUES
    if is_small and all(dtype == _FLOAT64 for dtype in frame.dtypes.tolist()):
        return frame.to_numpy().T
    return [column for _, column in frame.items()]


def _is_one_of(data: Any, classes: dict[str, list[str]]) -> bool:
    return any(is_instance(data, module, name) for module in classes for name in classes[module])


def _as_array(data: Any, argument: str) -> np.ndarray:
    if _is_one_of(data, {"scipy.sparse": ["spmatrix", "sparray"]}):
        raise TypeError(f"{argument} is a sparse matrix; pass {argument}.toarray()")
    has_masked_rows = isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data))
    try:
        array = np.ma.array(data) if has_masked_rows else np.asanyarray(data)
    except ValueError as error:
        raise ValueError(
            f"{argument} has rows of different lengths; give every row the same columns"
        ) from error
    # An unknown kind of frame would lose its names, and be matched by position.
    if array.ndim == 0 or hasattr(data, "columns"):
        raise TypeError(
            f"{argument} must be an array, a list of rows, or a frame or series of pandas, polars "
            f"or Arrow, or the path of Parquet files; got {type(data).__name__}"
        )
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.array(data, dtype=object)  # NumPy has turned the numbers beside text into text
    return array if np.ma.isMaskedArray(array) else np.asarray(array)


def _as_2d(array: np.ndarray, argument: str) -> np.ndarray:
    if array.ndim == 2:
        return array
    if array.ndim == 1:
        return array[:, None]
    raise ValueError(
        f"{argument} is a {array.ndim}-D array of shape {array.shape}, but each row must be one "
        f"observation. For a sampler's chains, pass {argument}.reshape(-1, {argument}.shape[-1]); "
        "for images, pass "
        f"{argument}.reshape(len({argument}), -1)"
    )


def _as_floats(array: np.ndarray) -> Floats:
    if array.dtype == _FLOAT64 and array.flags.c_contiguous and array.flags.aligned:
        return array
    matrix = np.empty(array.shape)
    with np.errstate(over="ignore"):  # a long double may become infinite, which is refused later
        for block in row_blocks(array):
            matrix[block] = array[block]
    return matrix
