"""Tables as they come: text, dates and the habits of each library."""

import datetime as dt
import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from tests.reading import read_tables

import nnklcpp as nk
from nnklcpp._tables.convert import to_matrix
from nnklcpp._tables.groupby import split_groups
from nnklcpp._tables.reading import read_table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


START = dt.datetime(2024, 3, 1, 12, 0, 0, 250_000)
RAW = {
    "text": ["b", None, "a", "b"],
    "when": [START, None, START + dt.timedelta(days=1), START],
    "zoned": [START.replace(tzinfo=dt.UTC)] * 3 + [None],
    "day": [dt.date(1970, 1, 2), dt.date(1969, 12, 31), None, dt.date(1970, 1, 1)],
    "wait": [dt.timedelta(minutes=1), dt.timedelta(milliseconds=-500), None, dt.timedelta(0)],
    "clock": [dt.time(0, 1), None, dt.time(1), dt.time(0)],
    "count": [1, None, 3, 4],
}
T = 1709294400.25
EXPECTED = np.transpose(
    [
        [0, np.nan, 1, 0],
        [T, np.nan, T + 86400, T],
        [T, T, T, np.nan],
        [86400, -86400, np.nan, 0],
        [60, -0.5, np.nan, 0],
        [60, np.nan, 3600, 0],
        [1, np.nan, 3, 4],
    ]
)
PANDAS, POLARS, ARROW = pd.DataFrame(RAW), pl.DataFrame(RAW), pa.table(RAW)
FORMS = {
    "pandas": PANDAS,
    "objects": pd.DataFrame(RAW, dtype=object),
    "nullable": PANDAS.convert_dtypes(),
    "other units": PANDAS.astype(
        {"when": "M8[ns]", "zoned": "datetime64[ms, Asia/Tokyo]", "wait": "m8[ms]"}
    ),
    "periods": PANDAS.assign(day=pd.PeriodIndex(RAW["day"], freq="D")),
    "backed by arrow": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": POLARS,
    "lazy": POLARS.lazy(),
    "polars casts": POLARS.cast({"text": pl.Categorical, "count": pl.Int128}).with_columns(
        pl.col("zoned").dt.convert_time_zone("America/Lima")
    ),
    "arrow": ARROW,
    "record batch": ARROW.to_batches()[0],
    "arrow from polars": POLARS.cast({"text": pl.Categorical}).to_arrow(),
    "arrow with an index": pa.Table.from_pandas(PANDAS.set_axis([5, 3, 9, 1])),
    "dictionary": ARROW.set_column(0, "text", ARROW["text"].dictionary_encode("encode")),
    "rows": [list(row) for row in zip(*RAW.values(), strict=True)],
}


@pytest.mark.parametrize("form", FORMS)
def test_libraries_agree_on_text_dates_and_gaps(form):
    matrix = to_matrix(FORMS[form], "x")
    assert_array_equal(matrix.rows, EXPECTED)
    assert matrix.levels == {0: ("b", "a")}
    assert matrix.times == to_matrix(PANDAS, "x").times


@pytest.mark.parametrize(
    "wrap", [list, np.array, pd.Series, pd.Index, pd.CategoricalIndex, pl.Series, pa.array]
)
def test_one_column_of_text_is_its_categories(wrap, rng):
    x, y = (rng.choice(list("abc"), 200, p=p).tolist() for p in ([0.6, 0.2, 0.2], [0.2, 0.2, 0.6]))
    expected = nk.kl_divergence(pd.Categorical(x), pd.Categorical(y)).value
    assert nk.kl_divergence(wrap(x), wrap(y)).value == expected > 0.2


def test_numbers_beside_text_in_a_list_stay_numbers():
    assert_array_equal(read_table([[1.5, "a"], [2.5, "b"]], "x").rows, [[1.5, 0], [2.5, 1]])


