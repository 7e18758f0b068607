"""Sources that are not in memory give what the same table gives in memory."""

import pickle
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tests.tasks.drift.batches import days, shop

import nnklcpp as nk
from nnklcpp._tables.sources import frames
from nnklcpp._tasks.drift import distinct, fitting


@pytest.fixture(autouse=True)
def small_chunks_and_samples(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_ROWS", 2500)
    monkeypatch.setattr(fitting, "_SAMPLE_ROWS", 3000)
    monkeypatch.setattr(distinct, "_KEPT_ROWS", 256)


def shuffled(table):
    return table.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="module")
def reference():
    rng = np.random.default_rng(0)
    return shuffled(days(lambda day: shop(rng, 300), last=20))


@pytest.fixture(scope="module")
def monitor(reference):
    return nk.DriftMonitor().fit(reference, by="day")


@pytest.fixture(scope="module")
def later():
    rng = np.random.default_rng(1)
    table = days(lambda day: shop(rng, 2000), last=3)
    is_spoilt = (table["day"] == 1) & (table["region"] == "east") & (table["channel"] == "shop")
    table.loc[is_spoilt, "price"] *= 3
    table.loc[4000:4299, "channel"] = "app"
    table.loc[5000, "size"] = np.inf
    return shuffled(table)


def files(table, folder):
    for start in range(0, len(table), 1700):
        table[start : start + 1700].to_parquet(folder / f"{start:05}.parquet")
    return folder


SOURCES = {
    "files": files,
    "stream": lambda table, folder: pa.table(table).to_reader(1000),
    "lazy": lambda table, folder: pl.from_pandas(table).lazy(),
    "dask": lambda table, folder: dd.from_pandas(table, npartitions=4),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_batches_that_span_chunks(kind, monitor, later, tmp_path):
    history = monitor.track(SOURCES[kind](later, tmp_path), by="day")
    expected = monitor.track(later, by="day")
    assert history.keys == [0, 1, 2] and history.drifted.tolist() == [False, True, True]
    assert [r.to_dict() for r in history.reports] == [r.to_dict() for r in expected.reports]
    assert history.reports[1].subgroups[0].conditions == {"region": ["east"], "channel": ["shop"]}
    if kind == "stream":
        with pytest.raises(ValueError, match="read already"):
            history.reports[1].row_scores  # noqa: B018
    else:
        assert np.allclose(history.reports[1].row_scores, expected.reports[1].row_scores, atol=1e-5)


@pytest.mark.parametrize("kind", ["stream", "dask"])
def test_a_fit_counts_every_row_and_is_that_in_memory(kind, reference, tmp_path):
    table = reference.assign(size=reference["size"].mask(reference.index % 1000 == 0))
    limits = nk.DriftMonitor().fit(SOURCES[kind](table, tmp_path), by="day").limits()
    pd.testing.assert_frame_equal(limits, nk.DriftMonitor().fit(table, by="day").limits())
    usual = limits.query("column == 'size' and check == 'missing'")["usual"].item()
    assert usual == pytest.approx((6 + 1) / (6000 + 2))


def test_the_order_of_rows_does_not_matter(monitor, later, tmp_path):
    report = monitor.compare(files(later[::-1], tmp_path))
    assert report.to_dict() == monitor.compare(later).to_dict()
    with pytest.raises(ValueError, match="pickled without the rows"):
        pickle.loads(pickle.dumps(report)).row_scores  # noqa: B018


def test_a_cell_that_the_sample_misses_is_still_refused(reference, tmp_path):
    for row in (10, 11, 12):
        table = reference.assign(size=reference["size"].mask(reference.index == row, np.inf))
        with pytest.raises(ValueError, match="infinity in 'size'"):
            nk.DriftMonitor().fit(pl.from_pandas(table).lazy(), by="day")


def test_duplicates_are_counted_beyond_the_kept_hashes(monitor):
    once = pd.DataFrame(shop(np.random.default_rng(2), 20_000, effect=0))
    assert not monitor.compare(once).drifted
    reason = monitor.compare(pd.concat([once, once])).reasons[0]
    assert re.search(r"duplicated rows: (49|50)\.", reason)
