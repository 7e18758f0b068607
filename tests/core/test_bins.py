"""The loops that bin a column, against NumPy."""

import numpy as np
import pytest

from nnklcpp import _core


@pytest.mark.parametrize("n_edges", [0, 1, 2, 7, 8, 31, 255])
@pytest.mark.parametrize("n_values", [0, 5, 1003])
def test_bins_are_those_of_a_binary_search(n_edges, n_values):
    rng = np.random.default_rng(0)
    edges = np.sort(rng.normal(size=n_edges))
    values = np.r_[rng.normal(size=n_values), edges, -np.inf, np.inf]
    assert np.array_equal(_core.find_bins(values, edges), np.searchsorted(edges, values, "right"))
    assert _core.find_bins([np.nan], edges) == [0]


@pytest.mark.parametrize("n_knots", [2, 3, 25])
def test_a_broken_line(n_knots):
    rng = np.random.default_rng(0)
    knots, heights = np.sort(rng.normal(size=(2, n_knots)))
    values = np.r_[rng.normal(0, 2, 101), knots, np.nan, -np.inf, np.inf]
    expected = np.interp(values, knots, heights)
    np.testing.assert_allclose(_core.interpolate(values, knots, heights), expected, atol=1e-12)


def test_a_cross_table_leaves_out_larger_bins():
    first, second = np.random.default_rng(0).integers(7, size=(2, 500), dtype=np.uint8)
    expected, *_ = np.histogram2d(first, second, bins=np.arange(6) - 0.5)
    assert np.array_equal(_core.cross_table(first, second, 5), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.find_bins(np.zeros(3), np.arange(256.0)),
        lambda: _core.interpolate(np.zeros(3), np.zeros(1), np.zeros(1)),
        lambda: _core.interpolate(np.zeros(3), np.arange(3.0), np.zeros(2)),
        lambda: _core.cross_table(np.zeros(3, np.uint8), np.zeros(2, np.uint8), 4),
    ],
)
def test_shapes_are_checked(call):
    with pytest.raises(ValueError):
        call()
