"""The core's scan and spreading, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from nnklcpp import _core

LAWS = {
    "normal": lambda r, shape: r.normal(size=shape),
    "counts": lambda r, shape: r.poisson(2, shape) - 1.0,
    "heavy": lambda r, shape: r.standard_cauchy(shape).round() ** 3,
    "all magnitudes": lambda r, shape: r.choice([-1, 1], shape) * 10 ** r.uniform(-320, 308, shape),
}


@pytest.mark.parametrize("sizes", [[1], [24, 1], [25, 300, 7], [20_000, 900]])
@pytest.mark.parametrize("law", LAWS)
def test_a_scan_finds_ranges_ties_and_identical_rows(law, sizes):
    rng = np.random.default_rng(0)
    samples = [LAWS[law](rng, (size, 2)) for size in sizes]
    scan, pooled = _core.scan(samples, 2), np.concatenate(samples)
    assert_array_equal(scan.low, np.concatenate([rows.min(axis=0) for rows in samples]))
    assert_array_equal(scan.high, np.concatenate([rows.max(axis=0) for rows in samples]))
    assert scan.repeating == [j for j in (0, 1) if len(np.unique(pooled[:, j])) < len(pooled)]
    _, first, group_of = np.unique(pooled + 0.0, axis=0, return_index=True, return_inverse=True)
    found = np.arange(len(pooled)) if scan.first_identical is None else scan.first_identical
    assert_array_equal(found, first[group_of.ravel()])
    assert len(np.unique(_core.hash_rows(pooled))) == len(first)


@pytest.mark.parametrize("count", [2, 511, 512, 8191, 8192, 70_000])
def test_sorting_tells_apart_values_that_share_their_leading_bits(count):
    rng = np.random.default_rng(count)
    values = rng.choice([-1e6, -1.0, 1e-30, 1.0, 3e9], count) * (1 + 1e-11 * rng.random(count))
    below, _ = _core.rank_masses(values)
    assert_array_equal(below, np.sort(values).searchsorted(values))


def test_a_long_column_is_sorted_in_place():
    rng = np.random.default_rng(0)
    column = rng.permutation(600_000)[:, None] // 3 * 1.0
    spread, cells, _ = _core.spread_ties(column.copy(), [0], 0, True)
    assert_array_equal(cells[0][:, 0], np.arange(200_000) - 0.5)
    assert np.abs(spread - column).max() <= 0.5


def test_tied_values_are_uniform_up_to_half_way_to_the_next():
    values = np.array([0.0, 1, 3, 4, 6])
    rows = np.random.default_rng(0).choice(values, (5000, 1)).repeat(2, axis=1)
    rows[0] = np.nan
    spread, cells, _ = _core.spread_ties(rows.copy(), [0, 1], 0, True)
    edges = np.array([-0.5, 0.5, 2, 3.5, 5, 7])
    assert_allclose(cells[0], np.c_[edges[:-1], edges[1:], np.zeros((5, 2))])
    at = np.searchsorted(values, rows[1:])
    uniform = (spread[1:] - edges[at]) / np.diff(edges)[at]
    assert np.isnan(spread[0]).all() and stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(uniform.T)[0, 1]) < 0.05
    assert_array_equal(_core.spread_ties(rows.copy(), [0, 1], 0, True, threads=2)[0], spread)


@pytest.mark.parametrize(
    "call",
    [
        lambda rows: _core.scan([]),
        lambda rows: _core.scan([rows, rows[:, :1]]),
        lambda rows: _core.scan([rows[:0]]),
        lambda rows: _core.scan([rows * np.nan]),
        lambda rows: _core.spread_ties(rows, [2], 0, True),
        lambda rows: _core.spread_ties(rows, [0, 0], 0, True),
        lambda rows: _core.spread_ties(rows * np.inf, [0], 0, True),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(ValueError, match="must"):
        call(np.ones((5, 2)))


@pytest.mark.parametrize("count", [0, 1, 40, 5000])
@pytest.mark.parametrize("law", LAWS)
def test_rank_masses_match_all_comparisons(law, count):
    rng = np.random.default_rng(0)
    values = LAWS[law](rng, count)
    weights = rng.exponential(size=count)
    for given, used in [(None, np.ones(count)), (weights, weights)]:
        below, equal = _core.rank_masses(values, given)
        assert_allclose(below[:50], (values < values[:50, None]) @ used)
        assert_allclose(equal[:50], (values == values[:50, None]) @ used)


def test_rank_masses_refuse_what_they_cannot_sort():
    with pytest.raises(ValueError, match="finite"):
        _core.rank_masses(np.array([1, np.nan]))
    with pytest.raises(ValueError, match="shape"):
        _core.rank_masses(np.ones(3), np.ones(2))
