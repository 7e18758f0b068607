"""What the reference's odd batches do to the limits, and which columns and batches are watched."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binom
from tests.tasks.drift.batches import days

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plain(rng, n=200):
    return {
        "a": rng.normal(rng.normal(0, 0.2), size=n),
        "b": rng.normal(10, size=n),
        "kind": rng.choice(["x", "y"], n),
    }


def fitted(columns, last=30):
    return nk.DriftMonitor().fit(days(columns, last=last), by="day")


def test_an_odd_batch_widens_only_its_own_check(rng):
    reference = days(lambda day: plain(rng))
    odd = reference.assign(
        b=reference["b"].mask((reference["day"] == 7) & (reference.index % 9 < 1))
    )
    monitor = nk.DriftMonitor().fit(odd, by="day")
    before = nk.DriftMonitor().fit(reference, by="day").limits()
    after = monitor.limits()

    def limits(table, column):
        return table[(table["column"] == column) & table["check"].isin(["missing", "quantile"])]

    assert np.allclose(limits(after, "a")["limit"], limits(before, "a")["limit"], atol=0.01)
    widened = limits(after, "b").iloc[0]
    assert widened["batch"] == 7 and 0.11 < widened["limit"] < 0.3
    assert not monitor.compare(odd[odd["day"] == 7]).drifted


OUTAGES = {
    "missing": lambda day: day | {"b": np.nan},
    "a third missing": lambda day: day | {"b": np.where(day["a"] > 0.5, np.nan, day["b"])},
    "sentinel": lambda day: day | {"b": -999.0},
    "unit": lambda day: day | {"b": 100 * day["b"]},
    "stuck level": lambda day: day | {"kind": "x"},
}


@pytest.mark.parametrize("outage", OUTAGES)
def test_a_few_outages_do_not_make_an_outage_ordinary(outage, rng):
    spoil = OUTAGES[outage]
    monitor = fitted(lambda day: spoil(plain(rng)) if day in (2, 11, 12, 27) else plain(rng))
    assert monitor.compare(pd.DataFrame(spoil(plain(rng)))).drifted
    assert not monitor.compare(pd.DataFrame(plain(rng))).drifted
    assert [2, 11, 12, 27] in monitor.limits()["outages"].tolist()


@pytest.mark.parametrize(
    ("change", "is_special"),
    [
        (lambda day: day | {"b": day["b"] + 4}, lambda day: day % 7 == 5),
        (lambda day: day | {"kind": "x"}, lambda day: day % 7 == 5),
        (OUTAGES["a third missing"], lambda day: day % 7 == 5),
        (lambda day: day | {"b": day["b"] + 1.5}, lambda day: day in (1, 6, 15, 24, 33, 41)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*can hardly alarm")
def test_variety_that_recurs_stays_ordinary(change, is_special, rng):
    def columns(day):
        return change(plain(rng)) if is_special(day) else plain(rng)

    monitor = fitted(columns)
    later = days(columns, 30, 44)
    assert not monitor.track(later, by="day").drifted.any()
    assert monitor.compare(later[later["day"] == 30].assign(a=lambda day: day["a"] + 2)).drifted


def test_fit_names_a_check_that_can_hardly_alarm(rng):
    with pytest.warns(nk.NNKLWarning, match="can hardly alarm: missing in 'b'"):
        monitor = fitted(lambda day: plain(rng) | ({"b": np.nan} if day % 2 else {}))
    assert monitor.limits().query("column == 'b' and check == 'missing'")["limit"].item() > 0.99


def test_a_column_that_is_filled_only_at_weekends_is_watched_then(rng):
    with pytest.warns(nk.NNKLWarning, match="missing in 'b'"):
        monitor = fitted(lambda day: plain(rng) | ({"b": np.nan} if day % 7 < 5 else {}))
    weekend = pd.DataFrame(plain(rng))
    assert not monitor.compare(weekend).drifted
    assert "median b +" in monitor.compare(weekend.assign(b=weekend["b"] + 1.5)).reasons[0]


def test_the_limits_are_where_alarms_begin(rng):
    monitor = fitted(lambda day: plain(rng))
    limit = monitor.limits().query("column == 'b' and check == 'missing'")["limit"].item()
    batch = pd.DataFrame(plain(rng))
    for n_missing in (int(200 * limit), int(200 * limit) + 1):
        report = monitor.compare(batch.assign(b=batch["b"].mask(batch.index < n_missing)))
        assert (report.scores[1] > 1) == (n_missing > 200 * limit)
    assert len(monitor.limits(subgroups=True)) > 2 * len(monitor.limits())


def test_without_batches_a_limit_is_a_binomial_quantile():
    limits = nk.DriftMonitor().fit(np.tile(["a", "a", "a", "b"], 5000)).limits()
    level = limits[limits["event"] == "are 'b'"].iloc[0]
    # Two samples of one size differ as one of half that size does from the truth.
    assert 1e-3 < binom.sf(10_000 * level["limit"], 10_000, 0.25) < 0.025
    assert level["batch"] is None and level["usual"] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize(
    "moving",
    [
        lambda day, rng: (
            pd.Timestamp("2024") + pd.to_timedelta(day - rng.exponential(200, 200), "D")
        ),
        lambda day, rng: 1.7e9 + 86400 * (day - rng.exponential(30, 200)),
        lambda day, rng: rng.integers(1000 + 100 * day, size=200),
    ],
)
def test_a_column_that_trails_the_batch_is_not_watched(moving, rng):
    def columns(day):
        return {"since": moving(day, rng), "b": rng.normal(size=200)}

    with pytest.warns(nk.DroppedColumnsWarning, match="'since'"):
        monitor = fitted(columns)
    assert monitor.track(days(columns, 100, 110), by="day").drifted.sum() <= 1


def test_ignore_false_watches_what_looks_like_an_identifier(rng, tmp_path):
    table = pd.DataFrame({"rank": rng.permutation(500)})
    nk.DriftMonitor(ignore=False).fit(table).save(tmp_path / "monitor")
    monitor = nk.DriftMonitor.load(tmp_path / "monitor")
    assert (
        monitor.ignore is False
        and "median rank" in monitor.compare(table.query("rank < 250")).reasons[0]
    )


def test_a_clock_is_known_whatever_the_order_of_names_and_rows(rng):
    table = days(lambda day: {"clock": day + rng.random(50), "b": rng.normal(size=50)})
    table = table.assign(day=(table["day"] * 17 % 30).map("f{:x}".format)).sample(
        frac=1, random_state=0
    )
    with pytest.warns(nk.DroppedColumnsWarning, match="'clock'"):
        nk.DriftMonitor().fit(table, by="day")


@pytest.mark.parametrize("n_levels", [30, 200])
def test_levels_that_vanish(n_levels, rng):
    def batch(n_levels, n=500):
        codes = rng.integers(n_levels, size=n)
        return {
            "zip": np.char.add("z", codes.astype(str)),
            "a": rng.normal(rng.normal(0, 0.2), size=n),
        }

    monitor = fitted(lambda day: batch(n_levels), last=20)
    assert "column 'zip'" in monitor.compare(pd.DataFrame(batch(n_levels // 2))).reasons[0]
    assert not monitor.compare(pd.DataFrame(batch(n_levels, n=40))).drifted


def test_duplicated_rows(rng):
    def batch(day, n=200):
        return {
            "id": 10**4 * day + np.arange(n),
            "a": rng.normal(size=n),
            "k": rng.integers(9, size=n),
        }

    with pytest.warns(nk.DroppedColumnsWarning):
        monitor = fitted(batch, last=20)
        discrete = nk.DriftMonitor(ignore="a").fit(days(batch, last=20), by="day")
    once = pd.DataFrame(batch(40))
    twice = pd.concat([once, once])
    for report in (
        monitor.compare(twice),
        monitor.compare(twice.assign(id=range(400))),
        discrete.compare(twice),
    ):
        assert "duplicated rows: 50.0% of rows repeat" in report.reasons[0]
    assert monitor.compare(pd.concat([once, once[:50]])).drifted
    assert not discrete.compare(pd.DataFrame(batch(41, n=5000))).drifted


@pytest.mark.parametrize("form", ["objects", "text", "infinity"])
def test_one_bad_cell_spoils_only_its_batch(form, rng):
    reference = days(lambda day: plain(rng), last=20)
    later = reference[:1000].astype(
        {"b": {"objects": object, "text": str, "infinity": float}[form]}
    )
    later.loc[450, "b"] = np.inf if form == "infinity" else "#DIV/0!"
    monitor = nk.DriftMonitor().fit(reference, by="day")
    history = monitor.track(pl.from_pandas(later) if form == "text" else later, by="day")
    assert history.drifted.tolist() == [False, False, True, False, False]
    [reason] = history.reports[2].reasons
    assert (
        reason.startswith("column 'b'")
        and reason.endswith("in 1 of the rows")
        and "DIV" not in reason
    )
    assert history.reports[2].row_scores.argmax() == 50
