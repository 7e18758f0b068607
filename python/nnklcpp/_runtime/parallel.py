"""Thread counts, and the short chunks in which Python drives the core.

Returning to Python between chunks is what gives Ctrl-C, progress bars and bounded memory.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from time import perf_counter
from typing import Any

import threadpoolctl

from nnklcpp import _core
from nnklcpp._runtime.containers import cpu_quota

_CHUNK_SECONDS = 0.2
_MAX_THREADS = 1024
_FIRST_LIMIT = _core.max_threads()
_FIRST_CORES = _core.core_count()
_limits: dict[threading.Thread, int] = {}


class _CoreController(threadpoolctl.LibController):
    """Hears of threadpoolctl's limits, which OpenMP applies only to the thread that sets them."""

    user_api, internal_api = "openmp", "nnklcpp"
    filename_prefixes, check_symbols = ("_core.",), ("nnklcpp_core",)

    def get_num_threads(self) -> int:
        return _limits.get(threading.current_thread(), _core.max_threads())

    def set_num_threads(self, num_threads: int) -> None:
        _limits[threading.current_thread()] = num_threads
        running = threading.enumerate()
        for thread, limit in _limits.copy().items():
            if limit >= _FIRST_LIMIT or thread not in running:
                _limits.pop(thread, None)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_CoreController)


def thread_count(n_jobs: Any) -> int:
    """None follows the lowest of the process's limits at this moment, and -1 takes all cores."""
    if n_jobs is None:
        return _default_threads()
    is_integer = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if is_integer and 0 < n_jobs <= _MAX_THREADS:
        return int(n_jobs)
    if is_integer and n_jobs == -1:
        return min(_core.core_count(), cpu_quota() or _MAX_THREADS)
    raise (ValueError if is_integer else TypeError)(
        f"n_jobs must be None, -1 for all cores, or an integer from 1 to {_MAX_THREADS}; "
        f"got {n_jobs!r}"
    )


def _default_threads() -> int:
    # Not `is_alive`, which raises for a thread that Python did not start, once a fork has ended it.
    running = threading.enumerate()
    limits = [limit for thread, limit in _limits.copy().items() if thread in running]
    cores = _core.core_count()
    if cores < _FIRST_CORES:  # OpenMP reads the affinity only once
        limits.append(cores)
    return min(_core.max_threads(), cpu_quota() or _MAX_THREADS, *limits)


@contextmanager
def progress_bar(total: int | None, unit: str, *, shown: bool) -> Iterator[Callable[[int], Any]]:
    """Gives a function that advances the bar by a count."""
    if not shown:
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update


def chunks(
    count: int, threads: int, seconds_each: float, *, progress: bool = False, unit: str = "row"
) -> Iterator[slice]:
    """Split range(count) so that the caller's work on a slice takes a fraction of a second.

    `seconds_each` is a pessimistic guess of one item's cost on one thread. It sizes the first
    slice, and the clock sizes the rest, so no result may depend on where the cuts fall.
    """
    if progress:
        with progress_bar(count, unit, shown=True) as advance:
            for chunk in chunks(count, threads, seconds_each):
                yield chunk
                advance(chunk.stop - chunk.start)
        return
    start, per_thread = 0, _CHUNK_SECONDS / max(seconds_each, 1e-9)
    while start < count:
        size = threads * max(1, int(per_thread))
        began = perf_counter()
        yield slice(start, min(start + size, count))
        # Growth is capped because one cheap stretch says little about the next.
        per_thread = size / threads * min(4, _CHUNK_SECONDS / max(perf_counter() - began, 1e-9))
        start += size
