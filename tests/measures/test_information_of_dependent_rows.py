"""Joins, series, groups and many-levelled conditions, with nothing set."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import butter, filtfilt, lfilter

import nnklcpp as nk

HALF_LOG_2 = np.log(2) / 2  # of a variable, and itself plus as much noise


@pytest.fixture
def rng():
    return np.random.default_rng(20)


def value(*arguments, **options):
    return nk.mutual_information(*arguments, **options).value


def chain(rng, memory, shape):
    """Stationary along the last axis, with variance 1."""
    noise = rng.normal(size=(*shape[:-1], shape[-1] + 500))
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise)[..., 500:]


@pytest.mark.filterwarnings("ignore:.*copies of one record")
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("width", [1, 3])
def test_a_join_adds_no_information(rng, shuffled, width):
    rows = np.arange(150).repeat(rng.integers(10, 40, 150))
    rows = rng.permutation(rows) if shuffled else rows
    x = rng.normal(size=(150, width))
    noise = rng.normal(size=150)
    assert abs(value(x[rows], noise[rows])) < 0.08
    assert abs(value(x[rows], (20 * noise).astype(int)[rows])) < 0.15
    assert value(x[rows], (x[:, 0] + noise)[rows]) == pytest.approx(HALF_LOG_2, abs=0.17)


@pytest.mark.parametrize("width", [1, 3])
def test_independent_series_share_nothing(rng, width):
    draws = chain(rng, 0.98, (4, 2, width, 3000))
    values = [value(x.T, z.T) for x, z in draws]
    assert np.mean(values) < 0.03 * width
    assert np.mean([value(x[0], z[0], block=None) for x, z in draws]) > np.mean(values) / width


def test_smooth_series_share_nothing_unless_linked(rng):
    x, noise = filtfilt(*butter(4, 0.02), rng.normal(size=(2, 9000)))[:, 500:-500]
    assert value(x, noise, block=None) > 0.2
    result = nk.mutual_information(x, noise)
    assert abs(result.value) < 0.04
    assert result.pointwise.mean() == pytest.approx(result.value)
    assert value(x, x + noise) == pytest.approx(HALF_LOG_2, abs=0.15)


def test_random_walks_get_a_warning(rng):
    with pytest.warns(nk.UnreliableEstimateWarning, match="few independent rows"):
        value(*rng.normal(size=(2, 1000)).cumsum(axis=1) + np.arange(1000) / 10)


def test_sorted_rows_keep_their_value(rng):
    key, a, b = rng.normal(size=(3, 2000))
    x = key + a
    z = np.sin(2 * x) + 0.3 * b
    for order in (x.argsort(), z.argsort(), key.argsort()):
        assert value(x[order], z[order]) == pytest.approx(value(x, z), abs=0.02)


def test_groups_in_any_order(rng):
    user = rng.integers(60, size=2400)
    x, z = rng.normal(size=(2, 60))[:, user] + 0.1 * rng.normal(size=(2, 2400))
    assert value(x, z) > 0.5
    assert abs(value(pd.DataFrame({"user": user, "x": x}), z, groups="user")) < 0.08


@pytest.mark.parametrize("link", [0, 1])
def test_a_condition_of_hundreds_of_levels(rng, link):
    shop = rng.integers(300, size=3000)
    a, b = rng.normal(size=(2, 3000))
    effect = rng.normal(0, 2, 300)[shop]
    estimate = value(effect + a, effect + link * a + b, np.char.add("shop ", shop.astype(str)))
    assert estimate == pytest.approx(link * HALF_LOG_2, abs=0.01 + 0.04 * link)


@pytest.mark.parametrize("method", ["auto", "nn"])
def test_a_label_that_occurs_once_gets_an_answer(rng, method):
    labels = np.array(["a", "b"] * 200 + ["c"])
    x = rng.normal(size=(401, 2)) + 9 * (labels == "a")[:, None]
    assert value(x, labels, method=method) == pytest.approx(np.log(2), abs=0.05)


def test_an_index_in_another_order_is_refused(rng):
    x = pd.Series(rng.normal(size=100))
    for z in (x + 1, x > 0):
        with pytest.raises(ValueError, match="index labels in another order"):
            value(x[::-1], z)


@pytest.mark.parametrize("delay", [2, 12])
def test_an_echo_does_not_drive_its_origin(rng, delay):
    target = lfilter([1], np.r_[1, np.zeros(delay - 1), -0.9], rng.normal(size=2000))
    echo = np.roll(target, delay - 1) + 0.3 * rng.normal(size=2000)
    assert nk.transfer_entropy(echo, target, history=1).value > 0.3
    result = nk.transfer_entropy(echo, target)
    assert abs(result.value) < 0.01
    assert result.diagnostics["history"] >= delay


def test_an_echo_of_a_memory_that_no_line_shows(rng):
    target = rng.integers(2, size=1500)
    for step, flip in enumerate(rng.random(1498) < 0.1):
        target[step + 2] = target[step + 1] ^ target[step] ^ flip
    echo = np.roll(target, 1)
    assert nk.transfer_entropy(echo, target, history=1).value > 0.25
    assert abs(nk.transfer_entropy(echo, target).value) < 0.02


def test_a_common_cause_is_sought_in_its_past(rng):
    cause, a, b = rng.normal(size=(3, 1500))
    source = np.roll(cause, 3) + 0.3 * a
    target = np.roll(cause, 4) + 0.3 * b
    assert nk.transfer_entropy(source, target).value > 0.5
    assert abs(nk.transfer_entropy(source, target, given=cause).value) < 0.01


def test_filtered_series_transfer_nothing(rng):
    pair = filtfilt(*butter(4, 0.06), rng.normal(size=(2, 3000)))[:, 500:-500]
    assert abs(nk.transfer_entropy(*pair).value) < 0.02


@pytest.fixture
def trials(rng):
    """Source and target, as trials by steps."""
    source, target = rng.normal(size=(2, 150, 12))
    target[:, 1:] += source[:, :-1]
    return source, target


def test_no_step_looks_into_another_trial(trials):
    source, target = trials
    trial, step = np.indices(source.shape)
    result = nk.transfer_entropy(source.ravel(), target.ravel(), groups=trial.ravel())
    assert result.value == pytest.approx(HALF_LOG_2, abs=0.06)
    assert_array_equal(np.isnan(result.pointwise), step.ravel() == 0)
    by_date = pd.DataFrame({"trial": trial.T.ravel(), "source": source.T.ravel()})
    interleaved = nk.transfer_entropy(by_date, target.T.ravel(), groups="trial")
    assert interleaved.value == pytest.approx(result.value, abs=1e-3)


def test_trials_as_rows_are_pointed_out(trials):
    source, target = trials
    with pytest.raises(ValueError, match="rows are time steps"):
        nk.transfer_entropy(source[:8], target[:8])
    with pytest.warns(nk.UnreliableEstimateWarning, match="rows are time steps"):
        nk.transfer_entropy(source[:, :5], target[:, :5])


def test_times_must_ascend(rng):
    times = pd.date_range("2025", periods=500, freq="h")
    source = pd.Series(rng.normal(size=500), times)
    target = source.shift(1, fill_value=0) + rng.normal(size=500)
    with pytest.raises(ValueError, match="index of source goes back"):
        nk.transfer_entropy(source[::-1], target[::-1])
    dated = source.rename_axis("at").reset_index()
    with pytest.raises(ValueError, match="'at' of source goes back"):
        nk.transfer_entropy(dated[::-1], target.to_numpy()[::-1])
    with pytest.warns(nk.DroppedColumnsWarning, match="'at'"):
        result = nk.transfer_entropy(dated, target.to_numpy())
    assert result.value == nk.transfer_entropy(source, target).value


def test_shop_numbers_and_flags_under_many_levels(rng):
    shop = rng.integers(200, size=3000)
    effect = rng.normal(0, 2, 200)[shop]
    a, b = effect + rng.logistic(size=(2, 3000))
    assert abs(value(a, b, shop)) < 0.01
    assert value(a > 0, b > 0) > 0.05
    assert abs(value(a > 0, b > 0, np.char.add("shop ", shop.astype(str)))) < 0.025


def test_flags_that_seldom_switch_transfer_nothing(rng):
    flags = (rng.random((2, 3000)) < 0.02).cumsum(axis=1) % 2
    assert abs(nk.transfer_entropy(*flags).value) < 0.005
