"""Changes that few rows show: jumps close together, and rare events."""

import numpy as np
import pandas as pd
import pytest
from bench.change_cases import STATIONARY

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found(series, **options):
    return nk.detect_changes(series, **options).change_points.tolist()


@pytest.mark.parametrize(
    ("levels", "lengths"),
    [
        ([0, 17, 4], [6, 7, 7]),
        ([0, 15, -5], [5, 5, 5]),
        ([0, 12, 2, 20, 5, 15], [9, 14, 7, 12, 10, 8]),
        ([0, 14, 0], [50, 6, 44]),
    ],
)
def test_large_jumps_need_few_rows(levels, lengths, rng):
    steps = np.repeat(levels, lengths)
    truth = np.cumsum(lengths)[:-1].tolist()
    assert found(steps) == truth
    assert sum(found(rng.normal(steps)) == truth for _ in range(10)) >= 8


@pytest.mark.parametrize(
    "law", ["normal", "log-normal", "AR(0.8), t(3) shocks", "AR(0.8), rounded"]
)
@pytest.mark.filterwarnings("ignore:series follows a curved trend")
def test_short_stationary_series_seldom_raise_an_alarm(law, rng):
    assert sum(bool(found(STATIONARY[law](rng, 20))) for _ in range(60)) <= 8


def test_a_square_wave_is_one_pattern(rng):
    assert found(rng.normal(20.0 * (np.arange(400) // 8 % 2)), alpha=0.01) == []


@pytest.mark.parametrize("kind", ["counts", "amounts", "labels", "missing"])
@pytest.mark.parametrize("rates", [(0, 0.15), (0.15, 0)], ids=["begin", "end"])
def test_rare_events_begin_and_end(kind, rates, rng):
    occurs = rng.random(400) < np.repeat(rates, 200)
    series = {
        "counts": occurs.astype(int),
        "amounts": occurs * rng.exponential(size=400),
        "labels": pd.Series(np.where(occurs, "error", rng.choice(list("abc"), 400))),
        "missing": np.where(occurs, np.nan, rng.normal(size=400)),
    }[kind]
    assert found(series, nan_policy="category", alpha=0.01) == pytest.approx([200], abs=50)


def test_a_steady_rate_of_rare_events_seldom_raises_an_alarm(rng):
    assert sum(bool(found(counts)) for counts in rng.poisson(0.06, (20, 200))) <= 3
