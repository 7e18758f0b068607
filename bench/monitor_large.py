"""The drift monitor on Parquet files that are larger than it may hold in memory.

Each step runs in a process of its own, for its peak memory. The files are written to a temporary
folder: 20 million rows take about 1.3 GB, twice.
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from bench.common import command_line, print_table

import nnklcpp as nk

FILE_ROWS = 1_000_000


def orders(rng: np.random.Generator, n: int, *, faulty: bool) -> pa.Table:
    """Eight mixed columns and a day. The fault doubles the price in 0.8% of the rows."""
    country = rng.integers(25, size=n)
    device = rng.integers(5, size=n)
    items = 1 + rng.poisson(2, n)
    weight = items * rng.lognormal(0, 0.4, n)
    price = (10 * items * rng.lognormal(0.01 * country, 0.15)).round(2)
    price[faulty & (country == 7) & (device == 2)] *= 2
    return pa.table(
        {
            "day": rng.integers(20, size=n),
            "country": pa.array([f"country {code}" for code in range(25)]).take(country),
            "device": pa.array(["phone", "laptop", "tablet", "television", "watch"]).take(device),
            "member": rng.random(n) < 0.3,
            "items": items,
            "weight": weight,
            "price": price,
            "age": pa.array(rng.integers(18, 90, n), mask=rng.random(n) < 0.03),
            "minutes": rng.exponential(5, n),
        }
    )


def write(folder: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    for name in ("reference", "batch"):
        (folder / name).mkdir()
        for start in range(0, n_rows, FILE_ROWS):
            table = orders(rng, min(FILE_ROWS, n_rows - start), faulty=name == "batch")
            pq.write_table(table, folder / name / f"{start}.parquet")


def one_pass(folder: Path) -> str:
    batches = ds.dataset(folder / "batch").to_batches(use_threads=False)
    return f"{sum(map(len, batches)):,} rows"


def fit(folder: Path) -> str:
    nk.DriftMonitor(n_jobs=1).fit(folder / "reference", by="day").save(folder / "monitor")
    return f"a file of {(folder / 'monitor').stat().st_size / 1e6:.1f} MB"


def compare(folder: Path) -> str:
    report = nk.DriftMonitor.load(folder / "monitor", n_jobs=1).compare(folder / "batch")
    return "; ".join(f"{subgroup.column} where {subgroup.rule}" for subgroup in report.subgroups)


def compare_in_memory(folder: Path) -> str:
    """Its time includes that of reading the first file as a pandas frame."""
    frame = pq.read_table(folder / "batch" / "0.parquet").to_pandas()
    return f"{nk.DriftMonitor.load(folder / 'monitor', n_jobs=1).compare(frame).n_rows:,} rows"


def measured(step: Callable[[Path], str], folder: Path) -> tuple[float, float, str]:
    """CPU seconds, the process's peak megabytes, and what the step says."""
    pa.set_cpu_count(1)
    start = time.process_time()
    outcome = step(folder)
    seconds = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, outcome


def steps(n_rows: int) -> Iterator[list[Any]]:
    def in_new_process(*call: Any) -> Any:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(*call).result()

    with tempfile.TemporaryDirectory() as name:
        in_new_process(write, Path(name), n_rows)  # a child inherits its parent's peak
        unit = 0.0
        for step in (one_pass, fit, compare, compare_in_memory):
            seconds, megabytes, outcome = in_new_process(measured, step, Path(name))
            unit = unit or seconds
            yield [step.__name__, seconds, seconds / unit, round(megabytes), outcome]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    options = parser.parse_args()
    for n_rows in [20_000] if options.quick else options.rows:
        header = ["step", "CPU seconds", "passes", "peak MB", "outcome"]
        print_table(f"{n_rows:,} rows", header, steps(n_rows))


if __name__ == "__main__":
    main()
