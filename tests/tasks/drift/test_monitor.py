import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bench.monitor_cases import FAULTS, flights, foreign_rows, is_ordinary, spoil
from matplotlib.figure import Figure
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def orders(rng, n=400, effect=0.15):
    size = rng.normal(rng.normal(0, effect), size=n)
    return pd.DataFrame(
        {
            "size": size,
            "price": (20 + 3 * size + rng.normal(size=n)).round(1),
            "weight": size + rng.normal(size=n),
            "age": np.where(rng.random(n) < 0.02, np.nan, rng.integers(18, 80, n)),
            "channel": rng.choice(["web", "shop", "phone"], n),
        }
    )


def days(rng, count=30, **options):
    return pd.concat([orders(rng, **options).assign(day=day) for day in range(count)])


@pytest.fixture(scope="module")
def monitor():
    return nk.DriftMonitor().fit(days(np.random.default_rng(1)), by="day")


def tenth(values, value):
    return values.mask(np.arange(len(values)) % 10 == 0, value)


def test_on_the_raw_flights(rng):
    table = flights()
    with pytest.warns(nk.DroppedColumnsWarning, match="'year', 'month', 'time_hour'"):
        monitor = nk.DriftMonitor().fit(table[table["month"] == 1], by="day")
    february = table[table["month"] == 2]
    history = monitor.track(february, by="day")
    ordinary = [day for _, day in february.groupby("day") if is_ordinary(day)]
    assert history.keys == list(range(1, 29)) and history.drifted[7:9].all()
    assert history.drifted.sum() <= 4
    for fault, columns in FAULTS.items():
        reports = [
            monitor.compare(spoil(ordinary[at], fault, j, rng)) for at, j in enumerate(columns)
        ]
        named = [
            r.drifted and r.names[r.ranking[0]] == j for r, j in zip(reports, columns, strict=True)
        ]
        assert sum(named) >= len(named) - (fault == "shuffled"), fault


@pytest.mark.parametrize("effect", [0, 0.4])
def test_alpha_is_the_share_of_alarms_at_any_size(effect, rng):
    def draw(n):
        return rng.normal(rng.normal(0, effect, 2), size=(n, 2))

    reference = np.vstack([draw(100) for _ in range(99)])
    monitor = nk.DriftMonitor(0.2).fit(reference, by=np.repeat(range(99), 100) if effect else None)
    for n in (20, 100, 1000):
        assert 0.04 < np.mean([monitor.compare(draw(n)).drifted for _ in range(100)]) < 0.3


def test_only_by_learns_that_batches_differ(rng):
    reference, later = days(rng, effect=0.5), days(rng, 20, effect=0.5)
    blind = nk.DriftMonitor(ignore="day").fit(reference)
    assert blind.track(later, by="day").drifted.mean() > 0.5
    assert nk.DriftMonitor().fit(reference, by="day").track(later, by="day").drifted.mean() <= 0.1


@pytest.mark.parametrize(
    ("column", "change", "reason"),
    [
        ("channel", lambda v: tenth(v, "app"), "new level: 10.0% of rows .* such as 'app'"),
        ("age", lambda v: tenth(v, None), "more missing"),
        ("price", lambda v: tenth(v, -999), "out of range: 10.0% .* such as -999"),
        ("weight", lambda v: tenth(v, 0), "repeated value: 10.0% .* such as 0"),
        ("age", lambda v: tenth(v, np.inf), "infinity in 40 of the rows"),
    ],
)
def test_faulty_rows_are_explained_and_scored(column, change, reason, monitor, rng):
    batch = orders(rng)
    report = monitor.compare(batch.assign(**{column: change(batch[column])}))
    assert report.drifted and report.names[report.ranking[0]] == column
    assert pd.Series(report.reasons[0]).str.match(f"column '{column}': .*{reason}").all()
    assert roc_auc_score(np.arange(400) % 10 == 0, report.row_scores) > 0.97


