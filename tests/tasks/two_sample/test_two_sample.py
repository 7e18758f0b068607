import pickle

import numpy as np
import pandas as pd
import pytest
from bench import null_cases, power_cases
from scipy import signal, stats

import nnklcpp as nk


def normal(rng, n=60, dim=3):
    return rng.normal(size=(n, dim))


def copied(rng):
    rows = normal(rng)
    return np.vstack([rows, rows[:20]])


NULLS = {
    "unequal sizes": (lambda r: (normal(r, 15), normal(r, 100)), None),
    "one column": (lambda r: (normal(r, dim=1), normal(r, dim=1)), None),
    "rounded": (lambda r: (normal(r).round(), normal(r).round()), None),
    "copies": (lambda r: (copied(r), copied(r)), None),
    "resampled": (lambda r: (r.choice(normal(r), 60), normal(r)), None),
    "default row": (lambda r: [normal(r) * (r.random((60, 1)) > 0.4) for _ in "xy"], None),
    "AR(0.8)": (lambda r: signal.lfilter([1], [1, -0.8], r.normal(size=(2, 150, 2)), axis=1), 12),
}


@pytest.mark.parametrize(("draw", "block"), NULLS.values(), ids=NULLS)
def test_null_p_values_are_uniform(draw, block):
    rng = np.random.default_rng(0)
    p = [
        nk.two_sample_test(*draw(rng), n_resamples=19, block=block, rng=rng).pvalue
        for _ in range(400)
    ]
    assert stats.binomtest(np.sum(np.less_equal(p, 0.1)), 400, 0.1).pvalue > 0.005
    assert np.mean(p) == pytest.approx(0.525, abs=0.05)


def folded(y):
    """Columns that depend on each other, with the marginals and covariance of independent ones."""
    y[:, 1] = np.abs(y[:, 1]) * np.sign(y[:, 0] * (np.abs(y[:, 0]) - 1.18))
    return y


@pytest.mark.parametrize(
    ("change", "component"),
    [
        (lambda y: y + 0.4, "means"),
        (lambda y: y * [1, 1, 1.8], "one_covariance"),
        (lambda y: y @ [[1, 0.6, 0], [0, 0.8, 0], [0, 0, 1]], "one_covariance"),
        (folded, "neighbours"),
    ],
)
def test_changes_are_found_and_named(change, component):
    x, y = np.random.default_rng(0).normal(size=(2, 300, 3))
    result = nk.two_sample_test(x, change(y), n_resamples=199)
    assert result.pvalue == 1 / 200
    assert result.components[component] > 5


def test_a_change_between_nearly_equal_columns_is_found():
    x, y = np.random.default_rng(0).normal(size=(2, 400, 6))
    x[:, 1], y[:, 1] = x[:, 0], y[:, 0] + 0.05 * y[:, 1]
    assert nk.two_sample_test(x, y).pvalue < 0.01


def test_blocks_keep_their_power():
    x, y = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(2, 600, 2)), axis=1)
    assert nk.two_sample_test(x, y + 1.5, block=30).pvalue < 0.01


def test_sorted_rows_are_still_permuted():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    x, y = (rows[rows[:, 0].argsort()] for rows in (x, y))
    declared = nk.two_sample_test(x, y, block=None, n_resamples=19)
    assert nk.two_sample_test(x, y, n_resamples=19).statistic == declared.statistic


def test_the_frequency_of_a_default_row_counts():
    x, y = np.random.default_rng(0).normal(size=(2, 400, 3))
    x[:120], y[:4] = 0, 0
    assert nk.two_sample_test(x, y).pvalue == 0.001


@pytest.mark.parametrize("block", [None, 10])
def test_shared_rows_are_no_evidence(block):
    y = normal(np.random.default_rng(0), 200)
    assert nk.two_sample_test(y, y, block=block).pvalue == 1
    assert nk.two_sample_test(y[:80], y, block=block).pvalue > 0.05
    assert nk.two_sample_test(y[y[:, 0] > 0], y, block=block).pvalue < 0.01


def test_result_is_consistent_and_repeats():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 4))
    result = nk.two_sample_test(x, y, n_resamples=500, n_jobs=1)
    assert result.null_distribution.shape == (500,)
    assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 501
    again = pickle.loads(pickle.dumps(nk.two_sample_test(x, y, n_resamples=500, n_jobs=3)))
    np.testing.assert_array_equal(again.null_distribution, result.null_distribution)
    assert nk.two_sample_test(x, y, n_resamples=500, rng=1).statistic != result.statistic


def test_chunks_change_nothing(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 100, 4))
    whole = nk.two_sample_test(x, y, n_resamples=50).null_distribution
    monkeypatch.setattr("nnklcpp._runtime.parallel._CHUNK_SECONDS", 0)
    monkeypatch.setattr("nnklcpp._permutation.resampling._WORK_IN_PART", 1000)
    np.testing.assert_allclose(
        nk.two_sample_test(x, y, n_resamples=50).null_distribution, whole, rtol=1e-4
    )


