"""Density ratios and importance weights, against laws whose ratio is known."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import nnklcpp as nk

X, Y, UNSEEN = np.random.default_rng(0).normal(size=(3, 1500, 3))
X = X + np.array([1.0, 0, 0])
TRUTH = UNSEEN[:, 0] - 0.5
CHANNELS = np.array(["web", "shop", "phone"])
P, Q = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])


def error(values, truth=TRUTH):
    return np.sqrt(np.mean((values - truth) ** 2))


def orders(seed, shares, lost, mean, count=2000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "channel": rng.choice(CHANNELS, count, p=shares),
            "size": rng.normal(mean, 1, count).round(1),
            "age": np.where(rng.random(count) < lost, np.nan, rng.normal(40, 10, count)),
        }
    )


@pytest.fixture(scope="module")
def mixed():
    return nk.DensityRatio(nan_policy="category").fit(orders(0, P, 0.3, 0.5), orders(1, Q, 0.1, 0))


@pytest.mark.parametrize("unit", [1, 1e-150, 1e150])
def test_the_ratio_of_two_gaussians_is_learnt_and_stays_finite(unit):
    ratio = nk.DensityRatio().fit(X * unit, Y * unit)
    assert error(ratio.log_ratio(UNSEEN * unit)) < 0.15
    far = ratio.log_ratio([[1.7e308, 0, 0], [-1.7e308, 0, 0], [0, 1e300, -1e300]])
    assert np.abs(far).max() < 30 and far[0] > 0 > far[1]


def test_learners_do_not_follow_the_noise_of_a_lone_column():
    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    assert error(nk.DensityRatio().fit(x + 1, y).log_ratio(UNSEEN[:, 0])) < 0.04


def test_a_mixed_table_s_ratio_is_learnt(mixed):
    rows = orders(2, P, 0.2, 0.25)
    truth = rows.channel.map(dict(zip(CHANNELS, np.log(P / Q), strict=True)))
    truth += 0.5 * rows["size"] - 0.125 + np.log(np.where(rows.age.isna(), 3, 7 / 9))
    assert error(mixed.log_ratio(rows), truth) < 0.25


def test_a_row_s_value_depends_on_nothing_else(mixed):
    rows = orders(2, P, 0.5, 0, count=20)
    together = mixed.log_ratio(rows)
    assert_allclose(
        [mixed.log_ratio(rows[at : at + 1])[0] for at in range(20)], together, atol=1e-5
    )
    assert_array_equal(mixed.log_ratio(pl.from_pandas(rows[rows.columns[::-1]])), together)
    assert_array_equal(pickle.loads(pickle.dumps(mixed)).log_ratio(rows), together)


def test_new_levels_and_gaps_are_read_and_other_columns_refused(mixed):
    rows = orders(2, P, 0, 0, count=3).assign(channel=["fax", None, "web"], size=[0, 0, np.nan])
    with pytest.warns(nk.SupportWarning, match="neither x nor y had 'fax' in column 'channel'"):
        assert np.abs(mixed.log_ratio(rows)).max() < 1.5
    with pytest.raises(ValueError, match="rows must have the columns of x, but lacks 'age'"):
        mixed.log_ratio(rows.drop(columns="age"))
    with pytest.raises(TypeError, match="'age' holds numbers in x but categories in rows"):
        mixed.log_ratio(rows.assign(age="old"))


def test_a_default_row_and_a_few_values_are_counted():
    x, y = X.copy(), Y.copy()
    x[:450] = y[:150] = 0.0
    ratio, rest = nk.DensityRatio().fit(x, y), nk.DensityRatio().fit(x[450:], y[150:])
    assert ratio.log_ratio([[0, 0, 0]]) == pytest.approx(np.log(3), abs=0.01)
    assert_allclose(ratio.log_ratio(UNSEEN), rest.log_ratio(UNSEEN) + np.log(7 / 9), atol=0.01)
    x, y = X[:, 0] > 0, Y[:, 0] > 0
    expected = np.log(np.bincount(x) / np.bincount(y))
    assert_allclose(nk.DensityRatio().fit(x, y).log_ratio([0, 1]), expected, atol=0.01)


def test_weights_projections_and_blocks_are_honoured():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3000, 3))
    weighted = nk.DensityRatio().fit(x, Y, weights=(np.exp(x[:, 0]), None))
    assert error(weighted.log_ratio(UNSEEN)) < 0.2
    axes = rng.normal(size=(3, 200))
    projected = nk.DensityRatio(n_components=3).fit(X @ axes, Y @ axes)
    assert error(projected.log_ratio(UNSEEN @ axes)) < 0.2
    x, y = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(2, 6000, 3)), axis=1)
    assert error(nk.DensityRatio().fit(x, y).log_ratio(UNSEEN), 0) < 0.2


def test_scikit_learn_s_conventions_hold(mixed):
    assert mixed.feature_names_in_.tolist() == ["channel", "size", "age"]
    fresh = clone(mixed).set_params(random_state=np.random.RandomState(0), nan_policy="omit")
    with pytest.raises(NotFittedError):
        fresh.log_ratio(X)
    assert fresh.fit(X[:200], Y[:200]) is fresh and fresh.n_features_in_ == 3
    assert np.isnan(fresh.log_ratio([[0, 0, 0], [0, np.nan, 0]])).tolist() == [False, True]
    with pytest.raises(ValueError, match="at least 6 usable rows, but y has 5"):
        fresh.fit(X, Y[:5])
    with pytest.raises(ValueError, match="ties must be one of"):
        nk.DensityRatio(ties="jitter").fit(X, Y)


def test_weights_carry_the_source_to_the_target():
    found = nk.importance_weights(Y, X)
    assert found.weights.mean() == pytest.approx(1) and found.n_clipped == 0
    assert error(np.log(found.weights), Y[:, 0] - 0.5) < 0.15
    assert found.effective_size == pytest.approx(len(Y) / np.mean(found.weights**2))
    assert_allclose(np.average(Y, axis=0, weights=found.weights), [1, 0, 0], atol=0.15)

    clipped = nk.importance_weights(Y, X, clip=3)
    is_free = clipped.weights < 3
    assert clipped.weights.max() == 3 and clipped.weights.mean() == pytest.approx(1)
    assert np.ptp(clipped.weights[is_free] / found.weights[is_free]) < 1e-12
    assert clipped.n_clipped == np.sum(~is_free) and clipped.effective_size > found.effective_size
    with pytest.raises(ValueError, match=r"clip must be a number in \[1"):
        nk.importance_weights(Y, X, clip=0.99)


@pytest.mark.parametrize("value", [8.0, 0.0])
def test_a_part_of_the_target_that_the_source_lacks_is_reported(value):
    target = np.where(np.random.default_rng(1).random((1500, 1)) < 0.2, value, UNSEEN)
    with pytest.warns(nk.SupportWarning, match="of target lies where source has no rows"):
        assert nk.importance_weights(Y, target).uncovered == pytest.approx(0.2, abs=0.03)
    assert nk.importance_weights(target, Y).uncovered < 0.02


def test_a_small_effective_size_is_reported():
    source, target = np.random.default_rng(0).random((2, 400)) < [[0.03], [0.5]]
    with pytest.warns(nk.UnreliableEstimateWarning, match="effective size of only"):
        nk.importance_weights(source, target)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("count", [1, 15])
def test_a_sentinel_in_the_source_alone_gets_next_to_no_weight(sign, count):
    source = Y.copy()
    source[:count, 0] = 9999
    weights = nk.importance_weights(sign * source, sign * X).weights
    assert weights[:count].max() < 0.5
    assert error(np.log(weights[count:]), Y[count:, 0] - 0.5) < 0.3


@pytest.mark.parametrize(("fitted", "asked"), [("f8", "f4"), ("f4", "f8")])
def test_an_atom_is_known_after_a_cast(fitted, asked):
    x, y = X.copy(), Y.copy()
    x[:600] = y[:30] = atom = [0.1, 0.7, 16_777_216]
    x[:, 2] = y[:, 2] = atom[2]
    with pytest.warns(nk.DroppedColumnsWarning):
        ratio = nk.DensityRatio().fit(x.astype(fitted), y.astype(fitted))
    assert ratio.log_ratio(np.array([atom], asked)) == pytest.approx(np.log(20), abs=0.02)
    assert ratio.log_ratio([[0.1, 0.7, 16_777_217], [0.1001, 0.7, 16_777_216]]).max() < 0


def test_columns_that_were_left_out_may_be_in_a_query_or_not():
    x, y = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, Y))
    x.insert(0, "id", np.arange(1500))
    y.insert(0, "id", np.arange(1500, 3000))
    with pytest.warns(nk.DroppedColumnsWarning, match="'id'"):
        ratio = nk.DensityRatio(ignore="c").fit(x, y)
    expected = ratio.log_ratio(x)
    assert error(expected, X[:, 0] - 0.5) < 0.2
    for rows in (x[["b", "a"]], x.to_numpy(), X[:, :2]):
        assert_array_equal(ratio.log_ratio(rows), expected)
