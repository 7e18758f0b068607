import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal, stats
from scipy.spatial import KDTree
from scipy.special import digamma

import nnklcpp as nk

METHODS = ["auto", "nn"]
NORMAL = stats.norm.entropy()


def normal(seed, n=1000, dim=3):
    return np.random.default_rng(seed).normal(size=(n, dim))


def standard(z):
    return stats.norm.logpdf(z).sum(axis=1)


def test_nn_is_kozachenko_leonenko():
    x = normal(0, 200)
    radii = KDTree(x).query(x, 2)[0][:, 1]
    expected = np.log(4 / 3 * np.pi * radii**3) + digamma(200) + np.euler_gamma
    np.testing.assert_allclose(nk.entropy(x, method="nn").pointwise, expected)
    result = nk.kl_to_density(x, standard, method="nn")
    np.testing.assert_allclose(result.pointwise, -expected - standard(x))
    assert result.diagnostics["entropy"] == pytest.approx(expected.mean())


@pytest.mark.parametrize("dim", [1, 10])
@pytest.mark.parametrize(
    "law",
    [stats.norm(), stats.uniform(), stats.lognorm(1), stats.cauchy(), stats.dweibull(3)],
    ids=lambda law: law.dist.name,
)
def test_samples_match_their_own_law(law, dim):
    x = law.rvs((1000, dim), random_state=0)
    result = nk.kl_to_density(x, lambda z: law.logpdf(z).sum(axis=1))
    assert result.value == pytest.approx(0, abs=0.05 * dim**0.5)
    assert (result.method, result.k) == ("corrected", 5)


def test_thin_correlated_gaussians():
    mixing = np.logspace(0, -4, 8)[:, None] * normal(1, 8, 8)
    truth = 8 * NORMAL + np.linalg.slogdet(mixing)[1]
    assert nk.entropy(normal(0, 3000, 8) @ mixing).value == pytest.approx(truth, abs=0.12)


def shapes(dim=8):
    """Rows whose columns depend on each other, and their true mean log density."""
    z, mixing = normal(0, 2000, dim), normal(1, dim, dim)
    banana = np.column_stack([z[:, :4] + z[:, 4:] ** 2, z[:, 4:]])
    yield "banana", banana, standard(z).mean()
    funnel = np.column_stack([z[:, 1:] * np.exp(z[:, :1]), z[:, 0]])
    yield "funnel", funnel, (standard(z) - (dim - 1) * z[:, 0]).mean()
    sources = stats.laplace.rvs(size=z.shape, random_state=0)
    truth = stats.laplace.logpdf(sources).sum(axis=1).mean() - np.linalg.slogdet(mixing)[1]
    yield "mixed sources", sources @ mixing, truth
    student = stats.multivariate_t(shape=mixing @ mixing.T, df=2)
    rows = student.rvs(2000, random_state=0)
    yield "student", rows, student.logpdf(rows).mean()


@pytest.mark.parametrize("case", list(shapes()), ids=lambda case: case[0])
def test_dependent_columns(case):
    assert -nk.entropy(case[1]).value == pytest.approx(case[2], abs=0.08)


@pytest.mark.parametrize("distance", [1e5, 1e12, 1e40])
def test_one_outlier_costs_only_its_own_term(distance):
    x = normal(0)
    clean = nk.entropy(x).value
    x[0, 0] = distance
    assert nk.entropy(x).pointwise[1:].mean() == pytest.approx(clean, abs=0.12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_scale_adds_its_logarithm(method, factor):
    x = normal(0, 200)
    expected = nk.entropy(x, method=method).value + 3 * np.log(factor)
    assert nk.entropy(x * factor, method=method).value == pytest.approx(expected, abs=1e-6)


def test_units_offsets_and_order():
    x, units = np.exp(normal(0, 3000)), np.array([1e-20, 3, 1e9])
    value = nk.entropy(x).value
    assert nk.entropy(x * units).value == pytest.approx(value + np.log(units).sum(), abs=1e-6)
    assert nk.entropy(x + 1e8).value == pytest.approx(value, abs=1e-3)
    assert nk.entropy(x[::-1]).value == pytest.approx(value, abs=1e-9)
    assert nk.entropy(x[:, ::-1]).value == pytest.approx(value, abs=0.02)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, np.asfortranarray, list])
