import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nnklcpp._tables.labels import are_classes, pool_rare_classes, read_with_labels
from nnklcpp._tables.options import TableOptions


def read(labels, x=(1, 2, 3), **options):
    return read_with_labels({"x": x, "labels": labels}, "labels", TableOptions(**options))


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "b"],
        [1, "1", 1],
        [(1, 2), (1, 3), (1, 2)],
        [frozenset("a"), 2.5, frozenset("a")],
        np.array([[True], [False], [True]]),
        np.array(["2021", "2020", "2021"], dtype="datetime64[D]"),
        pd.Series(["b", "a", "b"], dtype="category", index=[7, 8, 9]),
        pd.Categorical(["b", "a", "b"]),
        pd.DataFrame({"label": ["b", "a", "b"]}),
        pl.Series(["b", "a", "b"]),
    ],
)
def test_any_hashable_labels_are_numbered_by_appearance(labels):
    _, column = read(labels)
    assert column.rows[:, 0].tolist() == [0, 1, 0] and len(column.levels[0]) == 2


@pytest.mark.parametrize(
    "labels",
    [
        [5, None, 7],
        np.array([5, np.nan, 7]),
        np.ma.masked_equal([5, 6, 7], 6),
        pd.Series([5, None, 7], dtype="Int64"),
        pl.Series([5, None, 7]),
    ],
)
def test_missing_labels_are_located_or_omitted(labels):
    with pytest.raises(ValueError, match="labels has NaN at row 1"):
        read(labels)
    table, column = read(labels, [np.nan, 2, 3], nan_policy="omit")
    assert (table.kept.tolist(), column.rows.tolist(), column.levels[0]) == ([2], [[0]], (7,))


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ([0, 1], ValueError, "2 entries but x has 3 rows"),
        (np.eye(3), ValueError, r"shape \(3, 3\)"),
        ([[0], [1], [0]], TypeError, "hashable"),
        ("abc", TypeError, "sequence"),
        (None, TypeError, "sequence"),
    ],
)
def test_bad_labels(labels, error, message):
    with pytest.raises(error, match=message):
        read(labels)


def test_dates_of_any_unit_are_measurements():
    steps = np.random.default_rng(0).integers(10**15, size=50)
    for unit in ("M8[ns]", "m8[ns]", "M8[us]"):
        assert not are_classes(steps.astype(unit))
    assert are_classes(steps[:3].repeat(5).astype("M8[ns]"))


def test_fractions_that_a_join_repeats_are_measurements():
    values = np.random.default_rng(0).random(40).repeat(5)
    assert not are_classes(values)
    assert are_classes(values, prefer_classes=True)
    assert are_classes(np.arange(40.0).repeat(5))


def test_a_table_of_one_column_holds_labels():
    _, labels = read(pa.table({"label": ["b", "a", "b"]}))
    assert (labels.rows[:, 0].tolist(), labels.levels[0]) == ([0, 1, 0], ("b", "a"))


@pytest.mark.parametrize(
    ("values", "members"),
    [([5, 5, 5, 7, 7, 1, 2], [[5], [7], [1, 2]]), ([5, 5, 5, 7, 7, 1], [[1, 5], [7]])],
)
def test_rare_classes_are_pooled(values, members):
    codes, pooled = pool_rare_classes(np.array(values), None, fewest=2)
    assert [each.tolist() for each in pooled] == members
    assert all(value in pooled[code] for value, code in zip(values, codes, strict=True))
