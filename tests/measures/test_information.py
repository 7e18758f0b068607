"""Information between any variables, and transfer entropy, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.signal import lfilter

import nnklcpp as nk
from nnklcpp._measures import joint

N = 2000
PAIR = -np.log(0.6)  # of a correlation of 0.8


@pytest.fixture
def rng():
    return np.random.default_rng(14)


@pytest.fixture
def pair(rng):
    x, noise = rng.normal(size=(2, N))
    return x, 0.8 * x + 0.6 * noise


def value(*arguments, **options):
    return nk.mutual_information(*arguments, **options).value


def test_normal_columns_give_their_canonical_correlations(rng):
    x, z = rng.normal(size=(2, N, 8))
    z += x @ rng.normal(size=(8, 8)) / 8
    spreads = [np.linalg.slogdet(np.cov(rows.T))[1] for rows in (x, z, np.hstack([x, z]))]
    fitted = (spreads[0] + spreads[1] - spreads[2]) / 2
    result = nk.mutual_information(np.exp(x), z**3)
    assert result.value == pytest.approx(fitted - 64 / (2 * N), abs=0.02)
    assert result.pointwise.mean() == pytest.approx(result.value)


def test_pointwise_terms_are_log_density_ratios(pair):
    x, z = pair
    truth = stats.norm.logpdf(z, 0.8 * x, 0.6) - stats.norm.logpdf(z)
    assert np.abs(nk.mutual_information(x, z).pointwise - truth).mean() < 0.05


def test_a_common_scale_without_correlation(rng):
    draws = rng.normal(size=(10, N, 6)) / np.sqrt(rng.chisquare(2, (10, N, 1)))
    part = [special.gammaln(v) - v * special.digamma(v) for v in (1, 4, 2.5)]
    errors = [value(rows[:, :3], rows[:, 3:]) for rows in draws] - np.dot(part, [1, 1, -2])
    # One draw has a standard deviation of 0.04, and so tells little of the bias.
    assert abs(errors.mean()) < 0.03
    assert np.sqrt(np.mean(errors**2)) < 0.06


def test_noise_with_edges(rng):
    x = rng.uniform(size=N)
    assert value(x, x + rng.uniform(-0.1, 0.1, N)) == pytest.approx(0.1 - np.log(0.2), abs=0.06)


def test_dependence_that_moves_neither_mean_nor_spread(rng):
    x, z = rng.uniform(size=(2, N))
    crossed = np.floor(4 * z) // 2 * 2 + np.floor(4 * x) % 2 + rng.uniform(size=N)
    assert value(x, crossed) == pytest.approx(np.log(2), abs=0.07)


def test_a_bent_sum_of_many_columns(rng):
    x = rng.normal(size=(N, 8))
    total = x.sum(axis=1) / 8**0.5
    z = np.sin(2 * total) + 0.3 * rng.normal(size=N)
    truth = stats.differential_entropy(z) - stats.norm.entropy(0, 0.3)
    assert value(x, z) == pytest.approx(truth, abs=0.06)
    assert value(z, x) == value(x, z)


def test_both_sides_twisted(rng):
    x, z = rng.normal(size=(2, 2 * N, 3))
    z[:, :2] = 0.8 * x[:, :2] + 0.6 * z[:, :2]
    for rows, at in ((x, [0, 1]), (z, [1, 2])):
        turned = rows[:, at] @ [1, 1j] * np.exp(1j * np.square(rows).mean(axis=1))
        rows[:, at] = np.column_stack([turned.real, turned.imag])
    assert value(x, z) == pytest.approx(2 * PAIR, abs=0.2)


def test_structure_within_a_side_is_no_information(rng, pair):
    def clusters():
        return 3 * np.eye(3)[rng.integers(3, size=N)] + 0.2 * rng.standard_t(2, size=(N, 3))

    assert abs(value(clusters(), clusters())) < 0.01
    x, z = pair
    padded = np.column_stack([z, 2 * z, z**2, clusters()])
    assert value(np.column_stack([x, clusters(), clusters()]), padded) == pytest.approx(
        value(x, z), abs=0.02
    )
    angles = [1.5 * np.pi * (1 + 2 * special.ndtr(each[:, None])) for each in pair]
    rolls = [t * np.hstack([np.cos(t), np.sin(t)]) for t in angles]
    assert PAIR - 0.15 < value(*rolls) < PAIR + 0.05


@pytest.mark.parametrize("f", [lambda c: c[0] * c[1], lambda c: np.abs(c.sum(axis=0))])
def test_a_common_cause_is_no_link_and_hides_none(rng, pair, f):
    given = rng.normal(size=(N, 10))
    x, z = 2 * f(given.T) + rng.normal(size=(2, N))
    assert value(x, z) > 0.3
    assert abs(value(x, z, given)) < 0.01
    x, z = 2 * f(given.T) + pair
    assert value(x, z, given) == pytest.approx(PAIR, abs=0.08)


def test_a_link_whose_sign_is_in_the_condition(rng, pair):
    signs = rng.choice([-1, 1], N)
    named = np.where(signs > 0, "up", "down")
    assert value(pair[0], signs * pair[1], named) == pytest.approx(value(*pair), abs=0.01)


def test_discrete_variables(rng):
    a, b, c = rng.integers(2, size=(3, N))
    assert value(a, a ^ b, b) == pytest.approx(np.log(2), abs=0.04)
    assert abs(value(a, c, b)) < 0.015
    given = rng.normal(size=(N, 5))
    a, b = rng.random((2, N)) < special.expit(given.sum(axis=1) ** 2 / 2 - 2)
    assert value(a, b) > 0.05
    assert abs(value(a, b, given)) < 0.015


def test_mixed_frames_on_both_sides(rng, pair):
    level = rng.integers(6, size=N)
    x = pd.DataFrame({"town": np.array(list("uvwxyz"))[level], "age": pair[0]})
    z = pd.DataFrame({"side": np.array(["l", "r"])[level % 2], "pay": pair[1]})
    assert value(x, z) == pytest.approx(np.log(2) + PAIR, abs=0.06)


def test_what_is_read_as_labels(rng, pair):
    x, z = pair
    for labels in (np.sign(z) / 2, [(c, "t") for c in z > 0], iter(z > 0), (z > 0)[:, None]):
        assert len(nk.mutual_information(x, labels).diagnostics["classes"]) == 2
    dates = pd.Timestamp("2020") + pd.to_timedelta(z, unit="D")
    for same in (z.tolist(), z[:, None].tolist(), pd.Series(dates), z.round(1) + (z == z.max())):
        assert value(x, same) == pytest.approx(value(x, z), abs=0.02)
    given = rng.normal(size=N)
    assert value(x, labels=(z > 0) * 1.5, given=given) == pytest.approx(value(x, z > 0), abs=0.02)


def test_units_threads_and_copies_change_nothing(rng, pair):
    x, z = pair[0], np.abs(pair[1])
    plain = nk.mutual_information(x, z)
    assert_array_equal(nk.mutual_information(x, z, n_jobs=2).pointwise, plain.pointwise)
    assert value(x * 1e150, z * 1e-150) == pytest.approx(plain.value, abs=1e-4)
    assert value(x, z, weights=np.full(N, 3)) == plain.value
    again = rng.integers(N, size=3 * N)
    assert abs(value(*rng.normal(size=(2, N, 4))[:, again])) < 0.01


def test_weights_give_the_weighted_law(rng):
    x, z = 1.5 * rng.normal(size=(2, 3 * N))
    law = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    weights = law.pdf(np.column_stack([x, z])) / stats.norm.pdf([x, z], 0, 1.5).prod(axis=0)
    assert value(np.exp(x), z, weights=weights) == pytest.approx(PAIR, abs=0.05)
    labels = np.where(np.arange(3 * N) < 50, 2, z > 0)
    result = nk.mutual_information(x, labels, weights=weights * (labels < 2))
    assert result.value == pytest.approx(0.25, abs=0.06)
    assert 2 not in result.diagnostics["classes"]


def test_gaps_and_intervals(pair):
    x, z = (each.copy() for each in pair)
    x[:400:2], z[1:400:2] = np.nan, np.nan
    result = nk.mutual_information(x, z, nan_policy="omit", confidence_level=0.99)
    assert_array_equal(np.isnan(result.pointwise), np.arange(N) < 400)
    assert PAIR - 0.12 < result.interval[0] < PAIR < result.interval[1] < PAIR + 0.12
    x = np.where(np.random.default_rng(0).random(N) < 0.3, np.nan, pair[0])
    assert value(x, pair[1], nan_policy="category") == pytest.approx(0.7 * PAIR, abs=0.05)


def test_long_tables_are_fitted_in_parts(rng, pair, monkeypatch, capsys):
    given = rng.normal(size=N)
    whole = nk.mutual_information(*pair, given)
    monkeypatch.setattr(joint, "ROWS_AT_ONCE", 700)
    parts = nk.mutual_information(*pair, given, progress=True)
    assert np.abs(parts.pointwise - whole.pointwise).mean() < 0.08
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize("f", [lambda x: x, np.exp, np.square])
@pytest.mark.parametrize("width", [1, 3])
def test_a_function_of_x_is_finite_and_warns(rng, f, width):
    x = rng.normal(size=(500, width))
    with pytest.warns(nk.UnreliableEstimateWarning, match="may be infinite"):
        assert 3 < value(x, f(x)) < 50


def test_other_warnings(rng):
    with pytest.warns(nk.DroppedColumnsWarning, match=r"z\[0\]"):
        assert value(rng.normal(size=50), np.ones((50, 2))) == 0
    with pytest.warns(nk.UnreliableEstimateWarning, match="only 20 rows for 60 columns"):
        assert np.isfinite(value(*rng.normal(size=(2, 20, 30))))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"z": None}, TypeError, "either z, or labels"),
        ({"labels": np.arange(40) % 2}, TypeError, "not both"),
        ({"z": np.arange(39.0)}, ValueError, "z has 39 entries but x has 40"),
        ({"given": np.arange(39.0)}, ValueError, "given has 39 entries"),
        ({"z": np.r_[:39, np.nan]}, ValueError, "z has NaN at row 39"),
        ({"method": "nn"}, ValueError, "needs class labels"),
        ({"k": 40}, ValueError, "at least 41"),
        ({"weights": np.ones(3)}, ValueError, "one weight for each row"),
        ({"z": np.zeros((40, 600))}, ValueError, "at most 512"),
        ({"z": np.r_[:39, 0.0], "ties": "raise"}, ValueError, "tied|repeat"),
    ],
)
def test_refusals(rng, changes, error, message):
    with pytest.raises(error, match=message):
        nk.mutual_information(**{"x": rng.normal(size=40), "z": rng.normal(size=40)} | changes)


def test_transfer_entropy_of_a_linear_system(rng):
    source, noise = rng.normal(size=(2, N))
    target = lfilter([1], [1, -0.9], np.roll(source, 3) + noise)
    result = nk.transfer_entropy(source, target, lag=3)
    assert result.value == pytest.approx(np.log(2) / 2, abs=0.04)
    assert_array_equal(np.isnan(result.pointwise), np.arange(N) < 3)
    assert nk.transfer_entropy(source, target, history=4).value == pytest.approx(
        result.value, abs=0.01
    )
    idle = [nk.transfer_entropy(source, target, 2), nk.transfer_entropy(target, source, 1, 4)]
    assert_allclose([each.value for each in idle], 0, atol=0.01)


def test_transfer_entropy_is_conditional_information_of_the_pasts(rng):
    source, cause, noise = rng.normal(size=(3, 600))
    source, target = source + cause, np.roll(cause, 1) + noise
    assert nk.transfer_entropy(source, target).value > 0.08
    expected = value(source[:-1], target[1:], np.column_stack([target, cause])[:-1])
    assert nk.transfer_entropy(source, target, 1, 1, cause).value == pytest.approx(expected)
    assert abs(expected) < 0.01


def test_transfer_entropy_of_symbols_with_a_gap(rng):
    source = pd.Series(rng.choice(list("abc"), N))
    result = nk.transfer_entropy(source, source.shift(1), nan_policy="omit")
    assert result.value == pytest.approx(np.log(3), abs=0.04)
    assert np.isnan(result.pointwise).sum() == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": 0}, "lag must be"),
        ({"history": 30}, "beyond the 30 rows"),
        ({"lag": 25}, "5 usable"),
    ],
)
def test_transfer_entropy_refusals(rng, options, message):
    with pytest.raises(ValueError, match=message):
        nk.transfer_entropy(*rng.normal(size=(2, 30)), **options)
