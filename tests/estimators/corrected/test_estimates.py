"""The default estimator against known divergences, on plain and on awkward samples."""

import numpy as np
import pytest
from bench.accuracy_cases import awkward_families, from_tilt
from bench.cases import families, true_kl
from numpy.testing import assert_allclose
from scipy import stats
from tests.preprocess.test_ties import CASES as TIED

import nnklcpp as nk

pytestmark = pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def value(x, y):
    return nk.kl_divergence(x, y).value


def laws(name, dim):
    return (families(dim) | awkward_families(dim))[name]


def draw(pair, rng, n, m=None):
    return pair[0].rvs(size=n, random_state=rng), pair[1].rvs(size=m or n, random_state=rng)


@pytest.mark.parametrize(
    "name",
    ["same", "iso-corr", "lognormal", "banana", "bimodal", "laplace", "cauchy", "tails", "cross"],
)
def test_families(rng, name):
    pair = laws(name, 6)
    mean = np.mean([value(*draw(pair, rng, 1000)) for _ in range(3)])
    assert mean == pytest.approx(true_kl(*pair, rows=50_000), abs=0.13)


@pytest.mark.parametrize("case", TIED)
def test_tied_samples_give_the_kl_of_their_laws(rng, case):
    truth, samples = TIED[case]
    assert np.mean([value(*samples(rng)) for _ in range(2)]) == pytest.approx(truth, abs=0.1)


def test_the_same_array_twice(rng):
    x = rng.lognormal(size=(500, 4))
    assert value(x, x) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("n", "m", "dim", "draws", "tolerance"),
    [
        (1000, 1000, 1, 4, 0.06),
        (30, 30, 1, 30, 0.15),
        (30, 30, 5, 30, 0.2),
        (1000, 1000, 50, 1, 0.2),
        (50, 3000, 5, 8, 0.15),
        (3000, 50, 5, 8, 0.2),
    ],
)
def test_shapes(rng, n, m, dim, draws, tolerance):
    pairs = [(rng.normal(size=(n, dim)), rng.normal(dim**-0.5, 1, (m, dim))) for _ in range(draws)]
    assert np.mean([value(*pair) for pair in pairs]) == pytest.approx(0.5, abs=tolerance)


@pytest.mark.parametrize(("n", "dim"), [(6, 1), (6, 3), (12, 10), (30, 20), (20, 60)])
def test_too_few_rows_do_not_explode(rng, n, dim):
    assert all(abs(value(*rng.normal(size=(2, n, dim)))) < 2 for _ in range(8))


@pytest.mark.parametrize("sample", [0, 1])
@pytest.mark.parametrize("where", [np.s_[7, 2], np.s_[7]])
def test_an_outlier_counts_as_one_row(rng, sample, where):
    pair = draw(laws("iso-corr", 5), rng, 1000)
    clean = value(*pair)
    pair[sample][where] = 1e12
    assert value(*pair) == pytest.approx(clean, abs=0.08)


@pytest.mark.parametrize("noise", [1e-2, 1e-5])
@pytest.mark.parametrize(("mean", "scale", "truth"), [(1, 1, 0.5), (0, 3, np.log(3) - 4 / 9)])
def test_a_difference_across_nearly_collinear_columns(rng, noise, mean, scale, truth):
    x, y = rng.normal(size=(2, 2000, 4))
    y[:, 3] = mean + scale * y[:, 3]
    for rows in (x, y):
        rows[:, 3] = rows[:, 0] + rows[:, 1] + noise * rows[:, 3]
    assert value(x, y) == pytest.approx(truth, abs=0.1)


def test_trees_find_a_chequered_tilt(rng):
    rows = rng.lognormal(size=(4000, 5))
    case = from_tilt("", rows, 1.5 * np.sign(np.log(rows[:, 1]) * np.log(rows[:, 3])), 1000, 1000)
    result = nk.kl_divergence(*case.draw(rng))
    assert result.diagnostics["experts"]["trees"] > 0
    assert result.value == pytest.approx(case.truth, abs=0.15)


def test_the_network_finds_an_oblique_wave(rng):
    rows = rng.normal(size=(4000, 4))
    case = from_tilt("", rows, 2 * np.sin(1.25 * rows.sum(axis=1)), 1000, 1000)
    result = nk.kl_divergence(*case.draw(rng))
    assert result.diagnostics["experts"]["network"] > 0
    assert result.value == pytest.approx(case.truth, abs=0.15)


def test_the_error_falls_where_every_model_is_wrong(rng):
    pair = laws("parity", 3)
    truth = stats.entropy([0.95, 0.05], [0.5, 0.5])
    few = np.mean([abs(value(*draw(pair, rng, 300)) - truth) for _ in range(5)])
    many = nk.kl_divergence(*draw(pair, rng, 10_000))
    assert abs(many.value - truth) < min(few / 2, 0.05)


