"""The file format of saved fits."""

import enum
import json
import os
import stat
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pytest

from nnklcpp._runtime.archive import NON_FINITE, load_fit, require_shape, save_fit
from nnklcpp._runtime.types import Floats, Indices


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


class Line(NamedTuple):
    slopes: Floats
    columns: Indices
    intercept: float

    def check(self):
        require_shape(self.slopes, self.columns.shape, "slopes")


@dataclass(frozen=True)
class Model:
    lines: dict[int, Line]
    limits: Annotated[list[Floats], NON_FINITE]
    labels: tuple[Any, ...]
    size: int | str | None
    spare: Line | None
    side: Side


LINE = Line(np.array([0.5, 2.0]), np.array([3, 1]), np.float64(0.1))
MODEL = Model({7: LINE}, [np.array([np.inf])], ("2", 2, None, ("a", 1.5)), "auto", None, Side.RIGHT)
FORMAT = {"kind": "Model", "version": 2}


def test_a_tree_comes_back_with_its_types(tmp_path):
    save_fit(tmp_path / "fit", MODEL, **FORMAT)
    loaded = load_fit(str(tmp_path / "fit"), Model, **FORMAT)
    np.testing.assert_equal(vars(loaded), vars(MODEL))
    assert type(loaded.lines[7]) is Line
    assert loaded.labels == MODEL.labels
    assert os.listdir(tmp_path) == ["fit"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"slopes": np.ones(3)}, "slopes has the shape"),
        ({"slopes": np.array([1.0, np.nan])}, "slopes is not finite"),
        ({"columns": np.ones(2)}, "columns holds float64"),
        ({"columns": np.array([{}, {}])}, "allow_pickle"),
        ({"intercept": np.inf}, "a number is inf"),
        ({"intercept": "1"}, "is no float"),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, damage, message):
    save_fit(tmp_path / "fit", LINE._replace(**damage), **FORMAT)
    with pytest.raises(ValueError, match=f"damaged or not a saved Model.*{message}"):
        load_fit(tmp_path / "fit", Line, **FORMAT)


def test_other_kinds_newer_versions_and_cut_files_are_refused(tmp_path):
    path = tmp_path / "fit"
    save_fit(path, LINE, **FORMAT)
    with pytest.raises(ValueError, match=r"not a saved Other.*it holds a nnklcpp\.Model"):
        load_fit(path, Line, kind="Other", version=2)
    with pytest.raises(ValueError, match=r"has version 2 .* upgrade nnklcpp"):
        load_fit(path, Line, kind="Model", version=1)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut off"):
        load_fit(path, Line, **FORMAT)


def test_an_older_version_goes_to_its_reader(tmp_path):
    header = json.dumps({"format": "nnklcpp.Model", "version": 1, "intercept": 4.0})
    np.savez(tmp_path / "old.npz", header=np.frombuffer(header.encode(), np.uint8), slopes=[1.0])
    older = {1: lambda header, arrays: Line(arrays["slopes"], np.array([0]), header["intercept"])}
    loaded = load_fit(tmp_path / "old.npz", Line, older=older, **FORMAT)
    np.testing.assert_equal(loaded, ([1.0], [0], 4.0))


def test_a_new_file_is_private_and_an_old_one_keeps_its_mode_and_links(tmp_path):
    path = tmp_path / "fit"
    save_fit(path, LINE, **FORMAT)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o640)
    (tmp_path / "link").symlink_to(path)
    save_fit(tmp_path / "link", LINE._replace(intercept=9.0), **FORMAT)
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert load_fit(path, Line, **FORMAT).intercept == 9.0


def test_a_failed_save_names_the_user_s_path_and_keeps_the_old_file(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="missing/fit'"):
        save_fit(tmp_path / "missing" / "fit", LINE, **FORMAT)
    save_fit(tmp_path / "fit", LINE, **FORMAT)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*fit'"):
        save_fit(tmp_path / "fit", LINE._replace(intercept=9.0), **FORMAT)
    assert load_fit(tmp_path / "fit", Line, **FORMAT).intercept == 0.1
    assert os.listdir(tmp_path) == ["fit"]
