"""State that all threads of a process share: BLAS's thread limit, memory, locks and forks."""

import ctypes
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from threading import RLock, get_ident
from traceback import walk_stack
from typing import Any

from threadpoolctl import ThreadpoolController

from nnklcpp._runtime.warnings import PACKAGE_FOLDER


def fork_safe_lock() -> RLock:
    """A lock for a module to keep. A fork waits for it, so that no child inherits it held."""
    lock = RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


_lock = fork_safe_lock()
_callers: list[int] = []  # the threads inside `one_blas_thread`, once for each entry
_limits_before: dict[str, tuple[Any, Any, int]] = {}  # by library: getter, setter and limit


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold OpenBLAS to one thread, since its idle threads spin on the cores that ours need.

    The limit is the process's: the first caller in sets it, and the last one out lifts it.
    """
    caller = get_ident()
    try:
        with _lock:
            _callers.append(caller)
            for path, get, set_ in _openblas_pools(len(sys.modules)):
                if path not in _limits_before:
                    _limits_before[path] = get, set_, get()
                    set_(1)
        yield
    finally:
        with _lock:
            _callers.remove(caller)
            _lift_unused_limit()


def _lift_unused_limit() -> None:
    while _limits_before and not _callers:
        get, set_, before = _limits_before.popitem()[1]
        if get() == 1:  # or else the user has set another since
            set_(before)


@lru_cache(maxsize=1)
def _openblas_pools(n_modules: int) -> list[tuple[str, Any, Any]]:
    """Each OpenBLAS with threads of its own, and its getter and setter; an import may add one.

    threadpoolctl's setter would not do: from 3.8 on it obeys only the thread that called it first.
    """
    pools = []
    for pool in ThreadpoolController().select(internal_api="openblas").info():
        library = ctypes.PyDLL(pool["filepath"])
        for prefix, suffix in product(("", "scipy_"), ("", "64_", "_64")):
            get, set_ = (f"{prefix}openblas_{verb}_num_threads{suffix}" for verb in ("get", "set"))
            if pool["threading_layer"] == "pthreads" and hasattr(library, set_):
                pools.append((pool["filepath"], library[get], library[set_]))
    return pools


@contextmanager
def enough_memory(shape: tuple[int, ...], what: str, remedy: str) -> Iterator[None]:
    """Around the making of an array of floats that may not fit."""
    size = 8 * math.prod(shape)
    try:
        # Linux may grant more than it has, and kill the process when the pages are written.
        if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            raise MemoryError
        yield
    except MemoryError:
        raise ValueError(
            f"{what} have shape {shape} and take {size / 1e9:.3g} GB, more memory than this "
            f"process can get; {remedy}"
        ) from None


def _wait_for_imports() -> None:
    """Heavy libraries load on first use, and a child would wait for ever on one half loaded."""
    deadline = time.monotonic() + 30  # the import may itself be waiting for this thread
    while time.monotonic() < deadline and any(
        thread != get_ident() and _is_importing_for_us(frame)
        for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.01)


def _is_importing_for_us(innermost: Any) -> bool:
    files = [frame.f_code.co_filename for frame, _ in walk_stack(innermost)]
    ours = any(file.startswith(PACKAGE_FOLDER) for file in files)
    return ours and "<frozen importlib._bootstrap>" in files


def _forget_other_threads() -> None:
    _callers[:] = [thread for thread in _callers if thread == get_ident()]
    _lift_unused_limit()


os.register_at_fork(before=_wait_for_imports, after_in_child=_forget_other_threads)
