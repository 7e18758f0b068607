"""A continuous target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import nnklcpp as nk


@pytest.fixture
def x():
    return np.random.default_rng(5).normal(size=(400, 30))


def test_friedman_s_first_problem():
    result = nk.select_features(*make_friedman1(400, 55, noise=1, random_state=0), 5)
    assert set(result.indices) == set(range(5))
    assert result.diagnostics["target"] == "continuous"
    assert 1.0 < result.scores[-1] < 1.7  # The truth is 1.6.


def test_an_interaction_of_columns_that_tell_nothing_alone(x):
    target = np.sign(x[:, 4] * x[:, 9]) + 0.5 * x[:, 0]
    assert set(nk.select_features(x[:, 1:], target, 2).indices) == {3, 8}


def test_scores_are_the_information_and_ignore_increasing_maps(x):
    target = x[:, :3] @ [2, 1, 1]
    result = nk.select_features(x[:, [0, 1, 3, 4]], target, 2)
    np.testing.assert_allclose(result.scores, np.log([3, 6]) / 2, atol=0.1)
    dates = pd.Timestamp("2020") + pd.to_timedelta(target, unit="D")
    for same in (np.exp(target), pd.Series(dates), target.tolist()):
        other = nk.select_features(x[:, [0, 1, 3, 4]], same, 2)
        np.testing.assert_array_equal(other.scores, result.scores)


@pytest.mark.parametrize("method", ["auto", "nn", "nng", "gaussian", "tscore", "mimr"])
def test_every_method_takes_counts_and_gaps(x, method):
    target = np.random.default_rng(0).poisson(np.exp(x[:, 2] + 1)).astype(float)
    target[0] = np.nan
    result = nk.select_features(x[:, :5], target, 1, method=method, nan_policy="omit")
    assert (result.indices[0], result.diagnostics["omitted_rows"]) == (2, 1)


def test_one_large_value_beside_a_constant(x):
    target = np.zeros(400)
    target[0] = 0.5
    assert (nk.select_features(x, target, 2).scores < 0.02).all()  # Its entropy is 0.017.


def test_in_a_regression_pipeline(x):
    model = make_pipeline(nk.JSFeatureSelector(2), LinearRegression())
    assert model.fit(x, x[:, 7] - x[:, 20]).score(x, x[:, 7] - x[:, 20]) == pytest.approx(1)
