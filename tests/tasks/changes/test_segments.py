"""The default search: trends, patterns, p-values, and series with faults of their own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from bench.change_cases import STATIONARY
from tests.release.programs import STORED

import nnklcpp as nk


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def found(series, **options):
    return nk.detect_changes(series, **options).change_points


def test_a_change_of_waveform_alone_is_found():
    """The same cycle played backwards has the same values and the same gaps at every lag."""
    cycle = np.convolve(noise(42), np.ones(3), "valid")
    series = np.concatenate([np.tile(cycle, 15), np.tile(cycle[::-1], 20)]) + 0.3 * noise(1400)
    assert found(series) == pytest.approx([600], abs=25)


@pytest.mark.parametrize("options", [{}, {"window": 50}])
@pytest.mark.parametrize("slope", [0.01, 1])
def test_a_steady_trend_has_no_change(slope, options):
    trends = slope * np.arange(600) + noise(6, 600)
    assert sum(found(series, **options).size for series in trends) <= 1


@pytest.mark.parametrize("rise", [1, 2])
def test_a_faint_trend_seldom_raises_an_alarm(rise):
    trends = np.linspace(0, rise, 300) + noise(20, 300)
    assert sum(found(series).size > 0 for series in trends) <= 4


def test_a_change_of_slope_is_found():
    series = np.cumsum(np.repeat([0.05, 0.15], 250)) + noise(500)
    assert found(series) == pytest.approx([250], abs=20)


@pytest.mark.parametrize("rise", [0, 10])
def test_a_jump_in_a_long_series_is_placed_to_a_few_rows(rise):
    rows, rng = np.arange(30_000), np.random.default_rng(0)
    for at in rng.integers(5000, 25_000, 6):
        series = rise * rows / len(rows) + 2 * (rows >= at) + rng.normal(size=len(rows))
        assert np.abs(found(series) - at).min() <= 5


def test_a_curved_trend_warns():
    with pytest.warns(nk.UnreliableEstimateWarning, match="curved trend"):
        nk.detect_changes(np.exp(np.arange(300) / 50))


def test_pvalues_decide_and_a_near_miss_is_shown():
    series = noise(400) + np.repeat([0, 30, 32], [150, 200, 50])
    both = nk.detect_changes(series, alpha=1e-3)
    assert both.change_points == pytest.approx([150, 350], abs=10)
    assert 0 < both.pvalues[0] < both.pvalues[1] < 1e-3 < both.rejected_pvalue
    np.testing.assert_allclose(both.scores[both.change_points - 1], -np.log(both.pvalues))
    strict = nk.detect_changes(series, alpha=both.pvalues[1] / 100)
    assert strict.change_points.tolist() == [150]
    assert strict.rejected_point == pytest.approx(350, abs=10)
    assert strict.rejected_pvalue == pytest.approx(both.pvalues[1], rel=0.9)
    assert f"best rejected: {strict.rejected_point}" in repr(strict)


def test_sliding_windows_give_pvalues_too():
    result = nk.detect_changes(noise(400) + np.repeat([0, 3], 200), window=40)
    assert (result.method, len(result.pvalues)) == ("nng", 1)
    assert result.pvalues[0] < 1e-3 and result.rejected_pvalue > 0.05


def test_a_clear_change_depends_on_neither_seed_nor_threads():
    series = (noise(300) + np.repeat([0, 2], [84, 216])).round(1)
    assert {tuple(found(series, rng=seed)) for seed in range(5)} == {tuple(found(series))}
    one, three = (nk.detect_changes(series, n_jobs=jobs).scores for jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_the_result_pins_the_default():
    series = noise(300) + np.repeat([0, 2], 150)
    first = nk.detect_changes(series)
    pins = {key: getattr(first, key) for key in ("window", "embed", "method", "k", "standardize")}
    for function in (nk.detect_changes, nk.change_scores):
        np.testing.assert_array_equal(function(series, **pins).scores, first.scores)


@pytest.mark.parametrize("options", [{}, {"window": 100}])
@pytest.mark.parametrize("fault", ["sentinels", "dropouts", "gap"])
@pytest.mark.filterwarnings("ignore:series follows a curved trend")
def test_a_fault_hides_no_change_elsewhere(fault, options):
    series = 20 + noise(1200) + 2 * (np.arange(1200) >= 800)
    if fault == "sentinels":
        series[noise(1200, seed=1) > 1.65] = -999
    elif fault == "dropouts":
        series[np.arange(1200) % 170 < 6] = 0
    else:
        series[200:500] = np.linspace(series[200], series[500], 300)
    assert np.abs(found(series, **options) - 800).min() <= 20


def test_one_slow_channel_seldom_raises_an_alarm():
    law, generator = STATIONARY["AR(0.9) beside 3 fast channels"], np.random.default_rng(0)
    assert sum(found(law(generator, 600)).size > 0 for _ in range(30)) <= 3


def test_clusters_of_large_values_in_skewed_noise_are_seldom_changes():
    assert sum(found(series).size > 0 for series in np.exp(noise(40, 4000))) <= 2


def test_labels_in_order_of_appearance_are_no_trend():
    labels = np.random.default_rng(0).integers(40, size=300).astype(str)
    assert found(pd.Series(labels, dtype="category")).size == 0


def test_what_segments_cannot_take_is_refused():
    with pytest.raises(ValueError, match="at least 12"):
        nk.detect_changes(noise(11))
    for options in ({"step": 2}, {"symmetric": False}):
        with pytest.raises(ValueError, match='not apply to method="segments"'):
            nk.detect_changes(noise(100), method="segments", **options)


def test_a_released_result_has_the_new_fields():
    stored = pickle.loads((STORED / "ChangePoints.pickle").read_bytes())
    assert stored.pvalues is stored.rejected_point is stored.rejected_pvalue is None
