import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nnklcpp as nk
from nnklcpp._tasks.changes.series import Series
from nnklcpp._tasks.changes.threshold import resample_windows


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def autoregressive(shocks, coefficient):
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], shocks, axis=0)


def assert_near(result, truth, margin):
    assert len(result.change_points) == len(truth), result
    assert np.abs(result.change_points - truth).max() <= margin, result


@pytest.mark.parametrize(
    "change",
    [
        lambda part: part + 2,
        lambda part: part * 4,
        lambda part: autoregressive(part, -0.95),
        lambda part: np.sign(part) + 0.1 * part,
    ],
    ids=["mean", "variance", "dynamics", "shape"],
)
def test_each_kind_of_change_is_found(change):
    series = noise(1000)
    series[350:700] = change(series[350:700])
    result = nk.detect_changes(series)
    assert_near(result, [350, 700], 20)
    assert (result.scores[np.isin(result.positions, result.change_points)] > result.threshold).all()


def test_a_change_of_correlation_alone_is_found():
    series = noise(800, 2)
    series[400:, 1] = 0.98 * series[400:, 0] + 0.2 * series[400:, 1]
    assert_near(nk.detect_changes(series), [400], 20)


def test_huge_changes_hide_neither_themselves_nor_a_small_one():
    series = noise(1200) + np.repeat([0, 1000, 0, 2], 300)
    assert_near(nk.detect_changes(series), [300, 600, 900], 10)


@pytest.mark.parametrize("coefficient", [0, 0.8])
def test_stationary_series_seldom_raise_an_alarm(coefficient):
    batch = autoregressive(noise(300, 50, seed=1), coefficient).T
    assert sum(len(nk.detect_changes(series).change_points) > 0 for series in batch) <= 5


@pytest.mark.parametrize("options", [{}, {"window": 50}])
def test_a_smaller_alpha_keeps_only_the_clearer_change(options):
    series = noise(450) + np.repeat([0, 3, 50], 150)
    lax = nk.detect_changes(series, alpha=0.01, **options)
    assert_near(lax, [150, 300], 5)
    strict = nk.detect_changes(series, alpha=lax.pvalues[0] / 1000, **options)
    assert_near(strict, [300], 0)


def test_n_changes_takes_the_largest():
    series = noise(800) + np.repeat([0, 2, 12, 4], 200)
    result = nk.detect_changes(series, n_changes=2)
    assert_near(result, [400, 600], 2)
    assert result.threshold is None
    assert nk.detect_changes(series, n_changes=0).change_points.size == 0
    with pytest.warns(nk.UnreliableEstimateWarning, match="smaller window"):
        nk.detect_changes(series, n_changes=50)


def test_a_coarse_search_still_gives_exact_points_and_true_scores():
    series = noise(600) + 20 * (np.arange(600) >= 317)
    result, every = nk.detect_changes(series, step=10), nk.change_scores(series)
    assert result.change_points.tolist() == [317]
    shared = np.isin(every.positions, result.positions)
    np.testing.assert_array_equal(result.scores, every.scores[shared])


def test_times_come_beside_integer_positions():
    days = pd.date_range("2021", periods=400)
    result = nk.detect_changes(pd.Series(noise(400) + np.repeat([0, 9], 200), days))
    result = pickle.loads(pickle.dumps(result))
    assert result.change_points.dtype == np.int64
    assert_near(result, [200], 2)
    assert result.change_times.equals(days[result.change_points])
    assert f"change_points={result.change_points.tolist()}" in repr(result)


def test_counts_steps_categories_and_gaps():
    generator = np.random.default_rng(0)
    assert_near(nk.detect_changes(generator.poisson(np.repeat([1, 5], 300))), [300], 10)
    assert_near(nk.detect_changes(np.repeat([0, 1, 0], 200)), [200, 400], 3)
    labels = np.append(generator.choice(["a", "b"], 300), generator.choice(["c", "d"], 300))
    assert_near(nk.detect_changes(pd.Series(labels, dtype="category")), [300], 10)
    gappy = np.where((np.arange(600) >= 300) & (generator.random(600) < 0.8), np.nan, noise(600))
    assert_near(nk.detect_changes(gappy, nan_policy="category"), [300], 15)


