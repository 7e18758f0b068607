"""Loads the core, and with it OpenMP, such that idle threads sleep. Import this before the core.

By default they spin for milliseconds after each loop. Where processes share cores, that takes the
time of the very threads that are waited for. OpenMP has no call for this: it reads the variable
once, when it starts.
"""

import os

_IS_USERS_CHOICE = "OMP_WAIT_POLICY" in os.environ
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
try:
    from nnklcpp import _core

    _core.max_threads()  # LLVM's runtime starts at its first call
finally:
    if not _IS_USERS_CHOICE:  # other libraries and child processes keep their own default
        del os.environ["OMP_WAIT_POLICY"]
