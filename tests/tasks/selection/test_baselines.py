"""The t-score against SciPy, and mIMR against its definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ttest_ind

import nnklcpp as nk


def problem(n_classes):
    rng = np.random.default_rng(2)
    labels = rng.choice(n_classes, 90, p=np.arange(1, n_classes + 1) / sum(range(n_classes + 1)))
    x = rng.normal(size=(90, 12)) @ rng.normal(size=(12, 12))
    return x * (1 + labels[:, None] / 2) + 2 * rng.normal(size=(n_classes, 12))[labels], labels


@pytest.mark.parametrize("n_classes", [2, 4])
def test_tscore_is_welchs_statistic(n_classes):
    x, labels = problem(n_classes)
    tests = [ttest_ind(x[labels == c], x[labels != c], equal_var=False) for c in range(n_classes)]
    expected = np.abs([test.statistic for test in tests]).max(axis=0)
    result = nk.select_features(x, labels, 12, method="tscore")
    assert_array_equal(result.indices, np.argsort(-expected))
    assert_allclose(result.scores, expected[result.indices])
    assert result.k is None


def test_mimr_follows_its_definition():
    x, labels = problem(2)

    def information(a, b):
        return -np.log(1 - np.corrcoef(a, b)[0, 1] ** 2) / 2

    def interaction(i, j):
        masks = [labels == 0, labels == 1]
        given = sum(m.mean() * information(x[m, i], x[m, j]) for m in masks)
        return information(x[:, i], x[:, j]) - given

    chosen, scores = [], []
    for _ in range(6):
        values = {
            j: information(x[:, j], labels) - sum(interaction(i, j) / len(chosen) for i in chosen)
            for j in range(12)
            if j not in chosen
        }
        chosen.append(max(values, key=values.get))
        scores.append(max(values.values()))
    result = nk.select_features(x, labels, 6, method="mimr")
    assert result.indices.tolist() == chosen
    assert_allclose(result.scores, scores)


@pytest.mark.parametrize("method", ["tscore", "mimr"])
def test_the_label_itself_comes_first_with_a_finite_score(method):
    x, labels = problem(2)
    x[:, 4] = labels
    result = nk.select_features(x, labels, 3, method=method)
    assert result.indices[0] == 4
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize("method", ["tscore", "mimr"])
def test_categories_are_refused(method):
    x, labels = problem(2)
    frame = pd.DataFrame({"size": x[:, 0], "kind": pd.Categorical(list("abc") * 30)})
    with pytest.raises(ValueError, match=r"categories .* column 'kind'"):
        nk.select_features(frame, labels, 1, method=method)
