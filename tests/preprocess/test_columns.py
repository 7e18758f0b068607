"""Scale, degenerate columns and support."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tests.reading import read_tables

from nnklcpp._preprocess import prepare
from nnklcpp._preprocess.scaling import robust_standardiser
from nnklcpp._runtime.warnings import DroppedColumnsWarning, SupportWarning
from nnklcpp._tables.ranks import median

PAIR = np.random.default_rng(0).normal(size=(2, 300, 3))


def prepared(x, y, **options):
    return prepare(read_tables({"x": x, "y": y}), **options)


def with_column(column, pair=PAIR):
    return np.concatenate([pair, column[..., None]], axis=2)


def test_clean_samples_pass_without_a_copy():
    x, y = PAIR
    data = prepared(x, y)
    assert np.shares_memory(data.arrays[0], x) and np.shares_memory(data.arrays[1], y)
    assert data.samples[0].records is None and data.log_jacobian == 0


@pytest.mark.parametrize("factor", [1e-300, 1e-150, 1e150, 4e307])
def test_extreme_scales_get_one_power_of_two(factor):
    data = prepared(*PAIR * factor)
    assert len(set(data.encoder.scale)) == 1 and np.log2(data.encoder.scale[0]) % 1 == 0
    assert_array_equal(data.arrays, PAIR * factor * data.encoder.scale)
    assert 0.01 < data.arrays[0].std() < 100


def test_a_far_origin_is_removed_exactly():
    x, y = PAIR + 1e8
    data = prepared(x, y)
    assert_array_equal(data.arrays[0] - data.arrays[1], x - y)
    assert np.abs(data.arrays).max() < 10


@pytest.mark.parametrize("per_column", [False, True])
def test_wild_units_lose_no_column(per_column):
    data = prepared(*PAIR * [1e-150, 1, 1e150], per_column=per_column)
    assert data.columns.tolist() == [0, 1, 2]
    assert np.abs(np.log10(data.samples[0].summary.scatter.diagonal())).max() < 50
    if per_column:
        assert_allclose(np.log10(data.arrays[0].std(axis=0)), 0, atol=1.5)


def test_constant_columns_are_dropped_by_name():
    x, y = (pd.DataFrame(rows, columns=list("abc")).assign(b=0.1) for rows in PAIR)
    with pytest.warns(DroppedColumnsWarning, match="column 'b'"):
        data = prepared(x, y)
    assert_array_equal(data.arrays, PAIR[..., [0, 2]])
    assert data.diagnostics["dropped_columns"] == [1]


def test_no_column_may_be_left():
    with pytest.warns(DroppedColumnsWarning):
        data = prepared(np.ones((9, 2)), np.ones((7, 2)))
    assert [rows.shape for rows in data.arrays] == [(9, 0), (7, 0)]


COMBINED = with_column(PAIR @ [0.3, -2, 0] + 5)
DEPENDENT = {
    "combination": COMBINED,
    "copy": with_column(PAIR[..., 1]),
    "float32": COMBINED.astype(np.float32),
    "far": COMBINED + 1e8,
    "tiny": COMBINED * 1e-150,
    "units": COMBINED * [1e-100, 1, 1e100, 1e50],
    "counts": with_column(PAIR.round().sum(axis=2), PAIR.round()),
    "one-hot": np.eye(4)[np.random.default_rng(0).integers(4, size=(2, 300))],
}


@pytest.mark.parametrize("kind", DEPENDENT)
def test_exact_combinations_of_earlier_columns_are_dropped(kind):
    with pytest.warns(DroppedColumnsWarning, match="column 3: an exact linear"):
        assert prepared(*DEPENDENT[kind]).columns.tolist() == [0, 1, 2]


def changed(pair, where, value):
    pair = pair.copy()
    pair[where] = value
    return pair


INDEPENDENT = {
    "nearly": with_column(PAIR[..., 0] + 1e-9 * PAIR[:, ::-1, 1]),
    "all but one row": changed(COMBINED, (0, 0, 3), COMBINED[0, 0, 3] + 1e-4),
    "in x only": changed(COMBINED, (1, slice(None), 3), PAIR[1, ::-1, 0] + 5),
    "fill value": changed(PAIR, (0, 0), 1e36),
    "few rows": PAIR.reshape(2, 30, 30),
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_other_columns_are_kept(kind):
    assert prepared(*INDEPENDENT[kind]).diagnostics["dropped_columns"] == []


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (changed(PAIR, (1, slice(None), 2), 0), "y is constant in column 2"),
        (changed(PAIR, (..., 2), [[0], [1]]), "x is constant in column 2"),
        (changed(PAIR, (1, slice(None), 1), PAIR[1, :, 1] + 50), "do not overlap in column 1"),
        (changed(PAIR, 1, PAIR[1] + 4.5), "a plane parts them"),
    ],
)
def test_signs_of_an_infinite_kl_give_one_warning(pair, message):
    with pytest.warns(SupportWarning, match=message) as caught:
        data = prepared(*pair)
    assert len(caught) == 1 and np.std(data.arrays, axis=1).min() > 0
    assert_array_equal(prepared(*pair, check_support=False).arrays, data.arrays)


@pytest.mark.parametrize("decimals", [1, 15])
def test_a_column_beyond_the_range_of_float64_is_refused(decimals):
    x, y = PAIR.round(decimals)
    y[3, 1] = 1e80
    with pytest.raises(ValueError, match=r"column 1 span too many orders of magnitude.* 1e\+80"):
        prepared(x, y)


def test_a_far_code_for_unknown_gets_a_cell_that_float64_can_resolve():
    x, y = PAIR.copy()
    x[:50, 0] = y[:50, 0] = -1e30
    column = np.concatenate([rows[:, 0] for rows in prepared(x, y).arrays])
    assert len(np.unique(column)) == len(column)


@pytest.mark.parametrize("count", [4, 31])
def test_the_robust_scale_passes_over_gaps_and_a_spike(count):
    rows = PAIR[0, :count].copy()
    rows[0, 1] = np.nan
    rows[1:, 2] = np.maximum(rows[1:, 2], np.sort(rows[1:, 2])[-2])
    centres, spreads = robust_standardiser(rows)
    for column, centre, spread in zip(rows.T, centres, spreads, strict=True):
        known = column[~np.isnan(column)]
        assert centre == np.median(known) == median(known)
        assert spread == np.quantile(np.abs(known - centre)[known != centre], 0.5, method="higher")