def test_logpdf_is_called_once_on_a_copy(convert):
    x, shapes = normal(0, 60), []

    def destructive(z):
        shapes.append(z.shape)
        values, z[:] = standard(z), 0
        return values[:, None]

    expected = nk.kl_to_density(x, standard).value
    assert nk.kl_to_density(convert(x), destructive, confidence_level=0.9).value == expected
    assert nk.kl_to_density(x, destructive).value == expected
    assert shapes == [(60, 3)] * 2
    np.testing.assert_array_equal(x, normal(0, 60))


def test_omitted_rows_never_reach_logpdf():
    x = normal(0, 80)
    holed = np.insert(x, 5, np.nan, axis=0)
    result = nk.kl_to_density(holed, standard, nan_policy="omit", confidence_level=0.9)
    assert np.flatnonzero(np.isnan(result.pointwise)).tolist() == [5]
    assert np.nanmean(result.pointwise) == pytest.approx(result.value)
    assert result.interval == nk.kl_to_density(x, standard, confidence_level=0.9).interval
    assert pickle.loads(pickle.dumps(result)).value == result.value


def metropolis(steps):
    rng, chain = np.random.default_rng(0), [np.zeros(2)]
    for move, threshold in zip(2 * normal(1, steps, 2), np.log(rng.random(steps)), strict=True):
        old, new = chain[-1], chain[-1] + move
        chain.append(new if threshold < (old @ old - new @ new) / 2 else old)
    return np.array(chain)


def tied_cases():
    rng, x = np.random.default_rng(0), normal(1, 2000)
    yield "rounded", x.round(1)
    yield "float32", x.astype(np.float32)
    yield "copies", np.vstack([x, x[:400]])
    yield "resample", x[rng.integers(2000, size=2000)]
    wide = 1.5 * normal(2, 4000)
    weights = np.exp(standard(wide) - standard(wide / 1.5))
    yield "importance", wide.repeat(rng.poisson(3 * weights), axis=0)
    yield "metropolis", metropolis(10_000)


@pytest.mark.filterwarnings("ignore:.*autocorrelated")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", list(tied_cases()), ids=lambda case: case[0])
def test_ties(method, case):
    assert nk.kl_to_density(case[1], standard, method=method).value == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("dim", [1, 3])
def test_integers_give_the_discrete_entropy(dim):
    x = stats.poisson(3).rvs((3000, dim), random_state=0)
    assert nk.entropy(x).value == pytest.approx(dim * stats.poisson(3).entropy(), abs=0.08)
    with pytest.raises(ValueError, match="tied"):
        nk.entropy(x, ties="raise")


def test_the_mode_of_sparse_flags_is_no_point_mass():
    x = stats.bernoulli(0.1).rvs((3000, 3), random_state=0)
    assert nk.entropy(x).value == pytest.approx(3 * stats.bernoulli(0.1).entropy(), abs=0.08)


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_columns_are_dropped(method):
    x = normal(0, 300, 2)
    wide = np.column_stack([x, np.ones(300), x.sum(axis=1)])
    with pytest.warns(nk.DroppedColumnsWarning, match="columns 2, 3.*minus infinite"):
        assert nk.entropy(wide, method=method).value == nk.entropy(x, method=method).value
    with pytest.warns(nk.DroppedColumnsWarning, match="KL may be infinite"):
        assert np.isfinite(nk.kl_to_density(wide, standard, method=method).value)
    with pytest.warns(nk.DroppedColumnsWarning):
        assert nk.entropy(np.ones(30), method=method).value == 0


