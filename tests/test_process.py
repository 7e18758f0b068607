"""How the library behaves in a process: signals, threads, forks, memory and imports."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._runtime.parallel import thread_count

PRELUDE = "import numpy as np, nnklcpp as nk\nrng = np.random.default_rng(0)\n"


def command(code):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]


def output_of(code, **environment):
    done = subprocess.run(
        command(code), capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "endless",
    [
        "nk.kl_divergence(x, y, method='nng')",
        "nk.kl_divergence(x, y)",
        "nk.js_divergence(x, y, method='nng')",
        "nk.kl_divergence_batch(itertools.repeat((x[:300], y[:300])), n_jobs=2)",
    ],
)
def test_ctrl_c_stops_a_long_call_and_the_next_works(endless):
    code = f"""
        import itertools, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, y = rng.normal(size=(2, 300_000, 30))
        try:
            print("started", flush=True)
            {endless}
        except KeyboardInterrupt:
            print(np.isfinite(nk.kl_divergence(x[:500], y[:500], method="nn").value))
    """
    with subprocess.Popen(command(code), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(1.5)
            child.send_signal(signal.SIGINT)
            # Left alone, the call would take minutes.
            assert child.communicate(timeout=20)[0] == "True\n"
        finally:
            child.kill()


@pytest.mark.parametrize("method", ["auto", "nng"])
def test_calls_from_many_threads_agree_with_serial_ones(method):
    pairs = np.random.default_rng(0).normal(size=(12, 2, 400, 4))

    def estimate(pair):
        return nk.kl_divergence(*pair, method=method, n_jobs=2).value

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(estimate, pairs)) == list(map(estimate, pairs))


def test_a_child_forked_after_a_parallel_call_does_not_hang():
    code = """
        import multiprocessing
        x, y = rng.normal(size=(2, 3000, 4))
        def estimate(_):
            return nk.kl_divergence(x, y, method="nng", n_jobs=2).value
        first = estimate(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map_async(estimate, range(2)).get(60) == [first, estimate(0)])
    """
    assert output_of(code) == "True\n"


def test_memory_is_linear_in_the_rows():
    code = """
        def peak():
            return int(next(l for l in open("/proc/self/status") if "VmHWM" in l).split()[1]) / 1024
        x, y = rng.normal(size=(2, 20_000, 24))
        nk.kl_divergence(x[:100], y[:100], method="nng")
        before = peak()
        nk.kl_divergence(x, y[:2000], method="nng")
        print(peak() - before)
    """
    assert float(output_of(code)) < 40  # MB; all metrics would take 92, and all distances 320


def test_the_default_thread_count_follows_threadpoolctl():
    with threadpool_limits(3, user_api="openmp"):
        assert thread_count(None) == 3
    with threadpool_limits(1, user_api="openmp"):
        assert thread_count(None) == 1


def test_every_instruction_set_gives_the_same_estimate():
    code = """
        x, y = rng.normal(size=(2, 700, 6))
        nk.show_config()
        print(nk.kl_divergence(x, y, method="nng").value)
    """
    outputs = {name: output_of(code, NNKLCPP_SIMD=name) for name in _core.supported_simd()}
    assert all(f"SIMD: {name} " in output for name, output in outputs.items())
    assert len({output.split()[-1] for output in outputs.values()}) == 1


def test_importing_loads_no_heavy_library():
    code = "import sys; print(*sys.modules)"
    heavy = {
        "scipy.stats",
        "sklearn",
        "pandas",
        "polars",
        "matplotlib",
        "tqdm",
        "dask",
        "distributed",
    }
    assert not heavy & set(output_of(code).split())


def test_progress_shows_a_bar(capsys):
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    nk.kl_divergence(x, y, method="nng", progress=True)
    assert "300/300" in capsys.readouterr().err
    nk.kl_divergence_batch([(x, y)] * 7, progress=True)
    assert "7/7" in capsys.readouterr().err
