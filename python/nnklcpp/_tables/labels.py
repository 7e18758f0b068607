"""Class labels of any hashable type, as integer codes."""

from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import replace
from datetime import date, timedelta
from numbers import Integral, Number
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Indices
from nnklcpp._tables.columns import factorise, to_list
from nnklcpp._tables.convert import split_columns
from nnklcpp._tables.reading import read_table
from nnklcpp._tables.tables import Table

_MISSING = -1
_FEW_CLASSES = 10


def are_classes(values: Any, most: float = np.inf) -> bool:
    """Whether to read a target as class labels, and not as measurements.

    Numbers and times are labels if each of them recurs. A few integers always are, so that a class
    of one is refused. Beyond `most` classes only integers are, which may well be codes.
    """
    try:
        codes, classes = factorise(labels_to_list(values))
    except (TypeError, ValueError):  # not one hashable value a row
        return False
    are_integers = all(isinstance(label, Integral) for label in classes)
    if not all(isinstance(label, Number | date | timedelta) for label in classes):
        return True
    if are_integers and len(classes) <= _FEW_CLASSES:
        return True
    recur = np.bincount(codes[codes != _MISSING]).min() > 1
    return bool(recur) and (are_integers or len(classes) <= most)


def read_labels(labels: Any, table: Table) -> tuple[Indices, list[Hashable]]:
    """One code per row of `table.rows`, and the class that each code stands for.

    Classes are numbered in order of appearance, so renaming them changes no result.
    """
    codes, classes = _encode(labels, table)
    missing = np.flatnonzero(codes == _MISSING)
    if missing.size:
        raise ValueError(
            f"labels has a missing value at row {table.input_row(missing[0])} ({missing.size} in "
            'all); pass nan_policy="omit" to drop such rows'
        )
    return codes, classes


def read_labelled(
    data: Any, labels: Any, argument: str, nan_policy: str = "raise"
) -> tuple[Table, Indices, list[Hashable]]:
    """`read_table` and `read_labels` together, so that "omit" also drops unlabelled rows."""
    table = read_table(data, argument, nan_policy)
    if nan_policy != "omit":
        return table, *read_labels(labels, table)
    codes, classes = _encode(labels, table)
    if not classes:
        raise ValueError(f"labels is missing for every usable row of {argument}; label some rows")
    labelled = codes != _MISSING
    return table if labelled.all() else table.subset(labelled), codes[labelled], classes


def read_classes(
    x: Any, labels: Any, nan_policy: str, min_rows: int
) -> tuple[Table, Indices, list[Hashable]]:
    """`read_labelled` for labels that must be classes to compare."""
    table, codes, classes = read_labelled(x, labels, "x", nan_policy)
    if len(classes) < 2:
        raise ValueError(f"labels has only the class {classes[0]!r}; pass two or more classes")
    if len(classes) > len(codes) / 2:
        raise ValueError(
            f"labels has {len(classes)} classes for {len(codes)} rows, but each class needs at "
            f"least {min_rows} rows; drop rare classes, or pass a continuous target as numbers"
        )
    return table, codes, classes


def read_label_column(labels: Any, nan_policy: str) -> Table:
    """Labels as a table of one category column."""
    codes, classes = factorise(labels_to_list(labels))
    table = read_table(np.where(codes == _MISSING, np.nan, codes), "labels", nan_policy)
    return replace(table, levels={0: tuple(classes)})


def _encode(labels: Any, table: Table) -> tuple[Indices, list[Hashable]]:
    values = labels_to_list(labels)
    if len(values) != table.n_input:
        raise ValueError(
            f"labels has {len(values)} entries but {table.argument} has {table.n_input} rows; "
            "pass one label per row"
        )
    if table.kept is not None:
        values = [values[row] for row in table.kept.tolist()]
    try:
        return factorise(values)
    except TypeError as error:
        raise TypeError(
            f"labels must be hashable, such as numbers, strings or tuples; got {error}"
        ) from error


def labels_to_list(labels: Any, argument: str = "labels") -> list[Any]:
    """One Python object for each row."""
    if hasattr(labels, "__dask_graph__"):
        labels = labels.compute()
    if not isinstance(labels, Iterable) or isinstance(labels, str | bytes | Mapping | Set):
        raise TypeError(f"{argument} must be a sequence with one label per row; got {labels!r:.60}")
    if not hasattr(labels, "shape"):
        return labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    shape = tuple(labels.shape)
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"{argument} has shape {shape}; pass one label per row, with shape (n,)")
    if len(shape) == 1:
        return to_list(labels)
    return to_list(split_columns(labels, argument)[0][0])
