"""Several worker processes on two cores: the time with nothing set, over that with `n_jobs=1`.

These are wall-clock times, so the two cores must be otherwise idle. Linux only.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter

from bench.common import command_line, print_table
from bench.peers import gaussian_pair

import nnklcpp as nk

WORKERS = 4


def make_jobs(shrink: int) -> dict[str, Callable[..., object]]:
    """Each takes `n_jobs`. Cubes of normal values make the default fit all that it has."""
    x, y = (rows**3 for rows in gaussian_pair(5000 // shrink, 10))
    y[:, 0] *= (y[:, 1] > 0) + 1
    pairs = [gaussian_pair(200, 5, seed) for seed in range(200 // shrink)]
    return {
        "default, normal": partial(nk.kl_divergence, *gaussian_pair(20_000 // shrink, 10)),
        "default, heavy tails": partial(nk.kl_divergence, x, y),
        '`"nng"`': partial(nk.kl_divergence, x, y, method="nng"),
        "batch": partial(nk.kl_divergence_batch, pairs),
    }


def serve(shrink: int) -> None:
    """A worker: for each line of input, run a job some times, and answer when done."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    jobs = make_jobs(shrink)
    for line in sys.stdin:
        name, n_jobs, repeats = json.loads(line)
        for _ in range(repeats):
            jobs[name](n_jobs=n_jobs)
        print("done", flush=True)


def seconds_of_all(workers: list[subprocess.Popen], *request: object) -> float:
    start = perf_counter()
    for worker in workers:
        print(json.dumps(request), file=worker.stdin, flush=True)
    for worker in workers:
        assert worker.stdout is not None
        assert worker.stdout.readline() == "done\n"
    return perf_counter() - start


def table_rows(shrink: int, rounds: int) -> Iterator[list[object]]:
    environment = {k: v for k, v in os.environ.items() if "THREAD" not in k and "OMP_" not in k}
    command = [sys.executable, "-c", f"from bench.crowding import serve; serve({shrink})"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [
        subprocess.Popen(command, env=environment, text=True, **pipes) for _ in range(WORKERS)
    ]
    try:
        for name in make_jobs(shrink):
            seconds_of_all(workers, name, 1, 1)  # the workers start, and import what the job needs
            times: dict[int | None, list[float]] = {1: [], None: []}
            for _ in range(rounds):
                for n_jobs, seconds in times.items():
                    seconds.append(seconds_of_all(workers, name, n_jobs, rounds))
            yield [name, min(times[1]), min(times[None]) / min(times[1])]
    finally:
        for worker in workers:
            worker.communicate()


def main() -> None:
    args = command_line(__doc__).parse_args()
    print_table(
        f"{WORKERS} processes on two cores",
        ["", "Seconds with `n_jobs=1`", "Time with nothing set, over that"],
        table_rows(20, 1) if args.quick else table_rows(1, 3),
    )


if __name__ == "__main__":
    main()