def test_units_and_the_order_of_named_columns_do_not_matter():
    x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    expected = nk.two_sample_test(x, y).statistic
    for convert in (lambda z: 1.8 * z + 32, lambda z: z * [1e-150, 1, 1e150]):
        assert nk.two_sample_test(convert(x), convert(y)).statistic == expected
    assert nk.two_sample_test(x + 1e8, y + 1e8).statistic == pytest.approx(expected, abs=1e-3)
    x, y = (pd.DataFrame(z, columns=list("abc")) for z in (x, y))
    y.loc[100] = np.nan
    assert nk.two_sample_test(x, y[["c", "a", "b"]], nan_policy="omit").statistic == expected


@pytest.mark.parametrize(("n", "m", "dim"), [(2, 2, 1), (2, 3, 5), (10, 12, 600), (40, 2, 2)])
@pytest.mark.parametrize("n_resamples", [1, 30])
def test_tiny_and_wide_samples(n, m, dim, n_resamples):
    rng = np.random.default_rng(0)
    x, y = normal(rng, n, dim), normal(rng, m, dim)
    result = nk.two_sample_test(x, y, n_resamples=n_resamples)
    assert np.isfinite([result.statistic, *result.null_distribution]).all()


def test_constant_samples():
    with pytest.warns(nk.NNKLWarning, match="dropped"):
        assert nk.two_sample_test(np.ones(20), np.ones(30)).pvalue == 1
    assert nk.two_sample_test(np.zeros(20), np.ones(30)).pvalue == 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples must be"),
        ({"n_resamples": 10**12}, "n_resamples must be an integer from 1 to"),
        ({"block": 0}, "block must be"),
        ({"block": 11}, "block=11 needs at least 22 rows in each sample, but x has 20"),
        ({"k": 40}, "k=40 needs 41 distinct rows"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"ties": "raise"}, "tied"),
    ],
)
def test_bad_options(options, message):
    x, y = np.random.default_rng(0).normal(size=(2, 20, 2))
    y[0] = x[0]
    with pytest.raises(ValueError, match=message):
        nk.two_sample_test(x, y, **options)


def test_too_few_rows_or_blocks():
    x, y = np.random.default_rng(0).normal(size=(2, 20, 2))
    with pytest.raises(ValueError, match="y has 1 row"):
        nk.two_sample_test(x, y[:1])
    with pytest.warns(nk.NNKLWarning, match="only 2 independent groups or runs"):
        nk.two_sample_test(x, y, block=10)


def with_category(rng, levels, n=300):
    return pd.DataFrame(normal(rng, n, 5)).assign(shop=pd.Categorical(rng.choice(levels, n)))


@pytest.mark.parametrize("count", [50, 300])
def test_drift_among_many_levels_is_seen(count):
    rng = np.random.default_rng(0)
    x, y = (with_category(rng, np.arange(count) + start) for start in (0, count))
    result = nk.two_sample_test(x, y)
    assert result.pvalue == 0.001
    assert result.components["levels"] > 5


def test_many_levels_keep_the_level():
    rng = np.random.default_rng(0)
    pairs = ([with_category(rng, 30, n) for n in (40, 120)] for _ in range(150))
    pvalues = [nk.two_sample_test(*pair, n_resamples=99).pvalue for pair in pairs]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    "draw",
    [
        null_cases.twice(null_cases.flags, 100),
        null_cases.weighted((150, 2, 0.3, 1.5), (100, 2), 0),
        null_cases.series(400, 1, "auto", 0.9),
    ],
    ids=["flag", "weighted and rounded", "series"],
)
def test_the_level_holds_with_the_default_seed(draw):
    rng = np.random.default_rng(0)
    p = [nk.two_sample_test(**draw(rng), n_resamples=19).pvalue for _ in range(300)]
    assert stats.binomtest(np.sum(np.less_equal(p, 0.1)), 300, 0.1).pvalue > 0.005


def test_weights_say_which_law_is_tested():
    rng = np.random.default_rng(0)
    (x, weights), y = null_cases.importance(rng, 600, 2, 0.5, 1.5), normal(rng, 400, 2)
    plain = nk.two_sample_test(x, y, n_resamples=99)
    assert plain.pvalue == 0.01
    assert nk.two_sample_test(x, y, weights=(weights, None)).pvalue > 0.001
    assert nk.two_sample_test(x, 0.5 + 1.5 * y, weights=(weights, None)).pvalue == 0.001
    equal = nk.two_sample_test(x, y, weights=(np.full(600, 3), None), n_resamples=99)
    assert equal.statistic == plain.statistic


