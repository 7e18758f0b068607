import pickle

import numpy as np
import pandas as pd
import pytest
from bench.independence import LINKS, NULLS, tilted
from bench.null_cases import autoregressive
from scipy import stats

import nnklcpp as nk


@pytest.mark.parametrize(
    "name",
    [
        "two 20% flags, 50 rows",
        "a rating and a count, 50 rows",
        "20% of rows copied",
        "AR(0.95), 300 rows",
        "weights that undo a link, 300 rows",
        "the same, 1 column of whole numbers",
    ],
)
def test_null_p_values_are_uniform(name):
    draw, rng = NULLS[name], np.random.default_rng(0)
    p = [nk.independence_test(**draw(rng), n_resamples=19).pvalue for _ in range(200)]
    assert stats.binomtest(np.sum(np.less_equal(p, 0.1)), 200, 0.1).pvalue > 0.005
    assert np.mean(p) == pytest.approx(0.525, abs=0.07)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_links_are_found_both_ways(link):
    rng = np.random.default_rng(0)
    x, z = link(rng.uniform(-1, 1, 900), *rng.normal(size=(2, 900)))
    assert nk.independence_test(x, z, n_resamples=99).pvalue == 0.01
    assert nk.independence_test(z, x, n_resamples=99).pvalue == 0.01


def test_the_monotone_component_is_the_correlation_of_normal_scores():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    scores = stats.norm.ppf(stats.rankdata([x, x + 3 * noise], axis=1) / 401)
    size = np.corrcoef(scores)[0, 1] * 399**0.5  # a standard normal under the null
    expected = (size - stats.halfnorm.mean()) / stats.halfnorm.std()
    result = nk.independence_test(np.exp(x), x + 3 * noise)
    assert result.components["monotone"] == pytest.approx(expected, rel=0.1)


def test_series_are_permuted_unless_both_have_memory():
    rng = np.random.default_rng(0)
    x, noise = autoregressive(rng, 600, 1), rng.normal(size=600)
    declared = nk.independence_test(x, noise, block=None, n_resamples=19)
    assert nk.independence_test(x, noise, n_resamples=19).statistic == declared.statistic


def test_a_trend_is_not_permuted_against_a_series():
    rng = np.random.default_rng(0)

    def pvalue():
        trend = np.linspace(0, 4, 400) + rng.normal(size=400)
        return nk.independence_test(autoregressive(rng, 400, 1), trend, n_resamples=19).pvalue

    assert np.mean([pvalue() <= 0.05 for _ in range(60)]) < 0.2


@pytest.mark.parametrize("n", [300, 3000], ids=["shifted", "signed"])
def test_links_between_series_are_found(n):
    x, z = autoregressive(np.random.default_rng(0), n, 2).T
    assert nk.independence_test(x, x + z / 3, n_resamples=199).pvalue <= 0.02


def test_labels_gaps_and_threads():
    x = np.random.default_rng(0).normal(size=(200, 2))
    labels = np.where(x[:, 0] * x[:, 1] > 0, "same", "other").tolist()
    expected = nk.independence_test(x[:-1], labels[:-1], n_resamples=99, n_jobs=1)
    x[-1] = np.nan
    result = nk.independence_test(x, labels, n_resamples=99, n_jobs=3, nan_policy="omit")
    result = pickle.loads(pickle.dumps(result))
    assert result.pvalue == 0.01
    np.testing.assert_array_equal(result.null_distribution, expected.null_distribution)


def test_weights_decide_which_law_is_tested():
    x, z, undoing = tilted(np.random.default_rng(0)).values()
    plain = nk.independence_test(x, z, n_resamples=99)
    equal = nk.independence_test(x, z, weights=np.full(300, 0.2), n_resamples=99)
    assert plain.pvalue == 0.01
    np.testing.assert_array_equal(equal.null_distribution, plain.null_distribution)
    x, z = np.random.default_rng(1).normal(size=(2, 300))
    linking = np.where(x * z > 0, 3, 1)
    assert nk.independence_test(x, z, weights=linking, n_resamples=99).pvalue == 0.01
    one, three = (nk.independence_test(x, z, weights=undoing, n_jobs=n) for n in (1, 3))
    np.testing.assert_allclose(one.null_distribution, three.null_distribution, atol=1e-4)


def test_weighted_rare_flags_that_meet_once_are_no_evidence():
    rng = np.random.default_rng(0)
    draw = NULLS["log-normal weights, two 5% flags, 300 rows"]
    p = [nk.independence_test(**draw(rng), n_resamples=39).pvalue for _ in range(100)]
    assert np.mean(np.less_equal(p, 0.05)) <= 0.08


def test_degenerate_input():
    x = np.random.default_rng(0).normal(size=50)
    assert nk.independence_test(x, 2 * x).pvalue == 0.001
    with pytest.warns(nk.DroppedColumnsWarning, match="z"):
        assert nk.independence_test(x, np.ones(50)).pvalue == 1
    with pytest.raises(ValueError, match="z has 49"):
        nk.independence_test(x, x[1:])
    with pytest.raises(ValueError, match="3 complete rows"):
        nk.independence_test(x[:3], x[3:6])


def test_two_categories_of_many_levels_that_agree_in_a_fifth_of_their_rows():
    rng = np.random.default_rng(0)
    x, other = rng.integers(100, size=(2, 1000))
    z = np.where(rng.random(1000) < 0.2, rng.permutation(100)[x], other)
    result = nk.independence_test(pd.Categorical(x), pd.Categorical(z))
    assert result.pvalue == 0.001
    assert result.components["levels"] > 10


@pytest.mark.parametrize("size", [400, 10**11])
def test_a_contingency_table_is_tested_as_by_pearson(size):
    table = size // 4 + round(0.55 * size**0.5) * np.array([[1, -1], [-1, 1]])
    result = nk.independence_test(
        [0, 0, 1, 1], [0, 1, 0, 1], counts=table.ravel(), n_resamples=4999
    )
    expected = stats.chi2_contingency(table, correction=False).pvalue
    assert result.pvalue == pytest.approx(expected, abs=0.015)


def test_counts_of_a_sparse_table():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 3000))

    def pvalue(z):
        rows, counts = np.unique(np.c_[x, z].round(1), axis=0, return_counts=True)
        return nk.independence_test(*rows.T, counts=counts, n_resamples=999).pvalue

    assert pvalue(3 * noise) > 0.001
    assert pvalue(3 * noise + x / 2) == 0.001


def test_wide_variables_are_refused_unless_they_are_reduced():
    x, noise = np.random.default_rng(0).normal(size=(2, 60, 768))
    x[:, :300] += noise[:, :1]
    with pytest.raises(ValueError, match=r"768 columns.*65,536 pairs.*n_components"):
        nk.independence_test(x, x + noise)
    assert nk.independence_test(x, x + noise, n_components=3, n_resamples=99).pvalue == 0.01
