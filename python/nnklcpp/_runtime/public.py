"""The names under which classes appear in tracebacks and pickles."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Name a class after the package, so that its pickles outlive any move of its file."""
    cls.__module__ = "nnklcpp"
    return cls
