import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nnklcpp as nk
from nnklcpp._estimators.methods import METHODS


def shifted(length=200, channels=1, seed=0):
    series = np.random.default_rng(seed).normal(size=(length, channels))
    series[length // 2 :] += 3
    return series


def looped(estimate, series, window, embed, step, symmetric, **options):
    """The paper's definition, written out."""
    rows = np.array([series[t : t + embed].ravel() for t in range(len(series) - embed + 1)])
    scores = {}
    for t in range(0, len(rows) - 2 * window - embed + 1, step):
        at = t + window + embed
        before, after = rows[t : t + window], rows[at : at + window]
        scores[at] = estimate(before, after, **options).value
        if symmetric:
            scores[at] += estimate(after, before, **options).value
    return scores


@pytest.mark.parametrize(
    ("channels", "embed", "step", "symmetric", "options"),
    [
        (1, 3, 1, False, {"method": "nng"}),
        (2, 2, 7, True, {"method": "nng"}),
        (1, 1, 7, True, {"method": "nng", "k": 3}),
        (3, 1, 7, True, {"method": "nng", "regularization": 0.1}),
        (2, 3, 7, True, {"method": "nn", "k": 4}),
        (2, 2, 7, True, {"method": "gaussian"}),
        (1, 2, 7, False, {"method": "gaussian"}),
        (1, 2, 20, True, {"method": "nns", "df": 4}),
    ],
)
def test_scores_are_a_loop_over_the_reference(channels, embed, step, symmetric, options):
    series = np.random.default_rng(1).normal(size=(100, channels)) * np.arange(1, channels + 1)
    series[50:] += 0.7
    shape = {"window": 30, "embed": embed, "step": step, "symmetric": symmetric}
    expected = looped(nk.reference.kl_divergence, series, **shape, **options)
    result = nk.change_scores(series, **shape, **options)
    assert result.positions.tolist() == list(expected)
    np.testing.assert_allclose(result.scores, list(expected.values()), rtol=0, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_peaks_at_the_change(method):
    result = nk.change_scores(shifted(246), window=40, embed=1, step=41, method=method)
    assert result.positions[result.scores.argmax()] == 123
    assert result.method == method


def test_the_result_pins_the_default_and_pickles():
    series = shifted(channels=2) * [1, 1000]
    first = pickle.loads(pickle.dumps(nk.change_scores(series)))
    pins = {
        name: getattr(first, name) for name in ("window", "embed", "method", "k", "standardize")
    }
    np.testing.assert_array_equal(nk.change_scores(series, **pins).scores, first.scores)
    assert f"window={first.window}" in repr(first)


def test_threads_change_nothing():
    one, three = (nk.change_scores(shifted(), method="nng", n_jobs=n).scores for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("method", ["auto", "nng", "gaussian"])
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        lambda series: series * 1e150,
        lambda series: series * 1e-150,
        lambda series: series + 1e8,
    ],
)
def test_form_scale_and_origin_do_not_matter(form, method):
    series = shifted(channels=2)
    expected = nk.change_scores(series, step=9, method=method).scores
    result = nk.change_scores(form(series), step=9, method=method)
    np.testing.assert_allclose(result.scores, expected, atol=1e-3)


def test_the_default_ignores_each_channels_unit():
    series = shifted(channels=2)
    scores = [nk.change_scores(series * unit, step=9).scores for unit in (1, [1e-9, 1e70])]
    np.testing.assert_allclose(*scores, atol=1e-9)


def test_useless_channels_are_dropped_with_one_warning():
    series = shifted()
    for useless in (np.ones_like(series), 2 * series + 1):
        with pytest.warns(nk.DroppedColumnsWarning, match="column 1") as caught:
            result = nk.change_scores(np.hstack([series, useless]))
        assert len(caught) == 1
        np.testing.assert_allclose(result.scores, nk.change_scores(series).scores)


@pytest.mark.parametrize("method", ["auto", "nng", "gaussian", "corrected"])
def test_flat_stretches_and_outliers_give_finite_scores_quietly(method):
    series = shifted(300)
    series[50:180], series[250] = 0.25, 1e12
    original = series.copy()
    assert np.isfinite(nk.change_scores(series, step=23, method=method).scores).all()
    np.testing.assert_array_equal(series, original)


def test_omitted_rows_keep_the_positions_and_times_of_the_input():
    series = pd.Series(shifted()[:, 0], pd.date_range("2020", periods=200, freq="h", tz="UTC"))
    series.iloc[[3, 4, 150]] = np.nan
    with pytest.raises(ValueError, match="series has NaN at row 3"):
        nk.change_scores(series)
    result, closed = nk.change_scores(series, nan_policy="omit"), nk.change_scores(series.dropna())
    np.testing.assert_array_equal(result.scores, closed.scores)
    assert result.times.equals(closed.times)
    assert result.times.equals(series.index[result.positions])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"window": 100, "embed": 2}, ValueError, "need at least 203"),
        ({"window": 10**30}, ValueError, "need at least"),
        ({"window": 5, "k": 5}, ValueError, "window of at least 6"),
        ({"window": 2.5}, TypeError, "window must be an integer"),
        ({"embed": 0}, ValueError, "embed must be"),
        ({"step": 0}, ValueError, "step must be"),
        ({"symmetric": "yes"}, TypeError, "symmetric must be"),
        ({"method": "pelt"}, ValueError, 'one of "auto"'),
        ({"df": 3}, ValueError, "df=3 does not apply"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        nk.change_scores(shifted(), **options)


def test_bad_series():
    with pytest.raises(ValueError, match="series has tied values"):
        nk.change_scores(shifted().round(), ties="raise")
    with pytest.raises(ValueError, match=r"600 columns.*at most 512"):
        nk.change_scores(shifted(2000), embed=600, method="nng")


def test_the_shortest_series_has_one_score():
    assert nk.change_scores(shifted(25), window=10, embed=3).positions.tolist() == [13]


def test_memory_does_not_grow_with_length_times_window():
    series = shifted(30_000)
    tracemalloc.start()
    nk.change_scores(series, window=100, embed=5, step=10, method="nn")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # all pairs of windows at once would take 24 MB


def test_progress_counts_windows(capsys):
    result = nk.change_scores(shifted(), progress=True)
    assert f"{len(result.scores)}/{len(result.scores)}" in capsys.readouterr().err


def test_the_default_drops_the_metric_on_wide_rows_and_warns_once_of_short_windows():
    assert nk.change_scores(shifted(channels=3), step=50).method == "nng"
    assert nk.change_scores(shifted(channels=30), window=60, step=50).method == "nn"
    with pytest.warns(nk.UnreliableEstimateWarning, match="30 columns.*only 25 rows") as caught:
        nk.change_scores(shifted(channels=30), window=25, step=50, method="nng")
    assert len(caught) == 1
