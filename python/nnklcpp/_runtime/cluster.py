"""Work on a Dask cluster. Dask schedules it, and repeats whatever a dead worker held."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from nnklcpp._runtime.parallel import progress_bar, thread_count
from nnklcpp._runtime.process import fork_safe_lock
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, is_instance

_TASKS_PER_THREAD = 4  # enough to even out slow workers, and to lose little with a dead one
_config_lock = fork_safe_lock()  # overlapping `dask.config.set`s restore each other's values


class RowJob(Protocol):
    """One value for each of a slice of rows. It must pickle."""

    def __call__(self, rows: slice, *, threads: int, progress: bool) -> Floats: ...


def check_client(client: Any) -> Any:
    """Require None or a Dask client."""
    if client is not None and not is_instance(client, "distributed", "Client"):
        raise TypeError(
            f'client must be a dask.distributed.Client (see the extra "dask") or None; got '
            f"{type(client).__name__}"
        )
    if client is not None and client.asynchronous:
        raise TypeError(
            "client is asynchronous, and this call would block its event loop; make the call "
            "through `await asyncio.to_thread(function, ..., client=client)`"
        )
    return client


def task_threads(n_jobs: Any) -> int:
    """Dask runs one task on each of a worker's threads, so by default a task starts no more."""
    if n_jobs is None or thread_count(n_jobs) != n_jobs:
        return 1
    return int(n_jobs)


def task_slots(client: Any) -> int:
    """How many tasks keep the cluster busy."""
    return _TASKS_PER_THREAD * max(1, sum(client.nthreads().values()))


def submit(client: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Start one task."""
    import dask

    # Data rides in the graph on purpose: what is scattered instead dies with its worker.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with _config_lock, dask.config.set(quiet):
        return client.submit(function, *arguments, pure=False)


def share(client: Any, data: Any) -> Any:
    """Put data into the graph once, as a task whose future other tasks can take."""
    return submit(client, _unchanged, data)


def map_rows(job: RowJob, count: int, settings: Settings) -> Floats:
    """Run `job` on all of `count` rows: here, or in pieces on the cluster that `settings` names."""
    client = settings.client
    if client is None:
        return job(slice(0, count), threads=settings.threads, progress=settings.progress)
    shared = share(client, job)
    cuts = np.linspace(0, count, min(count, task_slots(client)) + 1).astype(int).tolist()
    futures = [
        submit(client, _run_rows, shared, *ends, settings.threads) for ends in pairwise(cuts)
    ]
    pieces = []
    try:
        with progress_bar(count, "row", shown=settings.progress) as advance:
            for future in futures:
                pieces.append(future.result())
                advance(len(pieces[-1]))
    finally:
        client.cancel([shared, *futures])
    return np.concatenate(pieces)


def _unchanged(data: Any) -> Any:
    return data


def _run_rows(job: RowJob, start: int, stop: int, threads: int) -> Floats:
    return job(slice(start, stop), threads=threads, progress=False)
