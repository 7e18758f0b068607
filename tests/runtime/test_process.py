"""How the library behaves in a process: signals, threads, forks, memory and imports."""

import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._runtime.containers import cpu_quota
from nnklcpp._runtime.parallel import thread_count

PRELUDE = "import numpy as np, nnklcpp as nk\nrng = np.random.default_rng(0)\n"
needs_openmp = pytest.mark.skipif(not _core.has_openmp, reason="built without OpenMP")


def command(code):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]


def output_of(code, timeout=120, **environment):
    done = subprocess.run(
        command(code), capture_output=True, text=True, timeout=timeout, env=os.environ | environment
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


def test_a_child_forked_during_another_thread_s_calls_does_not_hang():
    """The first forks fall into the first call, while it still imports what it needs."""
    code = """
        import os, signal, threading, time
        x, y = rng.lognormal(size=(2, 150, 3)).round(2)
        def call():
            return nk.kl_divergence(x, y, n_jobs=2).value + nk.two_sample_test(x, y).pvalue
        def serve():
            while True:
                call()
        threading.Thread(target=serve, daemon=True).start()
        for _ in range(12):
            time.sleep(0.005)
            if not os.fork():
                signal.alarm(30)
                os._exit(0 if np.isfinite(call()) else 1)
            assert os.wait()[1] == 0
    """
    output_of(code)


def test_a_fork_waits_for_an_import_that_a_call_began(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import __main__, time\n__main__.importing.set()\ntime.sleep(0.5)\n"
    )
    code = f"""
        import os, signal, sys, threading
        sys.path.append({str(tmp_path)!r})
        importing = threading.Event()
        def logpdf(rows):
            import slow
            return -0.5 * (rows**2).sum(axis=1)
        def call():
            nk.kl_to_density(rng.normal(size=(100, 2)), logpdf)
        threading.Thread(target=call).start()
        importing.wait()
        if not os.fork():
            signal.alarm(30)
            call()
            os._exit(0)
        assert os.wait()[1] == 0
    """
    output_of(code)


def test_daemon_threads_inside_the_core_let_the_process_exit():
    code = """
        import threading, time
        from nnklcpp import _core
        x = rng.normal(size=(3000, 5))
        def serve():
            while True:
                _core.Index(x).nearest(x[:200], 1, threads=2)
        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.2)
    """
    output_of(code)


@pytest.mark.parametrize(
    ("files", "unsafe", "instead"),
    [
        ("cpp/**/*.?pp", r"gil_scoped_|call_guard|ALLOW_THREADS", "ReleasedGil"),
        ("cpp/bindings/bind_*.cpp", r"array_t\b", "Array"),
        ("python/**/*.py", r"@(functools\.)?cached_property", "lazy"),
        ("python/**/*.py", r"(?m)^\w+(: \w+)? = (threading\.)?R?Lock\(", "fork_safe_lock"),
    ],
)
def test_no_source_uses_what_is_unsafe_in_a_server(files, unsafe, instead):
    paths = list(Path(__file__).parents[2].glob(files))
    found = [path.name for path in paths if re.search(unsafe, path.read_text("utf-8"))]
    assert paths and not found, f"use {instead}"


def test_the_core_copies_a_misaligned_array():
    rows = np.random.default_rng(0).normal(size=(50, 3))
    odd = np.frombuffer(bytearray(b"\0" + rows.tobytes()), offset=1).reshape(rows.shape)
    assert not odd.flags.aligned
    index = _core.Index(odd, strategy="scan")
    odd[:] = 0  # an index that kept this memory would now be wrong
    squared, found = index.nearest(rows, 1)
    assert not squared.any() and found.ravel().tolist() == list(range(50))


def test_ctrl_c_stops_one_long_call_of_the_core():
    code = """
        import signal
        from nnklcpp import _core
        x = rng.normal(size=(400_000, 40))
        index = _core.Index(x, strategy="scan")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(1)
        try:
            index.nearest(x, 1, threads=2)  # left alone, it would take minutes
        except KeyboardInterrupt:
            print(index.nearest(x[7:8], 1)[1].item())
    """
    assert output_of(code, timeout=30) == "7\n"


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


@pytest.mark.parametrize("limit", [None, 2**30], ids=["of the machine", "of the process"])
def test_metrics_beyond_the_memory_are_refused(limit):
    code = f"""
        import os, resource
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        x, y = rng.normal(size=(2, 2 * ({limit} or machine) // (8 * 1000**2), 1000))
        if {limit}:
            used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
            resource.setrlimit(resource.RLIMIT_AS, (used + {limit}, -1))
        try:
            nk.local_metrics(x, y, method="nn", n_jobs=1)
        except ValueError as error:
            print(error)
    """
    assert re.search(r"1000, 1000\) and take [\d.e+]+ GB.*n_components", output_of(code))


@needs_openmp
def test_the_default_thread_count_follows_threadpoolctl(monkeypatch):
    monkeypatch.setattr("nnklcpp._runtime.parallel.cpu_quota", lambda: None)
    with threadpool_limits(3, user_api="openmp"):
        assert thread_count(None) == 3
    with threadpool_limits(1, user_api="openmp"):
        assert thread_count(None) == 1


@needs_openmp
def test_the_default_thread_count_follows_later_limits_and_those_of_other_threads():
    code = """
        import os
        from concurrent.futures import ThreadPoolExecutor
        from threadpoolctl import threadpool_limits
        nk._runtime.parallel.cpu_quota = lambda: None
        with ThreadPoolExecutor(1) as pool:
            nk.show_config()
            with threadpool_limits(3):
                pool.submit(nk.show_config).result()
            pool.submit(nk.show_config).result()
            limit = pool.submit(threadpool_limits, 4, "openmp").result()
            nk.show_config()
        nk.show_config()
        print("threads:", len(os.sched_getaffinity(0)))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        nk.show_config()
    """
    output = output_of(code, OMP_NUM_THREADS="8", OMP_THREAD_LIMIT="6")
    *counts, cores, pinned = map(int, re.findall(r"threads: (\d+)", output))
    assert counts == [6, 3, 6, 4, 6]
    assert pinned == 1 or cores == 1


@needs_openmp
def test_a_child_forgets_the_limit_of_a_thread_that_python_did_not_start():
    code = """
        import _thread, os, threading, time
        from threadpoolctl import threadpool_limits
        is_set = threading.Event()
        def limit():
            threadpool_limits(1, "openmp")
            is_set.set()
            time.sleep(60)
        _thread.start_new_thread(limit, ())
        is_set.wait()
        nk.show_config()
        if not os.fork():
            nk.show_config()
            os._exit(0)
        os.wait()
    """
    output = output_of(code, OMP_NUM_THREADS="2", PYTHONUNBUFFERED="1")
    assert re.findall(r"threads: (\d+)", output) == ["1", str(min(2, cpu_quota() or 2))]


@needs_openmp
@pytest.mark.parametrize(("given", "spins"), [(None, False), ("active", True)])
def test_idle_threads_sleep_unless_the_user_says_otherwise(given, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment["OMP_DISPLAY_ENV"] = "verbose"
    if given:
        environment["OMP_WAIT_POLICY"] = given
    code = "import os; print(os.environ.get('OMP_WAIT_POLICY'))"
    done = subprocess.run(command(code), capture_output=True, text=True, env=environment)
    [spin_count] = re.findall(r"(?:GOMP_SPINCOUNT|KMP_BLOCKTIME) ?= ?'(\d+)", done.stderr)
    assert (int(spin_count) > 0) == spins
    assert done.stdout == f"{given}\n"


def test_no_call_searches_the_loaded_libraries_while_other_threads_run():
    """The search holds the loader's lock and waits for the GIL, which an import holds."""
    code = """
        import threading
        from nnklcpp._runtime import process
        process.ThreadpoolController = None
        x, y = rng.normal(size=(2, 100, 2))
        thread = threading.Thread(target=lambda: print(np.isfinite(nk.kl_divergence(x, y).value)))
        thread.start()
        thread.join()
    """
    assert output_of(code) == "True\n"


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


@pytest.mark.parametrize("function", [nk.kl_divergence, nk.js_divergence])
@pytest.mark.parametrize("rows", [300, 5000])
def test_the_default_shows_a_bar_only_when_asked(function, rows, capsys):
    x, y = np.random.default_rng(0).normal(size=(2, rows, 2))
    function(x, y)
    assert not capsys.readouterr().err
    function(x, y, progress=True)
    assert "100%" in capsys.readouterr().err


def test_progress_shows_a_bar(capsys):
    x, y = np.random.default_rng(0).normal(size=(2, 300, 2))
    nk.kl_divergence(x, y, method="nng", progress=True)
    assert "300/300" in capsys.readouterr().err
    nk.kl_divergence_batch([(x, y)] * 7, progress=True)
    assert "7/7" in capsys.readouterr().err
