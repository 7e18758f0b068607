"""The core's chi-squares between factors and other columns, against SciPy and plain NumPy."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats.contingency import chi2_contingency, crosstab

from nnklcpp import _core


def quartile_bins(values):
    known = values[~np.isnan(values)]
    if not len(known):
        return np.full(len(values), -1)
    edges = np.quantile(known, [0.25, 0.5, 0.75])
    is_top = (values == known.max()) & (values == edges[-1])
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values) + is_top)


def indicators(codes):
    """A centred and scaled column for each code, which is zero where the value is missing."""
    present, counts = np.unique(codes[codes >= 0], return_counts=True)
    shares = counts / max(counts.sum(), 1)
    return ((codes[:, None] == present) - shares) / np.sqrt(shares) * (codes >= 0)[:, None]


def test_two_factors_give_pearson_s_statistic():
    rng = np.random.default_rng(0)
    first = 2 * rng.integers(4, size=300)  # some codes are unused
    second = (first + rng.integers(5, size=300)) // 3
    found, levels = _core.find_associations([first, second], np.empty((300, 0)), True)
    expected = chi2_contingency(crosstab(first, second).count)
    assert found[0, 1] == pytest.approx(expected.statistic)
    assert np.prod(levels - 1) == expected.dof


@pytest.mark.parametrize("count", [1, 6, 203])
def test_numbers_with_ties_and_gaps_match_products_of_indicators(count):
    rng = np.random.default_rng(count)
    numbers = rng.normal(size=(count, 5))
    factor = (numbers[:, 0] * numbers[:, 1] > 0) + rng.integers(2, size=count)
    numbers[:, 2] = numbers[:, 2].round()
    numbers[:, 3] = numbers[:, 3] > -1
    numbers[rng.random(numbers.shape) < [0, 0.2, 0.2, 0, 1]] = np.nan
    bins = [quartile_bins(column) for column in numbers.T]
    sides = [np.where((a < 0) | (b < 0), -1, (a < 2) == (b < 2)) for a, b in combinations(bins, 2)]
    blocks = [indicators(codes) for codes in (factor, *bins, *sides)]
    [found], levels = _core.find_associations([factor], numbers, True)
    expected = [np.square(blocks[0].T @ block).sum() / count for block in blocks]
    assert_allclose(found, expected, atol=1e-9)
    assert_array_equal(levels, [max(block.shape[1], 1) for block in blocks])


@pytest.mark.parametrize("codes", [[0, 1], [0, 1, -2], [0, 1, 10**12]])
def test_bad_codes_are_refused(codes):
    with pytest.raises(ValueError, match=r"shape|range"):
        _core.find_associations([codes], np.zeros((3, 1)), False)
