import errno
import functools
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import nnklcpp as nk
from nnklcpp._tasks.drift.novelty import _cluster

STORED = Path(__file__).parent


def table(rows):
    """Without random numbers, so that it is the same under every NumPy."""
    at = np.array(rows)
    wave = np.sin(at * 1.7) + at // 10 % 3
    columns = {
        "wave": wave,
        ("twice", 2): np.where(at % 17, 2 * wave + np.cos(at), np.nan),
        3: pd.Categorical([("é", 1, (2, "b"))[row % 3] for row in at]),
        "wait": pd.to_timedelta(at % 7, "s"),
    }
    return pd.DataFrame(columns)


@functools.cache
def fit():
    return nk.DriftMonitor().fit(table(range(200)), by=np.arange(200) // 10)


def report(monitor):
    batch = table(range(200, 260))
    return monitor.compare(batch.assign(wave=batch["wave"] + 2)).to_dict(row_scores=True)


@pytest.fixture
def path(tmp_path):
    fit().save(tmp_path / "monitor")
    return tmp_path / "monitor"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def held(values, stored):
    """How many of the values are there, as a float or as text. Zero is in any file."""
    forms = ((np.float64(v).tobytes(), repr(float(v)).encode()) for v in values if v)
    return sum(any(form in stored for form in both) for both in forms)


def rewrite(path, **changes):
    with np.load(path) as file:
        arrays = dict(file) | changes
    with path.open("wb") as file:
        np.savez(file, **arrays)


def test_a_loaded_monitor_gives_the_same_report(path):
    assert report(nk.DriftMonitor.load(str(path))) == report(fit())
    assert os.listdir(path.parent) == ["monitor"]


def test_a_file_of_version_2_gives_the_report_that_it_gave():
    now = report(nk.DriftMonitor.load(STORED / "version2.npz"))
    then = json.loads((STORED / "version2.json").read_text("utf-8"))
    assert now["reasons"] == then["reasons"] != []
    assert [now["value"], *now["scores"]] == pytest.approx([then["value"], *then["scores"]])


def test_a_file_of_version_1_judges_as_it_did(tmp_path):
    monitor = nk.DriftMonitor.load(STORED / "version1.npz")
    now = report(monitor)
    then = json.loads((STORED / "version1.json").read_text("utf-8"))
    assert now["drifted"] and (now["names"], now["ranking"][0]) == (then["names"], 0)
    assert now["value"] == pytest.approx(then["value"], rel=0.1)
    assert now["scores"] == pytest.approx(then["scores"], abs=0.2)
    assert spearmanr(now["row_scores"], then["row_scores"]).statistic > 0.8
    assert not monitor.compare(table(range(200, 260))).drifted
    monitor.save(tmp_path / "again")
    assert report(nk.DriftMonitor.load(tmp_path / "again")) == now
    assert held(table(range(200))["wave"], contents(tmp_path / "again")) == 0


def test_a_file_of_version_1_with_limits_that_are_not_numbers_is_refused(tmp_path):
    path = Path(shutil.copy(STORED / "version1.npz", tmp_path))
    rewrite(path, tolerance=np.load(path)["tolerance"] * np.nan)
    with pytest.raises(ValueError, match="not finite"):
        nk.DriftMonitor.load(path)


def test_no_row_and_no_rare_value_is_stored(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "mail": [f"someone{code}@example.org" for code in rng.integers(900, size=3000)],
            "card": rng.integers(4 * 10**15, 5 * 10**15, 3000).astype(float),
            "income": rng.lognormal(10, size=3000),
            "plan": rng.choice(["free", "paid"], 3000),
        }
    )
    monitor = nk.DriftMonitor().fit(frame, by=np.arange(3000) % 20)
    monitor.save(tmp_path / "monitor")
    batch = frame[:300].assign(income=frame["income"] * 1000, mail=frame["mail"] + "x")
    judged = monitor.compare(batch)
    rare = frame["mail"].value_counts().loc[lambda counts: counts < 10].index
    for stored in (contents(tmp_path / "monitor"), pickle.dumps(monitor), pickle.dumps(judged)):
        assert not any(mail.encode() in stored for mail in rare)
        assert held([*frame["card"], *frame["income"], *batch["income"]], stored) == 0
    assert judged.drifted and "@" not in json.dumps(judged.to_dict())
    assert np.array_equal(pickle.loads(pickle.dumps(judged)).row_scores, judged.row_scores)


def test_no_local_mean_has_fewer_than_ten_rows():
    points = np.random.default_rng(0).standard_t(1, size=(700, 3))
    cells = _cluster(points, threads=1)
    assert len(cells) > 5 and min(map(len, cells)) >= 10
    assert sorted(np.concatenate(cells)) == list(range(700))


def test_a_file_whose_arrays_do_not_fit_each_other_is_refused(path):
    saved = path.read_bytes()
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if name != "header" and len(file[name]) > 1}
    free = ("common_values", "rare_codes", "catalog.ranges")  # any length is a valid one
    assert len(arrays) > 30
    for name in (name for name in arrays if not name.endswith(free)):
        path.write_bytes(saved)
        rewrite(path, **{name: arrays[name][:-1]})
        with pytest.raises(ValueError, match="not a saved DriftMonitor"):
            nk.DriftMonitor.load(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data[:300] + bytes(20) + data[320:],
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"a,b\n1,2\n",
        lambda data: pickle.dumps(fit()),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(spoil, path):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match="cut off, damaged or not a saved DriftMonitor"):
        nk.DriftMonitor.load(path)


def test_a_newer_file_is_refused(path):
    header = json.dumps({"format": "nnklcpp.DriftMonitor", "version": 3}).encode()
    rewrite(path, header=np.frombuffer(header, np.uint8))
    with pytest.raises(ValueError, match=r"version 3.*upgrade nnklcpp"):
        nk.DriftMonitor.load(path)


def test_loading_runs_no_code(path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(path.parent / "ran"),)

    rewrite(path, **{"fit.baselines.0.limits.usual": np.array([MakesAFolder()])})
    with pytest.raises(ValueError, match="not a saved DriftMonitor"):
        nk.DriftMonitor.load(path)
    assert not (path.parent / "ran").exists()


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "no space left")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        nk.DriftMonitor().fit(table(range(50))).save(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == ["monitor"]