@pytest.mark.parametrize(
    "wrap", [pa.array, lambda v: pa.chunked_array([v]).dictionary_encode(), pd.CategoricalIndex]
)
def test_null_labels_are_no_class(wrap, rng):
    x, labels = rng.normal(size=(120, 2)), [None] * 10 + ["a", "b"] * 55
    x[10::2] += 1
    found, plain = (nk.mutual_information(x, z, nan_policy="omit") for z in (wrap(labels), labels))
    assert found.value == plain.value > 0


@pytest.mark.parametrize(
    "wrap", [lambda frame: dd.from_pandas(frame, 2), lambda frame: frame.rename(columns={1: None})]
)
def test_dask_frames_and_a_nan_name_are_matched_by_name(wrap, rng):
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=[0.0, 1.0, 2.0])
    x, y = read_tables({"x": wrap(frame), "y": wrap(frame.iloc[:, ::-1])})
    assert_array_equal(x.rows, y.rows)


def test_one_error_lists_every_offending_column():
    frame = pd.DataFrame({"a": [1j], "fine": [1], "b": ["1,5"], "c": [[1, 2]], "d": [object()]})
    with pytest.raises(TypeError, match=r"(?s)'a'.*complex.*'b'.*'1,5'.*'c'.*nested.*'d'.*object"):
        read_table(frame, "x")
    with pytest.raises(ValueError, match="2 rows in all, in columns 'a', 'c'"):
        read_table(pd.DataFrame({"a": [None, 1], "b": [1, 1], "c": [1, None]}), "x")
    x, y = pd.DataFrame({"a": ["1", "2"], "b": [START] * 2}), pd.DataFrame({"a": [2], "b": [3]})
    with pytest.raises(TypeError, match=r"'a' holds categories.*'2' and 2.0.*'b' holds dates in x"):
        read_tables({"x": x, "y": y})


@pytest.mark.parametrize(
    "spelling",
    [
        *("{},5", "{}.25", " -{}.5e-3", "1,{:03}.50", "{}", "{} kg", "${}.99", "{}%", "12:{:02}"),
        *("20{:02}-01-31", "31/01/20{:02}", "31.01.20{:02}", "Jan 5, 20{:02}", "5-Jan-{:02}"),
        *("\u22121\xa0{:03},5", "2024-01-31T10:{:02}:00Z", "Oslo;{};red", "{}\t1.5", "1.5 {}"),
    ],
)
def test_measurements_in_text_are_refused(spelling):
    values = [spelling.format(number) for number in range(1, 30)]
    with pytest.raises(TypeError, match=r"column 'v' of x holds text.*convert it") as caught:
        read_table(pd.DataFrame({"v": ["header", *values, "n/a"]}), "x")
    assert repr(values[0].strip()) in str(caught.value)
    assert read_table(pd.Categorical(values), "x").levels


@pytest.mark.parametrize("options", [{"sep": ";"}, {"header": None}])
def test_a_file_that_was_read_wrongly_is_refused(options, rng):
    text = pd.DataFrame({"kind": "a", "mass": rng.normal(size=9)}).to_csv(index=False)
    with pytest.raises(TypeError, match="separator"):
        read_table(pd.read_csv(io.StringIO(text), **options), "x")


@pytest.mark.parametrize(
    "labels",
    [
        ["1", "2", "3"],
        ["18-24", "25-34", "65+"],
        ["36 months", "60 months"],
        ["1.2.0", "1.10.3", "10.0.0.1"],
        [f"0{code}" for code in range(2100, 2140)],
        [f"{row}{seat}" for row in range(1, 20) for seat in "AB"],
    ],
)
def test_labels_with_digits_are_categories(labels):
    assert read_table(labels * 2, "x").levels == {0: tuple(labels)}


