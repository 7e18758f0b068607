"""Calls leave BLAS's limit and Dask's configuration as the user set them."""

import asyncio
import copy
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
from dask.distributed import Client
from threadpoolctl import threadpool_info, threadpool_limits

import nnklcpp as nk
from nnklcpp._runtime.process import one_blas_thread

IN_PROCESS = {
    "processes": False,
    "n_workers": 1,
    "threads_per_worker": 3,
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}
PAIRS = list(np.random.default_rng(0).normal(size=(6, 2, 100, 2)))


def blas_threads():
    pools = threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["internal_api"] == "openblas"}


needs_openblas = pytest.mark.skipif(not blas_threads(), reason="NumPy uses another BLAS")


@pytest.fixture
def client():
    with Client(**IN_PROCESS) as client:
        yield client


@needs_openblas
def test_a_lone_thread_holds_blas_to_one_thread_and_restores_the_limit(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # earlier tests leave threads behind
    with threadpool_limits(3, "blas"):
        for _ in range(2):
            with one_blas_thread():
                with one_blas_thread():  # as around each pair of a batch
                    assert blas_threads() == {1}
                assert blas_threads() == {1}
            assert blas_threads() == {3}


@needs_openblas
def test_another_thread_s_limit_that_outlasts_a_call_restores_the_user_s():
    """KMeans saves the limit that it finds, and restores it when it is done."""
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(1) as pool:
        call = one_blas_thread()
        pool.submit(call.__enter__).result()
        with threadpool_limits(1, "blas"):
            pool.submit(call.__exit__, None, None, None).result()
        assert blas_threads() == {3}


@needs_openblas
def test_the_user_s_blas_limits_hold_around_calls_on_a_client_in_this_process(client):
    nk.kl_divergence_batch(PAIRS, client=client)
    for limit in (3, 2):
        with threadpool_limits(limit, "blas"):
            assert blas_threads() == {limit}
            nk.kl_divergence_batch(PAIRS, client=client)
            nk.kl_divergence(*PAIRS[0], method="nng", client=client)
            assert blas_threads() == {limit}


def test_concurrent_calls_leave_dask_s_configuration_alone(client, monkeypatch):
    submit = client.submit

    def slow_submit(*arguments, **options):
        time.sleep(0.02)  # so that the calls overlap, and the first in is the first out
        return submit(*arguments, **options)

    def call(pair):
        return nk.kl_divergence_batch([pair], method="nn", client=client).values

    monkeypatch.setattr(client, "submit", slow_submit)
    before = copy.deepcopy(dask.config.get("distributed.admin"))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(call, PAIRS))
    assert dask.config.get("distributed.admin") == before


def test_an_asynchronous_client_is_refused_with_a_remedy_that_works():
    async def serve():
        async with Client(asynchronous=True, **IN_PROCESS) as client:
            with pytest.raises(TypeError, match=r"asynchronous.*to_thread"):
                nk.kl_divergence_batch(PAIRS, client=client)
            return await asyncio.to_thread(nk.kl_divergence_batch, PAIRS, client=client)

    local = nk.kl_divergence_batch(PAIRS)
    np.testing.assert_allclose(asyncio.run(serve()).values, local.values, rtol=0, atol=1e-9)
