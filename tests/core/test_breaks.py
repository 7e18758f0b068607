import numpy as np
import pytest

from nnklcpp import _core


def by_least_squares(values, times, at, line, max_memory):
    """The log likelihood ratio of one break and its plain gain, from explicit regressions."""
    count = len(values)
    rows, freedom = np.arange(count), count - 1 - line
    mean = np.column_stack([np.ones(count), times][: 1 + line])
    added = np.column_stack([rows >= at, np.maximum(times - times[at], 0)][: 1 + line])
    fits = []
    for memory in np.sin(np.linspace(0, 1.45, 12)).clip(max=max_memory):
        whiten = np.eye(count) - memory * np.eye(count, k=-1)
        whiten[0, 0] = np.sqrt(1 - memory**2)
        plain = whiten @ mean
        designs = plain, np.c_[plain, whiten @ added], np.c_[plain, rows == at]
        sums = [np.linalg.lstsq(design, whiten @ values, rcond=None)[1][0] for design in designs]
        fits.append([*sums, np.log(np.linalg.det(plain.T @ plain) / (1 - memory**2))])
    *sums, determinants = np.array(fits).T
    none, broken, shocked = freedom * np.log(sums) + determinants
    shock = freedom * (sums[0] / sums[2] - 1)[shocked.argmin()]
    null = min(none.min(), shocked.min() + 5 * np.log1p(shock / 4))
    return (null - broken.min()) / 2, sums[0][0] - sums[1][0]


@pytest.mark.parametrize(("line", "max_memory"), [(False, 1.0), (True, 0.7)])
def test_breaks_are_generalised_least_squares(line, max_memory):
    series = np.random.default_rng(0).normal(size=(2, 23))
    series[1] = series[1].cumsum() + 9 * (np.arange(23) >= 8)
    times = np.random.default_rng(1).exponential(size=23).cumsum()
    ratios, gains, _ = _core.breaks(series, times, line=line, max_memory=max_memory)
    expected = [
        [by_least_squares(v, times, at, line, max_memory) for at in range(2, 22)] for v in series
    ]
    np.testing.assert_allclose(np.dstack([ratios, gains])[:, 2:22], expected, atol=1e-7)


def test_a_constant_has_no_break_and_bad_shapes_are_refused():
    assert np.abs(_core.breaks(np.full((1, 50), 0.3), np.arange(50.0), line=True)[0]).max() < 0.1
    with pytest.raises(ValueError, match="at least 5 steps"):
        _core.breaks(np.ones((1, 4)), np.arange(4.0), line=False)
    with pytest.raises(ValueError, match="times"):
        _core.breaks(np.ones((1, 6)), np.arange(5.0), line=True)


@pytest.mark.parametrize("strategy", ["scan", "tree"])
def test_a_search_leaves_out_a_range_of_rows(strategy):
    rows, at = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=0), np.arange(300)
    squared = np.square(rows[:, None] - rows).sum(axis=2)
    squared[np.abs(at[:, None] - at) <= 20] = np.inf
    index = _core.Index(rows, strategy=strategy)
    found = index.nearest(rows, 3, leave_out=at, reach=20)[1]
    np.testing.assert_array_equal(found, squared.argsort(axis=1)[:, :3])
    with pytest.raises(ValueError, match="k must be"):
        index.nearest(rows, 3, leave_out=at, reach=149)
