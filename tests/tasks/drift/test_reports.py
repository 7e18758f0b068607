"""What a report says and shows: subgroups, reasons, pictures and pages."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
from bench.monitor_cases import SUBGROUP_FAULTS, spoil_subgroup
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from tests.tasks.drift.batches import days, shop

import nnklcpp as nk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def monitor():
    rng = np.random.default_rng(1)
    return nk.DriftMonitor().fit(days(lambda day: shop(rng, 1200), last=24), by="day")


@pytest.fixture
def batch(rng):
    return pd.DataFrame(shop(rng, 1200, effect=0))


@pytest.mark.parametrize("fault", SUBGROUP_FAULTS)
def test_a_fault_in_a_twentieth_of_the_rows_is_named(fault, monitor, batch):
    inside = (batch["region"] == "east") & (batch["channel"] == "phone")
    report = monitor.compare(spoil_subgroup(batch, fault, inside, "price"))
    [subgroup] = report.subgroups
    assert report.drifted and subgroup.conditions == {"region": ["east"], "channel": ["phone"]}
    assert subgroup.column == (None if fault == "vanishes" else "price") and subgroup.pvalue < 1e-6
    assert np.array_equal(subgroup.mask(batch), inside)
    assert subgroup.y_share == pytest.approx(0.05, abs=0.005)
    assert any(subgroup.rule in reason for reason in report.reasons)
    if fault != "vanishes":
        assert report.names[report.ranking[0]] == "price"
        assert roc_auc_score(inside, report.row_scores) > 0.98


def test_two_faults_are_two_subgroups(monitor, batch):
    first = (batch["region"] == "east") & (batch["channel"] == "phone")
    second = (batch["region"] == "west") & (batch["channel"] == "shop")
    spoilt = spoil_subgroup(
        spoil_subgroup(batch, "doubled", first, "price"), "missing", second, "size"
    )
    found = {(s.column, *s.conditions["region"]) for s in monitor.compare(spoilt).subgroups}
    assert found == {("price", "east"), ("size", "west")}


def test_a_fault_in_rows_at_random_has_no_subgroup(monitor, batch):
    report = monitor.compare(batch.assign(price=batch["price"].mask(batch.index % 5 == 0)))
    assert report.drifted and report.subgroups == []


def figures_in(reason):
    return [float(text.replace(",", "")) for text in re.findall(r"-?\d[\d,]*(?:\.\d+)?", reason)]


def test_a_shift_is_told_by_the_medians(monitor, batch):
    report = monitor.compare(batch.assign(price=1.5 * batch["price"]))
    assert re.match(
        r"column 'price': shifted: median price \+\d+%, from 2,\d+ to 3,", report.reasons[0]
    )
    assert figures_in(report.reasons[0]) == pytest.approx(
        [50, 2400, 1.5 * batch["price"].median()], rel=0.1
    )


def test_a_spread_is_told_by_the_deciles(monitor, batch):
    [reason] = [
        r for r in monitor.compare(batch.assign(size=batch["size"] / 3)).reasons if "shifted" in r
    ]
    assert figures_in(reason) == pytest.approx([80, -0.43, 0.43, -1.28, 1.28], abs=0.08)


def test_a_lost_relation_is_told_by_the_correlation(rng):
    x, y = rng.normal(size=(2, 2000, 2)) @ [[1, 0.5], [0, 0.75**0.5]]
    report = nk.DriftMonitor().fit(x).compare(y * [1, -1])
    spearman = 6 / np.pi * np.arcsin(0.25)
    assert "the rank correlation of 0 and 1" in report.reasons[0]
    assert figures_in(report.reasons[0])[-2:] == pytest.approx([-spearman, spearman], abs=0.05)


def test_dates_and_large_numbers_are_legible(rng):
    def columns(day):
        born = pd.Timestamp("1980") + pd.to_timedelta(rng.normal(0, 3000, 200).round(), "D")
        return {"born": born, "turnover": rng.lognormal(21, 0.2, 200)}

    monitor = nk.DriftMonitor().fit(days(columns, last=20), by="day")
    batch = pd.DataFrame(columns(20))
    batch = batch.assign(
        born=batch["born"] + pd.Timedelta(days=3650), turnover=batch["turnover"] * 1.25
    )
    reasons = " ".join(monitor.compare(batch).reasons)
    assert re.search(r"from 19[78]\d-\d\d-\d\d to 19[89]\d-\d\d-\d\d( |$)", reasons)
    assert re.search(r"from 1,3\d0,000,000 to 1,\d\d0,000,000", reasons)


def test_the_record_for_logs_has_no_rare_value_and_no_rows(monitor, batch):
    names = [f"person{at}@example.org" for at in range(300)]
    batch.loc[:299, "channel"] = names
    batch.loc[:299, "size"] = 77_001 + np.arange(300)
    report = monitor.compare(batch)
    record = json.dumps(report.to_dict(), allow_nan=False)
    assert "new level: 25.0%" in record and "out of range: 25.0%" in record
    assert not re.search(r"person|77,?\d\d\d\b", record) and "row_scores" not in record
    assert report.to_dict(row_scores=True)["row_scores"] == report.row_scores.tolist()


def test_row_scores_are_those_of_the_rows_as_they_were(monitor, batch):
    expected = monitor.compare(batch).row_scores
    report = monitor.compare(batch)
    batch.iloc[:, 2:] = 0.0
    assert np.array_equal(report.row_scores, expected)


@pytest.fixture(scope="module")
def history(monitor):
    rng = np.random.default_rng(2)
    table = days(lambda day: shop(rng, 200), last=40)
    for day, column in enumerate(["price", "size", "channel", "region"] * 2, start=20):
        table.loc[table["day"] == day, column] = None
    return monitor.track(table, by="day")


def test_the_labels_of_adjacent_alarms_keep_apart(history):
    ax = history.plot(ax=Figure(figsize=(8, 3), layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert {text.get_text() for text in ax.texts} == {"price", "size", "channel", "region"}
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_the_map_has_each_columns_scores(history):
    ax = nk.plot.drift_map(history, ax=Figure().subplots())
    row = [text.get_text() for text in ax.get_yticklabels()].index("size")
    assert ax.images[0].get_array()[row].tolist() == [
        report.scores[2] for report in history.reports
    ]


def test_pages_are_written_whole(history, tmp_path):
    for result in (history, history.reports[20]):
        text = result.to_html(tmp_path / "page.html")
        assert (tmp_path / "page.html").read_text("utf-8") == text
        assert "more missing: 100.0%" in text and not re.search("<script|https?:", text)
