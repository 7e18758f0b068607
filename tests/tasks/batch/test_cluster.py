"""A real cluster of processes on loopback gives the local results."""

import os
import signal

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import nnklcpp as nk
from nnklcpp._estimators.methods import read_settings
from nnklcpp._runtime import cluster as _cluster
from nnklcpp._tasks.batch import reading, remote


def segments_and_reference(count):
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(400, 3))
    return [(rng.normal(0.3, size=(100 + i, 3)), reference) for i in range(count)]


def kill_a_worker(client):
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


@pytest.mark.parametrize(("measure", "method"), [("kl", "auto"), ("kl", "nng"), ("js", "auto")])
def test_a_batch_equals_the_local_one(client, measure, method, monkeypatch):
    monkeypatch.setattr(reading, "_MAX_PAIRS", 3)
    pairs = segments_and_reference(10)
    pairs[2] = [sample.round(1) for sample in pairs[2]]
    pairs[4] = [sample * [1, 0, 1] for sample in pairs[4]]
    pairs[7] = (pairs[7][0][:1], pairs[7][1])
    pairs[8] = None
    options = {"measure": measure, "method": method, "on_error": "collect"}
    with pytest.warns(nk.DroppedColumnsWarning, match="pair 4"):
        local = nk.kl_divergence_batch(pairs, **options)
    with pytest.warns(nk.DroppedColumnsWarning, match="pair 4"):
        result = nk.kl_divergence_batch(iter(pairs), client=client, **options)
    np.testing.assert_allclose(result.values, local.values, rtol=0, atol=1e-9)
    assert repr(result.errors) == repr(local.errors) and list(result.errors) == [7, 8]


def test_pairwise_equals_the_local_one(client):
    samples = [segment for segment, _ in segments_and_reference(4)]
    np.testing.assert_allclose(
        nk.pairwise_divergence(samples, client=client), nk.pairwise_divergence(samples), atol=1e-9
    )


@pytest.mark.filterwarnings("ignore::nnklcpp.SupportWarning")
@pytest.mark.parametrize("method", ["auto", "nn", "nng"])
def test_one_estimate_is_split_by_rows(client, method, monkeypatch):
    tasks, submit = [], _cluster.submit
    monkeypatch.setattr(_cluster, "submit", lambda *call: tasks.append(call[1]) or submit(*call))
    x, y = np.random.default_rng(0).normal(size=(2, 6000, 2))
    x /= 200  # so narrow that the default reads ball masses, which are what it splits
    y[:5] = x[:5]
    result = nk.kl_divergence(x, y, method=method, client=client)
    local = nk.kl_divergence(x, y, method=method)
    assert result.diagnostics.get("ball_mass_weight", 1) > 0.1
    np.testing.assert_allclose(result.pointwise, local.pointwise, rtol=0, atol=1e-9)
    assert tasks.count(_cluster._run_rows) == 8


def test_a_shared_sample_enters_the_graph_once(client, monkeypatch):
    shared = []
    monkeypatch.setattr(remote, "share", lambda c, s: shared.append(s) or _cluster.share(c, s))
    monkeypatch.setattr(reading, "_MAX_PAIRS", 2)
    nk.kl_divergence_batch(segments_and_reference(9), method="nn", client=client)
    assert [len(sample.table.rows) for sample in shared] == [400]


def test_a_task_takes_one_thread(client):
    assert read_settings(method="nn", client=client).threads == 1
    assert read_settings(method="nn", client=client, n_jobs=-1).threads == 1
    assert read_settings(method="nn", client=client, n_jobs=3).threads == 3


def test_a_task_leaves_a_worker_s_blas_as_it_was(client):
    """Dask starts its workers with one BLAS thread, so any other limit is the user's."""
    client.run(lambda: __import__("nnklcpp") and None)  # which loads SciPy's BLAS too
    client.run(lambda: __import__("threadpoolctl").threadpool_limits(2) and None)
    nk.kl_divergence_batch(segments_and_reference(4), client=client)
    pools = _cluster.submit(client, threadpool_info).result()
    client.run(lambda: __import__("threadpoolctl").threadpool_limits(1) and None)
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {2}


def test_a_batch_survives_a_killed_worker(client, monkeypatch):
    monkeypatch.setattr(reading, "_MAX_PAIRS", 4)
    pairs = segments_and_reference(120)

    def interrupted():
        yield from pairs[:60]
        kill_a_worker(client)
        yield from pairs[60:]

    result = nk.kl_divergence_batch(interrupted(), method="nng", client=client)
    local = nk.kl_divergence_batch(pairs, method="nng")
    np.testing.assert_allclose(result.values, local.values, rtol=0, atol=1e-9)


def test_one_estimate_survives_a_killed_worker(client, monkeypatch):
    client.wait_for_workers(2)
    futures, submit = [], _cluster.submit

    def submit_and_kill(*call):
        futures.append(submit(*call))
        if len(futures) == 5:
            futures[1].result()
            kill_a_worker(client)
        return futures[-1]

    monkeypatch.setattr(_cluster, "submit", submit_and_kill)
    x, y = np.random.default_rng(0).normal(size=(2, 6000, 6))
    result = nk.kl_divergence(x, y, method="nng", client=client)
    assert result.value == pytest.approx(nk.kl_divergence(x, y, method="nng").value, abs=1e-9)
    assert len(futures) > 5
