"""Tables as they come: categories of many levels, identifiers, indexes and dependent rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import entr

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def text(codes, prefix="s"):
    return np.char.add(prefix, codes.astype(str))


@pytest.mark.parametrize("copy", [lambda state: text(state, "n"), lambda state: state * 7 % 30])
def test_another_name_for_a_category_adds_nothing(copy, rng):
    state = rng.integers(30, size=1500)
    label = rng.random(1500) < np.tile([0.15, 0.85], 15)[state]
    table = pd.DataFrame({"state": text(state), "copy": copy(state)})
    table = table.assign(useful=rng.normal(label), noise=rng.normal(size=1500))
    result = nk.select_features(table, label, 3)
    assert result.names[1] == "useful"
    assert result.scores[0] == pytest.approx(np.log(2) - entr([0.15, 0.85]).sum(), abs=0.05)
    assert result.scores[0] + 0.02 < result.scores[1] <= result.scores[2]


@pytest.mark.parametrize("kind", ["two classes", "five classes", "continuous"])
def test_categories_of_hundreds_of_levels(kind, rng):
    town, shop = rng.integers(300, size=(2, 2000))
    weak = rng.normal(size=2000)
    target = rng.normal(size=300)[town] + 0.4 * weak + 0.5 * rng.normal(size=2000)
    cuts = {"two classes": [0], "five classes": [-1, -0.3, 0.3, 1]}.get(kind)
    table = pd.DataFrame({"shop": text(shop), "weak": weak, "town": text(town)})
    table["noise"] = rng.normal(size=2000)
    result = nk.select_features(table, target if cuts is None else np.digitize(target, cuts), 2)
    assert result.names == ["town", "weak"]
    assert 0.15 < result.scores[0] < np.log(1.41 / 0.41) / 2 + 0.08


def test_a_noise_category_of_many_levels_scores_nothing(rng):
    table = pd.DataFrame({"shop": text(rng.integers(400, size=1500))})
    assert nk.select_features(table, rng.integers(2, size=1500), 1).scores[0] < 0.01


def test_a_category_that_matters_only_beside_a_number(rng):
    kind, size = rng.integers(4, size=800), rng.normal(size=800)
    table = pd.DataFrame(rng.normal(size=(800, 4))).assign(size=size, kind=text(kind))
    label = np.where(kind % 2, size > 0, np.abs(size) > 0.67)
    assert nk.select_features(table, label, 2).names == ["size", "kind"]


@pytest.mark.parametrize("key", [np.arange(400), text(np.arange(400))], ids=["number", "text"])
def test_identifiers_are_no_candidates(key, rng):
    label = np.repeat([0, 1], 200)
    table = pd.DataFrame({"order": key, "noise": rng.normal(size=400), "weak": rng.normal(label)})
    with pytest.warns(nk.DroppedColumnsWarning, match="'order'"):
        result = nk.select_features(table, label, 3)
    assert (result.indices.tolist(), result.names) == ([2, 1], ["weak", "noise"])
    selector = nk.JSFeatureSelector(1, ignore="order").fit(table, label)
    assert selector.get_feature_names_out().tolist() == ["weak"]


def test_ignored_positions_of_an_array(rng):
    label = np.arange(200) % 2
    x = rng.normal(size=(200, 4)) + np.outer(label, [0, 9, 0, 2])
    assert nk.select_features(x, label, 1, ignore=[1]).indices.tolist() == [3]


def test_labels_in_another_index_order_are_refused(rng):
    table = pd.DataFrame(rng.normal(size=(100, 2)))
    label = (table[0] > 0).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="index"):
        nk.select_features(table, label, 1)
    with pytest.raises(ValueError, match="index"):
        nk.JSFeatureSelector(1).fit(table, label)


def test_a_label_that_occurs_once(rng):
    label = np.array(["a", "b"] * 100 + ["rare"])
    x = rng.normal(size=(201, 3)) + np.outer(label == "a", [0, 2, 0])
    assert nk.select_features(x, label, 1).indices.tolist() == [1]


@pytest.mark.parametrize("is_continuous", [False, True])
@pytest.mark.parametrize("rows", ["users in runs", "users shuffled", "series"])
def test_columns_that_only_recognise_a_group_are_passed_over(rows, is_continuous, rng):
    user = np.arange(1500) // 30
    steady = rng.normal(size=(50, 13))[user] + 0.05 * rng.normal(size=(1500, 13))
    if rows == "series":
        steady = lfilter([0.17], [1, -0.985], rng.normal(size=(1800, 13)), axis=0)[300:]
    target = steady[:, 0] if is_continuous else steady[:, 0] > 0
    x = np.column_stack([rng.normal(0.4 * target / target.std()), steady[:, 1:]])
    order, groups = slice(None), None
    if rows == "users shuffled":
        order = rng.permutation(1500)
        groups = user[order]
    result = nk.select_features(x[order], target[order], 1, groups=groups)
    assert result.indices.tolist() == [0]
    assert result.scores[0] < 0.15  # The truth is 0.07.


def test_rows_sorted_by_their_target_are_independent(rng):
    label = np.repeat([0, 1, 2], 200)
    x = rng.normal(size=(600, 5)) + np.outer(label, [0, 2, 1, 0, 0])
    order = rng.permutation(600)
    results = [nk.select_features(x[rows], label[rows], 2) for rows in (slice(None), order)]
    np.testing.assert_allclose(results[0].scores, results[1].scores)
