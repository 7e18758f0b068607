"""The default method finds what each of its two parts is there for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnklcpp as nk
from nnklcpp._tables.reading import read_table
from nnklcpp._tasks.selection import hybrid
from nnklcpp._tasks.selection.candidates import Candidates
from nnklcpp._tasks.selection.models import RidgeModel, standardised_scores


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def test_finds_an_interaction_that_moves_no_mean(rng):
    x, labels = rng.normal(size=(500, 60)), np.arange(500) % 2
    x[:, 9] += labels - 0.5
    x[:, 40] = np.abs(x[:, 40]) * np.sign(x[:, 9]) * (2 * labels - 1)
    for label in (0, 1):
        x[labels == label, 40] -= x[labels == label, 40].mean()
    result = nk.select_features(x, labels, 2)
    assert set(result.indices) == {9, 40}
    assert result.diagnostics["chosen_by"][1] == "neighbours"
    assert (result.method, result.k) == ("hybrid", 16)


def test_finds_both_halves_of_an_exclusive_or(rng):
    x = rng.normal(size=(300, 60))
    assert set(nk.select_features(x, (x[:, 11] > 0) ^ (x[:, 42] > 0), 2).indices) == {11, 42}


def test_trusts_the_model_among_thousands_of_columns(rng):
    x, labels = rng.normal(size=(60, 2000)), np.arange(60) % 2
    x[:, :5] += 1.6 * labels[:, None]
    assert set(nk.select_features(x, labels, 5).indices) == set(range(5))


def test_the_model_sees_spreads(rng):
    x, labels = rng.normal(size=(300, 300)), np.arange(300) % 2
    x[:, :3] *= 1 + labels[:, None]
    result = nk.select_features(x, labels, 3)
    assert set(result.indices) == {0, 1, 2}
    assert result.diagnostics["chosen_by"] == ["model"] * 3


def test_passes_over_a_near_copy(rng):
    x, labels = rng.normal(size=(600, 10)), np.arange(600) % 2
    x[:, :2] += labels[:, None] * [1.6, 1.2]
    x[:, 2] = x[:, 0] + 0.01 * x[:, 2]
    assert nk.select_features(x, labels, 2).indices[1] == 1


def test_ignores_increasing_maps_and_the_order_of_rows(rng):
    x, labels = rng.normal(size=(150, 20)), np.arange(150) % 3
    x[:, :4] += labels[:, None]
    order = rng.permutation(150)
    plain = nk.select_features(x, labels, 5)
    warped = nk.select_features((np.exp(5 * x) * np.logspace(-90, 90, 20))[order], labels[order], 5)
    assert_array_equal(warped.indices, plain.indices)
    assert_allclose(warped.scores, plain.scores, atol=1e-9)


def test_scores_of_discrete_columns_are_their_information(rng):
    x = rng.integers(2, size=(2000, 6))
    result = nk.select_features(x, 2 * x[:, 1] + x[:, 4], 3)
    assert set(result.indices[:2]) == {1, 4}
    assert_allclose(result.scores, np.log([2, 4, 4]), atol=0.01)


def test_categories_and_missing_values_can_be_chosen(rng):
    frame = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    kinds, is_missing = rng.integers(6, size=600), rng.random(600) < 0.3
    frame["kind"], frame.loc[is_missing, "c"] = pd.Categorical(kinds), np.nan
    result = nk.select_features(frame, kinds % 2 + 2 * is_missing, 2, nan_policy="category")
    assert result.names == ["kind", "c"]


def test_a_tall_table_votes_on_a_sample(rng, monkeypatch):
    monkeypatch.setattr(hybrid, "MAX_VOTING_ROWS", 400)
    x, labels = rng.normal(size=(3000, 8)), np.arange(3000) // 1500
    x[:, 6] *= 1 + 3 * labels
    result = nk.select_features(x, labels, 1)
    assert (result.indices[0], result.diagnostics["voting_rows"]) == (6, 400)


def test_ridge_gains_are_the_fall_in_the_penalised_error(rng):
    codes = np.repeat([0, 1, 2], [10, 20, 30])
    rows = standardised_scores(rng.normal(size=(60, 5)) + codes[:, None])
    targets = np.eye(3)[codes] / np.sqrt(np.bincount(codes) / 60)

    squares = rows**2 - rows * (rows**3).mean(axis=0) - 1
    terms, penalty = np.hstack([rows, squares / squares.std(axis=0)]), 20 * np.log(6) / 60

    def gain(term):
        return explained([3, 8, 4, 9, term]) - explained([3, 8, 4, 9])

    def explained(columns):
        covariances = terms[:, columns].T @ targets / 60
        gram = terms[:, columns].T @ terms[:, columns] / 60 + penalty * np.eye(len(columns))
        return np.trace(covariances.T @ np.linalg.solve(gram, covariances))

    ridge = RidgeModel(rows, Candidates(read_table(rows, "x"), codes, [0, 1, 2]))
    ridge.add(3)
    ridge.add(4)
    assert_allclose(ridge.gains()[:3] / 60, [gain(j) + gain(5 + j) / 2 for j in range(3)])
