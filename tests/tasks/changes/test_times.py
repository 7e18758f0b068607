"""Time columns, uneven times and gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nnklcpp as nk

ROWS = np.arange(200)
ARRIVALS = np.random.default_rng(1).exponential(size=200).cumsum()
DAYS = pd.date_range("2020", periods=200)
TIME_COLUMNS = {
    "tenths": ("x", ROWS / 10),
    "single precision": ("x", (2000 + ROWS / 12).astype("f4")),
    "epoch nanoseconds": ("x", 1_700_000_000 * 10**9 + ROWS * 60 * 10**9),
    "arrivals": ("x", ARRIVALS),
    "a gap": ("x", ROWS / 4 + 100 * (ROWS >= 80)),
    "another rate": ("elapsed_s", np.repeat([0.1, 1.0], 100).cumsum()),
    "repeated": ("Year", 1990 + ROWS // 12),
    "digits of a date": ("date", DAYS.strftime("%Y%m%d").astype(int)),
    "hour of the day": ("hour", ROWS % 24),
    "few months": ("month", 5 + ROWS // 50),
    "dates": ("x", DAYS),
    "durations": ("x", pd.to_timedelta(ARRIVALS, unit="s")),
}


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def found(series, **options):
    return nk.detect_changes(series, **options).change_points.tolist()


@pytest.mark.parametrize(("name", "times"), TIME_COLUMNS.values(), ids=TIME_COLUMNS)
def test_a_time_column_is_named_and_not_searched(name, times):
    frame = pd.DataFrame({name: times, "v": noise(200) + 9 * (ROWS >= 130)})
    with pytest.warns(nk.DroppedColumnsWarning, match=f"'{name}'"):
        assert found(frame, alpha=1e-3) == [130]


def test_the_time_column_of_an_array_is_found():
    with pytest.warns(nk.DroppedColumnsWarning, match="column 1"):
        assert found(np.c_[noise(200), ARRIVALS], alpha=1e-3) == []


def test_identifiers_and_ignored_columns_are_left_out():
    values = noise(200) + 9 * (ROWS >= 130)
    frame = pd.DataFrame({"note": [f"row {row}" for row in ROWS], "v": values})
    with pytest.warns(nk.DroppedColumnsWarning, match="'note'"):
        assert nk.detect_changes(frame).columns == (1,)
    frame["other"] = noise(200, seed=1) + 9 * (ROWS >= 50)
    assert found(frame, ignore=["note", "other"], alpha=1e-3) == [130]
    assert nk.change_scores(frame, ignore=["note", "v"], step=50).columns == (2,)
    with pytest.raises(ValueError, match="ignore names 'w'"):
        nk.detect_changes(frame, ignore="w")


def test_a_time_can_be_searched_on_request():
    frame = pd.DataFrame({"t": np.repeat([1, 9], 100).cumsum() + noise(200) / 9, "v": noise(200)})
    assert found(frame, ignore=False, alpha=1e-3) == pytest.approx([100], abs=2)


def test_a_duration_stays_a_channel():
    laps = pd.DataFrame({"lap_time": 60 + noise(200) + 9 * (ROWS >= 130), "v": noise(200, seed=1)})
    assert found(laps, alpha=1e-3) == [130]


def test_an_exact_line_has_no_change():
    assert found(np.arange(600) / 10) == found(7 - ROWS * np.pi) == []


def test_a_total_that_changes_its_pace_stays_a_channel():
    total = np.cumsum(np.repeat([10, 20], 100) + noise(200, seed=1))
    assert found(pd.DataFrame({"total": total, "v": noise(200)})) == pytest.approx([100], abs=5)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "times", [DAYS[::-1], np.tile(DAYS[:100], 2), -ROWS / 10, ROWS % 100 / 10, ROWS * 77 % 200 / 10]
)
def test_a_time_column_that_does_not_ascend_is_refused(times, library):
    frame = library.DataFrame({"row": ROWS, "time": np.asarray(times), "v": noise(200)})
    for function in (nk.detect_changes, nk.change_scores):
        with pytest.raises(ValueError, match=r"column 'time'.*do not ascend.*sorted"):
            function(frame)


@pytest.mark.parametrize("index", [DAYS, DAYS.to_period("D"), DAYS - DAYS[0]])
def test_an_index_of_times_that_do_not_ascend_is_refused(index):
    with pytest.raises(ValueError, match=r"index.*goes back in time.*sort_index"):
        nk.detect_changes(pd.Series(noise(200), index[::-1]))


def test_other_indexes_and_further_dates_may_be_in_any_order():
    order = np.random.default_rng(0).permutation(200)
    values = noise(200) + 9 * (ROWS >= 130)
    frame = pd.DataFrame({"born": DAYS[order], "day": DAYS, "v": values}, order)
    with pytest.warns(nk.DroppedColumnsWarning, match="'born', 'day'"):
        assert found(frame, alpha=1e-3) == [130]


@pytest.mark.parametrize("jump", [0, 3])
@pytest.mark.parametrize("gap", ["omitted", "not in the index", "the trend pauses"])
def test_a_gap_in_a_trend_is_no_change_and_hides_none(gap, jump):
    times = ROWS + 60 * (ROWS >= 70)
    trend = 0.1 * (ROWS if gap == "the trend pauses" else times)
    values = trend + 0.3 * noise(200) + jump * (ROWS >= 140)
    series = pd.Series(values, pd.to_datetime(times, unit="D"))
    if gap == "omitted":
        series = series.asfreq("D").to_numpy()
    expected = [200 if gap == "omitted" else 140] if jump else []
    assert found(series, nan_policy="omit", alpha=0.01) == expected


def test_a_level_that_moves_during_a_gap_is_a_change():
    series = noise(400) + np.repeat([0, 8], 200)
    series[150:250] = np.nan
    assert found(series, nan_policy="omit", alpha=0.01) == [250]


@pytest.mark.parametrize("along", [ARRIVALS, ROWS], ids=["time", "rows"])
def test_uneven_times_do_not_blur_a_steep_trend(along):
    series = pd.Series(along + 0.1 * noise(200) + (ROWS >= 120), ARRIVALS)
    assert found(series, alpha=0.01) == [120]
