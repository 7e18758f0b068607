"""Time and memory on Parquet files that are not read whole, on one machine and on a Dask cluster.

Each job runs in a process of its own, on one thread, so that its peak memory is its own.
"""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from bench.common import command_line, print_table

import nnklcpp as nk

FILE_ROWS = 1_000_000
DAYS = 40
SHOPS = [f"shop {number}" for number in range(25)]
CHANNELS = ["web", "phone", "store", "partner", "mail"]


class Folders(NamedTuple):
    new: Path
    reference: Path
    monitor: Path


def orders(rng: np.random.Generator, count: int, *, spoiled: bool) -> pa.Table:
    """Eight mixed columns and a day. If `spoiled`, prices double in 0.8% of the rows."""
    shop = rng.integers(len(SHOPS), size=count)
    channel = rng.integers(len(CHANNELS), size=count)
    size = rng.normal(size=count)
    price = np.exp(3 + 0.4 * size + 0.02 * shop + 0.3 * rng.normal(size=count))
    if spoiled:
        price[(shop == 7) & (channel == 1)] *= 2
    return pa.table(
        {
            "day": rng.integers(DAYS, size=count),
            "shop": pa.array(SHOPS).take(shop),
            "channel": pa.array(CHANNELS).take(channel),
            "size": size,
            "price": price.round(2),
            "items": rng.poisson(np.exp(1 + 0.3 * size)),
            "age": pa.array(rng.integers(18, 80, count), mask=rng.random(count) < 0.05),
            "wait": rng.exponential(size=count),
            "member": rng.random(count) < 0.3,
        }
    )


def write_folders(root: Path, n_rows: int) -> Folders:
    """Files that are there from an earlier run are kept."""
    folders = Folders(*(root / str(n_rows) / name for name in Folders._fields))
    for seed, folder in enumerate((folders.new, folders.reference)):
        folder.mkdir(parents=True, exist_ok=True)
        for start in range(0, n_rows, FILE_ROWS):
            if not (path := folder / f"part-{start // FILE_ROWS}.parquet").exists():
                rng = np.random.default_rng([seed, start])
                rows = orders(rng, min(FILE_ROWS, n_rows - start), spoiled=folder is folders.new)
                pq.write_table(rows, path)
    return folders


def one_pass(folders: Folders) -> str:
    files = [pq.ParquetFile(path) for path in folders.new.iterdir()]
    return f"{sum(len(batch) for file in files for batch in file.iter_batches()):,} rows"


def fit(folders: Folders) -> str:
    nk.DriftMonitor().fit(folders.reference, by="day").save(folders.monitor)
    return f"a file of {folders.monitor.stat().st_size / 1e3:.0f} kB"


def compare(folders: Folders) -> str:
    return _first_subgroup(nk.DriftMonitor.load(folders.monitor).compare(folders.new).subgroups)


def explain(folders: Folders) -> str:
    return _first_subgroup(nk.explain(folders.new, folders.reference, ignore="day").subgroups)


def js_divergence(folders: Folders) -> str:
    result = nk.js_divergence(folders.new, folders.reference, ignore="day", nan_policy="category")
    return f"{result.value:.4f}"


def _first_subgroup(subgroups: list) -> str:
    return f"{subgroups[0].conditions}, {subgroups[0].column}" if subgroups else "no subgroup"


def measure(job: Callable[[Folders], str], folders: Folders) -> tuple[float, float, str]:
    """Seconds, the process's peak megabytes, and what the job found."""
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore", nk.NNKLWarning)
    pa.set_cpu_count(1)
    start = time.process_time()
    with threadpool_limits(1):
        outcome = job(folders)
    # `getrusage` would count the peak of the parent too.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return time.process_time() - start, peak, outcome


def on_one_machine(folders: Folders, jobs: list[Callable[[Folders], str]]) -> Iterator[list]:
    seconds_of_pass = None
    for job in (one_pass, *jobs):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, peak, outcome = pool.submit(measure, job, folders).result()
        seconds_of_pass = seconds_of_pass or seconds
        yield [job.__name__, seconds, seconds / seconds_of_pass, peak, outcome]


def on_a_cluster(folders: Folders, worker_counts: list[int]) -> Iterator[list]:
    import dask.dataframe as dd
    from dask.distributed import Client

    monitor = nk.DriftMonitor.load(folders.monitor)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    first_seconds = None
    for workers in worker_counts:
        with Client(n_workers=workers, **options):
            frame = dd.read_parquet(folders.new)
            monitor.compare(frame.partitions[:workers])  # The workers import the package.
            start, start_here = time.perf_counter(), time.process_time()
            monitor.compare(frame)
            seconds = time.perf_counter() - start
            seconds_here = time.process_time() - start_here
        first_seconds = first_seconds or seconds
        yield [workers, seconds, first_seconds / seconds, f"{seconds_here / first_seconds:.0%}"]


def main() -> None:
    jobs = {job.__name__: job for job in (fit, compare, explain, js_divergence)}
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--jobs", nargs="+", choices=[*jobs, "cluster"], default=[*jobs, "cluster"])
    args = parser.parse_args()
    chosen = [jobs[name] for name in args.jobs if name in jobs]
    for n_rows in [8000] if args.quick else args.rows:
        folders = write_folders(args.out / "sources", n_rows)
        header = ["job", "CPU seconds", "passes of pyarrow", "peak MB", "found"]
        print_table(f"{n_rows:,} rows a table", header, on_one_machine(folders, chosen))
    if "cluster" in args.jobs:
        header = ["workers", "seconds", "speed-up", "caller's CPU, of one worker's time"]
        rows = on_a_cluster(folders, [1] if args.quick else [1, 2])
        print_table("`compare` on a Dask frame of the same files", header, rows)


if __name__ == "__main__":
    main()
