"""The package's one family of warnings."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from nnklcpp._runtime.public import public


@public
class NNKLWarning(UserWarning):
    """Base class of every warning from nnklcpp."""


@public
class DroppedColumnsWarning(NNKLWarning):
    """Columns that carry no information were left out."""


@public
class SupportWarning(NNKLWarning):
    """One sample lies where the other has no rows, so the true KL may be infinite."""


@public
class UnreliableEstimateWarning(NNKLWarning):
    """The data break an assumption of the estimator."""


PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NOT_THE_USERS = PACKAGE_FOLDER, contextlib.__file__  # which has the frames of decorators
# `warnings.catch_warnings` changes global state, so it would mix up calls from several threads.
_collected: ContextVar[list[NNKLWarning] | None] = ContextVar("collected", default=None)


def warn(
    message: str | NNKLWarning, category: type[NNKLWarning] = UnreliableEstimateWarning
) -> None:
    """Emit a warning that points at the user's line, unless it is being collected."""
    warning = category(message) if isinstance(message, str) else message
    collected = _collected.get()
    if collected is not None:
        collected.append(warning)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def collect_warnings(category: type[NNKLWarning] = NNKLWarning) -> Iterator[list[NNKLWarning]]:
    """Hold back this thread's warnings. Those of other categories are emitted at the end."""
    collected: list[NNKLWarning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
    for warning in collected:
        if not isinstance(warning, category):
            warn(warning)
