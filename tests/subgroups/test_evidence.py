import itertools

import numpy as np
import pytest
from scipy import stats

from nnklcpp import _core
from nnklcpp._subgroups.evidence import design_effects, log_ratio, pvalue_bound
from nnklcpp._subgroups.stacked import StackedRows


@pytest.mark.parametrize(("n", "m"), [(25, 25), (8, 120)])
def test_the_bound_holds_against_the_exact_distribution(n, m):
    hits = np.array(list(itertools.product(range(n + 1), range(m + 1))), float)
    evidence = np.array([log_ratio(np.column_stack([row, (n, m) - row])) for row in hits])
    order = np.argsort(-evidence)
    bounds = [pvalue_bound(least, cost=0) for least in evidence[order]]
    for rate in (0.02, 0.1, 0.3, 0.5):
        chances = stats.binom.pmf(hits, (n, m), rate).prod(axis=1)
        assert (np.cumsum(chances[order]) <= np.multiply(bounds, 1 + 1e-9)).all()  # it is attained


def test_the_design_effect_of_rows_that_are_alike_in_units():
    rng = np.random.default_rng(0)
    units = np.tile(np.repeat(np.arange(1000), 10), 2)
    is_hit = rng.random(20_000) < np.repeat(rng.beta(2, 2, 2000), 10)  # a correlation of 0.2
    stacked = StackedRows(np.empty((20_000, 0)), 10_000, [], np.ones(20_000), units=units)
    everywhere = np.ones(20_000, bool)
    effects = design_effects(stacked, is_hit, everywhere, everywhere)
    assert effects == pytest.approx(1 + 9 * 0.2, rel=0.15)


def search(codes, sizes, is_ordered, x_count, **options):
    rows, columns = codes.shape
    return _core.search_rules(
        codes,
        np.array(sizes),
        np.array(is_ordered),
        np.arange(columns),
        np.zeros(rows, np.int8),
        1,
        np.ones(rows),
        x_count,
        **{"depth": 2, "width": 30, "results": 1, "discounts": (1.0, 1.0), **options},
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_the_core_finds_the_rule_that_trying_all_of_them_finds(threads):
    rng = np.random.default_rng(1)
    sizes = [4, 9]
    codes = rng.integers(sizes, size=(3000, 2)).astype(np.uint8)
    is_x = np.arange(3000) < 1500
    is_kept = ~(is_x & (codes[:, 0] == 2) & (codes[:, 1] >= 3) & (codes[:, 1] <= 6))
    codes, is_x = codes[is_kept], is_x[is_kept]

    def score(level, first, last):
        inside = (codes[:, 0] == level) & (codes[:, 1] >= first) & (codes[:, 1] <= last)
        table = stats.contingency.crosstab(is_x, inside).count
        return stats.chi2_contingency(table, correction=False, lambda_=0).statistic / 2

    ranges = list(itertools.combinations(range(9), 2))
    best = max(((level, *ends) for level in range(4) for ends in ranges), key=lambda r: score(*r))
    [(conditions, found, cost, _)] = search(
        codes, sizes, [False, True], is_x.sum(), threads=threads
    )
    assert conditions == {0: [best[0]], 1: list(range(best[1], best[2] + 1))}
    assert found == pytest.approx(score(*best))
    # Half for each condition, then one of 4 levels at 1/2, and one of 28 inner ranges at 1/4.
    assert np.exp(-cost) == pytest.approx((1 / 4) * (2 / 2**2) * (1 / 8) * (1 / 112))


def test_the_core_refuses_a_code_beyond_its_column():
    with pytest.raises(ValueError, match="a code is out of range"):
        search(np.full((5, 1), 6, np.uint8), [4], [True], 2)