@pytest.mark.parametrize("method", METHODS)
def test_point_masses_are_called_out(method):
    x = normal(0)
    x[100:400, 0] = 0
    with pytest.warns(nk.SupportWarning, match="frequent.*column 0.*minus infinite"):
        assert np.isfinite(nk.entropy(x, method=method).value)
    x[100:400] = 0
    with pytest.warns(nk.SupportWarning, match="row 100 of x occurs 300 times"):
        assert 0.5 < nk.kl_to_density(x, standard, method=method).value < 5


def test_few_rows():
    with pytest.warns(nk.UnreliableEstimateWarning, match="12 rows for 20 columns"):
        assert np.isfinite(nk.entropy(normal(0, 12, 20)).value)
    with pytest.raises(ValueError, match=r"x has 4 usable rows.*at least 6"):
        nk.kl_to_density(normal(0, 4), standard)


def test_a_slow_chain_of_the_right_target_is_near_zero():
    steps = np.random.default_rng(0).normal(size=(8000, 3))
    chain = signal.lfilter([(1 - 0.98**2) ** 0.5], [1, -0.98], steps, axis=0)
    assert nk.kl_to_density(chain, standard, block=None).value > 0.2  # neighbours in time are close
    assert abs(nk.kl_to_density(chain, standard).value) < 0.15


def test_a_missing_constant_is_called_out():
    with pytest.warns(nk.UnreliableEstimateWarning, match="not normalised"):
        result = nk.kl_to_density(normal(0), lambda z: -0.5 * (z**2).sum(axis=1))
    assert result.value == pytest.approx(-1.5 * np.log(2 * np.pi), abs=0.1)


def spoilt(value):
    return lambda z: np.where(np.isin(np.arange(len(z)), [7, 9]), value, standard(z))


@pytest.mark.parametrize(
    ("logpdf", "error", "message"),
    [
        (spoilt(-np.inf), ValueError, r"-inf at row 7 of x \(2 rows in all\).*infinite"),
        (spoilt(np.inf), ValueError, r"\+inf at row 7"),
        (spoilt(np.nan), ValueError, "NaN at row 7"),
        (lambda z: np.ma.masked_equal(spoilt(1)(z), 1), ValueError, "NaN at row 7"),
        (stats.norm.logpdf, ValueError, r"shape \(40, 3\).*sum over axis 1"),
        (lambda z: 0.0, ValueError, r"shape \(\).*\(40,\)"),
        (lambda z: None, TypeError, "NoneType"),
        (spoilt(1j), TypeError, "complex"),
        (stats.norm(), TypeError, r"pass its \.logpdf"),
    ],
)
def test_bad_logpdf(logpdf, error, message):
    with pytest.raises(error, match=message):
        nk.kl_to_density(normal(0, 40), logpdf)


def test_bad_tables_and_options():
    frame = pd.DataFrame({"mass": normal(0, 40)[:, 0], "kind": pd.Categorical(["a", "b"] * 20)})
    with pytest.raises(TypeError, match="categories in column 'kind'"):
        nk.entropy(frame)
    frame.loc[3, "mass"] = np.nan
    with pytest.raises(ValueError, match="missing values in column 'mass'"):
        nk.entropy(frame[["mass"]], nan_policy="category")
    with pytest.raises(ValueError, match=r"600 columns.*reduce the dimension first$"):
        nk.entropy(normal(0, 40, 600))
    with pytest.raises(ValueError, match='method must be one of "auto", "corrected", "nn"'):
        nk.entropy(normal(0), method="nng")


def test_intervals_cover():
    covered = 0
    for seed in range(30):
        low, high = nk.entropy(normal(seed, 200, 1), confidence_level=0.95).interval
        covered += low < NORMAL < high
        assert high - low < 0.45
    assert covered >= 26