def test_walkers_against_independent_rows():
    rng = np.random.default_rng(0)
    chain, y = null_cases.ensemble(rng, 250), normal(rng, 500)
    assert nk.two_sample_test(chain, y, block="auto").pvalue > 0.001
    assert nk.two_sample_test(chain, y + 1, block="auto", n_resamples=99).pvalue == 0.01


def test_a_rare_flag_is_tested_as_by_fisher():
    x, y = np.arange(2000) % 100 == 0, np.arange(2000) % 56 == 1
    exact = stats.fisher_exact([np.bincount(x), np.bincount(y)]).pvalue
    assert nk.two_sample_test(x, y).pvalue == pytest.approx(exact, abs=0.025)


def test_many_rows_are_searched_by_region_and_a_huge_k_is_refused():
    x, y = np.random.default_rng(0).normal(size=(2, 10_000, 2))
    assert nk.two_sample_test(x, y, n_resamples=39, k=8).components["neighbours"] < 4
    assert nk.two_sample_test(x, folded(y), n_resamples=39, k=8).components["neighbours"] > 20
    with pytest.raises(ValueError, match=r"k=15000 neighbours.*GiB.*at most"):
        nk.two_sample_test(x, y, k=15_000)


@pytest.mark.parametrize("step", [2, 25])
def test_equal_counts_are_no_evidence(step):
    """Some components are constant here, and their rounding errors must not be scaled up."""
    x, y = np.arange(1000) % step == 0, np.arange(3000) % step == 1
    assert nk.two_sample_test(x, y, n_resamples=99).pvalue > 0.5


@pytest.mark.parametrize(
    "name",
    ["AR(0.5), 300 x 3", "20 users of 50 rows, in runs", "100 users of 10 rows, shuffled, groups="],
)
def test_dependent_rows_keep_the_level_by_default(name):
    rng = np.random.default_rng(0)
    cases = (null_cases.DEPENDENT[name](rng) for _ in range(25))
    rejections = sum(nk.two_sample_test(**case, n_resamples=19).pvalue <= 0.1 for case in cases)
    assert stats.binomtest(rejections, 25, 0.1, alternative="greater").pvalue > 0.001


def test_a_group_in_both_samples_is_its_own_control():
    rng = np.random.default_rng(0)
    user = np.arange(40).repeat(5)
    before, after = rng.normal(0, 3, 40)[user] + rng.normal(size=(2, 200))
    assert nk.two_sample_test(after + 1, before, groups=(user, user)).pvalue <= 0.01
    assert nk.two_sample_test(after + 1, before, groups=(user, user + 40)).pvalue > 0.05


@pytest.mark.parametrize("table", [[[20, 1980], [36, 1964]], [[3, 47], [20, 4980]]])
def test_counts_are_tested_as_by_fisher(table):
    result = nk.two_sample_test([1, 0], [1, 0], counts=table, n_resamples=4999)
    assert result.pvalue == pytest.approx(stats.fisher_exact(table).pvalue, rel=0.6, abs=0.002)


@pytest.mark.parametrize("size", [300, 10**12])
def test_counts_of_any_size_keep_the_level_and_show_a_change(size):
    rng = np.random.default_rng(0)
    levels, shares = list("abcdefghij"), np.arange(1, 11) / 55

    def pvalue(other):
        counts = rng.multinomial(size, shares), rng.multinomial(3 * size, other)
        return nk.two_sample_test(levels, levels, counts=counts, n_resamples=19).pvalue

    assert np.mean([pvalue(shares) for _ in range(60)]) == pytest.approx(0.525, abs=0.125)
    changed = shares * (1 + 9 * size**-0.5 * (-1) ** np.arange(10))
    assert pvalue(changed / changed.sum()) == 0.05


def test_ignored_columns_take_no_part():
    x, y = np.random.default_rng(0).normal(size=(2, 100, 2))
    frames = [pd.DataFrame(rows).assign(batch=at) for at, rows in enumerate((x, y))]
    expected = nk.two_sample_test(x, y, n_resamples=19).statistic
    assert nk.two_sample_test(*frames, ignore="batch", n_resamples=19).statistic == expected


@pytest.mark.parametrize(
    ("draw", "component"),
    [
        (lambda rng: power_cases.blob(rng, 600), "neighbours"),
        (lambda rng: power_cases.mixture(rng, 500, sd=0.4), "density"),
        (lambda rng: power_cases.digits(rng, 400, dropped=0), "one_region"),
        (lambda rng: power_cases.perturbed_uniform(rng, 1000, 1, amplitude=0.6), "regions"),
    ],
)
@pytest.mark.filterwarnings("ignore::nnklcpp.DroppedColumnsWarning")  # the images' blank corners
def test_changes_of_every_width_are_found(draw, component):
    result = nk.two_sample_test(*draw(np.random.default_rng(0)), n_resamples=99)
    assert result.pvalue == 0.01
    assert result.components[component] > 3.5
