"""Class labels of any hashable type, as integer codes."""

from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import replace
from datetime import date, timedelta
from numbers import Integral, Number
from typing import Any

import numpy as np

from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.convert import in_memory, is_frame, split_columns
from nnklcpp._tables.factors import factorise, to_list
from nnklcpp._tables.indexes import check_same_order
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_paired
from nnklcpp._tables.tables import Table

_MISSING = -1
_FEW_CLASSES = 10
_MOST_FLOAT_CODES = 1024  # whole floats, as a text file's class codes are read
_MEASUREMENTS = (Number, date, timedelta, np.datetime64)


def are_classes(values: Any, *, prefer_classes: bool = False) -> bool:
    """Whether to read a target as class labels, and not as measurements.

    Numbers and times are labels if each of them recurs, and a few integers always are. But a join
    makes measurements recur too, so many fractions or times are labels only with `prefer_classes`.
    """
    try:
        labels = labels_to_list(values)
        fractions = {label for label in labels[:100] if isinstance(label, float) and label % 1 > 0}
        if len(fractions) > _FEW_CLASSES and not prefer_classes:  # the usual case, kept quick
            return False
        codes, classes = factorise(labels)
    except (TypeError, ValueError):  # not one hashable value a row
        return False
    if not all(issubclass(kind, _MEASUREMENTS) for kind in set(map(type, classes))):
        return True
    are_integers = all(map(_is_integer, classes))
    if are_integers and len(classes) <= _FEW_CLASSES:
        return True
    if np.bincount(codes[codes != _MISSING]).min() == 1:
        return False
    if are_integers and len(classes) > _MOST_FLOAT_CODES:
        are_integers = not isinstance(classes[0], float)
    return prefer_classes or are_integers or len(classes) <= _FEW_CLASSES


def _is_integer(label: Any) -> bool:
    if isinstance(label, np.timedelta64):  # which NumPy registers as an integer
        return False
    return isinstance(label, Integral) or (isinstance(label, float) and label.is_integer())


def pool_rare_classes(
    values: Floats, counts: Floats | None, *, fewest: int, most: float = np.inf
) -> tuple[Indices, list[Floats]]:
    """Each row's class, and each class's values, such that every class has `fewest` observations.

    Values that are too rare, or beyond the `most` commonest, make one class. If that is still too
    small it joins the largest, which it hardly changes.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    sizes = np.bincount(codes, counts)
    by_size = np.argsort(-sizes, kind="stable")
    is_rare = sizes < fewest
    if len(distinct) > most:
        is_rare[by_size[int(most) - 1 :]] = True
    pool = len(distinct) if sizes[is_rare].sum() >= fewest else by_size[0]
    class_of = np.unique(np.where(is_rare, pool, np.arange(len(distinct))), return_inverse=True)[1]
    return class_of[codes], [distinct[class_of == code] for code in range(class_of.max() + 1)]


def check_classes(labels: Table) -> None:
    """Refuse a column of labels that makes no classes to compare."""
    n_rows = len(labels.rows) if labels.counts is None else labels.size
    classes = labels.levels[0]
    argument = labels.argument
    if len(classes) < 2:
        raise ValueError(f"{argument} has only the class {classes[0]!r}; pass two or more classes")
    if len(classes) > n_rows / 2:
        raise ValueError(
            f"{argument} has {len(classes)} classes for {n_rows:.0f} rows, as a column of "
            "identifiers has; merge rare classes, or pass a continuous target as numbers"
        )


def read_with_labels(
    arguments: Mapping[str, Any], labelled: str, options: TableOptions
) -> list[Table]:
    """`read_paired`, in which the argument `labelled` becomes one category, whatever its values."""
    check_same_order(arguments)
    codes, classes = _factorise_labels(labels_to_list(arguments[labelled], labelled))
    coded = {**arguments, labelled: np.where(codes == _MISSING, np.nan, codes)}
    tables = read_paired(coded, options)
    at = list(arguments).index(labelled)
    # Omitted rows may take a class with them, and a missing label may have become one.
    present, codes = np.unique(tables[at].rows[:, 0], return_inverse=True)
    levels = tuple(classes[int(code)] if code < len(classes) else None for code in present)
    rows = codes[:, None].astype(np.float64)
    tables[at] = replace(tables[at], rows=rows, levels={0: levels}, stand_ins={})
    return tables


def _factorise_labels(values: list[Any]) -> tuple[Indices, list[Hashable]]:
    try:
        return factorise(values)
    except TypeError as error:
        raise TypeError(
            f"labels must be hashable, such as numbers, strings or tuples; got {error}"
        ) from error


def labels_to_list(labels: Any, argument: str = "labels") -> list[Any]:
    """One Python object for each row."""
    labels = in_memory(labels)
    if is_frame(labels) and len(columns := split_columns(labels, argument)[0]) == 1:
        return to_list(columns[0])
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
