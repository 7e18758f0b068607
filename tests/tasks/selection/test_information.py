"""The paper's selection, against a plain loop over the estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnklcpp as nk
from nnklcpp._tasks.selection import information


def problem(sizes=(25, 35), n_columns=7):
    rng = np.random.default_rng(1)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.normal(size=(len(labels), n_columns)) * rng.uniform(0.3, 3, n_columns)
    x[:, 2] += labels
    x[:, 5] *= 1 + labels
    return x, labels


def looped(estimate, x, labels, n_features, **options):
    chosen, scores = [], []
    for _ in range(n_features):
        rest = [j for j in range(x.shape[1]) if j not in chosen]
        values = [estimate(x[:, [*chosen, j]], labels, **options).value for j in rest]
        chosen.append(rest[np.argmax(values)])
        scores.append(max(values))
    return chosen, scores


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((25, 35), {"method": "nng"}),
        ((15, 30, 20), {"method": "nng", "k": 3}),
        ((25, 35), {"method": "nng", "regularization": 0.1}),
        ((15, 30, 20), {"method": "nn", "k": 4}),
        ((25, 35), {"method": "nns", "df": 5}),
        ((25, 35), {"method": "gaussian"}),
    ],
)
def test_agrees_with_a_loop_over_the_reference(sizes, options):
    x, labels = problem(sizes)
    chosen, scores = looped(nk.reference.mutual_information, x, labels, 4, **options)
    result = nk.select_features(x, labels, 4, **options)
    assert result.indices.tolist() == chosen
    assert_allclose(result.scores, scores, atol=1e-8)
    assert result.method == options["method"]


def test_corrected_is_a_loop_over_the_divergence_of_the_classes():
    x, labels = problem((30, 34))

    def divergence_of_classes(columns, labels, method):
        return nk.js_divergence(*(columns[labels == c] for c in (1, 0)), priors="sizes")

    chosen, scores = looped(divergence_of_classes, x, labels, 2, method="corrected")
    result = nk.select_features(x, labels, 2, method="corrected")
    assert result.indices.tolist() == chosen
    assert_allclose(result.scores, scores, atol=1e-8)


def test_small_classes_get_shrinkage_and_one_warning_each():
    x, labels = problem((6, 30))
    with pytest.warns(nk.UnreliableEstimateWarning):
        chosen, scores = looped(nk.reference.mutual_information, x, labels, 6, method="nng")
    with pytest.warns(nk.UnreliableEstimateWarning, match="class 'a' has only 6") as caught:
        result = nk.select_features(x, np.array(["a", "b"])[labels], 6, method="nng")
    assert len(caught) == 1
    assert result.indices.tolist() == chosen
    assert_allclose(result.scores, scores, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "value"), [("_LONGEST_CANDIDATE_SECONDS", 0), ("_BATCH_VALUES", 1)]
)
def test_how_the_work_is_cut_changes_nothing(monkeypatch, name, value):
    x, labels = problem()
    x = x.round(1)
    whole = nk.select_features(x, labels, 3, method="nng")
    monkeypatch.setattr(information, name, value)
    cut = nk.select_features(x, labels, 3, method="nng")
    assert_array_equal(cut.indices, whole.indices)
    assert_allclose(cut.scores, whole.scores, atol=1e-9)