def test_terms_follow_the_log_ratio(rng):
    p, q = laws("banana", 4)
    x, y = draw((p, q), rng, 2000)
    terms = nk.kl_divergence(x, y).pointwise
    assert np.corrcoef(terms, p.logpdf(x) - q.logpdf(x))[0, 1] > 0.85


@pytest.mark.parametrize("name", ["iso-corr", "gamma", "five-blobs"])
def test_order_and_units_do_not_matter(rng, name):
    x, y = draw(laws(name, 5), rng, 400)
    rows, columns, units = rng.permutation(400), rng.permutation(5), np.logspace(-8, 8, 5)
    moved = nk.kl_divergence((x * units)[rows][:, columns], (y * units)[::-1, columns])
    assert_allclose(moved.pointwise, nk.kl_divergence(x, y).pointwise[rows], atol=1e-6)


@pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")
@pytest.mark.parametrize(("count", "dim"), [(30, 10), (60, 20)])
def test_mixtures_that_mislead_do_not_throw_the_regression_off(rng, count, dim):
    """On few rows of one heavy-tailed law, the mixtures' log ratio is large and wrong."""
    pairs = rng.normal(size=(150, 2, count, dim)) / np.sqrt(rng.chisquare(2, (150, 2, count, 1)))
    assert np.abs(nk.kl_divergence_batch(pairs).values).max() < 2


def test_diagnostics_tell_what_was_chosen(rng):
    normal, skewed, clustered = (
        nk.kl_divergence(*draw(laws(name, 4), rng, 1000)).diagnostics
        for name in ("iso-corr", "lognormal", "clusters")
    )
    assert (normal["warped"], normal["components"], normal["experts"]["trees"]) == (False, 1, 0)
    assert skewed["warped"]
    assert clustered["components"] > 1


@pytest.mark.parametrize(
    ("scale", "n", "m"), [(0.22, 2000, 2000), (0.1, 6000, 3000), (0.004, 800, 800)]
)
def test_a_narrow_sample_inside_a_wide_one(rng, scale, n, m):
    truth = 5 * (-np.log(scale) + (scale**2 - 1) / 2)
    values = [value(rng.normal(0, scale, (n, 5)), rng.normal(size=(m, 5))) for _ in range(3)]
    assert_allclose(values, truth, rtol=0.05)


def test_a_skewed_posterior_inside_a_weighted_flat_prior(rng):
    x, y = 0.3 + rng.gamma(3, 0.01, (2000, 4)), rng.beta(0.7, 1, (4000, 4))
    result = nk.kl_divergence(x, y, weights=(None, y.prod(axis=1) ** 0.3))
    assert result.diagnostics["ball_mass_weight"] == 1
    assert result.value == pytest.approx(-4 * stats.gamma(3, scale=0.01).entropy(), rel=0.06)


def test_a_product_of_three_columns_among_many(rng):
    rows = rng.normal(size=(7000, 20))
    case = from_tilt("", rows, 1.5 * np.sign(rows[:, [3, 11, 17]].prod(axis=1)), 3000, 3000)
    assert value(*case.draw(rng)) == pytest.approx(case.truth, abs=0.15)


def rules(rows):
    return 2.5 * ((rows[:, 0] > 0) & (rows[:, 1] < 0.4) & (rows[:, 2] > -0.5)) - 0.7


def test_learners_follow_weights_and_unequal_sizes(rng):
    """Weights alone make the difference here, and y has too many rows for all to be learned."""
    x, y = rng.normal(size=(1500, 4)), rng.normal(size=(20_000, 4))
    result = nk.kl_divergence(x, y, weights=(np.exp(rules(x)), None))
    assert result.diagnostics["experts"]["trees"] > 0.5
    assert result.value == pytest.approx(stats.entropy(np.exp(rules(y)), np.ones(len(y))), abs=0.1)


def test_learners_ignore_order_units_threads_and_which_sample_is_first(rng):
    rows = rng.normal(size=(2500, 4))
    x, y = from_tilt("", rows, rules(rows) + np.sin(2 * rows.sum(axis=1)), 700, 800).draw(rng)
    first, units = nk.js_divergence(x, y, n_jobs=1), np.logspace(-5, 5, 4)
    assert min(first.diagnostics["experts"][name] for name in ("trees", "network")) > 0
    assert nk.js_divergence(x, y, n_jobs=2).value == first.value
    moved = nk.js_divergence((y * units)[::-1, ::-1], (x * units)[::-1, ::-1])
    assert moved.value == pytest.approx(first.value, abs=1e-4)


def test_equal_laws_read_zero_on_rows_that_need_mixtures(rng):
    law = laws("five-blobs", 8)[0]
    assert max(abs(value(*draw((law, law), rng, 3000))) for _ in range(3)) < 0.02


@pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")
def test_ball_masses_leave_out_a_row_that_both_samples_hold():
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 0.005, (1000, 2)), rng.normal(size=(3000, 2))
    y[:10] = x[:10]
    result = nk.kl_divergence(x, y)
    assert result.diagnostics["ball_mass_weight"] > 0.1
    assert result.pointwise[:10].mean() == pytest.approx(result.value, abs=0.7)
