"""Programs that follow the manual of release c1a17dd keep working, and what it stored opens."""

import gzip
import json
import pickle

import matplotlib
import numpy as np
import pytest
from scipy import stats
from tests.release import programs_c1a17dd as programs

import nnklcpp as nk

matplotlib.use("Agg")

FACTS = json.loads((programs.STORED / "facts.json").read_text())
SHARED = {"ties": "auto", "nan_policy": "omit", "n_jobs": 1, "rng": 3, "progress": False}
# The changelog has the upgrade step for each.
CHANGED_DEFAULTS = {"block", "history", "compare_columns.nan_policy"}

# scikit-learn warns of every pickle that another version of it wrote.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def has_new_default(function, parameter):
    return not CHANGED_DEFAULTS.isdisjoint([parameter, f"{function}.{parameter}"])


def unpickle(name):
    return pickle.loads(gzip.decompress((programs.STORED / f"{name}.pickle.gz").read_bytes()))


def assert_same_answers(name, stored):
    for now, released in zip(programs.answers(name, stored), FACTS["answers"][name], strict=True):
        if name.startswith("DensityRatio"):
            np.testing.assert_allclose(now, released, atol=1e-4, rtol=1e-4)
        elif name == "DriftMonitor":  # its rows and rare values are gone, which moves some checks
            np.testing.assert_array_equal(np.greater(now, 1), np.greater(released, 1))
            highest = [np.atleast_1d(scores).max(axis=-1) for scores in (now, released)]
            np.testing.assert_allclose(*highest, rtol=0.05)
        else:
            np.testing.assert_equal(now, released)


@pytest.mark.parametrize("name", FACTS["answers"])
def test_a_released_pickle_gives_the_same_answers(name):
    stored = unpickle(name)
    assert type(stored) is getattr(nk, name.partition(".")[0]) and repr(stored)
    assert_same_answers(name, stored)
    assert_same_answers(name, pickle.loads(pickle.dumps(stored)))


def test_a_released_monitor_file_gives_the_same_answers():
    assert_same_answers("DriftMonitor", nk.DriftMonitor.load(programs.STORED / "DriftMonitor.npz"))


def test_every_released_parameter_keeps_its_name_place_and_default():
    present = programs.interface()
    for name, released in FACTS["interface"].items():
        now = {parameter: rest for parameter, *rest in present[name]}
        for place, (parameter, kind, default) in enumerate(released):
            if parameter.startswith("_") or kind == "VAR_KEYWORD":
                continue
            if kind == "POSITIONAL_OR_KEYWORD":
                assert present[name][place][0] == parameter, name
            assert parameter in now, (name, parameter)
            if "_empty" not in default and not has_new_default(name, parameter):
                assert now[parameter] == [kind, default], (name, parameter)


def test_divergences_as_the_manual_shows_them():
    x, y = np.random.default_rng(0).normal(size=(2, 2000, 4))
    weights = nk.importance_weights(x, y + 0.25, clip=10, block=None, **SHARED)
    assert np.average(x, axis=0, weights=weights.weights) == pytest.approx([0.25] * 4, abs=0.1)
    options = SHARED | {"weights": (weights.weights, None), "confidence_level": 0.95}
    result = nk.divergence(x, y + 0.25, measure="tv", block="auto", **options)
    assert result.interval[0] <= result.value < 0.1
    assert {"noise", "effective_size", "standard_error"} <= result.diagnostics.keys()
    renyi = nk.divergence(x, y + 0.5, measure="renyi", order=0.5)
    assert float(renyi) == pytest.approx(0.25, abs=0.06)
    facts = nk.kl_divergence(x.round(), y.round(), n_components=4).diagnostics
    assert {"omitted_rows", "dropped_columns", "spread_columns", "merged_copies"} <= facts.keys()
    assert {"shared_rows", "atoms"} <= facts.keys()
    assert "experts" in nk.kl_divergence(x, y).diagnostics
    assert "map" in nk.entropy(x[:300], weights=None, block=None).diagnostics
    known = nk.kl_to_density(x[:500], stats.multivariate_normal([0.5] * 4).logpdf)
    assert known.value == pytest.approx(0.5, abs=0.2)
    chain = nk.kl_divergence(*programs.chains(0, 3000), block="auto")
    assert chain.value == pytest.approx(0.49, abs=0.25)


def test_dependence_as_the_manual_shows_it():
    cause, a, b = np.random.default_rng(0).normal(size=(3, 1000))
    x, z = cause + a, cause + b
    assert nk.mutual_information(x, z, **SHARED).value == pytest.approx(0.144, abs=0.06)
    assert nk.mutual_information(x, z, cause, weights=None).value == pytest.approx(0, abs=0.02)
    assert nk.mutual_information(x, labels=z > 0).value > 0.04
    transfer = nk.transfer_entropy(a, np.roll(a, 2) + b, 2, 1, cause, block=None, **SHARED)
    assert transfer.value == pytest.approx(0.347, abs=0.08)
    test = nk.independence_test(x, z, n_resamples=99, weights=None, block=None, **SHARED)
    assert test.pvalue == 0.01 and len(test.null_distribution) == 99 and test.components


def test_a_monitor_as_the_manual_shows_it(tmp_path):
    monitor = nk.DriftMonitor(0.1, ignore=["age"], n_jobs=1, random_state=0, progress=False)
    monitor.fit(programs.days(0, 20), by="day", ignore="items").save(tmp_path / "monitor")
    monitor = nk.DriftMonitor.load(tmp_path / "monitor", n_jobs=1, progress=False)
    history = monitor.track(programs.later_days(), by="day")
    assert history.keys == [30, 31, 32] and history.drifted[-1] and history.values[-1] > 1
    report = monitor.compare(programs.later_days().tail(30))
    assert report.drifted and report.names[report.ranking[0]] == "price"
    assert any("'price'" in reason for reason in report.reasons)
    assert len(report.row_scores) == 30 and json.dumps(report.to_dict())
    assert len(report.to_frame()) == 3 and len(history.to_frame()) == 3
    assert report.plot() and history.plot()
    assert nk.plot.drift_report(report) and nk.plot.drift_history(history)
    matplotlib.pyplot.close("all")
