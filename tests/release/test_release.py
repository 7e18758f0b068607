"""Programs and pickles of release eabfabd keep working."""

import json
import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from scipy import stats
from tests.release import programs
from tests.release.test_c1a17dd import has_new_default

import nnklcpp as nk

matplotlib.use("Agg")

FACTS = json.loads((programs.STORED / "facts.json").read_text())
REMOVED_KEYS = {"cuts", "plane"}  # They reported on parts of the default that are gone.
SHARED = {"ties": "auto", "nan_policy": "omit", "n_jobs": 1, "rng": 3, "progress": False}
STUDENT = {"method": "nns", "regularization": 1e-6, "df": 5.0}


def test_the_paper_s_methods_give_the_released_values():
    for name, values in programs.paper_values().items():
        np.testing.assert_allclose(values, FACTS["values"][name], 1e-8, 1e-10, err_msg=name)


def test_every_released_parameter_keeps_its_name_place_and_default():
    present = programs.interface()
    for name, released in FACTS["interface"].items():
        now = {parameter: rest for parameter, *rest in present[name]}
        for place, (parameter, kind, default) in enumerate(released):
            if kind == "POSITIONAL_OR_KEYWORD" and parameter != "labels":
                assert present[name][place][0] == parameter, name
            if (
                kind != "VAR_KEYWORD"
                and "_empty" not in default
                and not has_new_default(name, parameter)
            ):
                assert now[parameter] == [kind, default], (name, parameter)


def test_diagnostics_keep_their_keys():
    for name, keys in programs.diagnostics_keys().items():
        assert set(FACTS["diagnostics"][name]) - set(keys) <= REMOVED_KEYS, name


def test_estimates_take_every_released_argument():
    (x, y), (rows, labels) = programs.samples(), programs.labelled()
    options = SHARED | STUDENT | {"k": 2, "n_components": 2}
    sure = options | {"confidence_level": 0.9}
    kl = nk.kl_divergence(x=x, y=y, client=None, **sure)
    js = nk.js_divergence(x=x, y=y, priors="sizes", **sure)
    batch = nk.kl_divergence_batch(
        pairs=[(x, y)], measure="js", priors="sizes", on_error="raise", client=None, **sure
    )
    matrix = nk.pairwise_divergence(samples=[x, y], measure="kl", on_error="collect", **options)
    assert (batch.values[0], matrix[0, 1]) == pytest.approx((js.value, kl.value))
    assert batch.intervals[0] == pytest.approx(js.interval)
    information = nk.mutual_information(x=rows, labels=labels, **sure)
    assert information.value == nk.mutual_information(rows, labels, **options).value > 0.2
    assert nk.local_metrics(x=x, y=y, n_components=2, **SHARED, **STUDENT).shape == (120, 2, 2)
    one = SHARED | {"method": "nn", "k": 2, "confidence_level": 0.9}
    known = nk.kl_to_density(x=x, logpdf=stats.multivariate_normal([0] * 3).logpdf, **one)
    assert known.diagnostics["entropy"] == pytest.approx(nk.entropy(x=x, **one).value)
    for name in ("kl_divergence", "js_divergence"):
        slow, fast = (getattr(m, name)(x, y, **options) for m in (nk.reference, nk))
        assert slow.value == pytest.approx(fast.value)
    assert nk.reference.mutual_information(rows, labels=labels, **options).value == pytest.approx(
        information.value
    )
    np.testing.assert_allclose(nk.reference.local_metrics(x, y), nk.local_metrics(x, y), 1e-6, 1e-8)


def test_applications_take_every_released_argument(capsys):
    (x, y), (rows, labels), series = programs.samples(), programs.labelled(), programs.series()
    test = SHARED | {"n_resamples": 99, "block": 5, "k": 4, "n_components": 2}
    assert nk.two_sample_test(x=x, y=y + 1, **test).pvalue == 0.01
    columns = nk.compare_columns(x=x, y=y + 1, measure="js", **test, **STUDENT)
    assert columns.joint_pvalue == 0.01 and len(columns.to_frame()) == 2
    windows = SHARED | STUDENT | {"window": 20, "embed": 1, "step": 5, "k": 3}
    windows |= {"symmetric": False, "standardize": True}
    scores = nk.change_scores(series=series, **windows)
    changes = nk.detect_changes(series=series, n_changes=1, alpha=0.1, **windows)
    assert changes.change_points.tolist() == [80] and scores.window == 20
    chosen = nk.select_features(x=rows, labels=labels, n_features=1, k=2, **SHARED, **STUDENT)
    selector = nk.JSFeatureSelector(
        n_features_to_select=1, k=2, ties="auto", n_jobs=1, random_state=3, **STUDENT
    )
    assert chosen.indices.tolist() == selector.fit(rows, labels).indices_.tolist() == [2]
    assert len(nk.plot.changes(series=series, result=changes, axes=None)) == 2
    assert nk.plot.selection_path(result=chosen, ax=None).lines
    assert nk.plot.compare_columns(result=columns, top=2, alpha=0.1, ax=None).patches
    assert nk.plot.local_metrics(x=x[:, :2], y=y[:, :2], n_ellipses=3, ax=None).has_data()
    matplotlib.pyplot.close("all")
    nk.show_config()
    assert nk.__version__ in capsys.readouterr().out


# scikit-learn warns of every pickle that another version of it wrote.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", FACTS["fields"])
def test_a_released_pickle_opens_whole(name):
    stored = pickle.loads((programs.STORED / f"{name}.pickle").read_bytes())
    assert type(stored) is getattr(nk, name) and repr(stored)
    fields = programs.plain_fields(stored)
    for field, value in FACTS["fields"][name].items():
        np.testing.assert_equal(fields[field], value, field)
    if name == "JSFeatureSelector":
        rows = programs.labelled()[0]
        np.testing.assert_array_equal(stored.transform(rows), rows[:, np.sort(stored.indices_)])


def test_released_pickles_open_before_the_package_is_imported():
    for name in ("BatchResult", "JSFeatureSelector"):
        load = (
            f"import pickle; pickle.load(open({str(programs.STORED / name)!r} + '.pickle', 'rb'))"
        )
        subprocess.run([sys.executable, "-c", load], check=True)
