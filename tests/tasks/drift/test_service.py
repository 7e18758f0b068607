"""Months of service: periods, sizes, lasting changes and updates."""

import copy
import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tests.tasks.drift.batches import days, shop

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def monitor():
    rng = np.random.default_rng(1)
    return nk.DriftMonitor().fit(days(lambda day: shop(rng)), by="day")


def stamped(rng, first, n_days, zone=None):
    seconds = np.sort(rng.uniform(0, 86400 * n_days, 200 * n_days))
    times = pd.Timestamp(first, tz=zone) + pd.to_timedelta(seconds.round(), "s")
    return pd.DataFrame({"created": times, "u": rng.normal(size=len(times))})


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    ("period", "alias"), [("1D", "D"), ("W", "W"), ("1M", "M"), (dt.timedelta(1), "D")]
)
def test_periods_are_those_of_pandas(period, alias, zone, rng):
    table = stamped(rng, "2024-02-27", 16, zone)  # across a month's end and a change of clocks
    monitor = nk.DriftMonitor().fit(table[["u"]])
    starts = table["created"].dt.tz_localize(None).dt.to_period(alias).dt.start_time
    sizes = table.groupby(starts.dt.tz_localize(zone)).size()
    for form in (table, pl.from_pandas(table), pa.table(table)):
        history = monitor.track(form, by="created", period=period)
        assert history.keys == sizes.index.tolist()
        assert [report.n_rows for report in history.reports] == sizes.tolist()


def test_the_hour_that_summer_time_repeats_is_two_batches(rng):
    times = pd.date_range("2024-10-27", periods=300, freq="min", tz="Europe/Berlin")
    table = pd.DataFrame({"created": times, "u": rng.normal(size=300)})
    history = nk.DriftMonitor().fit(table[["u"]]).track(table, by="created", period="1h")
    assert [key.hour for key in history.keys] == [0, 1, 2, 2, 3] and len(set(history.keys)) == 5


def test_the_size_is_watched_on_request(rng):
    reference = stamped(rng, "2024-01-01", 25)
    later = stamped(rng, "2024-02-01", 6)
    day = later["created"].dt.day
    later = later[(day != 2) & ((day != 4) | (later.index % 3 == 0))]
    options = {"by": "created", "period": "1D"}
    assert not nk.DriftMonitor().fit(reference, **options).track(later, **options).drifted.any()
    monitor = nk.DriftMonitor(watch_size=True).fit(reference, **options)
    history = monitor.track(later, **options)
    assert history.drifted.tolist() == [False, True, False, True, False, False]
    assert history.reports[1].reasons == ["all columns: batch size: rows -100%, from 200 to 0"]
    assert monitor.compare(later[:0]).drifted and not len(history.reports[1].row_scores)
    size = monitor.limits().iloc[-1]
    assert 100 < size["lower_limit"] < size["usual"] < size["limit"] < 400


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "created"}, ValueError, 'batches of about 1 rows.*period="1D"'),
        ({"period": "1D"}, ValueError, "name it in by"),
        ({"by": "created", "period": "fortnight"}, ValueError, "period must be.*'fortnight'"),
        ({"by": "created", "period": "0D"}, ValueError, "period must be"),
        ({"by": "u", "period": "1D"}, TypeError, "period needs times"),
        ({"by": ["created", "u"], "period": "1D"}, ValueError, "one column"),
    ],
)
def test_refused_batches(options, error, message, rng):
    with pytest.raises(error, match=message):
        nk.DriftMonitor().fit(stamped(rng, "2024", 2), **options)


def test_batch_names_sort_by_their_numbers(monitor, rng):
    table = days(lambda day: shop(rng, n=20), 8, 12)[::-1]
    history = monitor.track(table.assign(day="part" + table["day"].astype(str)), by="day")
    assert history.keys == ["part8", "part9", "part10", "part11"]


def shifted(rng, by):
    day = shop(rng)
    return day | {"size": day["size"] + by, "price": day["price"] * np.exp(0.5 * by)}


def test_a_small_change_that_lasts_is_marked_until_it_ends(monitor, rng):
    table = days(lambda day: shifted(rng, 0.25 * (10 <= day < 22)), last=32)
    history = monitor.track(table, by="day")
    assert history.drifted.sum() <= 2
    assert not history.drifting[:12].any() and history.drifting[19:22].all()
    assert not history.drifting[-3:].any()
    assert "size" in history.drifting_columns[20] and "A lasting change in" in repr(history)


def test_two_bad_days_are_no_lasting_change(monitor, rng):
    history = monitor.track(days(lambda day: shifted(rng, 5 * (day < 2)), last=4), by="day")
    assert history.drifted.tolist() == [True, True, False, False] and not history.drifting.any()


CHANGES = {
    "unit": lambda day: day | {"price": day["price"] * 100},
    "level": lambda day: day | {"channel": np.char.replace(day["channel"], "phone", "app")},
    "column": lambda day: day | {"weight": day["size"] ** 2},
}


@pytest.mark.parametrize(("change", "n_days"), [("unit", 1), ("level", 4), ("column", 2)])
def test_update_accepts_a_change_and_still_sees_faults(change, n_days, monitor, rng, tmp_path):
    def changed(day):
        return CHANGES[change](shop(rng))

    later = days(changed, 40, 50)
    assert monitor.compare(later[:400]).drifted
    copy.deepcopy(monitor).update(days(changed, 30, 30 + n_days), by="day").save(tmp_path / "file")
    updated = nk.DriftMonitor.load(tmp_path / "file")
    history = updated.track(later, by="day")
    assert history.drifted.sum() <= 1 and not history.drifting.any()
    assert not updated.compare(pd.DataFrame(shop(rng))).drifted
    report = updated.compare(later[:400].assign(price=lambda day: 3 * day["price"]))
    assert report.drifted and "'price'" in report.reasons[0]


def test_forgetting_makes_the_old_state_alarm(monitor, rng):
    change = pd.DataFrame(CHANGES["unit"](shop(rng)))
    updated = copy.deepcopy(monitor).update(change, forget=True)
    assert updated.compare(pd.DataFrame(shop(rng))).drifted
    assert not updated.compare(pd.DataFrame(CHANGES["unit"](shop(rng)))).drifted


def test_ordinary_batches_refine_the_baseline(monitor, rng):
    reference = days(lambda day: shop(rng), 30, 36)
    reference.loc[(reference["day"] == 32) & (reference.index % 8 == 0), "size"] = np.nan
    odd = reference[reference["day"] == 32]
    updated = copy.deepcopy(monitor).update(reference, by="day")
    assert monitor.compare(odd).drifted and not updated.compare(odd).drifted
    missing = updated.limits().query("column == 'size' and check == 'missing'")
    assert missing["batch"].tolist() == [32]
    assert missing["usual"].item() == pytest.approx(50 / (36 * 400), rel=0.03)


@pytest.mark.parametrize("form", [int, float, lambda code: Decimal(f"{code}.00")])
def test_numbered_levels_are_known_in_any_type(form, rng):
    codes = rng.integers(4, size=600)
    reference = pd.DataFrame({"shop": pd.Categorical([Decimal(f"{code}.0") for code in codes])})
    monitor = nk.DriftMonitor().fit(reference)
    batch = pd.DataFrame({"shop": [form(code) for code in codes[:200]]})
    assert monitor.compare(batch).value == monitor.compare(reference[:200]).value < 1
    assert "new level" in monitor.compare(batch + 1).reasons[0]