@pytest.mark.parametrize(("one", "other"), [("WEB", "web"), ("shop ", "shop"), (2, "2")])
def test_other_spellings_are_shown(one, other):
    x, y = (pd.Categorical([label, "else"] * 20) for label in (one, other))
    with pytest.warns(nk.UnreliableEstimateWarning, match=f"{one!r} and {other!r} differ only"):
        read_tables({"x": x, "y": y})
    with pytest.raises(ValueError, match=f"{one!r} and {other!r} differ only"):
        nk.kl_divergence(pd.DataFrame({one: [1, 2]}), pd.DataFrame({other: [1, 2]}))


def test_dates_without_a_zone_beside_others_are_named(rng):
    dates = pd.Series(pd.Timestamp(START) + pd.to_timedelta(rng.random(200), "D"))
    with pytest.warns(nk.NNKLWarning, match="taken as UTC"):
        read_tables({"x": dates.dt.tz_localize("UTC"), "y": dates})


def test_groups_come_in_order_and_without_their_keys():
    data = {"k": ["b", "a", "c", "a"], "j": [1, 1, 1, 1], "v": [1.0, 2, 3, 4]}
    pandas, polars = pd.DataFrame(data), pl.DataFrame(data)
    for grouped in (
        pandas.groupby(["k", "j"]),
        pandas[["k", "v"]].groupby(pd.Grouper(key="k", sort=True)),
        pandas.groupby("k")["v"],
        pandas[["v"]].groupby(np.array(data["k"])),
        polars.group_by("k", "j"),
        polars.group_by(["k", pl.col("j")]),
    ):
        groups = [read_table(group, "x").rows.tolist() for group in split_groups(grouped).values()]
        assert groups == [[[2], [4]], [[1]], [[3]]]


def test_polars_keys_leave_under_any_name_but_what_they_are_made_of_stays():
    days = pl.datetime_range(START, START + dt.timedelta(days=3), "1d", eager=True)
    frame = pl.DataFrame({"t": days, "g": list("abab"), "u": [-1.0, 2, 3, -4]})
    for grouped, left in (
        (frame.group_by(k="g"), ["t", "u"]),
        (frame.group_by(pl.col("u") > 0), ["t", "g", "u"]),
        (frame.group_by_dynamic("t", every="10d", group_by="g"), ["u"]),
    ):
        assert {tuple(group.columns) for group in split_groups(grouped).values()} == {tuple(left)}


def test_polars_groups_keep_their_declared_order_and_the_repeated_hour():
    levels = ["low", "mid", "high"]
    frame = pl.DataFrame({"g": pl.Series(levels[::-1], dtype=pl.Enum(levels)), "u": [1.0, 2, 3]})
    assert list(split_groups(frame.group_by("g"))) == [(level,) for level in levels]
    night = dt.datetime(2024, 10, 27), dt.datetime(2024, 10, 27, 3)
    hours = pl.datetime_range(*night, "1h", time_zone="Europe/Berlin", eager=True)
    groups = split_groups(pl.DataFrame({"hour": hours, "u": range(5)}).group_by("hour"))
    assert [group.rows() for group in groups.values()] == [[(u,)] for u in range(5)]


def test_a_group_by_that_lists_no_groups_is_refused():
    for grouped in (
        POLARS.lazy().group_by("text"),
        ARROW.group_by("text"),
        dd.from_pandas(PANDAS, 2).groupby("text"),
    ):
        with pytest.raises(TypeError, match="does not list its groups"):
            nk.pairwise_divergence(grouped)


def test_a_list_of_masked_rows_keeps_its_mask():
    rows = list(np.ma.masked_values([[1.0, -999], [3, 4]], -999))
    assert_array_equal(to_matrix(rows, "x").rows, [[1, np.nan], [3, 4]])


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 18, reason="no casts of views")
def test_views_of_text_are_text():
    views = pa.array(RAW["text"], pa.string_view())
    for column in (views, pd.Series(views, dtype=pd.ArrowDtype(views.type))):
        assert to_matrix(column, "x").levels == {0: ("b", "a")}
