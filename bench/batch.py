"""The throughput of batches of small pairs, and the time that importing takes.

Pairs have 200 x 5 rows a sample. The reference, and the default method, are timed on a part of the
pairs. Everything runs on one thread unless said.
"""

import subprocess
import sys
from functools import partial

from bench.common import best_seconds, command_line, print_table
from bench.peers import gaussian_pair, scipy_nn
from threadpoolctl import threadpool_limits

import nnklcpp as nk


def throughput_rows(count: int, budget: float) -> list[list[object]]:
    pairs = [gaussian_pair(200, 5, seed) for seed in range(count)]
    rounded = [(x.round(2), y.round(2)) for x, y in pairs[: count // 5]]

    def loop(function: object, some: list, **options: object) -> list[object]:
        assert callable(function)
        return [function(x, y, **options) for x, y in some]

    def batch(some: list, **options: object) -> tuple[partial, int]:
        return partial(nk.kl_divergence_batch, some, **{"n_jobs": 1} | options), len(some)

    few, fifth = pairs[: max(count // 50, 2)], pairs[: count // 5]
    contestants = {
        "SciPy's plain 1-NN, looped": (partial(loop, scipy_nn, pairs), count),
        "The reference, looped": (partial(loop, nk.reference.kl_divergence, few), len(few)),
        '"nng", looped': (
            partial(loop, nk.kl_divergence, fifth, method="nng", n_jobs=1),
            len(fifth),
        ),
        '"nng", batch': batch(pairs, method="nng"),
        '"nng", batch, two threads': batch(pairs, method="nng", n_jobs=2),
        '"nng", batch, rounded values': batch(rounded, method="nng"),
        '"nn", batch': batch(pairs, method="nn"),
        "Default, batch": batch(fifth),
        "Default, batch, two threads": batch(fifth, n_jobs=2),
    }
    jobs, counts = zip(*contestants.values(), strict=True)
    rates = [n / seconds for n, seconds in zip(counts, best_seconds(jobs, budget), strict=True)]
    named = zip(contestants, rates, strict=True)
    return [[name, rate, rate / rates[0], rate / rates[1]] for name, rate in named]


def import_rows(budget: float) -> list[list[object]]:
    statements = ["pass", "import numpy, scipy.special", "import nnklcpp"]
    jobs = [partial(subprocess.check_call, [sys.executable, "-c", s]) for s in statements]
    start, base, ours = best_seconds(jobs, budget)
    return [[1e3 * (ours - start), (ours - start) / (base - start)]]


def main() -> None:
    args = command_line(__doc__).parse_args()
    count, budget = (50, 0.0) if args.quick else (2000, 20.0)
    with threadpool_limits(1, user_api="blas"):
        rows = throughput_rows(count, budget)
    header = ["", "pairs a second", "over SciPy", "over the reference"]
    print_table(f"{count:,} pairs of 200 x 5", header, rows)
    print_table("import nnklcpp", ["ms", "over numpy and scipy.special"], import_rows(budget / 4))


if __name__ == "__main__":
    main()
