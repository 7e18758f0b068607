"""Tables that are not in memory give what they would in memory, or a uniform sample of it."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from scipy.signal import lfilter

import nnklcpp as nk
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.reading import read_paired, read_samples
from nnklcpp._tables.sources import draw_sample, frames, open_source


def orders(seed, count, shift=0.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(shift, size=count),
            "channel": rng.choice(["web", "shop", "phone"], count),
            "grade": pd.Categorical(rng.choice(["1.5", "2.5"], count)),
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(18, 80, count)),
        }
    )


def write_parts(frame, folder, parts=12):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_parquet(folder / f"part-{number}.parquet", row_group_size=97)
    return folder


def stream(frame):
    table = pa.Table.from_pandas(frame)
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(113))


def one_file(frame, folder):
    frame.to_parquet(folder.with_suffix(".parquet"))
    return folder.with_suffix(".parquet")


SOURCES = {
    "file": one_file,
    "folder": lambda frame, folder: str(write_parts(frame, folder)),
    "glob": lambda frame, folder: f"{write_parts(frame, folder)}/part-*.parquet",
    "dataset": lambda frame, folder: ds.dataset(write_parts(frame, folder, 7)),
    "stream": lambda frame, folder: stream(frame),
    "duckdb": lambda frame, folder: duckdb.from_df(frame),
    "lazy": lambda frame, folder: pl.from_pandas(frame).lazy(),
    "dask": lambda frame, folder: dd.from_pandas(frame, 11),
}


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_ROWS", 700)


@pytest.mark.parametrize("kind", SOURCES)
def test_a_source_gives_the_value_of_its_table_in_memory(kind, tmp_path):
    x, y = orders(0, 900, 0.5), orders(1, 800)
    sources = SOURCES[kind](x, tmp_path / "x"), SOURCES[kind](y, tmp_path / "y")
    result = nk.kl_divergence(*sources, nan_policy="category")
    assert result.value == nk.kl_divergence(x, y, nan_policy="category").value
    assert "sampled_rows" not in result.diagnostics


@pytest.mark.parametrize("kind", SOURCES)
def test_the_sample_does_not_depend_on_the_cuts(kind, tmp_path):
    frame = orders(0, 5000)
    drawn = draw_sample(open_source(SOURCES[kind](frame, tmp_path / "x"), "x"), 300, seed=5)
    expected = draw_sample(open_source(pl.from_pandas(frame).lazy(), "x"), 300, seed=5)
    assert_array_equal(drawn.positions, expected.positions)
    assert (len(drawn.positions), drawn.n_source) == (300, 5000)
    assert_array_equal(drawn.frame["size"], frame["size"][drawn.positions])


def test_every_row_has_the_same_chance_even_if_all_are_identical():
    source = open_source(pl.LazyFrame({"u": np.ones(2000)}), "x")
    drawn = np.concatenate([draw_sample(source, 200, seed=seed).positions for seed in range(200)])
    times = np.bincount(drawn, minlength=2000)
    assert stats.chisquare(times.reshape(20, -1).sum(axis=1)).pvalue > 0.001
    assert times.var() == pytest.approx(200 * 0.1 * 0.9, rel=0.15)


def test_an_estimate_says_that_it_drew_a_sample():
    x, y = (pl.LazyFrame(rows) for rows in np.random.default_rng(0).normal(size=(2, 20_000, 2)))
    result = nk.kl_divergence(x.select(pl.all() + 0.5), y, max_rows=4000)
    assert result.value == pytest.approx(0.25, abs=0.07)
    assert result.diagnostics["sampled_rows"] == [4000, 4000]
    assert result.diagnostics["source_rows"] == [20_000, 20_000]
    assert len(nk.kl_divergence(x, y, max_rows=None).pointwise) == 20_000
    assert len(nk.kl_divergence(x.collect(), y, max_rows=4000).pointwise) == 20_000


@pytest.mark.parametrize("kind", ["folder", "dask"])
def test_groups_are_kept_whole(kind, tmp_path):
    frame = orders(0, 5000).assign(user=np.random.default_rng(1).integers(500, size=5000))
    options = TableOptions(groups="user", max_rows=1000, ignore=["age"])
    [table] = read_samples({"x": SOURCES[kind](frame, tmp_path / "x")}, options)
    is_drawn = frame["size"].isin(table.rows[:, 0])
    assert 950 < len(table.rows) <= 1000 and table.left_out == ("age", "user")
    assert set(is_drawn.groupby(frame["user"]).mean()) == {0, 1}


def test_dependent_rows_are_drawn_in_runs():
    chain = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=60_000))
    [table] = read_samples({"x": pl.LazyFrame({"u": chain})}, TableOptions(max_rows=8000))
    assert np.corrcoef(table.rows[1:, 0], table.rows[:-1, 0])[0, 1] > 0.7
    assert table.dependence is not None


def test_paired_arguments_and_weights_follow_the_sample():
    u = np.random.default_rng(0).random(3000)
    arguments = {"x": pl.LazyFrame({"u": u}), "z": 2 * u, "given": stream(pd.DataFrame({"v": -u}))}
    x, z, given = read_paired(arguments, TableOptions(weights=u, max_rows=500))
    assert len(x.rows) == 500
    assert_array_equal(z.rows, 2 * x.rows)
    assert_array_equal(given.rows, -x.rows)
    np.testing.assert_allclose(x.weights, x.rows[:, 0] / x.rows.mean())
    with pytest.raises(ValueError, match="z has 2,999 entries but x has 3,000 rows"):
        read_paired({"x": arguments["x"], "z": u[1:]}, TableOptions(max_rows=500))


def test_a_folder_as_writers_leave_it(tmp_path):
    parts = {
        "day=1/a": {
            "n": pa.array([1, 2], pa.int32()),
            "t": pa.array(["a", "b"]).dictionary_encode(),
        },
        "day=1/b": {"t": pa.nulls(1), "n": [3.5]},
        "day=2/a": {"n": pa.array([], pa.int64()), "t": pa.array([], pa.string())},
        "day=10/a": {"n": [4], "t": pa.array(["b"], pa.large_string()), "new": [True]},
        "_temporary/a": {"n": [99]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    (tmp_path / "_SUCCESS").write_text("done")
    (tmp_path / "day=2" / "empty.parquet").touch()
    for path in (tmp_path, tmp_path / "day=*" / "*.parquet"):
        assert open_source(path, "x").read().to_pydict() == {
            "n": [1, 2, 3.5, 4],
            "t": ["a", "b", None, "b"],
            "new": [None, None, None, True],
            "day": [1, 1, 1, 10],
        }


def test_what_cannot_be_read_whole_is_refused(tmp_path):
    frame = orders(0, 900).drop(columns="age")
    with pytest.raises(ValueError, match=r"x is read as the path.*nothing.*matches none"):
        nk.kl_divergence(tmp_path / "nothing*", frame)
    cut = write_parts(frame, tmp_path / "x") / "part-7.parquet"
    cut.write_bytes(cut.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"x cannot be read: .*part-7.parquet is cut off"):
        nk.kl_divergence(tmp_path / "x", frame)
    nk.kl_divergence(reader := stream(frame), frame)
    with pytest.raises(ValueError, match="has been read already"):
        nk.kl_divergence(reader, frame)


def test_a_stream_that_was_left_half_read_is_refused():
    reader = stream(orders(0, 5000))
    next(open_source(reader, "x").chunks())
    with pytest.raises(ValueError, match="has been read already"):
        open_source(reader, "x").read()


def test_a_repeatable_stream_gives_all_rows_twice():
    source = open_source(stream(orders(0, 2000)), "x", repeatable=True)
    assert [source.reduce(len, int.__add__, ["age"]) for _ in range(2)] == [2000, 2000]


def test_an_ignored_column_is_not_read():
    frame = pl.LazyFrame({"u": np.random.default_rng(0).normal(size=100), "bad": "text"})
    frame = frame.with_columns(pl.col("bad").cast(pl.Int64))
    assert nk.kl_divergence(frame, frame, ignore="bad").value == pytest.approx(0, abs=0.01)


def test_every_row_of_a_sampled_source_gets_its_weight():
    source, target = orders(0, 4000), orders(1, 4000, 0.5)
    options = {"nan_policy": "omit", "ignore": "grade", "max_rows": 2000}
    weights = nk.importance_weights(stream(source), stream(target), **options).weights
    is_used = source["age"].notna()
    assert_array_equal(np.isfinite(weights), is_used)
    mean = np.average(source["size"][is_used], weights=weights[is_used])
    assert mean == pytest.approx(0.5, abs=0.12)
