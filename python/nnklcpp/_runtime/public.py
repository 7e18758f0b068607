"""The names under which classes appear in tracebacks and pickles."""

import sys
from typing import TypeVar

Class = TypeVar("Class", bound=type)

# Pickles of release 0.1.0 look their classes up in these modules.
_RELEASED_MODULES = (
    "_batch.tally",
    "_changes.results",
    "_columns.result",
    "_results",
    "_selection.result",
    "_selection.selector",
    "_two_sample.api",
    "_warnings",
)


def public(cls: Class) -> Class:
    """Name a class after the package, so that its pickles outlive any move of its file."""
    cls.__module__ = "nnklcpp"
    return cls


def alias_released_modules() -> None:
    """Let the package, which has every public class, stand in for those modules."""
    for module in _RELEASED_MODULES:
        for name in (module.partition(".")[0], module):
            sys.modules[f"nnklcpp.{name}"] = sys.modules["nnklcpp"]