def test_changes_closer_than_the_default_window_get_a_shorter_one():
    series = noise(600) + 6 * (np.arange(600) // 40 % 2)
    for n_changes in (None, 14):
        assert_near(nk.detect_changes(series, n_changes=n_changes), np.arange(40, 600, 40), 1)
    assert nk.detect_changes(series, window=70).window == 70


@pytest.mark.parametrize("point", [35, 365])
def test_a_change_within_a_window_of_an_end_is_placed_there(point):
    assert_near(
        nk.detect_changes(noise(400) + 9 * (np.arange(400) >= point), window=60), [point], 0
    )


def test_the_default_embedding_is_long_only_where_there_are_dynamics():
    levels, cycle = noise(1000) + np.repeat([0, 9, 3, 7], 250), np.sin(np.arange(1000) / 3)
    embeds = [nk.change_scores(each, step=999).embed for each in (levels, levels + 3 * cycle)]
    assert embeds == [3, 10]


@pytest.mark.parametrize("length", [21, 24, 40, 70])
@pytest.mark.parametrize("method", ["auto", "gaussian"])
def test_short_series(length, method):
    series = noise(length) + 50 * (np.arange(length) >= length // 2)
    assert_near(nk.detect_changes(series, n_changes=1, method=method), [length // 2], 0)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
@pytest.mark.parametrize("method", ["auto", "nng"])
def test_scale_moves_no_change(scale, method):
    series = (noise(200) + np.repeat([0, 9], 100)) * scale
    assert_near(nk.detect_changes(series, method=method), [100], 0)


def test_an_outlier_is_no_change_and_hides_none():
    series = noise(600) + np.repeat([0, 4], 300)
    series[[120, 320]] = 1e12
    assert_near(nk.detect_changes(series), [300], 2)


def test_a_flat_stretch_begins_and_ends():
    series = noise(600)
    series[200:400] = 0
    assert_near(nk.detect_changes(series), [200, 400], 5)


def test_progress_is_shown(capsys):
    nk.detect_changes(noise(60), progress=True)
    assert "window/s" in capsys.readouterr().err


@pytest.mark.parametrize("length", [100, 1000])
def test_a_constant_series_has_no_change(length):
    with pytest.warns(nk.DroppedColumnsWarning):
        result = nk.detect_changes(np.ones(length))
    assert result.change_points.size == 0
    assert not result.scores.any()


@pytest.mark.parametrize(("window", "embed", "length"), [(2, 1, 5), (3, 9, 23), (17, 2, 120)])
@pytest.mark.filterwarnings("ignore::nnklcpp.UnreliableEstimateWarning")
def test_resampled_windows_split_a_stretch_and_share_each_regime(window, embed, length):
    series = Series(None, noise(length, 1), window, embed, None, None)
    cut = series.positions[len(series.positions) // 2]
    rows = resample_windows(series, np.array([cut]), np.random.default_rng(0))
    assert (np.diff(np.sort(rows.reshape(len(rows), -1))) == 1).all()
    assert rows.min() >= 0 and rows.max() < len(series.rows)
    assert np.abs(np.diff((rows < cut - embed // 2).sum(axis=2))).max() <= 1
    assert np.isfinite(nk.detect_changes(noise(length), window=window, embed=embed).threshold)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 5}, {"n_changes": -1}, {"step": 0}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        nk.detect_changes(noise(100), **options)


def test_ctrl_c_stops_hours_of_work():
    series = noise(300_000)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, _thread.interrupt_main).start()
        nk.detect_changes(series, window=2000, step=1, method="nng")
    assert nk.detect_changes(series[:100], n_changes=1).change_points.size == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_step_in_one_of_many_channels_is_found(seed):
    series = noise(800, 40, seed=seed)
    series[400:, 7] += 100
    assert_near(nk.detect_changes(series), [400], 3)


def test_a_step_longer_than_the_window_warns():
    with pytest.warns(nk.UnreliableEstimateWarning, match="step=200 is longer"):
        nk.detect_changes(noise(1000), window=40, step=200)
