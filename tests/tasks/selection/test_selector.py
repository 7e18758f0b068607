"""The scikit-learn face."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nnklcpp as nk


@pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")
@pytest.mark.parametrize("options", [{}, {"n_features_to_select": 2, "method": "nng", "k": 5}])
def test_check_estimator(options):
    check_estimator(nk.JSFeatureSelector(**options), on_skip=None)


def test_pipeline_keeps_names_and_classifies():
    x, labels = load_wine(return_X_y=True, as_frame=True)
    selector = nk.JSFeatureSelector(4).set_output(transform="pandas")
    expected = nk.select_features(x, labels, 4)
    assert list(selector.fit_transform(x, labels)) == [n for n in x if n in expected.names]
    assert selector.result_.names == expected.names
    assert (selector.method_, selector.k_) == (expected.method, expected.k)
    pipeline = make_pipeline(selector, StandardScaler(), KNeighborsClassifier())
    assert cross_val_score(pipeline, x, labels, cv=3).mean() > 0.9


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_category_columns_are_candidates(library):
    rng = np.random.default_rng(0)
    towns = rng.choice(list("uvwxyz"), 200)
    columns = {"noise": rng.normal(size=200), "town": towns.tolist()}
    if library == "pandas":
        x = pd.DataFrame(columns).astype({"town": "category"})
    else:
        x = pl.DataFrame(columns, schema_overrides={"town": pl.Categorical})
    selector = nk.JSFeatureSelector(1).fit(x, np.isin(towns, list("uxz")))
    assert selector.get_feature_names_out().tolist() == selector.result_.names == ["town"]
    assert selector.transform(x)[:, 0].tolist() == towns.tolist()


def test_caps_with_a_warning():
    x, labels = np.random.default_rng(0).normal(size=(12, 3)), np.arange(12) % 2
    with pytest.warns(nk.NNKLWarning, match="n_features_to_select=10"):
        assert nk.JSFeatureSelector().fit(x, labels).get_support().all()
    with pytest.warns(nk.NNKLWarning, match="k=5 is used"):
        assert nk.JSFeatureSelector(1, method="nn", k=9).fit(x, labels).k_ == 5


@pytest.mark.parametrize("state", [None, np.random.RandomState(0), np.random.default_rng(0)])
def test_takes_every_kind_of_random_state(state):
    x, labels = load_wine(return_X_y=True)
    assert nk.JSFeatureSelector(1, random_state=state).fit(x, labels).indices_ == [6]


def test_importing_the_package_leaves_scikit_learn_alone():
    code = "import sys, nnklcpp; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert "JSFeatureSelector" in dir(nk)


@pytest.mark.parametrize("convert", [lambda x: x, pl.from_pandas, pa.table, np.array])
def test_takes_text_dates_and_gaps(convert):
    rng = np.random.default_rng(0)
    towns, days = rng.choice(list("uvw"), 200), rng.uniform(0, 90, 200)
    frame = pd.DataFrame({"noise": rng.normal(size=200), "town": towns}, index=rng.permutation(200))
    frame["day"] = (pd.Timestamp("2020") + pd.to_timedelta(days, unit="D")).round("s")
    frame.iloc[0, 0] = np.nan
    x, target = convert(frame), days + 50 * (towns == "v")
    selector = nk.JSFeatureSelector(2, nan_policy="omit").fit(x, target)
    assert selector.get_support().tolist() == [False, True, True]
    assert selector.transform(x).tolist() == frame[["town", "day"]].to_numpy().tolist()
    if convert is not np.array:
        kept = selector.set_output(transform="pandas").transform(x)
        assert (list(kept), kept["town"].tolist()) == (["town", "day"], towns.tolist())


@pytest.mark.parametrize("convert", [lambda rows: rows, list], ids=["array", "list of rows"])
def test_masked_values_are_missing(convert):
    labels = np.repeat([0, 1], 100)
    rows = np.random.default_rng(0).normal(size=(200, 2)) + np.outer(labels, [1.5, 0])
    rows[100:170, 1] = -999
    masked = convert(np.ma.masked_values(rows, -999))
    selector = nk.JSFeatureSelector(2, nan_policy="omit").fit(masked, labels)
    assert selector.indices_.tolist() == [0, 1]
    np.testing.assert_array_equal(np.isnan(selector.transform(masked)), rows == -999)
    with pytest.raises(ValueError, match="NaN"):
        nk.JSFeatureSelector(1).fit(masked, labels)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "arrow", "dask", "rows"])
def test_numbers_stay_numbers_beside_text(kind, output):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=200), "size": rng.normal(size=200)})
    frame["town"] = rng.choice(list("uvw"), 200)
    x = {
        "pandas": lambda: frame,
        "polars": lambda: pl.from_pandas(frame),
        "lazy": lambda: pl.from_pandas(frame).lazy(),
        "arrow": lambda: pa.table(frame),
        "dask": lambda: pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2),
        "rows": lambda: frame.to_numpy().tolist(),
    }[kind]()
    selector = nk.JSFeatureSelector(2).set_output(transform=output)
    kept = selector.fit_transform(x, (frame["size"] + 2 * (frame["town"] == "v")).to_numpy())
    if output == "default":
        assert kept.tolist() == frame[["size", "town"]].to_numpy().tolist()
        return
    size, town = ("x1", "x2") if kind == "rows" else ("size", "town")
    assert kept[size].to_numpy().dtype == np.float64
    assert (list(kept[size]), list(kept[town])) == (list(frame["size"]), list(frame["town"]))
