import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import nnklcpp as nk

SERIES = np.random.default_rng(0).normal(np.repeat([0, 9], 100))


@pytest.fixture
def axes():
    return plt.Figure().subplots(2, sharex=True)


def test_series_scores_points_and_threshold_are_drawn(axes):
    result = nk.detect_changes(SERIES)
    top, bottom = nk.plot.changes(SERIES, result, axes=axes)
    (series, mark), (scores, _, threshold) = top.lines, bottom.lines
    np.testing.assert_array_equal(series.get_ydata(), SERIES)
    np.testing.assert_array_equal(scores.get_xydata().T, [result.positions, result.scores])
    assert mark.get_xdata()[0] == result.change_points[0]
    assert threshold.get_ydata()[0] == result.threshold


def test_a_near_miss_is_drawn(axes):
    result = nk.detect_changes(SERIES, alpha=1e-300)
    _, bottom = nk.plot.changes(SERIES, result, axes=axes)
    assert bottom.lines[-1].get_xdata()[0] == result.rejected_point == 100


@pytest.mark.parametrize(
    ("index", "label"),
    [
        (pd.date_range("2020", periods=200, tz="Asia/Tokyo", name="day"), "day"),
        (pd.period_range("2020", periods=200, freq="M"), "time"),
        (pd.timedelta_range(0, periods=200, freq="s"), "position"),
        (pd.Index([f"row {row}" for row in range(200)]), "position"),
    ],
)
def test_any_index_name_and_gap_can_be_drawn(axes, index, label):
    frame = pd.DataFrame({r"$\oops$": SERIES}, index)
    frame.iloc[5] = np.nan
    nk.plot.changes(frame, nk.detect_changes(frame, n_changes=1, nan_policy="omit"), axes=axes)
    axes[0].figure.draw_without_rendering()
    assert axes[1].get_xlabel() == label


def test_columns_that_were_not_searched_are_not_drawn(axes):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=200), "v": SERIES, "note": None})
    with pytest.warns(nk.DroppedColumnsWarning, match="'day'"):
        result = nk.change_scores(frame, ignore="note", step=10)
    [line] = nk.plot.changes(frame, result, axes=axes)[0].lines
    np.testing.assert_array_equal(line.get_ydata(), SERIES)


def test_mismatched_arguments_are_refused(axes):
    scores = nk.change_scores(SERIES, step=10)
    with pytest.raises(ValueError, match="the series that was scored"):
        nk.plot.changes(SERIES[:50], scores)
    with pytest.raises(TypeError, match="result must come from"):
        nk.plot.changes(scores, SERIES)
    with pytest.raises(ValueError, match="axes must be a pair"):
        nk.plot.changes(SERIES, scores, axes=axes[0])
