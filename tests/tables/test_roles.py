"""Columns that only name rows or samples are left out, and `ignore=` leaves out any."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nnklcpp as nk
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_paired, read_samples, read_series
from nnklcpp._tables.roles import may_only_name_rows

N = 300
RNG = np.random.default_rng(0)
U, V = RNG.normal(size=(2, N, 2))


def text(numbers):
    return [f"k{number}" for number in numbers]


def beside(rows, name, column):
    return pd.DataFrame({"a": rows[:, 0], name: column, "b": rows[:, 1]})


# A name, and the column of a sample whose rows are numbered so.
NAMING = {
    "a row number": ("n", lambda rows: rows),
    "shuffled numbers": ("n", lambda rows: RNG.permutation(rows * 3)),
    "scattered keys": ("orderId", lambda rows: RNG.integers(10**14, size=N)),
    "text keys": ("n", text),
    "free text with gaps": ("n", lambda rows: [f"call {i}" if i % 4 else None for i in rows]),
    "timestamps": ("n", lambda rows: pd.to_datetime(RNG.permutation(rows) * 600, unit="s")),
    "one date": ("n", lambda rows: pd.to_datetime(0 * rows + rows[0], unit="D")),
    "epoch seconds": ("n", lambda rows: 1.7e9 + 60 * (RNG.permutation(rows) + RNG.random(N))),
    "equal steps": ("n", lambda rows: rows / 10),
    "a counter with ties": ("n", lambda rows: rows // 7),
    "the month": ("month", lambda rows: 1 + rows // N),
    "users": ("user", lambda rows: text(rows[0] + RNG.integers(40, size=N))),
    "numbered users": ("user_id", lambda rows: rows[0] + RNG.integers(40, size=N)),
}
TELLING = {
    "cents": ("n", lambda rows: RNG.integers(10**7, size=N)),
    "towns": ("n", lambda rows: text(RNG.integers(150, size=N))),
    "sorted ages": ("n", lambda rows: np.sort(RNG.poisson(40 + rows[0] / 20, N))),
    "sorted and far apart": ("n", lambda rows: np.sort(RNG.normal(rows[0], size=N))),
    "dates of one period": ("n", lambda rows: pd.to_datetime(RNG.random(N), unit="D")),
    "a changed constant": ("price", lambda rows: 1 + rows // N),
    "renamed levels": ("n", lambda rows: text(rows[0] + RNG.integers(40, size=N))),
    "large amounts": ("n", lambda rows: RNG.normal(2e9 + 1e6 * rows[0], 1e8, N)),
}


def samples(name, column):
    return beside(U, name, column(np.arange(N))), beside(V, name, column(np.arange(N, 2 * N)))


@pytest.mark.parametrize(("name", "column"), NAMING.values(), ids=NAMING)
def test_a_column_that_names_rows_or_samples_is_left_out(name, column):
    x, y = samples(name, column)
    with pytest.warns(nk.DroppedColumnsWarning, match=f"column '{name}'.*ignore=False to keep"):
        tables = read_samples({"x": x, "y": y}, TableOptions())
    np.testing.assert_array_equal([table.rows for table in tables], [U, V])
    options = TableOptions(ignore=False, nan_policy="category")
    assert read_samples({"x": x, "y": y}, options)[0].names == ("a", name, "b")


@pytest.mark.parametrize(("name", "column"), TELLING.values(), ids=TELLING)
def test_any_other_column_stays(name, column):
    x, y = samples(name, column)
    assert read_samples({"x": x, "y": y}, TableOptions())[0].names == ("a", name, "b")


def test_the_only_column_stays():
    assert read_samples({"x": text(range(N)), "y": text(range(N))}, TableOptions())[0].levels


@pytest.mark.filterwarnings("ignore::nnklcpp.DroppedColumnsWarning")
def test_the_value_is_that_without_the_column_in_any_container_and_in_a_batch():
    expected = nk.kl_divergence(U, V).value
    x, y = samples("n", lambda rows: rows)
    for pair in ((x, y), (x.to_numpy(), y.to_numpy()), (pl.from_pandas(x), y[["b", "n", "a"]])):
        assert nk.kl_divergence(*pair).value == expected
        assert nk.kl_divergence_batch([pair]).values[0] == pytest.approx(expected, abs=1e-9)


def test_users_that_no_two_samples_share_become_the_groups():
    x, y = samples(*NAMING["users"])
    with pytest.warns(nk.DroppedColumnsWarning, match="keys of groups"):
        tables = read_samples({"x": x, "y": y}, TableOptions())
    assert pd.factorize(tables[0].dependence.units)[0].tolist() == x["user"].factorize()[0].tolist()
    assert not set(tables[0].dependence.units) & set(tables[1].dependence.units)


def test_an_ignored_column_may_hold_anything_and_be_in_one_sample_only():
    x = beside(U, "raw", [[1, 2]] * N)
    expected = nk.kl_divergence(U, V).value
    assert (
        nk.kl_divergence(x, x.drop(columns="raw").assign(a=V[:, 0], b=V[:, 1]), ignore="raw").value
        == expected
    )
    wider = np.insert(U, 1, np.nan, axis=1), np.insert(V, 1, 5, axis=1)
    assert nk.kl_divergence(*wider, ignore=[1]).value == expected
    with pytest.raises(ValueError, match="ignore names 'Raw', but the columns of x are 'a', 'raw'"):
        nk.kl_divergence(x, x, ignore=["raw", "Raw"])
    with pytest.raises(ValueError, match="ignore names 7"):
        nk.kl_divergence_batch([(U, V)], ignore=7)


def test_groups_by_name_by_several_names_or_by_arrays():
    user = RNG.integers(30, size=N)
    x = beside(U, "user", user).assign(site=user % 2, number=user // 2)
    for groups, ignore in (
        ("user", ["site", "number"]),
        (["site", "number"], "user"),
        ((text(user), pd.Series(text(user[::-1]))), ["user", "site", "number"]),
    ):
        first, second = read_samples(
            {"x": x, "y": x[::-1].reset_index(drop=True)},
            TableOptions(groups=groups, ignore=ignore),
        )
        assert first.names == ("a", "b")
        assert first.dependence.units.tolist() == pd.factorize(user)[0].tolist()
        assert second.dependence.units.tolist() == first.dependence.units[::-1].tolist()
    with pytest.raises(ValueError, match="a key for each of the 300 rows of y"):
        read_samples({"x": U, "y": V}, TableOptions(groups=(user, user[1:])))


def test_indexes_that_contradict_the_positions_are_refused():
    x = pd.Series(U[:, 0])
    with pytest.raises(ValueError, match=r"same index labels in another order.*z.loc\[x.index\]"):
        read_paired({"x": x, "z": x[::-1]}, TableOptions())
    with pytest.raises(ValueError, match="x and weights have the same index labels"):
        nk.kl_divergence(x, x, weights=(x.abs()[::-1], None))
    assert len(read_paired({"x": x, "z": x.set_axis(x.index + 1)}, TableOptions())) == 2
    series = x.set_axis(pd.date_range("2025", periods=N, freq="h"))
    with pytest.raises(ValueError, match=r"index of x goes back in time.*sort_index"):
        read_series({"x": series[::-1]}, TableOptions())
    trials = np.repeat([0, 1], N)
    assert read_series({"x": pd.concat([series, series])}, TableOptions(groups=trials))


@pytest.mark.parametrize("groups", [["site", "user"], ["user"], "user", 7], ids=str)
@pytest.mark.parametrize("first", [U, pd.DataFrame(U, columns=["c", "d"])], ids=["array", "frame"])
def test_a_later_argument_may_hold_the_keys(first, groups):
    keys = pd.DataFrame({"site": np.arange(N) % 2, "user": np.arange(N) % 15, 7: np.arange(N) % 20})
    keys = keys[groups if isinstance(groups, list) else [groups]]
    second = pd.DataFrame(V, columns=["a", "b"]).join(keys)
    x, y = read_paired({"x": first, "y": second}, TableOptions(groups=groups))
    assert y.names == ("a", "b")
    expected = keys.groupby(list(keys), sort=False).ngroup()
    assert x.dependence.units.tolist() == y.dependence.units.tolist() == expected.tolist()


@pytest.mark.parametrize("groups", [["visitor"], ["site", "user"]])
def test_keys_that_no_one_argument_holds_are_refused(groups):
    arguments = {"x": beside(U, "site", np.arange(N) % 2), "y": beside(V, "user", np.arange(N) % 9)}
    with pytest.raises(ValueError, match="but no argument has"):
        read_paired(arguments, TableOptions(groups=groups))


@pytest.mark.parametrize(
    "kind", [list, np.array, pd.Series, pl.Series, lambda keys: pd.DataFrame({"key": keys})]
)
def test_a_group_has_one_number_in_all_samples_and_a_row_without_a_key_its_own(kind):
    groups = kind(["a", None, "b", "a"]), kind(["c", "b", None, "c"])
    x, y = read_samples({"x": U[:4], "y": V[:4]}, TableOptions(groups=groups))
    assert x.dependence.units.tolist() == [0, 3, 1, 0]
    assert y.dependence.units.tolist() == [2, 1, 4, 2]


def test_the_screen_passes_over_only_plain_measurements():
    noise = U[:, 0]
    columns = [noise, np.sort(noise), -np.sort(noise), noise.round(), noise + 1e9, noise * np.nan]
    assert may_only_name_rows(np.column_stack(columns)) == [1, 2, 3, 4, 5]
