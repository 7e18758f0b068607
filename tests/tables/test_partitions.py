"""A Dask frame on a real cluster of processes is reduced where it lies."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd

import nnklcpp as nk
from nnklcpp._tables.sources import open_source

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 2)), columns=["u", "v"])


def test_partitions_are_summarised_on_the_workers_and_in_order(client):
    source = open_source(dd.from_pandas(ROWS, 20), "x")
    seen = source.reduce(lambda chunk: [(os.getpid(), chunk.index[0])], list.__add__)
    processes, firsts = zip(*seen, strict=True)
    assert os.getpid() not in processes
    assert list(firsts) == list(range(0, 6000, 300))


def test_a_worker_that_is_killed_on_the_way_loses_no_row(client, tmp_path):
    marker = tmp_path / "killed"

    def die_once(partition):
        if partition.index[0] == 3000 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    frame = dd.from_pandas(ROWS, 12)
    doomed = frame.map_partitions(die_once, meta=ROWS[:0])
    assert open_source(doomed, "x").reduce(len, int.__add__) == len(ROWS)
    marker.unlink()
    result = nk.js_divergence(doomed, ROWS[:500] + 0.5, max_rows=1000)
    assert marker.exists() and result.diagnostics["sampled_rows"] == [1000, 500]
    assert (
        result.value
        == nk.js_divergence(frame.repartition(npartitions=5), ROWS[:500] + 0.5, max_rows=1000).value
    )