@pytest.mark.parametrize(
    ("column", "change", "reason"),
    [
        ("age", lambda f: f.assign(age=f["age"] // 2 + 9), "shifted"),
        ("price", lambda f: f.assign(price=f["price"].to_numpy()[::-1]), "relation to other"),
        ("age", lambda f: f.assign(age=None), "more missing: 100.0%"),
        ("channel", lambda f: f.assign(channel=np.nan), "more missing: 100.0%"),
        ("age", lambda f: f.drop(columns="age"), "missing column"),
        ("age", lambda f: f.rename(columns={"age": "Age"}), "'age' and 'Age' differ only"),
        ("note", lambda f: f.assign(note=[[1]] * len(f)), "extra column"),
        ("price", lambda f: f.astype({"price": str}), "type changed: it holds text"),
        ("channel", lambda f: f.assign(channel=1), "type changed from categories to numbers"),
        ("age", lambda f: f.assign(age=pd.Timestamp(0)), "type changed from numbers to dates"),
        ("age", lambda f: pd.concat([f, f["age"]], axis=1), "2 columns have this name"),
        ("size", lambda f: f.assign(size=1.7e308), "out of range"),
    ],
)
def test_a_changed_column_is_reported_not_raised(column, change, reason, monitor, rng):
    report = monitor.compare(change(orders(rng)))
    assert report.drifted and report.names[report.ranking[0]] == column
    assert reason in report.reasons[0] and np.isfinite(report.row_scores).all()
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False)) == report.to_dict()


def test_the_form_of_a_batch_does_not_matter(monitor, rng):
    batch = orders(rng)
    report = monitor.compare(batch)
    assert not report.drifted and report.reasons == []
    for form in (
        batch.iloc[:, ::-1].assign(day=99),
        batch.astype({"channel": "category", "age": "Int64"}),
        batch.to_numpy(),
        pl.from_pandas(batch),
        pa.table(batch),
    ):
        assert monitor.compare(form).to_dict(row_scores=True) == report.to_dict(row_scores=True)
    assert np.array_equal(monitor.compare(batch.astype({"price": "f4"})).scores, report.scores)
    assert not monitor.compare(batch[:1]).drifted


def test_masked_cells_are_missing(rng):
    rows = np.ma.masked_greater(rng.normal(size=(600, 2)), 2)
    monitor = nk.DriftMonitor().fit(rows)
    assert not monitor.compare(rows.filled(np.nan)).drifted
    assert "more missing" in monitor.compare(np.ma.masked_greater(rows, 0)).reasons[0]


def test_identifiers_and_timestamps_raise_no_alarm(rng):
    frame = days(rng, 40, n=100)
    frame = frame.assign(
        row=np.arange(4000),
        serial=np.cumsum(rng.integers(1, 10**6, 4000)),
        key=[f"k{i}" for i in range(4000)],
        run="run " + frame["day"].astype(str) + "x" * 9,
        at=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["day"] + rng.random(4000), "D"),
        ignored=frame["day"] > 29,
    )
    with pytest.warns(nk.DroppedColumnsWarning, match="'row', 'serial', 'key', 'run', 'at':"):
        monitor = nk.DriftMonitor(ignore=["ignored"]).fit(frame[:3000], by="day")
    history = monitor.track(frame[3000:], by="day")
    assert history.drifted.sum() <= 1 and "ignored" not in history.reports[0].names
    assert "'key': more missing" in monitor.compare(frame[-100:].assign(key=None)).reasons[0]


def test_one_disaster_in_the_reference_does_not_blind_it(rng):
    reference = days(rng)
    reference["age"] = reference["age"].mask(reference["day"] == 3)
    monitor, batch = nk.DriftMonitor().fit(reference, by="day"), orders(rng)
    assert monitor.compare(batch.assign(weight=batch["weight"] + 2)).drifted


@pytest.mark.parametrize("by", [None, np.arange(200) % 20])
@pytest.mark.parametrize("make", [np.zeros, lambda n: np.arange(n) % 3 == 0, lambda n: ["a"] * n])
def test_a_lone_dull_column(make, by):
    monitor = nk.DriftMonitor().fit(make(200), by=by)
    assert not monitor.compare(make(60)).drifted
    assert monitor.compare(np.full(60, 7)).drifted


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_units_do_not_matter(factor, rng):
    x, y = rng.normal(size=(2, 300, 3))
    plain, scaled = (nk.DriftMonitor().fit(x * f).compare((y + 0.2) * f) for f in (1, factor))
    assert np.allclose(plain.scores, scaled.scores)
    assert np.allclose(plain.row_scores, scaled.row_scores, atol=1e-4)


