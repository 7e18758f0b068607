from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from nnklcpp._estimators.baselines.frisk import chance_of_x, frisk_terms, quadrature


@pytest.mark.parametrize(("a", "b"), [(1, 4), (3, 4), (5, 4), (5, 2), (5, 1)])
def test_chance_matches_enumerated_training_sets(a, b):
    for ranks_x in combinations(range(9), 5):
        ranks_y = sorted(set(range(9)) - set(ranks_x))
        sets = product(combinations(ranks_x, a), combinations(ranks_y, b))
        expected = np.mean([min(from_x) < min(from_y) for from_x, from_y in sets])
        ahead = np.array([[ranks_y[0]], [ranks_x[0]]], dtype=float)
        chance = chance_of_x(*ahead, np.array([5]), np.array([4]), a / (a + b))
        assert chance[0] == pytest.approx(expected, abs=1e-12)


def test_quadrature_of_the_true_risk_gives_the_kl():
    grid = np.linspace(-12, 12, 4001)
    p, q = stats.norm.pdf(grid), stats.norm.pdf(grid, 1, 1.2)
    total = 0
    for t, weight in zip(*quadrature(10), strict=True):
        risk = 2 * np.sum(t * p * (1 - t) * q / (t * p + (1 - t) * q)) * (grid[1] - grid[0])
        total += weight / t * (1 - risk / (2 * t * (1 - t)))
    assert total == pytest.approx(np.log(1.2) + 2 / (2 * 1.44) - 0.5, abs=1e-4)


def test_a_selected_subset_keeps_its_divergence():
    y = np.random.default_rng(0).normal(size=(4000, 2))
    duplicates = np.flatnonzero(y[:, 0] > 0)
    terms = frisk_terms(y[duplicates], y, duplicates, rng=np.random.default_rng(1))
    assert terms.mean() == pytest.approx(np.log(2), abs=0.08)


def test_counts_beyond_the_search_depth_are_extrapolated():
    rng = np.random.default_rng(0)
    x, y = rng.random((6000, 1)), (np.arange(3)[:, None] + 0.5) / 3
    with pytest.MonkeyPatch.context() as patch:
        for module in ("balls", "frisk"):
            patch.setattr(f"nnklcpp._estimators.baselines.{module}.DEPTHS", (4, 256))
        shallow = frisk_terms(x, y, rng=rng).mean()
    assert shallow == pytest.approx(frisk_terms(x, y, rng=rng).mean(), abs=0.03)
