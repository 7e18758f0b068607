"""Awkward and bad input, for every kind of method."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnklcpp as nk

every_method = pytest.mark.parametrize(
    "method", ["auto", "nn", "nng", "gaussian", "tscore", "mimr"]
)
set_methods = pytest.mark.parametrize("method", ["auto", "nn", "nng", "gaussian"])
LABELS = np.arange(120) % 2


@pytest.fixture
def x():
    rows = np.random.default_rng(4).normal(size=(120, 6))
    rows[:, [1, 4]] += LABELS[:, None] * [3, 2]
    return rows


def assert_same(result, expected, atol=1e-7):
    assert_array_equal(result.indices, expected.indices)
    assert_allclose(result.scores, expected.scores, atol=atol)


@every_method
def test_forms_of_the_same_table(x, method):
    expected = nk.select_features(x, LABELS, 3, method=method)
    assert expected.indices[0] == 1
    x.flags.writeable = False
    for same in (x.tolist(), np.asfortranarray(x), x.astype(">f8"), x * 1e150, x * 1e-150):
        assert_same(nk.select_features(same, LABELS, 3, method=method), expected)
    assert_same(nk.select_features(x + 1e8, LABELS, 3, method=method), expected, atol=1e-3)
    assert_same(nk.select_features(x, [(c, "t") for c in LABELS], 3, method=method), expected)
    assert_same(nk.select_features(x, LABELS, 3, method=method, n_jobs=2), expected, atol=0)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_give_names(x, library):
    result = nk.select_features(library.DataFrame(dict(zip("abcdef", x.T, strict=True))), LABELS, 2)
    assert pickle.loads(pickle.dumps(result)).names == ["b", "e"]
    assert repr(result).splitlines()[2].split()[:2] == ["1", "b"]


@every_method
def test_constant_columns_come_last(x, method):
    x[:, [0, 3]] = [0, 7.1]
    result = nk.select_features(x, LABELS, 6, method=method)
    assert result.indices[-2:].tolist() == result.diagnostics["idle_columns"] == [0, 3]
    assert np.isfinite(result.scores).all()
    assert nk.select_features(x[:, [0, 3]], LABELS, 2, method=method).scores.tolist() == [0, 0]


@set_methods
def test_linear_functions_of_chosen_columns_add_nothing(x, method):
    x = np.column_stack([x[:, 1], x[:, 4], 2 * x[:, 1] + 5, x[:, 1] - x[:, 4], x[:, 0]])
    result = nk.select_features(x, LABELS, 5, method=method)
    assert np.linalg.matrix_rank(np.cov(x[:, result.indices[:3]].T)) == 3
    assert result.scores[2] == result.scores[3] == result.scores[4]


@pytest.mark.parametrize("method", ["auto", "nn", "nng"])
def test_copies_of_rows_change_nothing(x, method):
    twice = np.r_[:120, :40]
    result = nk.select_features(x[twice], LABELS[twice], 3, method=method)
    assert_same(result, nk.select_features(x, LABELS, 3, method=method))
    assert result.diagnostics["merged_copies"] == 40


@pytest.mark.parametrize("method", ["auto", "nn"])
def test_the_same_rows_in_both_classes_tell_nothing(method):
    x = np.tile(np.random.default_rng(0).normal(size=(600, 3)), (2, 1))
    result = nk.select_features(x, np.arange(1200) // 600, 3, method=method, k=10)
    assert_allclose(result.scores, 0, atol=0.04)


@every_method
def test_rounded_values_repeat_exactly(x, method):
    first, second = (nk.select_features(x.astype(np.int16), LABELS, 2, method=method) for _ in "ab")
    assert first.indices[0] == 1
    assert_same(first, second, atol=0)


def test_omitted_rows(x):
    expected = nk.select_features(x[2:], LABELS[2:], 2)
    x[0, 0] = np.nan
    result = nk.select_features(x, [0, None, *LABELS[2:]], 2, nan_policy="omit")
    assert_same(result, expected)
    assert result.diagnostics["omitted_rows"] == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n_features": 7}, "only 6 columns"),
        ({"n_features": 0}, "n_features must be"),
        ({"method": "best"}, '"hybrid".*"tscore"'),
        ({"k": 0}, "k must be"),
        ({"k": 120}, "121 rows"),
        ({"k": 60, "method": "nng"}, "61 rows in class 0"),
        ({"k": 3, "method": "tscore"}, 'does not apply to method="tscore"'),
        ({"df": 3}, 'does not apply to method="auto"'),
        ({"labels": np.zeros(120)}, "only the class"),
        ({"labels": np.arange(120).astype(str)}, "120 classes for 120 rows"),
        ({"labels": np.r_[np.inf, 1:120]}, "labels holds infinity"),
        ({"labels": np.r_[np.nan, 1:120]}, "labels has NaN at row 0"),
        ({"labels": [2, *LABELS[1:]], "method": "nn"}, "class 2 has 1 usable row"),
        ({"labels": np.r_[np.nan, 1.5:120], "nan_policy": "category"}, "continuous target"),
        ({"labels": LABELS[1:]}, "119 entries but x has 120 rows"),
        ({"x": np.full((120, 6), np.nan)}, "NaN at row 0"),
        ({"x": np.eye(120), "ties": "raise"}, "tied values"),
        ({"x": np.zeros((120, 600)), "n_features": 513, "method": "nng"}, "at most 512"),
    ],
)
def test_refusals(x, changes, message):
    with pytest.raises(ValueError, match=message):
        nk.select_features(**{"x": x, "labels": LABELS, "n_features": 2} | changes)


@every_method
def test_one_progress_bar(x, method, capsys):
    nk.select_features(x, LABELS, 3, method=method, progress=True)
    shown = capsys.readouterr().err
    assert "18/18" in shown
    assert shown.count("\n") == 1


@pytest.mark.parametrize("method", ["auto", "nng"])
def test_ctrl_c_stops_a_long_call(x, method):
    large = np.random.default_rng(0).normal(size=(3000, 300))
    timer = threading.Timer(0.7, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        nk.select_features(large, np.arange(3000) % 2, 300, method=method)
    assert nk.select_features(x, LABELS, 1, method=method).indices == [1]


@pytest.mark.parametrize("method", ["auto", "corrected", "gaussian"])
def test_a_noise_category_does_not_give_away_sorted_labels(method):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 200)
    x = pd.DataFrame({"id": pd.Categorical(rng.integers(400, size=400))})
    x["signal"] = rng.normal(labels)
    assert nk.select_features(x, labels, 1, method=method).names == ["signal"]


def test_a_looped_method_scores_a_category_as_mutual_information_does():
    rng = np.random.default_rng(0)
    level = rng.integers(12, size=600)
    labels = (level % 2) ^ (rng.random(600) < 0.15)
    x = pd.DataFrame({"z": rng.normal(0.7 * labels), "level": pd.Categorical(level)})
    result = nk.select_features(x, labels, 1, method="gaussian")
    alone = nk.mutual_information(x[["level"]], labels, method="gaussian")
    assert result.names == ["level"]
    assert result.scores[0] == pytest.approx(alone.value, abs=0.03)
