"""A stored density ratio gives the same answers, and holds none of the user's rare values."""

import gzip
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import nnklcpp as nk


def customers(seed, shift, count=1200):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(10 + shift, 1, count),
            "joined": 1.7e9 + rng.normal(shift, 1, count) * 1e4,
            "refund": (rng.random(count) < 0.5) * rng.exponential(1 + shift, count),
            "weight": np.where(rng.random(count) < 0.1, np.nan, rng.normal(70, 9, count)),
            "price": rng.choice(np.random.default_rng(9).normal(size=700), count),
            "mail": [f"someone{n}@example.org" for n in rng.zipf(1.5, count) % 300],
        }
    )
    table.loc[0, "weight"] = 98765.4321 + seed
    table.iloc[1:41] = table.iloc[[41] * 40]  # an atom
    return table


X, Y = customers(0, 0.5), customers(1, 0)


@pytest.fixture(scope="module")
def ratio():
    return nk.DensityRatio(nan_policy="category", block=None).fit(X, Y)


def stored_numbers(path):
    with np.load(path) as arrays:
        return np.sort(np.concatenate([arrays[name].ravel() for name in arrays], dtype=float))


def holds(numbers, values):
    """Which of the values are among the sorted numbers, to twelve digits."""
    at = np.searchsorted(numbers, values).clip(1, len(numbers) - 1)
    return np.isclose(numbers[[at - 1, at]], values, rtol=1e-12, atol=0).any(axis=0)


def test_no_rare_value_or_label_is_stored(ratio, tmp_path):
    ratio.save(tmp_path / "ratio")
    with zipfile.ZipFile(tmp_path / "ratio") as archive:
        stored = pickle.dumps(ratio) + b"".join(map(archive.read, archive.namelist()))
    numbers = stored_numbers(tmp_path / "ratio")
    for name, column in pd.concat([X, Y]).items():
        counts = column.value_counts()
        rare = counts.index[counts < 10]
        if name == "mail":
            assert [label for label in rare if label.encode() in stored] == []
            assert counts.index[0].encode() in stored
        else:
            assert [value for value in rare.to_numpy() if value.tobytes() in stored] == []
            assert not holds(numbers, rare.to_numpy()).any()
    assert holds(numbers, X.income[1:2]).all()  # the atom's, which 41 rows share


def test_the_columns_extremes_cannot_be_computed_from_their_maps(ratio):
    maps = ratio._ratio.functions[0].of_points.log_ratio.smooth.transform.columns
    centre, spread, side, edge = maps[0, [3, 4, 6, 7]]
    assert side == 1 and min(X.income.min(), Y.income.min()) - (centre + spread * edge) > 0


def test_a_fit_does_not_grow_with_its_rows():
    x, y = np.random.default_rng(0).normal(size=(2, 6000, 2))
    assert len(pickle.dumps(nk.DensityRatio().fit(x, y + 0.5))) < 30_000


def test_a_loaded_ratio_gives_the_same_answers(ratio, tmp_path):
    ratio.save(tmp_path / "ratio")
    loaded = nk.DensityRatio.load(tmp_path / "ratio")
    assert loaded.get_params() == ratio.get_params()
    assert_array_equal(loaded.feature_names_in_, X.columns)
    assert_array_equal(loaded.log_ratio(Y), ratio.log_ratio(Y))
    with pytest.raises(NotFittedError):
        nk.DensityRatio().save(tmp_path / "ratio")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("kind", ["mixed", "learners", "chains", "projected", "counted"])
def test_a_released_pickle_can_be_saved(kind, tmp_path):
    from tests.release import programs_c1a17dd as programs

    path = Path(programs.STORED, f"DensityRatio.{kind}.pickle.gz")
    old = pickle.loads(gzip.decompress(path.read_bytes()))
    old.save(tmp_path / "ratio")
    rows = programs.RATIOS[kind][0](7, 20)[0]
    assert_array_equal(
        nk.DensityRatio.load(tmp_path / "ratio").log_ratio(rows), old.log_ratio(rows)
    )


def test_a_file_with_any_array_cut_short_is_refused(ratio, tmp_path):
    ratio.save(tmp_path / "ratio")
    arrays = dict(np.load(tmp_path / "ratio"))
    # These have no length that anything else implies.
    free = ("cells", "level_hashes", "ordered")
    for name, array in arrays.items():
        if not any(part in name for part in free):
            np.savez(tmp_path / "damaged.npz", **arrays | {name: array[:-1]})
            with pytest.raises(ValueError, match="damaged or not a saved DensityRatio"):
                nk.DensityRatio.load(tmp_path / "damaged.npz")
