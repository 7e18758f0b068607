"""The speed and memory of single estimates, beside SciPy and the NumPy reference.

Whole calls are timed, fitting and index building included, on one thread unless said. The
reference is timed on a subset of the queries and scaled up, which leaves out its fit. With --data,
the real table is MAGIC; otherwise it is scikit-learn's breast cancer table.
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from bench.common import best_seconds, command_line, print_table
from bench.peers import gaussian_pair, gemm_rate, reference_on, scipy_nn
from threadpoolctl import threadpool_limits

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._runtime.types import Floats

SIZES = [(500, 10), (5_000, 10), (5_000, 20), (50_000, 10), (200_000, 3)]
REFERENCE_QUERIES = 200
PEAK_MEMORY = """
import numpy as np, nnklcpp as nk
x, y = np.random.default_rng(0).normal(size=(2, {n}, 5))
y += 0.3
nk.kl_divergence(x, y, method="{method}")
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def real_pair(folder: Path | None) -> tuple[str, Floats, Floats]:
    """Two classes of a real table, without repeated rows, which SciPy's estimator cannot take."""
    if folder is None:
        from sklearn.datasets import load_breast_cancer

        name, (rows, labels) = "breast cancer", load_breast_cancer(return_X_y=True)
        rows = rows[:, :10]
    else:
        name, table = "MAGIC", np.loadtxt(folder / "tabular/magic04.csv", str, delimiter=",")
        rows, labels = table[:, :-1].astype(float), table[:, -1]
    rng = np.random.default_rng(0)
    x, y = (rng.permutation(np.unique(rows[labels == c], axis=0)) for c in np.unique(labels))
    return f"{name}: {len(x):,} and {len(y):,}, {x.shape[1]}", x, y


def speed_row(name: str, x: Floats, y: Floats, budget: float) -> list[object]:
    queries = min(REFERENCE_QUERIES, len(x) // 2)
    ours = [partial(nk.kl_divergence, x, y, method=m, n_jobs=1) for m in ("nng", "nn", "auto")]
    jobs = [reference_on(x, y, queries), partial(scipy_nn, x, y), *ours]
    reference, scipy, nng, nn, auto = best_seconds(jobs, budget, rounds=2)
    return [
        name,
        1e3 * nng,
        reference * len(x) / queries / nng,
        scipy / nng,
        scipy / nn,
        scipy / auto,
    ]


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
    n = 50_000 // shrink
    x, y = gaussian_pair(n, 10)
    for method in ("nng", "auto"):
        jobs = [partial(nk.kl_divergence, x, y, method=method, n_jobs=jobs) for jobs in (1, 2)]
        one, two = best_seconds(jobs, 4 * budget)
        yield [f'"{method}": two threads over one, {n:,} x 10', one / two]
    n = 20_000 // shrink
    yield [f"The scan's share of float32 GEMM, {n:,} x 20", scan_share(n, 20, budget)]
    n = 100_000 // shrink
    pairs = [gaussian_pair(rows, 3) for rows in (n, 10 * n)]
    jobs = [partial(nk.kl_divergence, *pair, method="nng", n_jobs=1) for pair in pairs]
    few, many = best_seconds(jobs, budget)
    yield [f'"nng": time at {10 * n:,} x 3 over time at {n:,} x 3', many / few]
    for method in ("nng", "auto"):
        yield [f'"{method}": peak MB, {10 * n:,} x 5 a sample', peak_megabytes(10 * n, method)]


def main() -> None:
    args = command_line(__doc__).parse_args()
    shrink, budget = (50, 0.0) if args.quick else (1, 2.0)
    nk.show_config()
    cases = [
        (f"{n:,}, {d}", *gaussian_pair(n, d))
        for n, d in ((max(n // shrink, 200), d) for n, d in SIZES)
    ]
    header = ["n, D", "nng, ms", "nng / reference", "nng / SciPy", "nn / SciPy", "default / SciPy"]
    with threadpool_limits(1, user_api="blas"):
        rows = (speed_row(*case, budget) for case in [*cases, real_pair(args.data)])
        print_table(
            f"Speed ratios; the reference on {REFERENCE_QUERIES} queries at most", header, rows
        )
        print_table("Scaling", ["", "measured"], scaling_rows(shrink, budget))


if __name__ == "__main__":
    main()
