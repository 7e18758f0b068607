"""State that all threads of a process share: BLAS's thread limit, memory, locks and forks."""

import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import RLock, get_ident
from traceback import walk_stack
from typing import Any

from threadpoolctl import ThreadpoolController

from nnklcpp._runtime.containers import memory_limit
from nnklcpp._runtime.warnings import PACKAGE_FOLDER

_is_blas_held = ContextVar("is_blas_held", default=False)


def fork_safe_lock() -> RLock:
    """A lock for a module to keep. A fork waits for it, so that no child inherits it held."""
    lock = RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, since its idle threads spin on the cores that ours need.

    The limit is the whole process's, so it is left alone if other threads are running. Any of them
    might save our limit and restore it after we have finished, as scikit-learn's KMeans would.
    """
    if threading.active_count() > 1 or _is_blas_held.get():  # as it is for a batch's pairs
        yield
        return
    token = _is_blas_held.set(True)
    try:
        with _blas_libraries().limit(limits=1):
            yield
    finally:
        _is_blas_held.reset(token)


@cache
def _blas_libraries() -> ThreadpoolController:
    """NumPy's and SciPy's are loaded by the time of the first call, so one search is enough."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def enough_memory(shape: tuple[int, ...], what: str, remedy: str) -> Iterator[None]:
    """Around the making of an array of floats that may not fit."""
    size = 8 * math.prod(shape)
    try:
        # Linux may grant more than it has, and kill the process when the pages are written.
        if size > memory_limit():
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


os.register_at_fork(before=_wait_for_imports)
