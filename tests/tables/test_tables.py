from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from tests.reading import read_tables

from nnklcpp._tables.reading import read_table

CLEAN = np.array([[30000.0, 2], [-30000, 4], [5, 6]])
NAMED = {"a": [30000, -30000, 5], "b": [2, 4, 6]}

SAME_AS_CLEAN = {
    "list": CLEAN.tolist(),
    "int16": CLEAN.astype(np.int16),
    "float32": CLEAN.astype(np.float32),
    "big-endian": CLEAN.astype(">f8"),
    "fortran": np.asfortranarray(CLEAN),
    "strided": np.repeat(CLEAN, 2, axis=0)[::2],
    "unaligned": np.frombuffer(b"\0" + CLEAN.tobytes(), offset=1).reshape(3, 2),
    "objects": CLEAN.astype(object),
    "decimals": [[Decimal(value) for value in row] for row in CLEAN],
    "masked": np.ma.array(CLEAN),
    "pandas": pd.DataFrame(NAMED),
    "nullable": pd.DataFrame(NAMED).astype({"a": "Int64", "b": "Float32"}),
    "polars": pl.DataFrame(NAMED),
    "polars decimal": pl.DataFrame(NAMED).cast(pl.Decimal(10, 2)),
}


@pytest.mark.parametrize("kind", SAME_AS_CLEAN)
def test_containers_give_the_clean_rows(kind):
    rows = read_table(SAME_AS_CLEAN[kind], "x").rows
    assert type(rows) is np.ndarray and rows.dtype == np.float64
    assert rows.flags.c_contiguous and rows.flags.aligned
    assert_array_equal(rows, CLEAN)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
def test_one_column_of_booleans(wrap):
    assert_array_equal(read_table(wrap([True, False]), "x").rows, [[1], [0]])


def test_clean_and_memory_mapped_rows_are_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", CLEAN)
    for data in (CLEAN, np.load(tmp_path / "x.npy", mmap_mode="r")):
        assert np.shares_memory(read_table(data, "x").rows, data)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name_and_arrays_by_position(frame):
    swapped = frame({"b": NAMED["b"], "a": NAMED["a"]})
    for table in read_tables({"w": CLEAN, "x": pd.DataFrame(NAMED), "y": swapped}):
        assert_array_equal(table.rows, CLEAN)
        assert table.names == ("a", "b") and table.rows.flags.c_contiguous


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pl.DataFrame({"a": [1], "c": [2]}), "lacks 'b' and has the extra 'c'"),
        (pd.DataFrame([[1, 2, 3]], columns=["b", "a", "a"]), "y repeats the column names 'a'"),
        (np.ones((2, 3)), "x has 2 columns but y has 3"),
    ],
)
def test_unmatched_columns(y, message):
    with pytest.raises(ValueError, match=message):
        read_tables({"x": pd.DataFrame(NAMED), "y": y})


@pytest.mark.parametrize(
    "data",
    [
        [[1, 1], [2, np.nan], [3, 0]],
        [[1, 1], [2, None], [3, 0]],
        np.ma.masked_equal([[1, 1], [2, 9], [3, 0]], 9),
        np.ma.masked_invalid([[1, 1], [2, np.inf], [3, 0]]),
        pd.DataFrame({0: [1, 2, 3], 1: pd.array([1, None, 0], dtype="Int8")}),
        pd.DataFrame({0: [1, 2, 3], 1: pd.array([True, None, False], dtype="boolean")}),
        pl.DataFrame({"0": [1, 2, 3], "1": [True, None, False]}),
        pl.DataFrame({"0": [1, 2, 3], "1": [1, None, 0]}),
    ],
)
def test_missing_values_are_located_or_omitted(data):
    with pytest.raises(ValueError, match=r"y has NaN at row 1, column '?1'? \(1 row in all.*omit"):
        read_table(data, "y")
    table = read_table(data, "y", "omit")
    assert_array_equal(table.expand(table.rows), [[1, 1], [np.nan, np.nan], [3, 0]])


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([[1, 2], [3, -np.inf]], ValueError, "infinity at row 1, column 1"),
        ([10**400, 1], ValueError, "infinity at row 0"),
        ([1j], TypeError, "complex"),
        (["1.5"], TypeError, "text"),
        (np.array([2, "2"], dtype=object), TypeError, r"text at row 1 \('2'\).*row 0 \(2\)"),
        (pl.DataFrame({"pair": [[1, 2]]}), TypeError, "'pair'.*nested"),
        (scipy.sparse.csr_array(CLEAN), TypeError, "toarray"),
        (scipy.sparse.csr_matrix(CLEAN), TypeError, "toarray"),
        (np.ones((2, 2, 2)), ValueError, r"3-D.*x.reshape\(-1, x.shape\[-1\]\)"),
        ([], ValueError, "no rows"),
        (np.ones((3, 0)), ValueError, "no columns"),
        ([[1, 2], [3]], ValueError, "different lengths"),
        ([[1, np.nan], [2, np.nan]], ValueError, "no rows left.*column 1"),
        (None, TypeError, "got NoneType"),
        (NAMED, TypeError, "got dict"),
    ],
)
def test_refusals_name_the_argument_and_the_cause(data, error, message):
    with pytest.raises(error, match=message) as caught:
        read_table(data, "x", "omit")
    assert "x" in str(caught.value).split()


@pytest.mark.parametrize("n_rows", [1, 50, 70_000])
def test_summary_agrees_with_numpy(n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows, 3))
    rows[:, 1], rows[-1, 0] = 0.1, rows[0, 0]
    summary = read_table(rows, "x").summary
    assert_array_equal(summary.is_constant, np.ptp(rows, axis=0) == 0)
    assert_allclose(summary.mean, rows.mean(axis=0))
    centred = rows - rows.mean(axis=0)
    assert_allclose(summary.scatter, centred.T @ centred, atol=1e-9)
