"""The speed and memory of single estimates and batches, beside SciPy's plain 1-NN estimator.

Whole calls on Gaussian rows are timed, fitting and index building included, on one thread unless
said. The table of threads needs two idle cores. `bench.throughput` has real tables.
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter, process_time

import numpy as np
from bench.common import best_seconds, command_line, print_table
from bench.peers import gaussian_pair, gemm_rate, reference_on, scipy_nn
from threadpoolctl import threadpool_limits

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._runtime.types import Floats, Pairs

SIZES = [(500, 10), (5_000, 10), (5_000, 20), (50_000, 10), (200_000, 3)]
PAIRS = 2000
REFERENCE_QUERIES = 200
PEAK_MEMORY = """
import numpy as np, nnklcpp as nk
x, y = np.random.default_rng(0).normal(size=(2, {n}, 5))
y += 0.3
nk.kl_divergence(x, y, method="{method}")
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def small_pairs(count: int) -> Pairs:
    return [gaussian_pair(200, 5, seed) for seed in range(count)]


def single_row(name: str, x: Floats, y: Floats, budget: float) -> list[object]:
    """The reference is timed on some queries and scaled up, which leaves out its fit."""
    queries = min(REFERENCE_QUERIES, len(x) // 2)
    ours = [partial(nk.kl_divergence, x, y, method=m, n_jobs=1) for m in ("auto", "nng", "nn")]
    jobs = [reference_on(x, y, queries), partial(scipy_nn, x, y), *ours]
    reference, scipy, auto, nng, nn = best_seconds(jobs, budget, rounds=2)
    ratios = [scipy / auto, scipy / nng, scipy / nn, reference * len(x) / queries / nng]
    return [name, 1e3 * auto, *ratios]


def batch_rows(count: int, budget: float) -> Iterator[list[object]]:
    normal = small_pairs(count)
    rounded = [(x.round(1), y.round(1)) for x, y in normal]
    samples = [x for x, _ in normal[: round(count**0.5)]]
    kl, nng = nk.kl_divergence_batch, partial(nk.kl_divergence_batch, method="nng")
    works: dict[str, tuple[Callable[..., object], Pairs]] = {
        "default": (kl, normal),
        "default, JS": (partial(kl, measure="js"), normal),
        "default, `pairwise_divergence`": (
            lambda _, n_jobs: nk.pairwise_divergence(samples, n_jobs=n_jobs),
            [(x, y) for x in samples for y in samples if x is not y],
        ),
        '`"nng"`': (nng, normal),
        '`"nng"`, values rounded to 0.1': (nng, rounded),
        '`"nn"`': (partial(kl, method="nn"), normal),
    }
    for name, (function, pairs) in works.items():
        jobs = [partial(function, pairs, n_jobs=1), lambda p=pairs: [scipy_nn(*pair) for pair in p]]
        with np.errstate(all="ignore"):  # tied rows give SciPy's estimator distances of 0
            ours, scipy = best_seconds(jobs, budget, rounds=2)
        yield [name, len(pairs) / ours, scipy / ours]


def print_thread_times(shrink: int, budget: float) -> None:
    """For each work: the seconds on one thread, and the seconds and CPU seconds of a plain call."""
    pairs, n = small_pairs(PAIRS // shrink), 50_000 // shrink
    works = {
        "batch, default": partial(nk.kl_divergence_batch, pairs),
        'batch, `"nng"`': partial(nk.kl_divergence_batch, pairs, method="nng"),
        f"{n:,} x 10, default": partial(nk.kl_divergence, *gaussian_pair(n, 10)),
        f'{n:,} x 10, `"nng"`': partial(nk.kl_divergence, *gaussian_pair(n, 10), method="nng"),
    }
    times = {}
    for name, work in works.items():
        clocks: list[tuple[float, float]] = []

        def plain(work: Callable[[], object] = work, clocks: list = clocks) -> None:
            wall, cpu = perf_counter(), process_time()
            work()
            clocks.append((perf_counter() - wall, process_time() - cpu))

        times[name] = [best_seconds([partial(work, n_jobs=1), plain], budget, 2)[0], *min(clocks)]
    print(json.dumps(times))


def thread_rows(shrink: int, budget: float) -> Iterator[list[object]]:
    """From a fresh process on two cores, without the variables that set threads."""
    code = (
        "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]); "
        f"from bench.speed import print_thread_times; print_thread_times({shrink}, {budget})"
    )
    clean = {k: v for k, v in os.environ.items() if "THREAD" not in k and "OMP_" not in k}
    times = json.loads(subprocess.check_output([sys.executable, "-c", code], env=clean))
    for name, (one, wall, cpu) in times.items():
        # Idle threads sleep, so wall = serial + parallel / 2 and cpu = serial + parallel.
        yield [name, 1e3 * wall, one / wall, f"{min(2 * wall / cpu - 1, 1):.1%}"]


def scan_share(n: int, dim: int, budget: float) -> float:
    """The arithmetic of a whole search under local metrics, over what GEMM does in that time."""
    x, y = gaussian_pair(n, dim)
    values, vectors = np.linalg.eigh(nk.local_metrics(x[:2048], y))
    metrics = values / values[:, -1:], np.ascontiguousarray(vectors.swapaxes(1, 2))
    index = _core.Index(y, euclidean=False, strategy="scan")
    [seconds] = best_seconds([lambda: index.nearest(x[:2048], 1, metrics=metrics)], budget)
    return len(values) * n * dim * (dim + 3) / seconds / gemm_rate()


def peak_megabytes(n: int, method: str) -> float:
    """Of a fresh process that makes the samples and estimates once."""
    code = PEAK_MEMORY.format(n=n, method=method)
    return int(subprocess.check_output([sys.executable, "-c", code])) / 1024


def scaling_rows(shrink: int, budget: float) -> Iterator[list[object]]:
    n = 20_000 // shrink
    yield [f"The scan's share of float32 GEMM, {n:,} x 20", scan_share(n, 20, budget)]
    n = 100_000 // shrink
    pairs = [gaussian_pair(rows, 3) for rows in (n, 10 * n)]
    jobs = [partial(nk.kl_divergence, *pair, method="nng", n_jobs=1) for pair in pairs]
    few, many = best_seconds(jobs, budget)
    yield [f'"nng": time at {10 * n:,} x 3 over time at {n:,} x 3', many / few]
    for method in ("nng", "auto"):
        yield [f'"{method}": peak MB, {10 * n:,} x 5 a sample', peak_megabytes(10 * n, method)]
    statements = ["pass", "import numpy, scipy.special", "import nnklcpp"]
    jobs = [partial(subprocess.check_call, [sys.executable, "-c", s]) for s in statements]
    start, base, ours = best_seconds(jobs, budget, rounds=1)
    yield ["`import nnklcpp` over `import numpy, scipy.special`", (ours - start) / (base - start)]


def main() -> None:
    args = command_line(__doc__).parse_args()
    shrink, budget = (50, 0.0) if args.quick else (1, 2.0)
    nk.show_config()
    warnings.simplefilter("ignore", nk.NNKLWarning)
    cases = [
        (f"{n:,}, {d}", *gaussian_pair(n, d))
        for n, d in ((max(n // shrink, 200), d) for n, d in SIZES)
    ]
    with threadpool_limits(1, user_api="blas"):
        print_table(
            "Single estimates; all but the last ratio are against SciPy",
            ["Rows, columns", "default, ms", "default", '`"nng"`', '`"nn"`', '`"nng"` / reference'],
            (single_row(*case, budget) for case in cases),
        )
        print_table(
            f"Batches of {PAIRS // shrink:,} pairs of 200 x 5",
            ["", "Pairs a second", "Over SciPy"],
            batch_rows(PAIRS // shrink, budget),
        )
        print_table("Scaling", ["", "Measured"], scaling_rows(shrink, budget))
    print_table(
        "Plain calls on two cores, with nothing set",
        ["", "ms", "Over one thread", "Serial share"],
        thread_rows(shrink, 2 * budget),
    )


if __name__ == "__main__":
    main()
