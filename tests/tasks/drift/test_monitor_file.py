import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnklcpp as nk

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


def fit():
    return nk.DriftMonitor().fit(table(range(200)), by=np.arange(200) // 10)


def report(monitor):
    batch = table(range(200, 260))
    return monitor.compare(batch.assign(wave=batch["wave"] + 2)).to_dict()


@pytest.fixture
def path(tmp_path):
    fit().save(tmp_path / "monitor")
    return tmp_path / "monitor"


def rewrite(path, **changes):
    with np.load(path) as file:
        arrays = dict(file) | changes
    with path.open("wb") as file:
        np.savez(file, **arrays)


def test_a_loaded_monitor_gives_the_same_report(path):
    assert report(nk.DriftMonitor.load(str(path))) == report(fit())
    assert os.listdir(path.parent) == ["monitor"]


def test_a_file_of_version_1_gives_the_report_that_it_gave():
    found = report(nk.DriftMonitor.load(STORED / "version1.npz"))
    expected = json.loads((STORED / "version1.json").read_text("utf-8"))
    for key in ("value", "scores", "row_scores"):
        assert found.pop(key) == pytest.approx(expected.pop(key), abs=1e-5)
    assert found == expected and found["drifted"]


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
    header = json.dumps({"format": "nnklcpp.DriftMonitor", "version": 2}).encode()
    rewrite(path, header=np.frombuffer(header, np.uint8))
    with pytest.raises(ValueError, match=r"version 2.*upgrade nnklcpp"):
        nk.DriftMonitor.load(path)


def test_loading_runs_no_code(path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(path.parent / "ran"),)

    rewrite(path, usual=np.array([MakesAFolder()]))
    with pytest.raises(ValueError, match="not a saved DriftMonitor"):
        nk.DriftMonitor.load(path)
    assert not (path.parent / "ran").exists()


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        nk.DriftMonitor().fit(table(range(50))).save(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == ["monitor"]