def test_foreign_embeddings_are_found_as_well_as_by_the_nearest_row(rng):
    _, reference, own, foreign = next(foreign_rows(rng, 0))
    batch = np.vstack([own, foreign])
    ours = nk.DriftMonitor().fit(reference).compare(batch).row_scores
    plain = pairwise_distances_argmin_min(batch, reference)[1]
    is_foreign = np.arange(len(batch)) >= len(own)
    assert roc_auc_score(is_foreign, ours) >= roc_auc_score(is_foreign, plain) > 0.9


def test_track_is_compare_on_each_batch(monitor, rng):
    frame = days(rng, 4, n=60).sample(frac=1, random_state=0)
    frame.loc[frame["day"] == 2, "price"] *= 100
    expected = [monitor.compare(batch).value for _, batch in frame.groupby("day")]
    for history in (
        monitor.track(frame, by="day"),
        monitor.track(frame.drop(columns="day"), by=frame["day"].to_numpy()),
        monitor.track(pl.from_pandas(frame.assign(week=1)), by=["week", "day"]),
    ):
        assert history.values.tolist() == expected
        assert history.to_frame()["drifted"].tolist() == [False, False, True, False]
        assert history.plot(ax=Figure().subplots()).lines[0].get_ydata().tolist() == expected


def test_dates_as_keys_stay_dates(monitor, rng):
    dates = np.array(["2024-01-02", "2024-01-01"], "M8[ns]")
    assert monitor.track(orders(rng), by=np.repeat(dates, 200)).keys == [dates[1], dates[0]]


def test_users_text_stays_text(rng):
    name = "<b>$\\nothing$"
    frame = pd.DataFrame({name: rng.choice(["a", "b"], 200)})
    history = nk.DriftMonitor().fit(frame).track(frame.replace("a", "<i>"), by=[name] * 200)
    for result in (history, history.reports[0]):
        html = result._repr_html_()
        assert "<table>" in html and "&lt;i&gt;" in html and "<b>" not in html and "<i>" not in html
        assert name in repr(result)
        result.plot(ax=Figure().subplots()).figure.draw_without_rendering()


def test_a_monitor_pickles(monitor, rng):
    batch = orders(rng).replace("web", "app")
    copy = pickle.loads(pickle.dumps(monitor))
    assert copy.compare(batch).to_dict() == monitor.compare(batch).to_dict()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda m, f: m.fit(f[:50], by="day"),
            ValueError,
            "alpha=0.05 needs at least 19 .* gives 5",
        ),
        (lambda m, f: m.fit(f[:5]), ValueError, "5 rows"),
        (lambda m, f: m.fit(f, by="dya"), ValueError, "by names 'dya', but the columns are"),
        (lambda m, f: m.fit(f, by=np.arange(7)), ValueError, "7 entries for 300 rows"),
        (lambda m, f: m.fit(f, by="age"), ValueError, "by is missing at row"),
        (lambda m, f: m.fit(f, ignore="id"), ValueError, "ignore names 'id'"),
        (lambda m, f: m.fit(f, ignore=f.columns), ValueError, "no columns"),
        (lambda m, f: m.fit(f.assign(age=np.inf)), ValueError, "infinity in 'age'"),
        (lambda m, f: m.fit(f.assign(age="1,5")), TypeError, "'age' of reference holds text"),
        (lambda m, f: m.compare(f), ValueError, "not fitted"),
        (lambda m, f: m.fit(f).compare(f[:0]), ValueError, "batch is empty"),
        (lambda m, f: m.fit(f).compare(np.ones((9, 2))), ValueError, "2 columns without names"),
        (lambda m, f: nk.DriftMonitor(1), ValueError, "alpha must be"),
    ],
)
def test_refusals(call, error, message, rng):
    with pytest.raises(error, match=message):
        call(nk.DriftMonitor(), days(rng, n=10))
